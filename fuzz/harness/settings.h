/* What `kerndiff harness` works out about a target, and builds into its fuzzer. */
#ifndef KD_FUZZ_HARNESS_SETTINGS_H
#define KD_FUZZ_HARNESS_SETTINGS_H

/* The target's options; the words of `offers` to keep to; its profile, with what was probed. */
extern const char kd_harness_options[], kd_harness_offers[], kd_harness_profile[];
/* The user's formula, and the parts of its kd_restriction. Each may be empty. */
extern const char kd_harness_formula[], kd_harness_call[], kd_harness_where[], kd_harness_types[];

#endif
