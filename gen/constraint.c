#include "gen/constraint.h"

#include "gen/draft.h"

/* The aspects from SIZE on have a measure for each axis. */
enum { N, C, M, SIZE, OUT, ATTRIBUTE, ASPECTS = ATTRIBUTE + KD_ATTRIBUTES };

static int aspect_of(int measure) {
  return measure < SIZE ? measure : SIZE + (measure - SIZE) / KD_MAX_SPATIAL;
}
static int axis_of(int measure) { return measure < SIZE ? -1 : (measure - SIZE) % KD_MAX_SPATIAL; }

static int64_t *place_of(kd_shape *shape, int measure) {
  const int aspect = aspect_of(measure), axis = axis_of(measure);
  switch (aspect) {
  case N: return &shape->size[KD_N];
  case C: return &shape->size[KD_C];
  case M: return &shape->filters;
  case SIZE: return &shape->size[KD_SPATIAL + axis];
  case OUT: return &shape->out[axis];
  default: return &kd_attribute_of(&shape->window, aspect - ATTRIBUTE)[axis];
  }
}

static int64_t value_of(const kd_shape *shape, int measure) {
  if (kd_is_formula(shape->op)) return (int64_t)shape->variable[measure];
  return *place_of((kd_shape *)shape, measure);
}

static bool binds(const kd_constraint *constraint, const kd_shape *shape, int measure) {
  return constraint->bound >> measure & 1 &&
         (measure < SIZE || shape->window.rank == constraint->rank);
}

/* The least value, from this one up, that the constraint lets a bound measure have. */
static int64_t fitted(const kd_constraint *constraint, int measure, int64_t value) {
  const int64_t step = constraint->step[measure];
  return constraint->exact >> measure & 1 ? step : kd_ceil_divide(value, step) * step;
}

static kd_op forward_of(kd_op op) { return kd_is_gradient(op) ? kd_ops[op].forward : op; }

int64_t kd_constrained_size(const kd_constraint *constraint, kd_op op, int size, int64_t length) {
  const bool applies = constraint->bound >> size & 1 && forward_of(op) == forward_of(constraint->op);
  return applies ? fitted(constraint, size, length) : length;
}

void kd_constraint_admit(kd_constraint *constraint, const kd_shape *shape) {
  const kd_formula *formula = kd_ops[shape->op].formula;
  if (formula && constraint->op && forward_of(shape->op) != forward_of(constraint->op)) return;
  if (!constraint->op) {
    *constraint = (kd_constraint){.op = shape->op, .rank = shape->window.rank, .exact = ~0U};
    for (int measure = 0; measure < KD_MEASURES; measure++) {
      constraint->bound |=
          (uint32_t)(formula ? measure < formula->sizes : axis_of(measure) < constraint->rank)
          << measure;
      constraint->step[measure] = value_of(shape, measure);
    }
  }
  for (uint32_t left = constraint->bound; left; left &= left - 1) {
    const int measure = __builtin_ctz(left);
    const int64_t value = value_of(shape, measure);
    if (binds(constraint, shape, measure) && value == fitted(constraint, measure, value)) continue;
    constraint->exact &= ~(1U << measure);
    constraint->step[measure] = kd_common_divisor(constraint->step[measure], value);
    if (!binds(constraint, shape, measure) || (!formula && aspect_of(measure) >= ATTRIBUTE) ||
        constraint->step[measure] == 1)
      constraint->bound &= ~(1U << measure);
  }
}

bool kd_constraint_fits(const kd_constraint *constraint, const kd_shape *shape) {
  for (int measure = 0; measure < KD_MEASURES; measure++) {
    const int64_t value = value_of(shape, measure);
    if (binds(constraint, shape, measure) && value != fitted(constraint, measure, value))
      return false;
  }
  return true;
}

void kd_constraint_loosen(kd_constraint *constraint, uint64_t number) {
  if (kd_is_formula(constraint->op)) {
    const int sizes = (int)kd_max(1, kd_ops[constraint->op].formula->sizes);
    const int size = (int)(number % sizes), way = (int)(number / sizes % 3);
    constraint->exact &= ~(1U << size);
    if (way == 0) constraint->bound &= ~(1U << size);
    if (way == 1 && constraint->step[size] % 2 == 0) constraint->step[size] /= 2;
    return;
  }
  /* The two pads go together, or a target that takes only even ones would refuse the call. */
  const int aspect = (int)(number % (ASPECTS - 1)), pads = ATTRIBUTE + KD_PAD_BEFORE;
  for (int measure = 0; measure < KD_MEASURES; measure++)
    if (kd_min(aspect_of(measure), pads) == aspect) constraint->bound &= ~(1U << measure);
}

/* Returns whether that changed any measure of these aspects. */
static bool fit(const kd_constraint *constraint, int first, int last, kd_shape *shape) {
  bool changed = false;
  for (int measure = 0; measure < KD_MEASURES; measure++) {
    if (aspect_of(measure) < first || aspect_of(measure) > last ||
        !binds(constraint, shape, measure))
      continue;
    int64_t *place = place_of(shape, measure);
    changed |= *place != fitted(constraint, measure, *place);
    *place = fitted(constraint, measure, *place);
  }
  return changed;
}

/* A depthwise convolution stays one. */
static void fit_channels(const kd_constraint *constraint, kd_shape *shape) {
  const bool depthwise = shape->groups > 1 && shape->groups == shape->size[KD_C];
  fit(constraint, N, C, shape);
  if (depthwise) {
    shape->filters = shape->filters / shape->groups * shape->size[KD_C];
    shape->groups = shape->size[KD_C];
  }
  fit(constraint, M, M, shape);
  if (shape->groups && (shape->size[KD_C] % shape->groups || shape->filters % shape->groups))
    shape->groups = 1;
}

void kd_apply_constraint(kd_draft *draft) {
  const kd_constraint *constraint = &draft->scope.constraint;
  kd_shape *shape = &draft->shape;
  if (!constraint->bound || kd_ops[constraint->op].family != kd_ops[shape->op].family) return;
  const kd_shape drawn = *shape;
  if (fit(constraint, ATTRIBUTE, ASPECTS, shape))
    for (int axis = 0; axis < shape->window.rank; axis++)
      kd_fit_windows(draft, axis, kd_max(1, kd_pooled_size(&drawn, axis)));
  fit(constraint, SIZE, OUT, shape);
  fit_channels(constraint, shape);
  kd_shape_resolve(shape);
  if (fit(constraint, ATTRIBUTE, ASPECTS, shape)) shape->window.padding = KD_PAD_EXPLICIT;
}
