#include "case/reshape.h"

#include "case/formula/usage.h"
#include "case/window/window.h"

/* Takes the dropped axis out of a list of places, sizes or strides. */
static void drop_axis(int64_t values[KD_AXES], int dropped, int64_t filler) {
  if (!dropped) return;
  for (int axis = dropped - 1; axis < KD_AXES - 1; axis++) values[axis] = values[axis + 1];
  values[KD_AXES - 1] = filler;
}

static int dropped_from(const kd_cropping *cropping, kd_operand operand) {
  return kd_is_vector(operand) ? 0 : cropping->dropped;
}

/* Keeps the order of the axes in memory, and the gap after each. */
static void refit_strides(const kd_shape *old, kd_shape *shape, kd_operand operand, int dropped) {
  int64_t old_size[KD_AXES], size[KD_AXES], stride[KD_AXES], gap[KD_AXES] = {0};
  int order[KD_AXES];
  kd_operand_sizes(old, operand, old_size);
  kd_operand_sizes(shape, operand, size);
  if (!dropped && memcmp(size, old_size, sizeof size) == 0) return;
  kd_sizes_and_strides(old, operand, old_size, stride);
  kd_order_axes(stride, order);
  for (int64_t turn = 0, reached = 1; turn < KD_AXES; turn++) {
    const int axis = order[turn];
    if (old_size[axis] <= 1 || stride[axis] == 0) continue;
    gap[axis] = kd_max(0, stride[axis] - reached);
    reached = kd_times(stride[axis], old_size[axis]);
  }
  drop_axis(stride, dropped, 1);
  drop_axis(gap, dropped, 0);
  kd_order_axes(stride, order);
  for (int64_t turn = 0, reached = 1; turn < KD_AXES; turn++) {
    const int axis = order[turn];
    const bool counts = size[axis] > 1 && stride[axis] != 0;
    shape->storage[operand].stride[axis] = counts         ? reached + gap[axis]
                                           : stride[axis] ? reached
                                                          : 0;
    if (counts) reached = kd_min(kd_times(reached + gap[axis], size[axis]), KD_MAX_ELEMENTS + 1);
  }
}

/* Moves a place. False if it has none among the new sizes. */
static bool move(int64_t at[KD_AXES], const kd_crop crops[KD_AXES], int dropped,
                 const int64_t size[KD_AXES]) {
  for (int axis = 0; axis < KD_AXES; axis++) {
    const kd_crop *crop = &crops[axis];
    at[axis] -= crop->origin;
    if (at[axis] < 0 || (crop->period && at[axis] % crop->period >= crop->kept)) return false;
    if (crop->period) at[axis] = at[axis] / crop->period * crop->kept + at[axis] % crop->period;
  }
  if (dropped && at[dropped - 1] != 0) return false;
  drop_axis(at, dropped, 0);
  for (int axis = 0; axis < KD_AXES; axis++)
    if (at[axis] >= size[axis]) return false;
  return true;
}

/* An index stays on its tap, or on the nearest one that is an input cell. */
static int64_t move_cell(const kd_frame *from, int64_t cell, int dropped, const kd_frame *to) {
  if (to->cells == 0) return -1;
  const kd_tap tap = kd_tap_on_cell(from, cell);
  int64_t at[KD_AXES] = {0};
  memcpy(at + KD_SPATIAL, tap.at, sizeof tap.at);
  drop_axis(at, dropped, 0);
  for (int axis = 0; axis < KD_MAX_SPATIAL; axis++)
    at[KD_SPATIAL + axis] =
        kd_max(to->reach[axis].first, kd_min(at[KD_SPATIAL + axis], to->reach[axis].end - 1));
  return kd_tap_at(to, at + KD_SPATIAL).cell;
}

static kd_crop crop_along(const kd_formula *formula, const kd_cropping *cropping, int axis) {
  const kd_node *length = &formula->nodes[axis];
  return length->primitive == KD_NODE_VARIABLE ? cropping->of_size[length->number] : (kd_crop){0};
}

/* An index follows its place. If that has gone, it takes the first. */
static int64_t move_index(const kd_case *from, const kd_cropping *cropping, kd_operand operand,
                          int64_t index, const kd_shape *to) {
  const kd_operand_declaration *own = &kd_formula_of(to)->operands[operand];
  if (own->spare_index && (double)index == from->shape.variable[own->spare_index])
    return (int64_t)to->variable[own->spare_index];
  const kd_crop crops[KD_AXES] = {crop_along(kd_formula_of(to), cropping, own->bound)};
  const int64_t size[KD_AXES] = {kd_index_bound(to, operand), 1, 1, 1, 1, 1, 1, 1};
  int64_t at[KD_AXES] = {index};
  return move(at, crops, 0, size) ? at[0] : 0;
}

