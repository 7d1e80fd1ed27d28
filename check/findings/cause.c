/* Guessing which findings of different operators or kinds come from one fault. */
#include <ctype.h>
#include <stdlib.h>

#include "check/findings/finding.h"

#define B(name) KD_BIT(KD_HAS_##name)

/* What about a finding's shape chooses a path through a library. */
static kd_features path_of(const kd_finding *finding) {
  const kd_features features = finding->identity.features;
  const kd_features choosing = KD_ALL_LAYOUTS | KD_ALL_RANKS | KD_ALL_MODES | B(DILATION) |
                               B(CEIL) | B(SAME_UPPER) | B(GROUPS) | B(BIAS) |
                               KD_BITS(KD_HAS_EMPTY_TENSOR, KD_HAS_EMPTY_WINDOW + 1) | B(INVALID) |
                               B(SEQUENCE) | B(LARGE);
  return (features | (features & B(SAME_LOWER) ? B(SAME_UPPER) : 0)) & choosing;
}

static bool alike_but_for_digits(const char *a, const char *b) {
  for (;; a++, b++) {
    while (isdigit((unsigned char)*a)) a++;
    while (isdigit((unsigned char)*b)) b++;
    if (*a != *b || !*a) return *a == *b;
  }
}

/* "maxpool.ties=last" names its operator, and is the same excuse for any other. */
static const char *excuse_of(const kd_finding *finding) {
  const size_t scope = strcspn(finding->option, ".=");
  return finding->option + (finding->option[scope] == '.' ? scope + 1 : 0);
}

static bool is_about_values(const kd_finding *finding) {
  return finding->identity.kind >= KD_INPUT_MODIFIED;
}

static bool is_refusal(const kd_finding *finding) {
  return finding->identity.kind == KD_REJECTED_VALID || finding->identity.kind == KD_CALL_FAILED;
}

/* A library's gradient runs its forward pass, and fails on the same kind of values. */
static bool is_of_forward_pass(const kd_finding *gradient, const kd_finding *forward) {
  return kd_ops[gradient->identity.op].forward == forward->identity.op &&
         is_about_values(gradient) == is_about_values(forward) &&
         kd_finding_tier(gradient) == kd_finding_tier(forward) &&
         !((gradient->identity.features ^ forward->identity.features) & (KD_ALL_DTYPES | B(VIEWS)));
}

static bool share_cause(const kd_finding *a, const kd_finding *b) {
  const kd_identity *first = &a->identity, *second = &b->identity;
  const kd_op_info *op = &kd_ops[first->op], *other = &kd_ops[second->op];
  if (first->op == second->op && first->kind == second->kind) return false;
  if (a->option && b->option) return strcmp(excuse_of(a), excuse_of(b)) == 0;
  if (op->formula || other->formula) return is_of_forward_pass(a, b) || is_of_forward_pass(b, a);
  if (first->kind == second->kind && is_refusal(a) && strchr(a->verdict.message, ':') &&
      alike_but_for_digits(a->verdict.message, b->verdict.message))
    return true;
  /* A max and a mean share their geometry, and little else. */
  if (op->family != other->family || path_of(a) != path_of(b) || !a->option != !b->option ||
      (op->method != other->method && !path_of(a) && is_about_values(a) && is_about_values(b)))
    return false;
  return path_of(a) || ((first->features ^ second->features) & ~KD_VALUE_FEATURES) == 0;
}

/* Whether share_cause() cannot tell them apart. */
static bool are_twins(const kd_finding *a, const kd_finding *b) {
  return a->identity.op == b->identity.op && a->identity.kind == b->identity.kind &&
         a->identity.features == b->identity.features && a->known == b->known &&
         (a->option && b->option ? strcmp(a->option, b->option) == 0 : a->option == b->option) &&
         (!is_refusal(a) || alike_but_for_digits(a->verdict.message, b->verdict.message));
}

/* Wrong answers on ordinary input come first. */
static int rank_of(const kd_finding *finding) {
  const bool is_marginal = is_refusal(finding) ||
                           finding->identity.features &
                               (B(INVALID) | KD_BITS(KD_HAS_EMPTY_TENSOR, KD_HAS_EMPTY_WINDOW + 1));
  return 4 * (int)kd_finding_tier(finding) + 2 * is_marginal + (finding->option != NULL);
}

static int compare_places(const void *a, const void *b) {
  return (*(const kd_finding *const *)a)->place - (*(const kd_finding *const *)b)->place;
}

/* A replay's findings stay in the order of their files. */
static void sort_by_rank(kd_findings *findings) {
  if (!findings->groups) return;
  for (int i = 0; i < findings->count; i++)
    findings->all[i]->place = rank_of(findings->all[i]) * findings->count + i;
  qsort(findings->all, findings->count, sizeof(kd_finding *), compare_places);
}

/* A replay may have thousands of findings, but of few sorts. Only the first of each is compared. */
void kd_find_causes(kd_findings *findings) {
  const kd_finding **sorts = kd_allocate(findings->count, sizeof(kd_finding *));
  sort_by_rank(findings);
  for (int i = 0, count = 0, place = 0; i < findings->count; i++) {
    kd_finding *finding = findings->all[i];
    if (!kd_is_reported(finding)) continue;
    finding->place = place++;
    finding->cause = finding;
    bool has_twin = false;
    for (int sort = count - 1; sort >= 0; sort--) {
      if (sorts[sort]->known == finding->known && share_cause(sorts[sort], finding))
        finding->cause = sorts[sort]->cause;
      has_twin |= are_twins(sorts[sort], finding);
    }
    if (!has_twin) sorts[count++] = finding;
  }
  free(sorts);
}
