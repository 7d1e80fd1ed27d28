/* conv and its two gradients. All three sum over the same triples of an output, a weight and a
 * cell,
 *
 *     y[n,m,window] += w[m,c,tap] * x[n, first channel of m's group + c, the tap's cell]
 *
 * each keeping one of the three fixed. */
#include "ref/ref.h"
#include "ref/sum.h"

typedef void visitor(void *context, const kd_product *product);

/* The walks are inlined, so that a term costs no call. */
#define WALK __attribute__((always_inline)) static inline

static int64_t number_of(const kd_shape *shape, const kd_tap *tap) {
  return kd_ravel_axes(KD_MAX_SPATIAL, shape->window.kernel, tap->at);
}

WALK void terms_of_y(const kd_grid *grid, int64_t element, visitor *visit, void *context) {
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

WALK void terms_of_dx(const kd_grid *grid, int64_t element, visitor *visit, void *context) {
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

WALK void terms_of_dw(const kd_grid *grid, int64_t element, visitor *visit, void *context) {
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

WALK void each_term(const kd_grid *grid, int64_t element, visitor *visit, void *context) {
  if (grid->shape->op == KD_CONV)
    terms_of_y(grid, element, visit, context);
  else if (grid->shape->op == KD_CONV_GRAD_INPUT)
    terms_of_dx(grid, element, visit, context);
  else
    terms_of_dw(grid, element, visit, context);
}

void kd_each_product(const kd_reference *reference, int64_t element, visitor *visit,
                     void *context) {
  each_term(&reference->grid, element, visit, context);
}

typedef struct {
  const kd_values *inputs;
  long double least, most; /* a factor outside these may be read as 0, or as Inf */
  kd_sum sum;
  int64_t terms;
} summing;

static bool may_vanish(const summing *s, long double factor) {
  return factor != 0 && fabsl(factor) < s->least;
}
static bool may_overflow(const summing *s, long double factor) {
  return isfinite(factor) && fabsl(factor) > s->most;
}

static void add_inexact_product(summing *s, long double a, long double b) {
  if (may_overflow(s, a) || may_overflow(s, b)) kd_sum_add_optional(&s->sum, a * b * INFINITY);
  if (!may_vanish(s, a) && !may_vanish(s, b)) {
    kd_sum_add(&s->sum, a * b, 1);
    return;
  }
  /* From nothing, or NaN beside an Inf, up to twice as much, where TF32 rounds a subnormal up. */
  kd_sum_add_optional(&s->sum, 0 * (a * b));
  kd_sum_add_optional(&s->sum, a * b * (isfinite(s->most) ? 2 : 1));
  if (may_overflow(s, a) || may_overflow(s, b)) kd_sum_add_optional(&s->sum, NAN);
}

WALK void add_product(void *context, const kd_product *product) {
  summing *s = context;
  const long double a = kd_value(&s->inputs[product->operand[0]], product->element[0]);
  const long double b = kd_value(&s->inputs[product->operand[1]], product->element[1]);
  s->terms++;
  if (s->least > 0)
    add_inexact_product(s, a, b);
  else
    kd_sum_add(&s->sum, a * b, 1);
}

static bool is_wild(const summing *s, long double factor) {
  return !isfinite(factor) || fabsl(factor) > s->most;
}

static long double largest_in(kd_reference *reference, kd_operand operand) {
  const kd_values *values = &reference->call->values[operand];
  long double *largest = &reference->largest[operand];
  if (*largest > 0) return *largest;
  *largest = kd_dtypes[values->dtype].least_normal;
  for (int64_t slot = 0; slot < values->stored; slot++) {
    const long double magnitude = fabsl(kd_decode(values->dtype, kd_stored_bits(values, slot)));
    if (!(magnitude <= *largest)) *largest = isnan(magnitude) ? INFINITY : magnitude;
  }
  return *largest;
}

/* A kernel that pads with zeros multiplies its weights by them, which matters if one is not finite.
 */
static void add_padding_of_y(kd_reference *reference, int64_t element, summing *s) {
  const uint32_t rule = reference->rules.of[KD_CONV_PAD];
  if (rule == KD_SKIP_PADS) return;
  const kd_frame frame = kd_frame_of(&reference->grid, element);
  const int64_t taps = kd_shape_taps(frame.shape), weights = reference->grid.fan_in * taps;
  for (int64_t i = 0; i < weights; i++) {
    const long double weight = kd_value(&s->inputs[KD_W], frame.at[KD_C] * weights + i);
    if (!is_wild(s, weight)) continue;
    int64_t at[KD_MAX_SPATIAL];
    kd_unravel_axes(KD_MAX_SPATIAL, frame.shape->window.kernel, i % taps, at);
    if (kd_tap_at(&frame, at).valid) continue;
    if (rule == KD_MULTIPLY_PADS && !isfinite(weight))
      kd_sum_add(&s->sum, NAN, 1);
    else
      kd_sum_add_optional(&s->sum, NAN);
  }
}

/* The same goes for w beside the zeros with which a transposed convolution spreads dy, and for dy
 * beside padding. A library's gradients need not do as its forward pass does, so both ways pass. */
static void add_padding_of_gradient(kd_reference *reference, int64_t element, summing *s) {
  const kd_grid *grid = &reference->grid;
  const kd_shape *shape = grid->shape;
  const int64_t taps = kd_shape_taps(shape);
  bool wild = false;
  if (shape->op == KD_CONV_GRAD_INPUT) {
    const int64_t channel = element / grid->cells % shape->size[KD_C];
    const int64_t first =
        channel / grid->fan_in * grid->fan_out * grid->fan_in + channel % grid->fan_in;
    for (int64_t i = 0; i < grid->fan_out * taps; i++)
      wild |= is_wild(
          s, kd_value(&s->inputs[KD_W], (first + i / taps * grid->fan_in) * taps + i % taps));
  } else {
    const int64_t m = element / (grid->fan_in * taps);
    for (int64_t i = 0; i < shape->size[KD_N] * grid->windows; i++)
      wild |= is_wild(
          s, kd_value(&s->inputs[KD_DY], (i / grid->windows * shape->filters + m) * grid->windows +
                                             i % grid->windows));
  }
  if (wild) kd_sum_add_optional(&s->sum, NAN);
}

/* The terms of one output element, those over padding included. */
static int64_t padded_terms(const kd_grid *grid) {
  const kd_shape *shape = grid->shape;
  if (shape->op == KD_CONV_GRAD_WEIGHT) return shape->size[KD_N] * grid->windows;
  return kd_shape_taps(shape) * (shape->op == KD_CONV ? grid->fan_in : grid->fan_out);
}

/* A transform mixes each value with its neighbours, so its error follows the largest values
 * anywhere. False where it may overflow, or spread what is not finite. */
static bool add_stated_error(kd_reference *reference, const kd_operand factors[2], kd_sum *sum) {
  enum { HEADROOM = 1024 };
  const long double a = largest_in(reference, factors[0]), b = largest_in(reference, factors[1]);
  const long double terms = (long double)padded_terms(&reference->grid);
  const kd_dtype accumulator = kd_accumulator(reference->call->shape.dtype, &reference->rules);
  sum->slack = kd_decode(KD_F32, reference->rules.of[KD_CONV_ERROR]) * terms * a * b;
  return fmaxl(a * b, fmaxl(a, b)) * fmaxl(terms, 1) * HEADROOM < kd_dtypes[accumulator].highest;
}

void kd_allow_convolution(kd_reference *reference, int64_t element, kd_allowed *allowed) {
  const kd_shape *shape = &reference->call->shape;
  const kd_rules *rules = &reference->rules;
  const bool tf32 = kd_uses_tf32(shape->dtype, rules), forward = shape->op == KD_CONV;
  const kd_operand factors[] = {kd_reads(shape->op, KD_X) ? KD_X : KD_DY,
                                kd_reads(shape->op, KD_W) ? KD_W : KD_DY};
  summing s = {.inputs = reference->call->values,
               .least = tf32 || rules->of[KD_SUBNORMALS] ? kd_dtypes[shape->dtype].least_normal : 0,
               .most = tf32 ? 0x1.ffcp127L : INFINITY};
  each_term(&reference->grid, element, add_product, &s);
  if (s.terms < padded_terms(&reference->grid) && is_wild(&s, largest_in(reference, factors[1])))
    (forward ? add_padding_of_y : add_padding_of_gradient)(reference, element, &s);
  if (shape->has_bias)
    kd_sum_add(&s.sum,
               kd_value(&s.inputs[KD_BIAS], element / reference->grid.windows % shape->filters), 1);

  if (rules->of[KD_CONV_ERROR] && !add_stated_error(reference, factors, &s.sum)) {
    kd_allow_range(allowed, -INFINITY, INFINITY);
    kd_allow(allowed, NAN);
    return;
  }
  kd_allow_sum(allowed, &s.sum, KD_MULTIPLIED, shape->dtype, rules);
}
