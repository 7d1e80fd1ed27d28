#include "check/tally.h"

#include <inttypes.h>
#include <math.h>

#include "case/formula/usage.h"

enum { KERNEL_SPAN = 0, ELEMENTS_SPAN = KD_SPANS - 1 };

static const char *const span_names[KD_SPANS] = {
    "kernel", "stride", "dilation", "pad", "n", "c", "m", "size", "out", "depth", "elements"};

static void add_disputes(kd_tally *tally, int64_t count, const char *example) {
  if (count &&
      (!tally->disputed || (strstr(example, "\n ") && (!strstr(tally->dispute, "\n ") ||
                                                       strlen(example) < strlen(tally->dispute)))))
    memcpy(tally->dispute, example, KD_DISPUTE_SIZE);
  tally->disputed += count;
}

void kd_tally_count(kd_tally *tally, const kd_verdict *verdict) {
  add_disputes(tally, verdict->disputed, verdict->dispute);
  if (verdict->limit[0]) memcpy(tally->limit, verdict->limit, KD_LIMIT_SIZE);
  tally->cases += verdict->judged;
  tally->skipped += verdict->skipped;
  tally->unjudged += verdict->unjudged;
}

void kd_tally_resolution(kd_tally *tally, const kd_shape *shape, double resolution) {
  if (!(resolution > 0 && resolution < 1)) return;
  uint32_t *count =
      &tally->resolutions[shape->op][shape->dtype - 1]
                         [kd_min((int64_t)(-3 * log2(resolution)), KD_RESOLUTION_STEPS - 1)];
  *count += *count < UINT32_MAX >> 9;
}

double kd_resolution_of(const kd_tally *tally, kd_op_set ops, kd_dtype dtype) {
  double coarsest = 0;
  KD_EACH_OP(op, dtype <= KD_BF16 ? ops & tally->tested_ops : 0) {
    const uint32_t *counts = tally->resolutions[op][dtype - 1];
    int64_t total = 0, finer = 0;
    int step = KD_RESOLUTION_STEPS;
    for (int i = 0; i < KD_RESOLUTION_STEPS; i++) total += counts[i];
    while (10 * finer < total) finer += counts[--step];
    if (total) coarsest = fmax(coarsest, exp2(-step / 3.0));
  }
  return coarsest;
}

static bool same_limits(kd_span_taken a, kd_span_taken b) {
  return a.least == b.least && a.most == b.most && a.step == b.step;
}

static kd_span_taken join(kd_span_taken a, kd_span_taken b) {
  kd_span_taken both = {kd_min(a.least, b.least), kd_max(a.most, b.most),
                        a.step == 1 ? 1 : kd_common_divisor(a.step, b.step), 0};
  if (same_limits(both, a)) both.refusals += a.refusals;
  if (same_limits(both, b)) both.refusals += b.refusals;
  return both;
}

static kd_span_taken only(int64_t value) { return (kd_span_taken){value, value, value, 0}; }

static kd_span_taken span_of(const int64_t *values, int count) {
  kd_span_taken span = only(values[0]);
  for (int i = 1; i < count; i++)
    if (values[i] != values[i - 1]) span = join(span, only(values[i]));
  return span;
}

static void measure(const kd_shape *shape, kd_span_taken spans[KD_SPANS]) {
  for (int size = 0; kd_is_formula(shape->op) && size < KD_SPANS; size++)
    spans[size] = only((int64_t)shape->variable[size]);
  if (kd_is_formula(shape->op)) return;
  const kd_window *window = &shape->window;
  const int rank = window->rank, first = kd_first_sized_axis(shape), axes = kd_axes_of(shape);
  const kd_span_taken all[KD_SPANS] = {
      span_of(window->kernel, rank),
      span_of(window->stride, rank),
      span_of(window->dilation, rank),
      rank ? join(span_of(window->pad_before, rank), span_of(window->pad_after, rank))
           : join(span_of(shape->border.before, axes), span_of(shape->border.after, axes)),
      rank ? only(shape->size[KD_N]) : (kd_span_taken){0},
      rank ? only(shape->size[KD_C]) : (kd_span_taken){0},
      only(shape->filters),
      span_of(shape->size + first, axes - first),
      span_of(shape->out, rank),
      only(shape->depth),
      only(kd_operand_count(shape, KD_X))};
  memcpy(spans, all, sizeof all);
}

