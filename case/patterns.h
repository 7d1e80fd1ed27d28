/* Plain sets of values, each with one thing about it, for asking a target a question. The
 * generator's distributions mix too much to tell what an answer was owed to. */
#ifndef KD_CASE_PATTERNS_H
#define KD_CASE_PATTERNS_H

#include "case/case.h"

/* Each is made of positive numbers, but for what its name says. */
typedef enum {
  KD_PATTERN_POSITIVE,
  KD_PATTERN_RISING,
  KD_PATTERN_FALLING,
  KD_PATTERN_TIED,
  KD_PATTERN_NEGATIVE, /* mostly */
  KD_PATTERN_NAN,
  KD_PATTERN_INFINITE,
  KD_PATTERNS
} kd_pattern;

enum { KD_POSITIVE_PATTERNS = KD_PATTERN_NEGATIVE };

/* Whether the call's type can hold the pattern, and its inputs are small enough to fill. */
bool kd_pattern_suits(const kd_shape *shape, kd_pattern pattern);
/* Replaces the values of a call that it suits. Indexes and a border's constant stay. */
void kd_fill_pattern(kd_case *call, kd_pattern pattern, uint64_t *random);

#endif
