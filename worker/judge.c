#include "worker/judge.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "ref/window/answers.h"
#include "ref/window/screen.h"

enum { ENOUGH_WRONG = 1024, ROUTING_STEPS = 20000, ROUTING_STEPS_PER_TAP = 4 };

typedef struct {
  kd_reference *reference;
  const kd_values *outputs;
  uint64_t junk;
  int wrong; /* elements so far */
  kd_kind kind;
  bool holds_junk;
  kd_operand operand;
  int64_t element;
  kd_error_map *map; /* only for kd_map_errors */
} judgement;

void kd_element_text(const kd_shape *shape, kd_operand operand, int64_t element, char *text,
                     size_t size) {
  int64_t sizes[KD_AXES], at[KD_AXES];
  kd_operand_sizes(shape, operand, sizes);
  kd_unravel(sizes, element, at);
  snprintf(text, size, "%s", kd_operand_name(shape->op, operand));
  for (int axis = 0; axis < kd_operand_axes(shape, operand); axis++)
    kd_append(text, size, "%c%" PRId64, axis ? ',' : '[', at[axis]);
  kd_append(text, size, "]");
}

static bool window_holds_nan(const kd_reference *reference, int64_t element) {
  const kd_method method = kd_ops[reference->call->shape.op].method;
  if (method != KD_MAXIMUM && method != KD_MEAN) return false;
  kd_candidates candidates;
  kd_find_candidates(reference, element, &candidates);
  return candidates.holds_nan;
}

/* KD_KINDS if the element is right. */
static kd_kind examine(const judgement *j, kd_operand operand, int64_t element) {
  const kd_op op = j->reference->call->shape.op;
  if (operand == KD_ARGMAX && !kd_is_formula(op)) {
    const bool has_y = j->outputs[KD_Y].dtype;
    const long double y = has_y ? kd_value(&j->outputs[KD_Y], element) : 0;
    const int64_t index = (int64_t)kd_bits(&j->outputs[operand], element);
    return kd_index_agrees(j->reference, element, index, has_y ? &y : NULL) ? KD_KINDS
                                                                            : KD_WRONG_ARGMAX;
  }
  const long double got = kd_value(&j->outputs[operand], element);
  kd_allowed allowed;
  kd_allowed_for(j->reference, operand, element, &allowed);
  if (kd_allows(&allowed, got)) return KD_KINDS;
  if (kd_is_gradient(op)) return KD_WRONG_GRADIENT;
  if (kd_holds_indexes(op, operand)) return KD_WRONG_ARGMAX;
  const bool lost =
      kd_is_formula(op) && allowed.nan && allowed.count == 2 && isinf(allowed.ranges[0].high);
  return isnan(got) || allowed.count == 0 || lost || window_holds_nan(j->reference, element)
             ? KD_WRONG_NAN
             : KD_WRONG_VALUE;
}

static void judge_element(judgement *j, kd_operand operand, int64_t element) {
  const kd_kind kind = examine(j, operand, element);
  if (kind == KD_KINDS) return;
  const kd_values *values = &j->outputs[operand];
  const bool holds_junk =
      kd_bits(values, element) == kd_load(&j->junk, kd_dtypes[values->dtype].bytes);
  if (j->wrong++ && (holds_junk == j->holds_junk ? kind >= j->kind : j->holds_junk)) return;
  j->kind = kind;
  j->holds_junk = holds_junk;
  j->operand = operand;
  j->element = element;
}

/* Beyond the sample, an element deserves a look if it still holds junk, is not finite, or is not
 * zero where nearly all are. */
static void judge_suspects(judgement *j, kd_operand operand, const kd_sample *sample) {
  enum { BLOCK = 512 };
  static const uint64_t zeros[BLOCK];
  const kd_values *values = &j->outputs[operand];
  const int bytes = kd_dtypes[values->dtype].bytes;
  const uint64_t junk = kd_load(&j->junk, bytes);
  int64_t looks = 0;
  for (int64_t first = 0; first < values->count && looks < sample->spare; first += BLOCK) {
    const int64_t end = kd_min(first + BLOCK, values->count);
    if (memcmp(values->data + first * bytes, zeros, (end - first) * bytes) == 0) continue;
    for (int64_t element = first; element < end && j->wrong < ENOUGH_WRONG && looks < sample->spare;
         element++) {
      const uint64_t bits = kd_bits(values, element);
      if (sample->mostly_zero ? bits == 0
                              : bits != junk && isfinite(kd_decode(values->dtype, bits)))
        continue;
      judge_element(j, operand, element);
      looks++;
    }
  }
}

