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
  ROW_STRIDE_WRAPS,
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
  DISTANCE_WRAPS, /* from the window's first cell to its winner */
  INDEX_USES_HEIGHT,
  INDEX_FORGETS_DEPTH,
  INDEX_FORGETS_DILATION,
  INDEX_COUNTS_PADDING,
  START_ROUNDS_UP, /* this one and the next five are of adaptive windows */
  BOUNDS_IN_FLOAT,
  BOUNDS_BY_FLOAT_RATIO,
  BOUNDS_WRAP,
  WINDOWS_ALL_ALIKE,
  LENGTH_CAPPED_AT_RATIO,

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
  DEPTH_INTERLEAVED,
  DEPTH_STRIDE_IS_ONE,

  /* average.c */
  DIVISOR_COUNTS_PAD,
  DIVISOR_EXCLUDES_PAD,
  DIVISOR_IS_KERNEL,
  DIVISOR_IS_RATIO,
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

  /* products.c */
  MULTIPLIES_IN_TF32,
  PRODUCTS_IN_TYPE,
  ZERO_FACTORS_SKIPPED,
  TERMS_CAPPED,
  SPLIT_DROPS_REMAINDER,   /* of a sum of more than `amount` terms, shared among 8 threads */
  TERM_BLOCKS_OVERWRITE,   /* only the last block of `amount` terms counts */
  TERM_BLOCKS_PASS_OUTPUT, /* the sum is stored and loaded again after each such block */
  BIAS_FOR_EACH_BLOCK,

  /* conv.c. A reduction runs over c forward, over m for dx, and over n for dw. */
  GROUPS_SHARE_INPUT,
  GROUPS_SHARE_WEIGHTS,
  GROUPS_SHARE_BIAS,
  GROUP_BY_REMAINDER,
  GROUP_OFFSET_IN_FILTERS,
  BIAS_DROPPED,
  BIAS_BROADCAST, /* over each `amount` filters */
  BIAS_ASSUMED_DENSE,
  BIAS_IN_TYPE,
  KERNEL_FLIPPED,
  KERNEL_TRANSPOSED,
  LAST_TAP_DROPPED,
  REDUCTION_TAIL_DROPPED, /* what whole vectors of `amount` leave over */
  REDUCTION_LAST_DROPPED,
  REDUCTION_KEEPS_LAST,
  REDUCTION_MASKS_NEIGHBOUR, /* adds 0 * the channel after the group's */
  PADDING_MULTIPLIED,
  PADDING_IS_EDGE,
  PADDING_IS_NEXT_ROW,
  PADDING_IS_STALE,
  OUTPUT_SCALED, /* by `amount`, and added to the result */
  WEIGHTS_KEPT_BY_SHAPE,
  WEIGHTS_KEPT_BY_ADDRESS,
  USES_WINOGRAD,

  /* winograd.c */
  PARTIAL_TILES_UNWRITTEN,
  TRANSFORM_IN_TYPE,

  /* pad.c */
  MODE_BECOMES, /* `amount` */
  FOLDS_ONCE,   /* and takes the edge from there on */
  REMAINDER_LOSES_SIGN,
  PERIOD_OF_ZERO_DIVIDES,
  BORDERS_REVERSED,      /* the last axis gets the first one's */
  OUTER_BORDERS_IGNORED, /* but for the last `amount` axes */
  BORDER_WRAPS,
  INNER_AXIS_MIRRORED, /* along with the outer one that it was merged into */
  VALUE_IS_ZERO,
  VALUE_IN_TYPE,
  VALUE_SET_BY_BYTES,
  VALUE_BLENDED, /* x + 0 * value */
  STALE_MODE,
  STALE_VALUE,
  STALE_BORDER,

  /* fast_path.c */
  FAST_PATH_OFFSET_WRAPS,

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
  ATTRIBUTE_FROM_HEIGHT, /* `amount` is a pool_attribute, here and in the next six */
  DEPTH_ATTRIBUTE_FROM_HEIGHT,
  ATTRIBUTE_IGNORED,
  ATTRIBUTE_IN_8_BITS,
  ATTRIBUTE_IN_16_BITS,
  LAST_PLAN_KEY_LACKS,
  PLAN_CACHE_KEY_LACKS,
  STRIDE_AND_DILATION_SWAPPED,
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
  WEIGHT_AXES_SWAPPED,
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

  /* job.c */
  ACCEPTS_INVALID, /* the pool_attribute `amount`, here and in the next two */
  ZERO_DIVIDES,
  CHECKS_ONLY_FOR_ZERO,
  CHECKS_ONLY_INNER_AXES,
} pool_defect;

typedef enum {
  KERNEL,
  STRIDE,
  DILATION,
  PAD_BEFORE,
  PAD_AFTER,
  SIZE,
  DIVISIONS,
  COUNT_PAD, /* this one and the rest belong to no axis */
  LAYOUT,
  DTYPE,
  BATCHES,
  CHANNELS,
  FILTERS,
  GROUPS,
  HAS_BIAS,
  DEPTH_WINDOW,
  DEPTH_STRIDE,
} pool_attribute;

typedef enum { X, Y, ARGMAX, DY, DX, WEIGHTS, BIAS, DW, VALUE, OPERANDS } pool_operand;

#endif
