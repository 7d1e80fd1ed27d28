/* The options of the targets that come with kerndiff, for its help. Each target reads its own. */
#ifndef KD_LOADER_BUILTIN_OPTIONS_H
#define KD_LOADER_BUILTIN_OPTIONS_H

typedef struct {
  const char *targets, *form, *meaning;
} kd_builtin_option;

extern const kd_builtin_option kd_builtin_options[]; /* ends with a NULL form */

#endif
