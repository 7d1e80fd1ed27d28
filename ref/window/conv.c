/* What the rules allow for a sum of the products that conv_terms.c lists. */

#include "ref/sum.h"
#include "ref/window/answers.h"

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

static void add_product(void *context, const kd_product *product) {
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

static bool any_wild(const summing *s, kd_magnitudes magnitudes) {
  return magnitudes.nonfinite || magnitudes.largest > s->most;
}

/* The planes of an input that an output element's terms are taken from. */
static kd_planes planes_behind(const kd_grid *grid, kd_operand input, int64_t element) {
  const kd_shape *shape = grid->shape;
  const int64_t taps = kd_shape_taps(shape), n = shape->size[KD_N], c = shape->size[KD_C];
  const int64_t in = grid->fan_in, out = grid->fan_out, filters = shape->filters;
  if (shape->op == KD_CONV) {
    const int64_t plane = element / grid->windows, m = plane % filters;
    return input == KD_W ? (kd_planes){m * in, 1, in, taps}
                         : (kd_planes){plane / filters * c + m / out * in, 1, in, grid->cells};
  }
  if (shape->op == KD_CONV_GRAD_INPUT) {
    const int64_t plane = element / grid->cells, channel = plane % c, m = channel / in * out;
    return input == KD_W ? (kd_planes){m * in + channel % in, in, out, taps}
                         : (kd_planes){plane / c * filters + m, 1, out, grid->windows};
  }
  const int64_t m = element / taps / in;
  return input == KD_DY ? (kd_planes){m, filters, n, grid->windows}
                        : (kd_planes){m / out * in + element / taps % in, c, n, grid->cells};
}

static bool has_wild(kd_reference *reference, const summing *s, kd_operand input, int64_t element) {
  return any_wild(s, kd_magnitudes_of(reference, input)) &&
         any_wild(s, kd_magnitudes_in(reference, input,
                                      planes_behind(&reference->grid, input, element)));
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

/* Gradients meet zeros too: those that pad x, and those that pad and spread dy where a
 * gradient is itself computed as a convolution. A library's need not do as its forward pass does,
 * so both ways pass. `padded` says that the element has fewer terms than there are places for. */
static bool may_poison_gradient(kd_reference *reference, int64_t element, bool padded,
                                const summing *s) {
  const kd_grid *grid = &reference->grid;
  if (grid->shape->op == KD_CONV_GRAD_INPUT) return padded && has_wild(reference, s, KD_W, element);
  return (padded && has_wild(reference, s, KD_DY, element)) ||
         (s->terms < grid->shape->size[KD_N] * grid->cells &&
          has_wild(reference, s, KD_X, element));
}

/* The terms of one output element, those over padding included. */
static int64_t padded_terms(const kd_grid *grid) {
  const kd_shape *shape = grid->shape;
  if (shape->op == KD_CONV_GRAD_WEIGHT) return shape->size[KD_N] * grid->windows;
  return kd_shape_taps(shape) * (shape->op == KD_CONV ? grid->fan_in : grid->fan_out);
}

/* A transform mixes each value with its neighbours, so its error follows the largest finite values
 * anywhere. It may overflow near the type's end, and spread what is not finite over its planes. */
static void add_stated_error(kd_reference *reference, int64_t element, summing *s,
                             kd_allowed *allowed) {
  enum { HEADROOM = 1024 };
  const kd_shape *shape = &reference->call->shape;
  const kd_operand first = kd_reads(shape->op, KD_X) ? KD_X : KD_DY;
  const kd_operand second = kd_reads(shape->op, KD_W) ? KD_W : KD_DY;
  const long double least = kd_dtypes[shape->dtype].least_normal;
  const long double a = fmaxl(kd_magnitudes_of(reference, first).largest, least);
  const long double b = fmaxl(kd_magnitudes_of(reference, second).largest, least);
  const long double terms = (long double)padded_terms(&reference->grid);
  const kd_dtype accumulator = kd_accumulator(shape->dtype, &reference->rules);
  s->sum.slack = kd_decode(KD_F32, reference->rules.of[KD_CONV_ERROR]) * terms * a * b;
  if (fmaxl(a * b, fmaxl(a, b)) * fmaxl(terms, 1) * HEADROOM >= kd_dtypes[accumulator].highest ||
      has_wild(reference, s, first, element) || has_wild(reference, s, second, element))
    kd_allow_nonfinite(allowed);
}

/* A framework may store the sum in its 16-bit type, and add the bias as a second operator. */
static void allow_bias_after(const kd_reference *reference, const kd_sum *sum, long double bias,
                             kd_allowed *allowed) {
  const kd_dtype dtype = reference->call->shape.dtype;
  const long double least = reference->rules.of[KD_SUBNORMALS] ? kd_dtypes[dtype].least_normal : 0;
  kd_allowed stored = {0};
  kd_allow_sum(&stored, sum, KD_MULTIPLIED, dtype, &reference->rules);
  allowed->nan |= stored.nan;
  for (const kd_range *range = stored.ranges; range < stored.ranges + stored.count; range++) {
    const long double low = range->low + bias - least, high = range->high + bias + least;
    if (isnan(low) || isnan(high))
      allowed->nan = true;
    else
      kd_allow_range(allowed, kd_round(dtype, low), kd_round(dtype, high));
  }
}

void kd_allow_convolution(kd_reference *reference, int64_t element, kd_allowed *allowed) {
  const kd_shape *shape = &reference->call->shape;
  const kd_rules *rules = &reference->rules;
  const bool tf32 = kd_uses_tf32(shape->dtype, rules), forward = shape->op == KD_CONV;
  summing s = {.inputs = reference->call->values,
               .least = tf32 || rules->of[KD_SUBNORMALS] ? kd_dtypes[shape->dtype].least_normal : 0,
               .most = tf32 ? 0x1.ffcp127L : INFINITY};
  kd_each_product(reference, element, add_product, &s);
  const bool padded = s.terms < padded_terms(&reference->grid);
  if (forward && padded && any_wild(&s, kd_magnitudes_of(reference, KD_W)))
    add_padding_of_y(reference, element, &s);
  if (!forward && may_poison_gradient(reference, element, padded, &s))
    kd_sum_add_optional(&s.sum, NAN);
  if (rules->of[KD_CONV_ERROR]) add_stated_error(reference, element, &s, allowed);
  if (shape->has_bias) {
    const long double bias =
        kd_value(&s.inputs[KD_BIAS], element / reference->grid.windows % shape->filters);
    if (kd_accumulator(shape->dtype, rules) != shape->dtype)
      allow_bias_after(reference, &s.sum, bias, allowed);
    kd_sum_add(&s.sum, bias, 1);
  }
  kd_allow_sum(allowed, &s.sum, KD_MULTIPLIED, shape->dtype, rules);
}