static void move_named_input(const kd_case *from, const kd_cropping *cropping, kd_operand operand,
                             kd_case *to) {
  const kd_formula *formula = kd_formula_of(&to->shape);
  const kd_operand_declaration *own = &formula->operands[operand];
  const kd_values *old = &from->values[operand];
  kd_crop crops[KD_AXES] = {0};
  for (int axis = 0; axis < own->rank; axis++)
    crops[axis] = crop_along(formula, cropping, own->shape[axis]);
  int64_t old_size[KD_AXES], size[KD_AXES];
  kd_operand_sizes(&from->shape, operand, old_size);
  kd_operand_sizes(&to->shape, operand, size);
  for (int64_t element = 0; element < old->count; element++) {
    int64_t at[KD_AXES] = {0};
    uint64_t bits = kd_bits(old, element);
    if (!bits && !own->spare_index) continue;
    kd_unravel_axes(own->rank, old_size, element, at);
    if (!move(at, crops, 0, size)) continue;
    if (own->bound)
      bits = (uint64_t)move_index(from, cropping, operand, (int64_t)kd_decode(old->dtype, bits),
                                  &to->shape);
    else if (to->values[operand].dtype != old->dtype)
      bits = kd_encode(to->values[operand].dtype, kd_decode(old->dtype, bits));
    kd_set_bits(&to->values[operand], kd_ravel_axes(own->rank, size, at), bits);
  }
}

static void move_input(const kd_case *from, const kd_cropping *cropping, kd_operand operand,
                       kd_case *to) {
  const kd_values *old = &from->values[operand];
  kd_values *values = &to->values[operand];
  const kd_crop *crops = cropping->of[kd_window_operands[operand].sizing];
  const kd_grid old_grid = kd_grid_of(&from->shape), grid = kd_grid_of(&to->shape);
  int64_t old_size[KD_AXES], size[KD_AXES], at[KD_AXES];
  kd_operand_sizes(&from->shape, operand, old_size);
  kd_operand_sizes(&to->shape, operand, size);
  for (int64_t slot = 0; slot < old->stored; slot++) {
    uint64_t bits = kd_stored_bits(old, slot);
    if (!bits && operand != KD_ARGMAX) continue;
    kd_unravel(old_size, kd_stored_element(old, slot), at);
    if (!move(at, crops, dropped_from(cropping, operand), size)) continue;
    const int64_t element = kd_ravel(size, at);
    if (operand == KD_ARGMAX) {
      const kd_frame old_frame = kd_frame_of(&old_grid, slot), frame = kd_frame_of(&grid, element);
      bits = (uint64_t)move_cell(&old_frame, (int64_t)bits, cropping->dropped, &frame);
    } else if (values->dtype != old->dtype) {
      bits = kd_encode(values->dtype, kd_decode(old->dtype, bits));
    }
    kd_set_bits(values, element, bits);
  }
}

bool kd_reshape(const kd_case *from, const kd_shape *shape, const kd_cropping *cropping,
                kd_case *to) {
  kd_shape fitted = *shape;
  kd_error error;
  fitted.layout = KD_CHANNELS_FIRST; /* strides can be fitted only to sizes that are valid */
  if (!kd_shape_check(&fitted, &error)) return false;
  fitted.layout = shape->layout;
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    kd_storage *storage = &fitted.storage[operand];
    if (!kd_carries(&fitted, operand)) *storage = (kd_storage){0};
    storage->has_strides &= fitted.layout == KD_STRIDED;
    /* Strides that the caller changed are its own. */
    if (storage->has_strides &&
        memcmp(storage->stride, from->shape.storage[operand].stride, sizeof storage->stride) == 0)
      refit_strides(&from->shape, &fitted, operand, dropped_from(cropping, operand));
    if (kd_reads(fitted.op, operand) && kd_holds_indexes(fitted.op, operand) &&
        kd_operand_count(&fitted, operand) > KD_MAX_STORED)
      return false;
  }
  if (!kd_shape_check(&fitted, &error)) return false;
  kd_case_init(to, &fitted);
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    if (kd_reads(fitted.op, operand) && kd_reads(from->shape.op, operand))
      (kd_is_formula(fitted.op) ? move_named_input : move_input)(from, cropping, operand, to);
  kd_case_share(to);
  return true;
}

const kd_case *kd_sized_for(const kd_case *call, const kd_rules *rules, kd_case *spare) {
  if (kd_is_formula(call->shape.op)) return kd_completed(call, spare);
  const bool keep_last = !(rules->of[KD_LAST_WINDOW] & KD_DROP);
  if (keep_last == call->shape.keep_last || !call->shape.window.ceil_mode) return call;
  kd_shape shape = call->shape;
  shape.keep_last = keep_last;
  const kd_grid old_grid = kd_grid_of(&call->shape), grid = kd_grid_of(&shape);
  if (memcmp(grid.pooled, old_grid.pooled, sizeof grid.pooled) == 0) return call;
  if (!kd_reshape(call, &shape, &(kd_cropping){0}, spare)) return NULL;
  kd_values *dy = &spare->values[KD_DY];
  for (int64_t element = 0; !dy->sparse && element < dy->count; element++) {
    int64_t at[KD_AXES];
    kd_unravel(grid.pooled, element, at);
    if (!move(at, (const kd_crop[KD_AXES]){0}, 0, old_grid.pooled)) kd_set_value(dy, element, 1);
  }
  kd_case_share(spare);
  return spare;
}
