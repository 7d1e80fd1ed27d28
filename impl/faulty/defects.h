/* What can go wrong in the kernel, by the file that does it. "Amount" is the parameter that a fault
 * gives its defect; as a number of bits, a negative amount means a signed integer. */
#ifndef FAULTY_DEFECTS_H
#define FAULTY_DEFECTS_H

typedef enum {
  NO_DEFECT,

  /* elements.c */
  OFFSET_WRAPS,      /* an element's offset has `amount` bits */
  BYTE_OFFSET_WRAPS, /* likewise its offset in bytes */
  PLANE_OFFSET_WRAPS,
  OFFSET_IN_FLOAT,
  READS_AS_TYPE, /* inputs pass through the type `amount` */
  READS_WRAPPED, /* integers are read as `amount` bits */
  READS_SUBNORMAL_AS_ZERO,
  READS_SIGNALLING_NAN_AS_INF,
  STORE_TRUNCATES,
  STORE_SATURATES,
  STORE_LOSES_NAN,

  /* windows.c */
  CEIL_IGNORED,
  CEIL_KEEPS_LAST,
  CEIL_DROP_FORGETS_PAD,
  CEIL_DROP_OFF_BY_ONE,
  SIZE_IN_FLOAT,
  SIZE_DIVISION_TRUNCATES,
  SIZE_SPAN_TOO_LONG,
  SIZE_DOUBLES_PAD,
  START_CLAMPED,   /* to cell 0, whatever the dilation's phase */
  END_ROUNDS_DOWN, /* when the taps before the input's end are counted */
  ORIGIN_WRAPS,
  ORIGIN_IN_FLOAT,
  WINDOW_SLIDES_INSIDE, /* instead of being cut at the input's end */
  LAST_COLUMN_DROPPED,
  EXTRA_COLUMN_READ,
  CELLS_CAPPED, /* at `amount` */
  INDEX_WRAPS,
  INDEX_IN_TYPE, /* the type `amount` */
  TAP_NUMBER_WRAPS,
  INDEX_USES_HEIGHT,
  INDEX_FORGETS_DEPTH,
  INDEX_FORGETS_DILATION,
  INDEX_COUNTS_PADDING,

  /* maximum.c */
  MAX_STARTS_AT, /* `amount` */
  INDEX_STARTS_AT,
  MAX_STARTS_AT_PREVIOUS,
  PADDING_IS_ZERO,
  NAN_IGNORED,
  NAN_OVERWRITTEN, /* by any later cell, as x86's max instructions do */
  NAN_IGNORED_WITH_SIGN,
  NAN_IGNORED_IN_CELL, /* number `amount`, or the last if that is negative */
  LAST_NAN_WINS,
  LAST_TIE_WINS,
  COLUMN_TIE_WINS,
  POSITIVE_ZERO_WINS,
  NEGATIVES_COMPARE_AS_BITS,
  NEAR_TIES_ARE_TIES, /* within the relative distance `amount` */
  EVERY_TIE_GETS_GRADIENT,
  NAN_GETS_NO_GRADIENT,
  GRADIENT_BY_MASK, /* losers get 0 * dy */
  ARGMAX_UNWRITTEN,

  /* average.c */
  DIVISOR_COUNTS_PAD,
  DIVISOR_EXCLUDES_PAD,
  DIVISOR_IS_KERNEL,
  DIVISOR_FORGETS_DEPTH,
  DIVISOR_WRAPS,
  DIVISOR_CAPPED,
  RECIPROCAL_IN_TYPE,
  RECIPROCAL_FIXED_POINT, /* with `amount` bits of fraction */
  SUMS_IN_TYPE,
  SUM_WRAPS,
  SUM_SKIPS_NAN,
  SUM_MASKS_NEIGHBOUR, /* adds 0 * the cell after the window */
  SUM_IS_COMPENSATED,  /* which turns Inf into NaN */
  RUNNING_SUM,
  PREFIX_SUM,
  ROUNDS_BY_RULE, /* the round_rule `amount` */
  ROUNDS_BY_ADDING_HALF,
  GRADIENT_OVERWRITES,
  GRADIENT_SKIPS_BELOW, /* a magnitude of `amount` */
  GRADIENT_SKIPS_NEGATIVE,

  /* kernel.c */
  WINDOW_SKIPPED,
  DX_NOT_CLEARED,
  DX_ZEROS_UNWRITTEN,
  SCRATCH_NOT_CLEARED,

  /* mishaps.c */
  SAME_SIDES_SWAPPED,
  SAME_TOTAL_NEGATIVE,
  SAME_FORGETS_DILATION,
  SAME_FORGETS_STRIDE,
  PAD_SIDES_SWAPPED,
  PAD_AFTER_IS_BEFORE,
  ATTRIBUTE_FROM_HEIGHT, /* `amount` is a pool_attribute, here and in the next five */
  DEPTH_ATTRIBUTE_FROM_HEIGHT,
  ATTRIBUTE_IN_8_BITS,
  ATTRIBUTE_IN_16_BITS,
  LAST_PLAN_KEY_LACKS,
  PLAN_CACHE_KEY_LACKS,
  DILATION_IGNORED,
  DEPTH_DILATION_IGNORED,
  TREATED_AS_GLOBAL,
  ASSUMES_DENSE, /* `amount` is a pool_operand, here and in the next five */
  ASSUMES_DENSE_BATCH,
  ASSUMES_DENSE_ROWS,
  BATCH_IGNORED,
  READS_PAST_END,
  READS_BEFORE_START,
  ARGMAX_HAS_STRIDES_OF_Y,
  DX_HAS_STRIDES_OF_X,
  ZERO_STRIDE_IS_ONE,
  WRITES_PAST_END,
  WRITES_BEFORE_START,
  CLEARS_GAPS,
  INPUT_NAN_REPLACED,
  INPUT_ZERO_LOSES_SIGN,
  INPUT_USED_AS_SCRATCH,
  NEEDS_ALIGNMENT, /* of `amount` bytes */
  DIVIDES_BY_ZERO,
  HANGS,
  HANGS_ON_NAN,
  FAILS,
  REJECTS,

  /* target.c */
  ACCEPTS_INVALID, /* the pool_attribute `amount` */
  CHECKS_ONLY_FOR_ZERO,
  CHECKS_ONLY_INNER_AXES,
  ZERO_STRIDE_DIVIDES,
} pool_defect;

typedef enum {
  KERNEL,
  STRIDE,
  DILATION,
  PAD_BEFORE,
  PAD_AFTER,
  SIZE,
  COUNT_PAD, /* this one and the rest belong to no axis */
  LAYOUT,
  DTYPE,
  BATCHES,
  CHANNELS,
} pool_attribute;

typedef enum { X, Y, ARGMAX, DY, DX } pool_operand;

#endif
