/* The primitives that work along one axis, a line of elements at a time. */
#ifndef KD_REF_FORMULA_LINES_H
#define KD_REF_FORMULA_LINES_H

#include "ref/formula/interval.h"

typedef struct {
  kd_interval *first;
  int64_t step, count;
} kd_line;

static inline kd_interval *kd_along_line(kd_line line, int64_t place) {
  return line.first + place * line.step;
}

/* `out` has one element, or as many as `in`. */
typedef void kd_line_rule(const kd_arithmetic *rules, kd_line in, kd_line out);

extern kd_line_rule *const kd_line_rules[KD_PRIMITIVES];

kd_interval kd_sum_of_line(const kd_arithmetic *rules, kd_line in);

/* From softmax.c. */
kd_line_rule kd_softmax_line, kd_logsumexp_line;
/* Widens a softmax for a kernel that keeps the exponentials in its 16-bit output until it has their
 * sum, which may be of the rounded ones. */
void kd_allow_stored_exponentials(const kd_arithmetic *rules, kd_line weights);

#endif
