/* Sets the screen up, and holds its sums against the target's. */
#include <stdlib.h>

#include "ref/window/screen_parts.h"

/* Pooling is screened a slice of planes at a time, which stays in the cache. A slice has up to
 * SLICE_ELEMENTS of each tensor, unless one plane has more. */
enum { SLICE_ELEMENTS = 1 << 12, MOST_ELEMENTS = 1 << 24 };

/* Multiplies the patches so far, which are those of the axes inside this one, by its windows. */
static int64_t add_axis(kd_screener *s, int axis, int64_t count, int32_t row, int32_t kernel_row) {
  const kd_shape *shape = &s->reference->call->shape;
  const kd_window *window = &shape->window;
  const int slot = KD_MAX_SPATIAL - window->rank + axis;
  const int64_t size = shape->size[KD_SPATIAL + axis],
                windows = s->reference->grid.pooled[KD_SPATIAL + axis];
  s->cell_step[slot] = (int32_t)(row * kd_min(window->dilation[axis], size));
  s->weight_step[slot] = kernel_row;
  kd_patch *restrict patches = s->patches;
  for (int64_t at = windows - 1; at >= 0; at--) {
    const kd_reach reach = kd_reach_of(shape, axis, at);
    const int32_t taps = (int32_t)(reach.end - reach.first);
    const int32_t cell =
        taps ? (int32_t)(reach.start + reach.first * window->dilation[axis]) * row : 0;
    const int32_t weight = shape->groups ? (int32_t)reach.first * kernel_row : 0;
    const double counted =
        (double)(window->count_pad
                     ? kd_taps_before(window, axis, reach.start, size + window->pad_after[axis])
                     : taps);
    for (int64_t i = 0; i < count; i++) {
      const kd_patch *inner = &patches[i];
      patches[at * count + i] = (kd_patch){inner->cell + cell,
                                           inner->weight + weight,
                                           {slot == 0 ? taps : 1, slot == 1 ? taps : inner->taps[1],
                                            slot == 2 ? taps : inner->taps[2]},
                                           inner->divisor * counted};
    }
  }
  return count * windows;
}

static void find_patches(kd_screener *s) {
  const kd_grid *grid = &s->reference->grid;
  const kd_shape *shape = grid->shape;
  s->patches = kd_reallocate(NULL, grid->windows, sizeof(kd_patch));
  s->patches[0] = (kd_patch){.taps = {1, 1, 1}, .divisor = 1};
  int64_t count = 1;
  for (int32_t axis = shape->window.rank - 1, row = 1, kernel_row = 1; axis >= 0; axis--) {
    count = add_axis(s, axis, count, row, kernel_row);
    row *= (int32_t)shape->size[KD_SPATIAL + axis];
    if (shape->groups) kernel_row *= (int32_t)shape->window.kernel[axis];
  }
  if (!shape->depth) return;
  s->cell_step[KD_MAX_SPATIAL - 1] = (int32_t)grid->cells;
  for (int64_t i = 0; i < count; i++)
    s->patches[i].taps[KD_MAX_SPATIAL - 1] = (int32_t)shape->depth;
}

static bool is_rounded_mean(double got, double mean, uint32_t rule) {
  return (rule & KD_TRUNC && got == trunc(mean)) || (rule & ~KD_TRUNC && fabs(got - mean) < 0.499);
}

/* The screen's own sum is one that the bound allows. But for f64 it is as good as exact, so that
 * nearly all of the bound is left for the target. */
static void clear_sums(kd_screener *s, kd_operand output, int64_t count) {
  const kd_shape *shape = &s->reference->call->shape;
  const kd_method method = kd_ops[shape->op].method;
  const kd_terms terms = method == KD_MEAN       ? KD_DIVIDED
                         : method == KD_PRODUCTS ? KD_MULTIPLIED
                                                 : KD_AS_GIVEN;
  const kd_dtype dtype = shape->dtype;
  const int digits = kd_dtypes[kd_accumulator(dtype, &s->reference->rules)].digits;
  const double unit = dtype == KD_F64 ? 0 : ldexp(0x1.fcp-1, -digits), *got = s->values[output];
  bool *cleared = s->cleared[output];
  for (int64_t i = 0; i < count; i++) {
    const kd_quick_sum *sum = &s->sums[i];
    if (isnan(sum->terms)) continue;
    if (!kd_is_float(dtype))
      cleared[i] = is_rounded_mean(got[i], sum->total, s->reference->rules.of[KD_ROUND]);
    else if (!isfinite(sum->magnitude))
      cleared[i] = isnan(sum->total) ? isnan(got[i]) : got[i] == sum->total;
    else
      cleared[i] = fabs(got[i] - sum->total) <= (sum->terms + terms) * unit * sum->magnitude ||
                   got[i] == kd_decode_double(dtype, kd_encode_double(dtype, sum->total));
  }
}

