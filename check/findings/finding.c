#include "check/findings/finding.h"

#include <stdarg.h>
#include <stdlib.h>

#define B(name) KD_BIT(KD_HAS_##name)

#define MODES (KD_ALL_MODES & ~KD_MODE_BIT(KD_CONSTANT))

/* Features that the shrinker works to remove. The others are what is left when it has. */
#define TELLING                                                                                    \
  ((KD_ALL_DTYPES & ~KD_DTYPE_BIT(KD_F32)) |                                                       \
   (KD_ALL_LAYOUTS & ~KD_LAYOUT_BIT(KD_CHANNELS_FIRST)) | KD_RANK_BIT(2) | KD_RANK_BIT(3) |        \
   MODES | B(MIXING) | B(FILTERS) | B(MANY_FILTERS) | B(OUTER_PADS) | B(RAGGED) | B(UPSAMPLING) |  \
   B(COUNT_PAD) | (KD_OPTIONAL & ~B(RECTANGULAR)) | B(SAME_UPPER) | B(SAME_LOWER) |                \
   B(EMPTY_TENSOR) | B(NO_WINDOWS) | B(EMPTY_WINDOW) | B(LONG_KERNEL) | B(MANY_TAPS) | B(STRIDE) | \
   B(BATCH) | B(CHANNELS) | B(MANY_CHANNELS) | B(LONG_AXIS) | B(LARGE) | B(OFFSET) | B(SHARED) |   \
   B(INVALID) | B(VIEWS) | KD_OWN_FEATURES | KD_VALUE_FEATURES)

/* One fault shows in many ways: a wrong starting value, say, through -inf, through
 * f64 and through an empty window. Findings are therefore reported apart only if each needs a
 * circumstance, from this coarser list, that the other does without. */
static unsigned circumstances(kd_features features) {
  const kd_features integers = KD_BITS(KD_FIRST_DTYPE + KD_I8 - 1, KD_FIRST_LAYOUT);
  const kd_features list[] = {
      integers,
      features & integers ? 0
                          : (KD_ALL_DTYPES | KD_VALUE_FEATURES | B(EMPTY_WINDOW)) & ~B(NEGATIVE),
      KD_ALL_LAYOUTS | B(OFFSET),
      KD_ALL_RANKS,
      B(DILATION),
      B(CEIL),
      B(SAME_UPPER) | B(SAME_LOWER),
      B(EMPTY),
      B(MANY_TAPS) | B(MANY_CHANNELS) | B(MANY_FILTERS) | B(LONG_AXIS) | B(LARGE),
      B(GROUPS),
      B(BIAS),
      KD_MODE_BIT(KD_REFLECT),
      KD_MODE_BIT(KD_SYMMETRIC),
      KD_MODE_BIT(KD_EDGE),
      KD_MODE_BIT(KD_WRAP),
      B(SEQUENCE),
      B(INVALID),
  };
  unsigned found = 0;
  for (int i = 0; i < KD_COUNT(list); i++) found |= (unsigned)((features & list[i]) != 0) << i;
  return found;
}

kd_finding *kd_finding_new(kd_sequence *sequence, const kd_verdict *verdict) {
  kd_finding *finding = kd_allocate(1, sizeof *finding);
  const kd_features features = kd_sequence_features(sequence);
  /* What a failure that depends on earlier calls needs is in those calls, not in its own case. */
  const kd_features telling = kd_has(features, KD_HAS_SEQUENCE) ? B(SEQUENCE) : TELLING;
  finding->identity = (kd_identity){features & telling, kd_last_call(sequence)->shape.op,
                                    verdict->kind, verdict->excusable};
  finding->sequence = *sequence;
  finding->verdict = *verdict;
  finding->message = kd_format("%s", verdict->message);
  *sequence = (kd_sequence){0};
  return finding;
}

void kd_finding_free(kd_finding *finding) {
  kd_sequence_free(&finding->sequence);
  free(finding->message);
  free(finding->drawing);
  free(finding->passes);
  free(finding->diagnosis);
  free(finding->extent);
  free(finding->option);
  free(finding->rules);
  free(finding->file);
  free(finding);
}

