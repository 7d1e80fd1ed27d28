/* The terms of conv and of its two gradients. All three sum over the same triples of an output, a
 * weight and a cell,
 *
 *     y[n,m,window] += w[m,c,tap] * x[n, first channel of m's group + c, the tap's cell]
 *
 * each keeping one of the three fixed. */
#include "ref/window/answers.h"

typedef void visitor(void *context, const kd_product *product);

static int64_t number_of(const kd_shape *shape, const kd_tap *tap) {
  return kd_ravel_axes(KD_MAX_SPATIAL, shape->window.kernel, tap->at);
}

static void terms_of_y(const kd_grid *grid, int64_t element, visitor *visit, void *context) {
  const kd_frame frame = kd_frame_of(grid, element);
  const int64_t taps = kd_shape_taps(grid->shape), filter = frame.at[KD_C] * grid->fan_in;
  for (kd_tap tap = kd_first_tap(&frame); tap.valid; kd_next_tap(&frame, &tap)) {
    const int64_t number = number_of(grid->shape, &tap);
    for (int64_t c = 0; c < grid->fan_in; c++)
      visit(context,
            &(kd_product){{KD_X, KD_W},
                          {frame.base + c * grid->cells + tap.cell, (filter + c) * taps + number}});
  }
}

static void terms_of_dx(const kd_grid *grid, int64_t element, visitor *visit, void *context) {
  const int64_t taps = kd_shape_taps(grid->shape), c = element / grid->cells % grid->fan_in;
  for (kd_cover cover = kd_first_cover(grid, element); cover.valid; kd_next_cover(&cover)) {
    const kd_frame frame = kd_frame_of_cover(&cover);
    const kd_tap tap = kd_tap_on_cell(&frame, element % grid->cells);
    const int64_t number = number_of(grid->shape, &tap);
    for (int64_t m = 0; m < grid->fan_out; m++)
      visit(context, &(kd_product){{KD_DY, KD_W},
                                   {cover.element + m * grid->windows,
                                    ((cover.at[KD_C] + m) * grid->fan_in + c) * taps + number}});
  }
}

static void terms_of_dw(const kd_grid *grid, int64_t element, visitor *visit, void *context) {
  const kd_shape *shape = grid->shape;
  int64_t size[KD_AXES], at[KD_AXES]; /* m, c, then the tap */
  kd_operand_sizes(shape, KD_DW, size);
  kd_unravel(size, element, at);
  for (int64_t window = 0; window < grid->windows && shape->size[KD_N] > 0; window++) {
    const kd_frame frame = kd_frame_of(grid, at[0] * grid->windows + window);
    const kd_tap tap = kd_tap_at(&frame, at + KD_SPATIAL);
    for (int64_t n = 0; tap.valid && n < shape->size[KD_N]; n++)
      visit(context,
            &(kd_product){{KD_X, KD_DY},
                          {frame.base + (n * shape->size[KD_C] + at[1]) * grid->cells + tap.cell,
                           frame.element + n * shape->filters * grid->windows}});
  }
}

void kd_each_product(const kd_reference *reference, int64_t element, visitor *visit,
                     void *context) {
  const kd_grid *grid = &reference->grid;
  if (grid->shape->op == KD_CONV)
    terms_of_y(grid, element, visit, context);
  else if (grid->shape->op == KD_CONV_GRAD_INPUT)
    terms_of_dx(grid, element, visit, context);
  else
    terms_of_dw(grid, element, visit, context);
}