static void judge_uncleared(judgement *j, kd_operand operand, const bool *cleared) {
  const bool *end = cleared + j->outputs[operand].count;
  for (const bool *at = cleared; j->wrong < ENOUGH_WRONG && (at = memchr(at, false, end - at));
       at++)
    judge_element(j, operand, at - cleared);
}

static void judge_output(judgement *j, kd_operand operand, const kd_sample *sample) {
  const kd_values *values = &j->outputs[operand];
  const bool sampled = sample && sample->elements;
  for (int64_t i = 0; i < (sampled ? sample->count : values->count) && j->wrong < ENOUGH_WRONG; i++)
    judge_element(j, operand, sampled ? sample->elements[i] : i);
  if (sampled && !values->sparse) judge_suspects(j, operand, sample);
}

static void copy_near(const kd_shape *shape, const kd_values *values, kd_verdict *verdict) {
  int64_t size[KD_AXES], centre[KD_AXES];
  kd_operand_sizes(shape, verdict->operand, size);
  kd_unravel(size, verdict->element, centre);
  const int first = kd_first_drawn_axis(shape, verdict->operand);
  const int64_t box[] = {KD_NEAR_SPAN, KD_NEAR_SPAN, KD_NEAR_SPAN};
  for (int place = 0; place < KD_NEAR_SPAN * KD_NEAR_SPAN * KD_NEAR_SPAN; place++) {
    int64_t step[KD_MAX_SPATIAL], at[KD_AXES];
    bool inside = true;
    memcpy(at, centre, sizeof at);
    kd_unravel_axes(KD_MAX_SPATIAL, box, place, step);
    for (int axis = first; axis < first + KD_MAX_SPATIAL; axis++) {
      at[axis] += step[axis - first] - KD_NEAR;
      inside &= at[axis] >= 0 && at[axis] < size[axis];
    }
    verdict->near[step[0]][step[1]][step[2]] = inside ? kd_bits(values, kd_ravel(size, at)) : 0;
  }
  verdict->has_near = !values->sparse;
}

static void locate(const judgement *j, kd_verdict *verdict) {
  verdict->located = true;
  verdict->operand = j->operand;
  verdict->element = j->element;
  verdict->got = kd_bits(&j->outputs[j->operand], j->element);
  kd_allowed_for(j->reference, j->operand, j->element, &verdict->allowed);
  copy_near(&j->reference->call->shape, &j->outputs[j->operand], verdict);
}

static bool blame(const judgement *j, kd_verdict *verdict) {
  const kd_dtype dtype = j->outputs[j->operand].dtype;
  char place[128], got[KD_NUMBER_SIZE], *allowed;
  size_t length;
  kd_found(verdict, j->kind, "%s", "");
  locate(j, verdict);
  kd_element_text(&j->reference->call->shape, j->operand, j->element, place, sizeof place);
  FILE *out = kd_open_text(&allowed, &length);
  kd_print_allowed(out, dtype, &verdict->allowed);
  if (kd_allows(&verdict->allowed, kd_decode(dtype, verdict->got)))
    fputs(", on a cell that holds the max that came", out);
  fclose(out);
  kd_append(verdict->message, sizeof verdict->message, "%s is %s, and should be %.400s", place,
            kd_number_text(dtype, verdict->got, got), allowed);
  free(allowed);
  return false;
}

static bool judge_routing(judgement *j, kd_verdict *verdict) {
  const kd_grid *grid = &j->reference->grid;
  const int64_t planes = grid->pooled[KD_N] * grid->pooled[KD_C];
  /* Each plane has its share, so that one hard plane leaves the others their search. */
  const int64_t share =
      ROUTING_STEPS / planes + ROUTING_STEPS_PER_TAP * kd_shape_terms(grid->shape) / planes;
  for (int64_t plane = 0, budget = 0, window; plane < planes; plane++) {
    budget = kd_max(budget, 0) + share;
    if (kd_find_routing(j->reference, &j->outputs[KD_DX], plane, &budget, &window)) continue;
    const kd_frame frame = kd_frame_of(grid, window);
    char place[128];
    kd_element_text(grid->shape, KD_DY, window, place, sizeof place);
    kd_found(verdict, KD_WRONG_GRADIENT,
             "%s may go to one of several cells, and dx fits none: it is lost, or counted twice",
             place);
    j->operand = KD_DX;
    j->element = frame.base + kd_first_tap(&frame).cell;
    locate(j, verdict);
    return false;
  }
  return true;
}