static void admit(kd_tally *tally, kd_family family, const kd_span_taken spans[KD_SPANS]) {
  kd_span_taken *own = tally->spans[family];
  for (int i = 0; i < KD_SPANS; i++)
    own[i] = tally->families >> family & 1 ? join(own[i], spans[i]) : spans[i];
  tally->families |= 1U << family;
}

static void note_spans(kd_tally *tally, const kd_shape *shape, bool taken) {
  const kd_family family = kd_ops[shape->op].family;
  kd_span_taken spans[KD_SPANS], *own = tally->spans[family];
  measure(shape, spans);
  if (taken) admit(tally, family, spans);
  for (int i = 0; i < KD_SPANS && !taken && tally->families >> family & 1; i++) {
    const kd_span_taken both = join(own[i], spans[i]);
    own[i].refusals += !same_limits(both, own[i]);
  }
}

static bool is_better_example(const kd_tally *tally, const kd_shape *shape) {
  const kd_shape *old = &tally->examples[shape->op];
  return shape->op && (!old->op || (kd_is_float(shape->dtype) && !kd_is_float(old->dtype)));
}

/* A formula and its gradient do. */
static bool share_sizes(kd_op a, kd_op b) {
  return a == b || kd_ops[a].forward == b || kd_ops[b].forward == a;
}

void kd_tally_call(kd_tally *tally, const kd_shape *shape, kd_features features,
                   kd_outcome outcome) {
  if (outcome == KD_GAVE_UP) return;
  if (!tally->spanned && kd_is_formula(shape->op) && outcome != KD_REFUSED)
    tally->spanned = shape->op;
  /* A refusal that an operator, a type or the like accounts for says nothing of sizes. */
  if (!(features & KD_TRIVIAL) &&
      (!kd_is_formula(shape->op) || share_sizes(shape->op, tally->spanned)) &&
      (outcome != KD_REFUSED || (kd_has_op(tally->tested_ops, shape->op) &&
                                 kd_within(features & KD_OFFERABLE, tally->tested))))
    note_spans(tally, shape, outcome != KD_REFUSED);
  if (outcome == KD_REFUSED) return;
  kd_judged *judged = &tally->judged[shape->op][shape->dtype][kd_tier_of(features)];
  ++*(outcome == KD_FOUND ? &judged->failed : &judged->passed);
  tally->tested |= kd_shown_by(features);
  if (!(features & KD_TRIVIAL)) tally->tested_ops |= KD_OP(shape->op);
  if (outcome == KD_FOUND) tally->failed |= features, tally->failed_ops |= KD_OP(shape->op);
  if (outcome == KD_PASSED && !(features & KD_TRIVIAL)) tally->passed[shape->op] |= features;
  if (is_better_example(tally, shape) && kd_has_real_window(shape))
    tally->examples[shape->op] = *shape;
}

