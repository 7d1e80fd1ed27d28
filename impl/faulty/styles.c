/* The correct kernels, and the profile that each declares. */
#include "styles.h"

#include <stdio.h>
#include <string.h>

static const pool_style styles[] = {
    {.name = "plain"},
    {"backwards", .adds_bias_last = true, .gradient = GATHERED, .order = BACKWARDS,
     .ties = TIES_LAST, .nan_index = NAN_INDEX_LAST, .round = ROUND_AWAY},
    {"columns", .conv_pad = PAD_MULTIPLY, .order = BY_COLUMNS, .ties = TIES_FIRST_COLUMN,
     .index = IN_WINDOW_COLUMN, .nan = NAN_IGNORE, .round = ROUND_UP},
    {"pairwise", .conv_pad = PAD_MULTIPLY, .adds_bias_last = true, .gradient = TRANSPOSED,
     .order = PAIRWISE, .index = IN_NCHW, .keeps_last_window = true, .round = ROUND_TRUNC},
    {"lanes", .gradient = GATHERED, .order = FOUR_LANES, .scaling = RECIPROCAL, .index = IN_WINDOW,
     .nan_index = NAN_INDEX_LAST, .empty = EMPTY_IS_LOWEST},
    {"reciprocal", .adds_bias_to_output = true, .scaling = RECIPROCAL, .nan = NAN_LEADING,
     .index = IN_HWC, .round = ROUND_AWAY},
    {"divide_each", .scaling = DIVIDE_EACH, .nan = NAN_IGNORE, .starts_at_minus_inf = true,
     .index = IN_NHWC, .empty = EMPTY_UNSUPPORTED},
    {"scale_each", .order = PAIRWISE, .scaling = RECIPROCAL_EACH, .nan = NAN_LEADING,
     .ties = TIES_LAST, .empty = EMPTY_INVALID},
    {"fused", .conv_pad = PAD_MULTIPLY, .gradient = GATHERED, .scaling = FUSED, .ties = TIES_ALL,
     .round = ROUND_UP, .hides_output_size = true},
    {"separable", .conv_pad = PAD_MULTIPLY, .adds_bias_last = true, .order = SEPARABLE,
     .nan = NAN_IGNORE, .ties = TIES_ALL, .keeps_last_window = true, .empty = EMPTY_IS_LOWEST},
    {"separable_reciprocal", .order = SEPARABLE, .scaling = RECIPROCAL, .ties = TIES_FIRST_COLUMN,
     .index = IN_WINDOW},
    {"double", .sums_in_double = true, .nan = NAN_IGNORE, .starts_at_minus_inf = true,
     .ties = TIES_LAST, .index = IN_HWC, .keeps_last_window = true, .hides_output_size = true},
    {"any_tie", .ties = TIES_ANY, .nan_index = NAN_INDEX_ANY},
    {"any_nan", .conv_pad = PAD_ANY, .nan = NAN_ANY, .ties = TIES_ANY, .index = IN_NCHW},
    {"exceptions", .has_exceptions = true, .nan = NAN_LEADING, .round = ROUND_TRUNC},
    {"lowest", .clamps_minus_inf = true, .nan = NAN_IGNORE, .starts_at_minus_inf = true,
     .empty = EMPTY_IS_LOWEST},
    {"nan_gradient_dropped", .drops_nan_gradient = true, .nan = NAN_IGNORE},
    {"kernel_divisor", .divides_by_kernel = true, .keeps_last_window = true},
    {"storage_sums", .sums_in_storage = true, .nan_index = NAN_INDEX_LAST},
    {"flush", .flush = FLUSH_ARITHMETIC, .scaling = RECIPROCAL_EACH},
    {"flush_every_type", .conv_pad = PAD_MULTIPLY, .gradient = GATHERED, .flush = FLUSH_EVERY_TYPE,
     .ties = TIES_LAST},
    {"vector_loads", .overread = 16, .align = 64, .order = FOUR_LANES},
    {"tf32", .multiply = TF32_ROUNDED, .conv_pad = PAD_MULTIPLY, .order = FOUR_LANES},
    {"tf32_truncated", .multiply = TF32_TRUNCATED, .scaling = FUSED, .gradient = TRANSPOSED},
    {"winograd", .uses_winograd = true, .conv_pad = PAD_MULTIPLY, .adds_bias_last = true},
    {"every_concession", .multiply = TF32_ROUNDED, .clamps_minus_inf = true,
     .drops_nan_gradient = true, .divides_by_kernel = true, .sums_in_storage = true,
     .flush = FLUSH_EVERY_TYPE, .overread = 3, .ties = TIES_ALL, .order = PAIRWISE,
     .scaling = DIVIDE_EACH},
};

const pool_style *style_at(size_t index) {
  return index < sizeof styles / sizeof *styles ? &styles[index] : NULL;
}

static void append(char *text, size_t capacity, const char *key, const char *value) {
  size_t used = strlen(text);
  snprintf(text + used, capacity - used, " %s%s", key, value);
}

static void append_bytes(char *text, size_t capacity, const char *key, int bytes) {
  char digits[16];
  snprintf(digits, sizeof digits, "%d", bytes);
  if (bytes > 0) append(text, capacity, key, digits);
}

void write_profile(const pool_style *style, bool probed, char *text, size_t capacity) {
  static const char *const nans[] = {"propagate", "ignore", "leading", "any"};
  static const char *const nan_indices[] = {"first", "last", "any"};
  static const char *const ties[] = {"first", "last", "first_column", "all", "any"};
  static const char *const indices[] = {"plane", "nchw", "hwc", "nhwc", "window", "window_column"};
  static const char *const rounds[] = {"even", "away", "up", "trunc"};
  static const char *const conv_pads[] = {"skip", "multiply", "any"};
  const char *const conventions[][2] = {
      {"nan=", nans[style->nan]},
      {"nan_index=", nan_indices[style->nan_index]},
      {"ties=", ties[style->ties]},
      {"index=", indices[style->index]},
      {"round=", rounds[style->round]},
      {"last_window=", style->keeps_last_window ? "keep" : "drop"},
      {"conv_pad=", conv_pads[style->conv_pad]},
  };
  snprintf(text, capacity, "validates=yes");
  for (size_t i = 0; i < sizeof conventions / sizeof *conventions; i++)
    if (!probed || strcmp(conventions[i][1], "any") == 0 || (i == 0 && style->nan != NAN_PROPAGATE))
      append(text, capacity, conventions[i][0], conventions[i][1]);
  if (style->has_exceptions) append(text, capacity, "", STYLE_EXCEPTIONS);
  if (style->clamps_minus_inf) append(text, capacity, "neg_inf=", "lowest");
  if (style->drops_nan_gradient) append(text, capacity, "nan_grad=", "drop");
  if (style->divides_by_kernel) append(text, capacity, "divisor=", "kernel");
  if (style->sums_in_storage) append(text, capacity, "accumulate=", "storage");
  if (style->flush != FLUSH_NOTHING) append(text, capacity, "subnormals=", "flush");
  if (style->multiply != FULL_PRECISION) append(text, capacity, "multiply=", "tf32");
  if (style->uses_winograd) append(text, capacity, "conv_error=", "1e-5");
  append_bytes(text, capacity, "overread=", style->overread);
  append_bytes(text, capacity, "align=", style->align);
}
