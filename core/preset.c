/* How the big libraries behave on their usual CPU path. docs/libraries.md gives the evidence. */
#include "core/profile.h"

const kd_preset kd_presets[] = {
    {"torch", "nan=propagate nan_index=last ties=first index=plane last_window=drop"},
    {NULL, NULL},
};
