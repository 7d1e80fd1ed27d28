#include "gen/mould.h"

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
  return *place_of((kd_shape *)shape, measure);
}

static bool binds(const kd_mould *mould, const kd_shape *shape, int measure) {
  return mould->bound >> measure & 1 && (measure < SIZE || shape->window.rank == mould->rank);
}

/* The least value, from this one up, that the mould lets a bound measure have. */
static int64_t fitted(const kd_mould *mould, int measure, int64_t value) {
  const int64_t step = mould->step[measure];
  return mould->exact >> measure & 1 ? step : kd_ceil_divide(value, step) * step;
}

void kd_mould_admit(kd_mould *mould, const kd_shape *shape) {
  if (!mould->op) {
    *mould = (kd_mould){.op = shape->op, .rank = shape->window.rank, .exact = ~0U};
    for (int measure = 0; measure < KD_MEASURES; measure++) {
      mould->bound |= (uint32_t)(axis_of(measure) < mould->rank) << measure;
      mould->step[measure] = value_of(shape, measure);
    }
  }
  for (uint32_t left = mould->bound; left; left &= left - 1) {
    const int measure = __builtin_ctz(left);
    const int64_t value = value_of(shape, measure);
    if (binds(mould, shape, measure) && value == fitted(mould, measure, value)) continue;
    mould->exact &= ~(1U << measure);
    mould->step[measure] = kd_common_divisor(mould->step[measure], value);
    if (!binds(mould, shape, measure) || aspect_of(measure) >= ATTRIBUTE ||
        mould->step[measure] == 1)
      mould->bound &= ~(1U << measure);
  }
}

bool kd_mould_fits(const kd_mould *mould, const kd_shape *shape) {
  for (int measure = 0; measure < KD_MEASURES; measure++) {
    const int64_t value = value_of(shape, measure);
    if (binds(mould, shape, measure) && value != fitted(mould, measure, value)) return false;
  }
  return true;
}

void kd_mould_loosen(kd_mould *mould, uint64_t number) {
  /* The two pads go together, or a target that takes only even ones would refuse the call. */
  const int aspect = (int)(number % (ASPECTS - 1)), pads = ATTRIBUTE + KD_PAD_BEFORE;
  for (int measure = 0; measure < KD_MEASURES; measure++)
    if (kd_min(aspect_of(measure), pads) == aspect) mould->bound &= ~(1U << measure);
}

/* Returns whether that changed any measure of these aspects. */
static bool press(const kd_mould *mould, int first, int last, kd_shape *shape) {
  bool changed = false;
  for (int measure = 0; measure < KD_MEASURES; measure++) {
    if (aspect_of(measure) < first || aspect_of(measure) > last || !binds(mould, shape, measure))
      continue;
    int64_t *place = place_of(shape, measure);
    changed |= *place != fitted(mould, measure, *place);
    *place = fitted(mould, measure, *place);
  }
  return changed;
}

/* A depthwise convolution stays one. */
static void press_channels(const kd_mould *mould, kd_shape *shape) {
  const bool depthwise = shape->groups > 1 && shape->groups == shape->size[KD_C];
  press(mould, N, C, shape);
  if (depthwise) {
    shape->filters = shape->filters / shape->groups * shape->size[KD_C];
    shape->groups = shape->size[KD_C];
  }
  press(mould, M, M, shape);
  if (shape->groups && (shape->size[KD_C] % shape->groups || shape->filters % shape->groups))
    shape->groups = 1;
}

void kd_press_into_mould(kd_draft *draft) {
  const kd_mould *mould = &draft->scope.mould;
  kd_shape *shape = &draft->shape;
  if (!mould->bound || kd_ops[mould->op].family != kd_ops[shape->op].family) return;
  const kd_shape drawn = *shape;
  if (press(mould, ATTRIBUTE, ASPECTS, shape))
    for (int axis = 0; axis < shape->window.rank; axis++)
      kd_fit_windows(draft, axis, kd_max(1, kd_pooled_size(&drawn, axis)));
  press(mould, SIZE, OUT, shape);
  press_channels(mould, shape);
  kd_shape_resolve(shape);
  if (press(mould, ATTRIBUTE, ASPECTS, shape)) shape->window.padding = KD_PAD_EXPLICIT;
}