static bool judge_suspect(void *context, kd_operand output, int64_t element) {
  judgement *j = context;
  judge_element(j, output, element);
  return j->wrong < ENOUGH_WRONG / 16;
}

/* The call is unjudged unless the intervals of most of its elements say something. */
static bool judge_formula(judgement *j, kd_verdict *verdict) {
  const kd_shape *shape = &j->reference->call->shape;
  kd_scan scan = {judge_suspect, j, .screens = !j->reference->seeks_resolution};
  double coarsest = 0;
  KD_EACH_OPERAND(operand, kd_ops[shape->op].outputs & shape->present) {
    if (j->outputs[operand].dtype)
      kd_oracle_scan(j->reference->oracle, operand, &j->outputs[operand], &scan);
    coarsest = fmax(coarsest, scan.resolution);
    scan.resolution = 0;
  }
  if (j->wrong) return blame(j, verdict);
  j->reference->unjudged |= scan.unjudged > scan.judged;
  j->reference->resolution = coarsest;
  return true;
}

static bool map_element(void *context, kd_operand output, int64_t element) {
  const judgement *j = context;
  if (examine(j, output, element) != KD_KINDS) kd_mark_wrong(j->map, element);
  return true;
}

void kd_map_errors(kd_reference *reference, const kd_values outputs[KD_OPERANDS], kd_operand output,
                   kd_error_map *map) {
  enum { MOST_WORK = 1 << 23 };
  const kd_shape *shape = &reference->call->shape;
  const kd_values *values = &outputs[output];
  judgement j = {reference, outputs, .map = map};
  if (values->sparse || !values->count || kd_shape_work(shape) > MOST_WORK) return;
  kd_start_map(map, shape, output);
  if (reference->oracle)
    kd_oracle_scan(reference->oracle, output, values, &(kd_scan){map_element, &j, .resolution = 0});
  for (int64_t element = 0; !reference->oracle && element < values->count; element++)
    map_element(&j, output, element);
}

double kd_window_resolution(kd_reference *reference) {
  enum { LOOKS = 4 };
  const kd_shape *shape = &reference->call->shape;
  const kd_operand output = kd_main_output(shape->op);
  const int64_t count = kd_is_float(shape->dtype) ? kd_operand_count(shape, output) : 0;
  double finest = INFINITY;
  for (int64_t look = 0; look < kd_min(count, LOOKS); look++) {
    kd_allowed allowed;
    kd_allowed_for(reference, output, look * count / kd_min(count, LOOKS), &allowed);
    if (allowed.count != 1) continue;
    const kd_range range = allowed.ranges[0];
    finest = fmin(finest, (double)((range.high - range.low) / fabsl(range.high + range.low)));
  }
  return finest < 1 ? finest + ldexp(2, -kd_dtypes[shape->dtype].digits) : 0;
}

bool kd_judge(kd_reference *reference, const kd_values outputs[KD_OPERANDS],
              const kd_sample samples[KD_OPERANDS], uint8_t junk, kd_verdict *verdict) {
  judgement j = {reference, outputs, kd_junk_bits(junk), .wrong = 0};
  const kd_op op = reference->call->shape.op;
  if (reference->oracle) return judge_formula(&j, verdict);
  kd_screening screening = {0};
  if (!samples || !samples[kd_main_output(op)].elements) screening = kd_screen(reference, outputs);
  for (kd_operand operand = 0; operand < KD_WINDOW_OPERANDS; operand++) {
    if (screening.cleared[operand])
      judge_uncleared(&j, operand, screening.cleared[operand]);
    else if (kd_writes(op, operand) && outputs[operand].dtype)
      judge_output(&j, operand, samples ? &samples[operand] : NULL);
  }
  kd_screening_free(&screening);
  if (j.wrong) return blame(&j, verdict);
  if (!reference->met_open_route) return true;
  if (!samples || !samples[KD_DX].elements) return judge_routing(&j, verdict);
  reference->unjudged = true;
  return true;
}
