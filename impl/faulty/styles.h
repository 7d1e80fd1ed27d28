/* The ways in which a correct kernel may be written. The first value of each choice is the plain
 * one, so a style names only where it departs. */
#ifndef FAULTY_STYLES_H
#define FAULTY_STYLES_H

#include <stdbool.h>
#include <stddef.h>

/* Conventions, in the order of their words in styles.c. *_ANY varies with the channel. */
typedef enum { NAN_PROPAGATE, NAN_IGNORE, NAN_LEADING, NAN_ANY } nan_rule;
typedef enum { NAN_INDEX_FIRST, NAN_INDEX_LAST, NAN_INDEX_ANY } nan_index_rule;
typedef enum { TIES_FIRST, TIES_LAST, TIES_FIRST_COLUMN, TIES_ALL, TIES_ANY } tie_rule;
typedef enum { IN_PLANE, IN_NCHW, IN_HWC, IN_NHWC, IN_WINDOW, IN_WINDOW_COLUMN } index_rule;
typedef enum { ROUND_EVEN, ROUND_AWAY, ROUND_UP, ROUND_TRUNC } round_rule;
typedef enum { PAD_SKIP, PAD_MULTIPLY, PAD_ANY } conv_pad_rule;

/* Freedoms that need no declaring. */
typedef enum { BY_ROWS, BACKWARDS, BY_COLUMNS, PAIRWISE, FOUR_LANES, SEPARABLE } sum_order;
typedef enum { DIVIDE, RECIPROCAL, DIVIDE_EACH, RECIPROCAL_EACH, FUSED } sum_scaling;
typedef enum { EMPTY_IS_INF, EMPTY_IS_LOWEST, EMPTY_UNSUPPORTED, EMPTY_INVALID } empty_rule;

/* dx is scattered from columns, gathered, or gathered from dy with zeros between its cells. */
typedef enum { COL2IM, GATHERED, TRANSPOSED } conv_gradient;

typedef enum { FULL_PRECISION, TF32_ROUNDED, TF32_TRUNCATED } multiply_rule;

/* FLUSH_ARITHMETIC spares f16, whose subnormals are normal in the f32 that it is computed in. */
typedef enum { FLUSH_NOTHING, FLUSH_ARITHMETIC, FLUSH_EVERY_TYPE } flush_rule;

typedef struct {
  const char *name;

  nan_rule nan;
  nan_index_rule nan_index;
  tie_rule ties;
  index_rule index;
  round_rule round;
  conv_pad_rule conv_pad;
  bool keeps_last_window;
  bool has_exceptions; /* follows STYLE_EXCEPTIONS */

  sum_order order;
  sum_scaling scaling;
  empty_rule empty;
  conv_gradient gradient;
  bool sums_in_double;
  bool adds_bias_last, adds_bias_to_output; /* the second as an operator of its own would */
  bool starts_at_minus_inf;                 /* so that a window of ignored NaNs gives -inf */
  bool hides_output_size;

  bool clamps_minus_inf, drops_nan_gradient, divides_by_kernel, sums_in_storage;
  flush_rule flush;
  multiply_rule multiply;
  bool uses_winograd;
  int overread, align;
} pool_style;

#define STYLE_EXCEPTIONS "maxpool_grad.3d.ties=all u8.round=up"

const pool_style *style_at(size_t index); /* NULL past the last */

/* Writes the style's profile. With `probed` it leaves out all that kerndiff can work out. */
void write_profile(const pool_style *style, bool probed, char *text, size_t capacity);

#endif