void kd_tally_merge(kd_tally *total, const kd_tally *part) {
  total->cases += part->cases;
  total->skipped += part->skipped;
  total->unjudged += part->unjudged;
  add_disputes(total, part->disputed, part->dispute);
  if (part->limit[0]) memcpy(total->limit, part->limit, KD_LIMIT_SIZE);
  if (!total->spanned) total->spanned = part->spanned;
  total->tested |= part->tested;
  total->failed |= part->failed;
  total->tested_ops |= part->tested_ops;
  total->failed_ops |= part->failed_ops;
  KD_EACH_OP(op, KD_EVERY_OP) {
    for (kd_dtype dtype = 1; dtype < KD_DTYPES; dtype++)
      for (kd_tier tier = 0; tier < KD_TIERS; tier++) {
        total->judged[op][dtype][tier].passed += part->judged[op][dtype][tier].passed;
        total->judged[op][dtype][tier].failed += part->judged[op][dtype][tier].failed;
      }
  }
  KD_EACH_OP(op, part->tested_ops) {
    for (int dtype = 0; dtype < KD_BF16; dtype++)
      for (int step = 0; step < KD_RESOLUTION_STEPS; step++)
        total->resolutions[op][dtype][step] += part->resolutions[op][dtype][step];
    total->passed[op] |= part->passed[op];
    if (is_better_example(total, &part->examples[op])) total->examples[op] = part->examples[op];
  }
  for (kd_family family = 0; family < KD_FAMILIES; family++)
    if (part->families >> family & 1 &&
        (family != KD_FORMULAS || share_sizes(total->spanned, part->spanned)))
      admit(total, family, part->spans[family]);
}

static void print_span(FILE *out, const char *name, const kd_span_taken *span) {
  if (span->least == span->most) {
    fprintf(out, "%s=%" PRId64, name, span->least);
    return;
  }
  fprintf(out, "%s from %" PRId64 " to %" PRId64, name, span->least, span->most);
  if (span->step > 1) fprintf(out, " in multiples of %" PRId64, span->step);
}

static void print_formula_sizes(FILE *out, const kd_tally *tally) {
  const kd_formula *formula = kd_ops[tally->spanned].formula;
  uint64_t left = kd_free_variables(formula) & kd_size_bits(formula) & ((1U << KD_SPANS) - 1);
  for (bool first = true; left; left &= left - 1, first = false) {
    const int size = __builtin_ctzll(left);
    fputs(first ? "" : left & (left - 1) ? ", " : " and ", out);
    print_span(out, formula->variables[size].name, &tally->spans[KD_FORMULAS][size]);
  }
}

/* Only the first formula's sizes are kept, so they are given only if there is no other. */
static void print_sizes(FILE *out, const kd_tally *tally) {
  int64_t kernel = 0, elements = 0;
  bool alone = tally->families == 1U << KD_FORMULAS;
  KD_EACH_OP(op, tally->tested_ops)
  alone &= share_sizes(op, tally->spanned);
  if (alone) print_formula_sizes(out, tally);
  KD_EACH_BIT(family, tally->families & ~(1U << KD_FORMULAS)) {
    kernel = kd_max(kernel, tally->spans[family][KERNEL_SPAN].most);
    elements = kd_max(elements, tally->spans[family][ELEMENTS_SPAN].most);
  }
  if (tally->families & (1U << KD_POOLING | 1U << KD_CONVOLUTION))
    fprintf(out, "windows of up to %" PRId64 " a side and ", kernel);
  if (elements) fprintf(out, "inputs of up to %" PRId64 " elements", elements);
}

char *kd_tally_sizes(const kd_tally *tally) { return KD_PRINTED(print_sizes, tally); }

static void print_limits(FILE *out, const kd_tally *tally) {
  enum { TELLING_REFUSALS = 16 };
  static const char *const families[KD_FAMILIES] = {"pooling", "convolution", "padding",
                                                    "adaptive pooling", "the max across depth"};
  for (kd_family family = 0; family < KD_FAMILIES; family++) {
    const kd_formula *own = family == KD_FORMULAS ? kd_ops[tally->spanned].formula : NULL;
    bool begun = false;
    for (int i = 0; i < KD_SPANS; i++) {
      if (tally->spans[family][i].refusals < TELLING_REFUSALS) continue;
      if (!begun && ftell(out)) fputs("; ", out);
      fprintf(out, begun ? ", " : "in %s it took only ", own ? own->name : families[family]);
      print_span(out, own ? own->variables[i].name : span_names[i], &tally->spans[family][i]);
      begun = true;
    }
  }
}

char *kd_tally_limits(const kd_tally *tally) { return KD_PRINTED(print_limits, tally); }
