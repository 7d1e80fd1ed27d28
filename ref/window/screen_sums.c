/* The screen for means, convolutions and padding, and their gradients. */
#include <stdlib.h>

#include "case/window/border.h"
#include "ref/window/screen_parts.h"

void kd_screen_means(kd_screener *s) {
  const kd_grid *grid = &s->reference->grid;
  for (int64_t plane = 0, element = 0; plane < s->planes; plane++)
    for (const kd_patch *patch = s->patches; patch < s->patches + grid->windows;
         patch++, element++) {
      if (s->values[KD_DY]) {
        const double term = s->values[KD_DY][element] / patch->divisor;
        KD_EACH_TAP(s, patch) kd_quick_add(&s->sums[plane * grid->cells + cell], term);
        continue;
      }
      const double *x = s->values[KD_X] + plane * grid->cells;
      kd_quick_sum sum = {0};
      KD_EACH_TAP(s, patch) kd_quick_add(&sum, x[cell]);
      s->sums[element] = (kd_quick_sum){sum.total / patch->divisor, sum.magnitude / patch->divisor,
                                        patch->divisor > 0 ? sum.terms : NAN};
    }
}

/* The terms that one plane of x and one of y have with the kernel between them. */
static void add_products(kd_screener *s, int64_t x, int64_t y, int64_t w) {
  const kd_op op = s->reference->call->shape.op;
  const double *const *values = s->values;
  for (const kd_patch *patch = s->patches; patch < s->patches + s->reference->grid.windows;
       patch++, y++) {
    if (op == KD_CONV) {
      kd_quick_sum sum = s->sums[y];
      KD_EACH_TAP(s, patch) kd_quick_add(&sum, values[KD_X][x + cell] * values[KD_W][w + weight]);
      s->sums[y] = sum;
    } else if (op == KD_CONV_GRAD_INPUT) {
      KD_EACH_TAP(s, patch)
      kd_quick_add(&s->sums[x + cell], values[KD_DY][y] * values[KD_W][w + weight]);
    } else {
      KD_EACH_TAP(s, patch)
      kd_quick_add(&s->sums[w + weight], values[KD_DY][y] * values[KD_X][x + cell]);
    }
  }
}

/* Adds the bias, and leaves to the reference a filter that may poison its padding. */
static void finish_plane(kd_screener *s, int64_t m, kd_quick_sum *y) {
  const kd_grid *grid = &s->reference->grid;
  const int64_t weights = grid->fan_in * kd_shape_taps(grid->shape);
  bool finite = true;
  for (int64_t i = 0; i < weights; i++) finite &= isfinite(s->values[KD_W][m * weights + i]);
  for (kd_quick_sum *sum = y; sum < y + grid->windows; sum++) {
    if (grid->shape->has_bias) kd_quick_add(sum, s->values[KD_BIAS][m]);
    if (!finite) sum->terms = NAN;
  }
}

void kd_screen_products(kd_screener *s) {
  const kd_grid *grid = &s->reference->grid;
  const kd_shape *shape = grid->shape;
  const int64_t taps = kd_shape_taps(shape);
  for (int64_t n = 0; n < shape->size[KD_N]; n++)
    for (int64_t m = 0; m < shape->filters; m++) {
      const int64_t first = n * shape->size[KD_C] + m / grid->fan_out * grid->fan_in;
      const int64_t y = (n * shape->filters + m) * grid->windows;
      for (int64_t c = 0; c < grid->fan_in; c++)
        add_products(s, (first + c) * grid->cells, y, (m * grid->fan_in + c) * taps);
      if (shape->op == KD_CONV) finish_plane(s, m, s->sums + y);
    }
}

/* For each element of y, that of x which it copies, or a number below 0. The caller frees it. */
static int32_t *find_sources(const kd_grid *grid, int64_t count) {
  const kd_shape *shape = grid->shape;
  int32_t *sources = kd_allocate(count, sizeof *sources);
  for (int64_t axis = shape->padded_axes - 1, done = 1, row = 1; axis >= 0; axis--) {
    for (int64_t place = grid->pooled[axis] - 1; place >= 0; place--) {
      const int64_t source = kd_source_along(shape, (int)axis, place);
      for (int64_t i = 0; i < done; i++)
        sources[place * done + i] =
            source < 0 || sources[i] < 0 ? -1 : (int32_t)(sources[i] + source * row);
    }
    done *= grid->pooled[axis];
    row *= shape->size[axis];
  }
  return sources;
}

void kd_screen_copies(kd_screener *s) {
  const int64_t count = kd_operand_count(&s->reference->call->shape, KD_Y);
  int32_t *sources = find_sources(&s->reference->grid, count);
  for (int64_t i = 0; i < count && s->sums; i++)
    if (sources[i] >= 0) kd_quick_add(&s->sums[sources[i]], s->values[KD_DY][i]);
  for (int64_t i = 0; i < count && !s->sums; i++) {
    const double source = sources[i] < 0 ? s->values[KD_VALUE][0] : s->values[KD_X][sources[i]];
    s->cleared[KD_Y][i] = isnan(source) ? isnan(s->values[KD_Y][i]) : s->values[KD_Y][i] == source;
  }
  free(sources);
}