void kd_finding_say(kd_finding *finding, const char *format, ...) {
  char *message;
  va_list arguments;
  va_start(arguments, format);
  if (vasprintf(&message, format, arguments) < 0) kd_on_no_memory();
  va_end(arguments);
  free(finding->message);
  finding->message = message;
}

int64_t kd_finding_elements(const kd_finding *finding) {
  return kd_shape_elements(&kd_last_call(&finding->sequence)->shape);
}

bool kd_needs_no_more(const kd_finding *finding, const kd_shape *earlier) {
  enum { TIMES_THE_PLANES = 8, TIMES_THE_ELEMENTS = 16, MANY_ELEMENTS = 256 };
  const kd_identity *identity = &finding->identity;
  const kd_shape *shape = &kd_last_call(&finding->sequence)->shape;
  const int64_t elements = kd_max(kd_shape_elements(earlier), 2);
  /* Where a failure takes luck, time or particular strides, shrinking stops anywhere. */
  if (identity->kind == KD_NONDETERMINISTIC || identity->kind == KD_HANG ||
      identity->features & (B(SEQUENCE) | B(VIEWS) | KD_LAYOUT_BIT(KD_STRIDED)) ||
      identity->features & kd_shape_features(earlier) & B(LARGE))
    return true;
  /* A fault that needs many elements may get them along any axis. */
  return kd_finding_elements(finding) <= TIMES_THE_ELEMENTS * elements &&
         (elements >= MANY_ELEMENTS || shape->padded_axes ||
          shape->size[KD_N] * shape->size[KD_C] <=
              TIMES_THE_PLANES * kd_max(earlier->size[KD_N] * earlier->size[KD_C], 1));
}

static bool covers(const kd_findings *findings, const kd_finding *a, const kd_finding *b) {
  if (findings->exact && !a->stands_alone &&
      (a->known > b->known || !kd_needs_no_more(b, &kd_last_call(&a->sequence)->shape)))
    return false;
  return !a->replaced && !b->stands_alone && a->identity.excusable <= b->identity.excusable &&
         kd_explains(&a->identity, b->identity.op, b->identity.kind, b->identity.features) &&
         (a->stands_alone || a->identity.features != b->identity.features ||
          kd_finding_elements(a) <= kd_finding_elements(b));
}

bool kd_findings_cover(const kd_findings *findings, const kd_finding *finding) {
  for (int i = 0; i < findings->count; i++)
    if (covers(findings, findings->all[i], finding)) return true;
  return false;
}

/* A NaN that comes of ordinary inputs is one more wrong value. */
static kd_kind kind_of_fault(const kd_finding *finding) {
  const kd_identity *identity = &finding->identity;
  const kd_features nonfinite = B(NAN) | B(INFINITY) | B(NEGATIVE_INFINITY);
  return identity->kind == KD_WRONG_NAN && !(identity->features & nonfinite) ? KD_WRONG_VALUE
                                                                             : identity->kind;
}

/* A formula's fault shows as many kinds, and through whichever values or settings magnify it. Two
 * findings are taken for two faults only if one needs a size and the other odd values, or they need
 * different types, operands or attributes. */
static bool are_two_faults(const kd_finding *a, const kd_finding *b) {
  const kd_features own = a->identity.features, other = b->identity.features;
  const kd_features forms =
      KD_ALL_DTYPES | B(VIEWS) | B(SEQUENCE) | KD_BITS(KD_FIRST_OPERAND, KD_HAS_SEQUENCE);
  if (a->option && b->option && strcmp(a->option, b->option) == 0) return false;
  if (own & forms && other & forms && !(own & other & forms)) return true;
  const bool own_size = own & KD_LONG_SIZES, own_odd = own & KD_ODD_VALUES;
  const bool other_size = other & KD_LONG_SIZES, other_odd = other & KD_ODD_VALUES;
  return own_size != other_size && own_odd != other_odd && own_size != own_odd;
}

