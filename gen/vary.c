/* The next call of a sequence. It differs from the last in one thing, which a cache's key may lack.
 */
#include "gen/draft.h"

enum { TRIES = 12 };

static int64_t draw_step(kd_draft *draft) { return KD_ONE_OF(draft->draw, 1, 1, -1, -1, 2); }

static int draw_axis(kd_draft *draft) { return kd_below(draft->draw, draft->shape.window.rank); }

static void vary_attribute(kd_draft *draft) {
  kd_window *window = &draft->shape.window;
  const kd_attribute attribute = kd_below(draft->draw, KD_ATTRIBUTES);
  const int axis = draw_axis(draft);
  const int64_t value = kd_attribute_of(window, attribute)[axis] + draw_step(draft);
  kd_set_attribute(draft, attribute, axis, value);
  if (attribute < KD_PAD_BEFORE) return;
  window->padding = KD_PAD_EXPLICIT;
  if (kd_opts_for(draft, KD_HAS_UNEVEN_PADS, 2)) return;
  kd_set_attribute(draft, KD_PAD_BEFORE, axis, value);
  kd_set_attribute(draft, KD_PAD_AFTER, axis, value);
}

static void vary_size(kd_draft *draft) {
  const int64_t axis = kd_below(draft->draw, kd_axes_of(&draft->shape));
  draft->shape.size[axis] += draw_step(draft);
}

static void swap(int64_t *a, int64_t *b) {
  const int64_t first = *a;
  *a = *b;
  *b = first;
}

/* These keep every product and sum, which is all that some keys hold. */
static void swap_sizes(kd_draft *draft) {
  int64_t *size = draft->shape.size;
  if (kd_axes_of(&draft->shape) == 1) return;
  const int64_t axis = kd_below(draft->draw, kd_axes_of(&draft->shape) - 1);
  swap(&size[axis], &size[axis + 1]);
}

static void swap_attributes(kd_draft *draft) {
  kd_window *window = &draft->shape.window;
  const kd_attribute attribute = kd_below(draft->draw, KD_ATTRIBUTES);
  int64_t *values = kd_attribute_of(window, attribute);
  const int axis = draw_axis(draft);
  if (attribute == KD_PAD_AFTER)
    swap(&window->pad_before[axis], &values[axis]);
  else
    swap(&values[axis], &values[(axis + 1) % window->rank]);
}

static void vary_mode(kd_draft *draft) {
  kd_window *window = &draft->shape.window;
  if (kd_ops[draft->shape.op].averages && kd_one_in(draft->draw, 2))
    window->count_pad = !window->count_pad;
  else if (kd_one_in(draft->draw, 3))
    window->padding = kd_between(draft->draw, 1, KD_PADDINGS - 1);
  else
    window->ceil_mode = !window->ceil_mode;
}

static void vary_op(kd_draft *draft) {
  int weights[KD_FIRST_FORMULA] = {0};
  for (kd_op op = 1; op < KD_FIRST_FORMULA; op++)
    weights[op] = kd_ops[op].family == kd_ops[draft->shape.op].family;
  draft->shape.op = kd_weighted(draft->draw, weights, KD_FIRST_FORMULA);
  draft->shape.window.count_pad &= kd_ops[draft->shape.op].averages;
}

/* Types of one width are the likeliest to be confused. */
static void vary_dtype(kd_draft *draft) {
  int weights[KD_DTYPES] = {0};
  for (kd_dtype dtype = 1; dtype < KD_DTYPES; dtype++)
    if (dtype != draft->shape.dtype)
      weights[dtype] = kd_dtypes[dtype].bytes == kd_dtypes[draft->shape.dtype].bytes ? 6 : 1;
  draft->shape.dtype = kd_weighted(draft->draw, weights, KD_DTYPES);
}

static void vary_storage(kd_draft *draft) {
  if (!kd_one_in(draft->draw, 3)) draft->shape.layout = kd_between(draft->draw, 1, KD_LAYOUTS - 1);
  kd_draw_storage(draft);
}

static bool same_sizes(const kd_shape *a, const kd_shape *b, kd_operand operand) {
  int64_t of_a[KD_AXES], of_b[KD_AXES];
  kd_operand_sizes(a, operand, of_a);
  kd_operand_sizes(b, operand, of_b);
  return memcmp(of_a, of_b, sizeof of_a) == 0;
}

/* Checks a changed shape. Strides that no longer hold its tensors are drawn again. */
static bool settle(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  kd_error error;
  shape->has_bias &= kd_reads(shape->op, KD_BIAS);
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    if (!kd_carries(shape, operand)) shape->storage[operand] = (kd_storage){0};
  if (!kd_shape_check(shape, &error)) {
    kd_shape dense = *shape;
    dense.layout = KD_CHANNELS_FIRST;
    if (!kd_shape_check(&dense, &error)) return false;
    kd_draw_storage(draft);
    if (!kd_shape_check(shape, &error)) return false;
  }
  return kd_has_op(draft->scope.ops, shape->op) &&
         kd_within(kd_shape_features(shape), draft->scope.allowed) &&
         !(kd_reads(shape->op, KD_ARGMAX) && kd_has_empty_window(shape));
}

typedef void change(kd_draft *draft);

/* NULL for none. */
static change *draw_change(kd_draw *draw, const kd_family_draws *family) {
  change *const changes[] = {vary_attribute, vary_size,   swap_sizes, swap_attributes,
                             vary_mode,      vary_op,     vary_dtype, vary_storage,
                             NULL,           family->vary};
  const int window = family->has_window, own = family->vary != NULL;
  const int weights[] = {16 * window, 4, 2, 2 * window, 5 * window, 2, 3, 3, 3 + 3 * own, 14 * own};
  return changes[kd_weighted(draw, weights, KD_COUNT(weights))];
}

void kd_vary_shape(kd_draw *draw, kd_op_set ops, kd_features allowed, kd_shape *shape) {
  change *const make = draw_change(draw, kd_draws_for(shape->op));
  if (!make) return;
  /* A key that holds the output's size misses only the changes that keep it. */
  const bool keeps_output = kd_one_in(draw, 2);
  const kd_shape last = *shape;
  for (int try = 0; try < TRIES; try++) {
    kd_draft draft = {.draw = draw, .scope = {ops, .allowed = allowed}, .shape = last};
    draft.square = !kd_opts_for(&draft, KD_HAS_RECTANGULAR, 2);
    make(&draft);
    if (!settle(&draft)) continue;
    *shape = draft.shape;
    if (!keeps_output || same_sizes(shape, &last, KD_Y)) return;
  }
}