/* A call's tensors, cut into parts that do not bear on each other. */
typedef struct {
  const kd_values *of[KD_WINDOW_OPERANDS]; /* NULL for those that it does not carry */
  int64_t parts, each[KD_WINDOW_OPERANDS]; /* the elements of one part */
  int64_t per_slice;                       /* parts */
} cutting;

/* False if the call cannot be screened. */
static bool cut(const kd_reference *reference, const kd_values outputs[KD_OPERANDS], cutting *c) {
  const kd_case *call = reference->call;
  const kd_method method = kd_ops[call->shape.op].method;
  const int64_t *pooled = reference->grid.pooled;
  if (call->shape.dtype == KD_I64 || reference->own_argmax) return false;
  *c = (cutting){.parts =
                     method == KD_MAXIMUM || method == KD_MEAN ? pooled[KD_N] * pooled[KD_C] : 1};
  int64_t most = 1;
  for (kd_operand operand = 0; operand < KD_WINDOW_OPERANDS; operand++) {
    if (!kd_carries(&call->shape, operand)) continue;
    const kd_values *values = c->of[operand] =
        kd_reads(call->shape.op, operand) ? &call->values[operand] : &outputs[operand];
    if (values->sparse || values->count == 0 || values->count > KD_MAX_STORED || c->parts == 0)
      return false;
    c->each[operand] = values->count / c->parts;
    most = kd_max(most, c->each[operand]);
  }
  c->per_slice = kd_min(kd_max(1, SLICE_ELEMENTS / most), c->parts);
  return most <= MOST_ELEMENTS;
}

static void screen_slice(kd_screener *s, const cutting *c, const kd_screening *screening) {
  static void (*const screens[])(kd_screener *) = {[KD_MAXIMUM] = kd_screen_maxima,
                                                   [KD_MEAN] = kd_screen_means,
                                                   [KD_PRODUCTS] = kd_screen_products,
                                                   [KD_COPY] = kd_screen_copies};
  const kd_op op = s->reference->call->shape.op;
  for (kd_operand operand = 0; operand < KD_WINDOW_OPERANDS; operand++) {
    if (!c->of[operand]) continue;
    const int64_t first = s->first_plane * c->each[operand];
    kd_decode_values(c->of[operand], first, s->planes * c->each[operand],
                     (double *)s->values[operand]);
    if (screening->cleared[operand]) s->cleared[operand] = screening->cleared[operand] + first;
  }
  const kd_operand output = kd_main_output(op);
  const int64_t count = s->planes * c->each[output];
  if (s->sums) memset(s->sums, 0, count * sizeof *s->sums);
  screens[kd_ops[op].method](s);
  if (s->sums) clear_sums(s, output, count);
}

kd_screening kd_screen(const kd_reference *reference, const kd_values outputs[KD_OPERANDS]) {
  kd_screening screening = {0};
  cutting c;
  if (!cut(reference, outputs, &c)) return screening;
  const kd_shape *shape = &reference->call->shape;
  kd_screener s = {.reference = reference};
  for (kd_operand operand = 0; operand < KD_WINDOW_OPERANDS; operand++) {
    if (!c.of[operand]) continue;
    s.values[operand] = kd_reallocate(NULL, c.per_slice * c.each[operand], sizeof(double));
    if (kd_writes(shape->op, operand))
      screening.cleared[operand] = kd_allocate(outputs[operand].count, sizeof(bool));
  }
  if (shape->window.rank) find_patches(&s);
  if (kd_sums(shape->op))
    s.sums = kd_reallocate(NULL, c.per_slice * c.each[kd_main_output(shape->op)], sizeof *s.sums);
  for (; s.first_plane < c.parts; s.first_plane += s.planes) {
    s.planes = kd_min(c.per_slice, c.parts - s.first_plane);
    screen_slice(&s, &c, &screening);
  }
  for (kd_operand operand = 0; operand < KD_WINDOW_OPERANDS; operand++)
    free((double *)s.values[operand]);
  free(s.patches);
  free(s.sums);
  return screening;
}

void kd_screening_free(kd_screening *screening) {
  for (kd_operand operand = 0; operand < KD_WINDOW_OPERANDS; operand++)
    free(screening->cleared[operand]);
}
