#include "case/patterns.h"

#include <math.h>

bool kd_pattern_suits(const kd_shape *shape, kd_pattern pattern) {
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    if (kd_reads(shape->op, operand) && kd_operand_count(shape, operand) > KD_DENSE_ELEMENTS)
      return false;
  return pattern < KD_PATTERN_NEGATIVE || kd_is_float(shape->dtype) ||
         (pattern == KD_PATTERN_NEGATIVE && kd_dtypes[shape->dtype].lowest < 0);
}

static long double value_at(const kd_values *values, kd_pattern pattern, int64_t element,
                            uint64_t *random) {
  enum { LEVELS = 127 };
  const long double any = kd_is_float(values->dtype)
                              ? 0.25L + (long double)(kd_random(random) >> 11) * 0x1p-51L
                              : (long double)(1 + kd_random_below(random, LEVELS));
  /* However few the values, the last has what the pattern is about. */
  const int64_t roll = element == values->count - 1 ? 0 : kd_random_below(random, 8);
  switch (pattern) {
  case KD_PATTERN_RISING: return (long double)(1 + element % LEVELS);
  case KD_PATTERN_FALLING: return (long double)(LEVELS - element % LEVELS);
  case KD_PATTERN_TIED: return (long double)(1 + roll % 2);
  case KD_PATTERN_NEGATIVE: return roll < 7 ? -any : any;
  case KD_PATTERN_NAN: return roll < 2 ? NAN : any;
  case KD_PATTERN_INFINITE: return roll < 6 ? -INFINITY : roll == 6 ? INFINITY : any;
  default: return any;
  }
}

void kd_fill_pattern(kd_case *call, kd_pattern pattern, uint64_t *random) {
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    kd_values *values = &call->values[operand];
    if (!kd_reads_numbers(call->shape.op, operand) ||
        (operand == KD_VALUE && !kd_is_formula(call->shape.op)))
      continue;
    for (int64_t element = 0; element < values->count; element++)
      kd_set_value(values, element, value_at(values, pattern, element, random));
    /* The first input is the one in question. */
    if (pattern != KD_PATTERN_NEGATIVE) pattern = KD_PATTERN_POSITIVE;
  }
  kd_case_share(call);
}
