/* The fixed suite: named groups of cases, the same on every machine. */
#ifndef KD_CONFORMANCE_SUITE_H
#define KD_CONFORMANCE_SUITE_H

#include "case/feature.h"

typedef enum { KD_SUITE_SMALL, KD_SUITE_LARGE, KD_SUITE_HUGE } kd_suite_size;

enum { KD_MAX_GROUPS = 32 + KD_OPS };

int kd_suite_groups(void);
const char *kd_suite_group_name(int group);

typedef struct {
  void *context;
  /* Asked before a call's values are made. A sequence is left out unless it wants every call. */
  bool (*wants)(void *context, int group, const kd_shape *shape);
  /* Borrows the sequence. Returns false to stop the walk. */
  bool (*visit)(void *context, int group, const kd_sequence *sequence);
  kd_op_set ops; /* the cases of other operators are passed over without a word */
  /* A case with every attribute at once would suit few targets, so those keep within these. */
  kd_features offered;
  unsigned tiers; /* of a formula's values; 0 for all */
} kd_suite_visitor;

/* Walks the suite in its fixed order, cheap groups first. Each size includes the one before. */
void kd_suite_walk(kd_suite_size size, const kd_suite_visitor *visitor);
/* The same for a formula, whose cases are one group. Returns false if the visitor stopped it. */
bool kd_suite_walk_formula(kd_op op, int group, kd_suite_size size,
                           const kd_suite_visitor *visitor);

#endif