/* The milder values come first, and then the smaller case. */
static bool leads_in_formula(const kd_finding *a, const kd_finding *b, bool a_is_earlier) {
  const int64_t keys[] = {
      a->identity.excusable - b->identity.excusable,
      (int)kd_tier_of(a->identity.features) - (int)kd_tier_of(b->identity.features),
      kd_has(a->identity.features, KD_HAS_SEQUENCE) - kd_has(b->identity.features, KD_HAS_SEQUENCE),
      kd_finding_elements(a) - kd_finding_elements(b),
      kd_count_features(a->identity.features) - kd_count_features(b->identity.features),
      a_is_earlier ? -1 : 1};
  const int64_t *key = keys;
  while (*key == 0) key++;
  return *key < 0 && !are_two_faults(a, b);
}

/* Whether `a` is likely the same fault as `b`, and the better one to show. */
static bool leads(const kd_finding *a, const kd_finding *b, bool a_is_earlier) {
  /* A traced kernel's backward pass runs its forward pass, and has that one's faults. */
  if (kd_ops[b->identity.op].origin == KD_FROM_TARGET &&
      kd_ops[b->identity.op].forward == a->identity.op)
    return !a->replaced && !b->stands_alone && !are_two_faults(a, b) &&
           kd_tier_of(a->identity.features) <= kd_tier_of(b->identity.features);
  if (kd_is_formula(a->identity.op))
    return !a->replaced && !b->stands_alone && a->identity.op == b->identity.op &&
           leads_in_formula(a, b, a_is_earlier);
  if (a->replaced || b->stands_alone || a->identity.op != b->identity.op ||
      kind_of_fault(a) != kind_of_fault(b) || a->identity.excusable > b->identity.excusable)
    return false;
  /* Products have many ways to mishandle odd values, none of which explains a wrong plain sum. */
  if (kd_ops[a->identity.op].method == KD_PRODUCTS && a->identity.features & KD_ODD_VALUES &&
      !(b->identity.features & KD_ODD_VALUES))
    return false;
  const unsigned own = circumstances(a->identity.features),
                 other = circumstances(b->identity.features);
  const bool same_excuse = a->option && b->option && strcmp(a->option, b->option) == 0;
  if (own != other && (own & ~other) == 0) return true;
  if (own != other && (!same_excuse || (other & ~own) == 0)) return false;
  /* Fewer circumstances, so that the order has no cycles. */
  if (__builtin_popcount(own) != __builtin_popcount(other))
    return __builtin_popcount(own) < __builtin_popcount(other);
  if (!a->stands_alone && !a->option != !b->option) return !a->option;
  /* A case with NaN is the easier to dispute, so it counts as the larger. */
  const int64_t nans =
      kd_has(a->identity.features, KD_HAS_NAN) - kd_has(b->identity.features, KD_HAS_NAN);
  const int64_t excess = nans ? nans : kd_finding_elements(a) - kd_finding_elements(b);
  return a->stands_alone || excess < 0 || (excess == 0 && a_is_earlier);
}

void kd_findings_regroup(kd_findings *findings) {
  kd_finding **all = findings->all;
  if (!findings->groups) return;
  for (int b = 0; b < findings->count; b++) {
    all[b]->leader = NULL;
    all[b]->leads = false;
    if (all[b]->replaced || all[b]->stands_alone) continue;
    for (int a = 0; a < findings->count && !all[b]->leader; a++)
      if (a != b && leads(all[a], all[b], a < b)) all[b]->leader = all[a];
  }
  for (int b = 0; b < findings->count; b++) {
    while (all[b]->leader && all[b]->leader->leader) all[b]->leader = all[b]->leader->leader;
    if (all[b]->leader) all[b]->leader->leads = true;
  }
}

void kd_findings_add(kd_findings *findings, kd_finding *finding) {
  for (int i = 0; findings->groups && i < findings->count; i++)
    findings->all[i]->replaced =
        findings->all[i]->replaced || covers(findings, finding, findings->all[i]);
  findings->groups |= !finding->stands_alone;
  findings->all = kd_reallocate(findings->all, findings->count + 1, sizeof(kd_finding *));
  findings->all[findings->count++] = finding;
}

int kd_findings_reported(const kd_findings *findings) {
  int count = 0;
  for (int i = 0; i < findings->count; i++) count += kd_is_reported(findings->all[i]);
  return count;
}

void kd_findings_free(kd_findings *findings) {
  for (int i = 0; i < findings->count; i++) kd_finding_free(findings->all[i]);
  free(findings->all);
  *findings = (kd_findings){0};
}
