#include "ref/formula/lines.h"

/* Roundings that a running mean, or Welford's variance, has beyond one for each element. */
enum { STREAMING_ERROR = 8 };

typedef struct {
  double low, high, mass, peak, terms; /* the first two leave out infinite ends */
  bool nan, only_nan, inexact;
  bool may_rise, may_fall, rises, falls; /* to an infinity */
} running_sum;

static inline void add_term(running_sum *sum, const kd_interval *term) {
  sum->mass += term->mass;
  sum->peak += term->peak;
  sum->terms += term->terms;
  sum->nan |= term->nan;
  sum->inexact |= !term->whole;
  if (kd_is_bounded(term)) {
    sum->low += term->low;
    sum->high += term->high;
  } else if (kd_only_nan(term)) {
    sum->only_nan = true;
  } else {
    sum->low += isfinite(term->low) ? term->low : 0;
    sum->high += isfinite(term->high) ? term->high : 0;
    sum->may_rise |= term->high == INFINITY;
    sum->may_fall |= term->low == -INFINITY;
    sum->rises |= term->low == INFINITY;
    sum->falls |= term->high == -INFINITY;
  }
}

/* A compensated or a running sum turns an infinity into NaN. */
static kd_interval total_of(const kd_arithmetic *rules, const running_sum *sum, double roundings) {
  if (sum->only_nan || (sum->rises && sum->falls)) return KD_NAN_INTERVAL;
  if (sum->peak > rules->top) return KD_ANY_INTERVAL;
  const bool whole = !sum->inexact && sum->mass < rules->whole_limit;
  const double error =
      whole ? 0 : kd_roundings(rules->u, roundings) * sum->mass + rules->tiny * roundings;
  if (!(error < INFINITY)) return KD_ANY_INTERVAL;
  return (kd_interval){sum->rises      ? INFINITY
                       : sum->may_fall ? -INFINITY
                                       : sum->low - error,
                       sum->falls      ? -INFINITY
                       : sum->may_rise ? INFINITY
                                       : sum->high + error,
                       sum->mass + error,
                       sum->peak,
                       (float)sum->terms,
                       sum->nan || sum->may_rise || sum->may_fall,
                       whole};
}

static running_sum add_line(kd_line in) {
  running_sum sum = {0};
  for (int64_t i = 0; i < in.count; i++) add_term(&sum, kd_along_line(in, i));
  return sum;
}

kd_interval kd_sum_of_line(const kd_arithmetic *rules, kd_line in) {
  if (in.count == 1) return *in.first;
  const running_sum sum = add_line(in);
  return total_of(rules, &sum, kd_greater(sum.terms - 1, 0));
}

static void sum_line(const kd_arithmetic *rules, kd_line in, kd_line out) {
  *out.first = kd_sum_of_line(rules, in);
}

static void cumsum_line(const kd_arithmetic *rules, kd_line in, kd_line out) {
  running_sum sum = {0};
  for (int64_t i = 0; i < in.count; i++) {
    add_term(&sum, kd_along_line(in, i));
    *kd_along_line(out, i) = total_of(rules, &sum, kd_greater(sum.terms - 1, 0));
  }
}

static void cumprod_line(const kd_arithmetic *rules, kd_line in, kd_line out) {
  *out.first = *in.first;
  for (int64_t i = 1; i < in.count; i++) {
    const kd_interval before = *kd_along_line(out, i - 1), factor = *kd_along_line(in, i);
    kd_interval *product = kd_along_line(out, i);
    *product = kd_product(rules, before, factor);
    /* In another order, an infinity may meet a part that has underflowed. */
    product->nan |= !kd_is_bounded(product);
  }
}

/* A running mean rounds at every element, zeros too. */
static void mean_line(const kd_arithmetic *rules, kd_line in, kd_line out) {
  const double count = (double)in.count;
  running_sum sum = add_line(in);
  sum.inexact = true;
  kd_interval mean = total_of(rules, &sum, kd_greater(sum.terms, count) + STREAMING_ERROR);
  mean.low = mean.low / count - rules->tiny;
  mean.high = mean.high / count + rules->tiny;
  mean.mass = mean.mass / count + rules->tiny;
  mean.terms = 1;
  *out.first = mean;
}

/* An error in the mean moves the standard deviation by no more than itself. */
static void variance_line(const kd_arithmetic *rules, kd_line in, kd_line out) {
  const double count = (double)in.count;
  const running_sum sum = add_line(in);
  *out.first = sum.only_nan || sum.rises || sum.falls ? KD_NAN_INTERVAL : KD_ANY_INTERVAL;
  if (sum.only_nan || sum.may_rise || sum.may_fall || sum.peak > rules->top) return;
  const double mean = (sum.low / 2 + sum.high / 2) / count;
  double squares = 0, reach = 0;
  for (int64_t i = 0; i < in.count; i++) {
    const kd_interval x = kd_inexact(rules, *kd_along_line(in, i));
    const double deviation = x.low / 2 + x.high / 2 - mean, radius = x.high / 2 - x.low / 2;
    squares += deviation * deviation;
    reach += radius * radius;
  }
  const double relative = kd_roundings(rules->u, count + STREAMING_ERROR);
  const double spread = sqrt(squares / count);
  const double doubt = sqrt(reach / count) + relative * sum.mass / count;
  const double least = kd_greater(spread - doubt, 0), most = spread + doubt;
  const double cancelled =
      rules->rules.of[KD_VARIANCE] ? 4 * relative * (mean * mean + most * most) : 0;
  /* Two parts are merged with their difference squared, times both of their counts. One of them
   * may be empty, with a mean of 0. */
  if (!(most * most * count * count + mean * mean + cancelled / rules->u < rules->top) &&
      rules->u > 0)
    return;
  *out.first =
      kd_result(rules, least * least, most * most, relative, cancelled + count * rules->tiny);
  if (cancelled == 0) out.first->low = kd_greater(out.first->low, 0);
  out.first->nan = sum.nan;
}

static void max_line(const kd_arithmetic *rules, kd_line in, kd_line out) {
  const kd_element_step step = {.rules = rules};
  kd_interval largest = *in.first;
  for (int64_t i = 1; i < in.count; i++)
    largest = kd_element_rules[KD_NODE_MAXIMUM](&step, &largest, kd_along_line(in, i), NULL);
  if (kd_only_nan(&largest) && rules->rules.of[KD_NAN] & ~KD_PROPAGATE)
    largest = (kd_interval){-INFINITY, -INFINITY, .terms = 1, .nan = true};
  if (largest.low == -INFINITY && rules->rules.of[KD_NEG_INF])
    largest.high = kd_greater(largest.high, rules->lowest);
  *out.first = largest;
}

/* The first and the last of some places. */
typedef struct {
  int64_t first, last, count;
} places;

static void note_place(places *some, int64_t place) {
  if (some->count++ == 0) some->first = place;
  some->last = place;
}

typedef struct {
  double floor;      /* that the largest number reaches */
  places ties, nans; /* the first of those that may be that large */
  bool uncertain;    /* which of those are equal, or which are NaN */
} candidates;

static bool reaches(const candidates *all, const kd_interval *x) {
  return !kd_only_nan(x) && x->high >= all->floor;
}

static candidates find_candidates(kd_line in) {
  candidates all = {.floor = -INFINITY};
  for (int64_t i = 0; i < in.count; i++)
    if (!kd_along_line(in, i)->nan) all.floor = kd_greater(all.floor, kd_along_line(in, i)->low);
  for (int64_t i = 0; i < in.count; i++) {
    const kd_interval *x = kd_along_line(in, i);
    if (kd_only_nan(x)) note_place(&all.nans, i);
    if (reaches(&all, x)) note_place(&all.ties, i);
    all.uncertain |= !kd_only_nan(x) && (x->nan || (reaches(&all, x) && x->low != x->high));
  }
  return all;
}

static bool wins_tie(const kd_arithmetic *rules, const candidates *all, int64_t place) {
  const uint32_t ties = rules->rules.of[KD_TIES];
  return all->uncertain || ties & (KD_ALL | KD_ANY_TIE) ||
         (ties & (KD_FIRST | KD_FIRST_COLUMN) && place == all->ties.first) ||
         (ties & KD_LAST && place == all->ties.last);
}

static void winners_line(const kd_arithmetic *rules, kd_line in, kd_line out) {
  const candidates all = find_candidates(in);
  const uint32_t nan = rules->rules.of[KD_NAN], which = rules->rules.of[KD_NAN_INDEX];
  const bool numbers_win = !all.nans.count || nan & ~KD_PROPAGATE;
  for (int64_t i = 0; i < in.count; i++) {
    const kd_interval *x = kd_along_line(in, i);
    const bool as_nan =
        x->nan && nan & ~KD_IGNORE &&
        (all.uncertain || which & KD_ANY_NAN || (which & KD_FIRST_NAN && i == all.nans.first) ||
         (which & KD_LAST_NAN && i == all.nans.last));
    /* Where NaN is ignored and nothing exceeds -inf, a kernel keeps the place that it began with.
     */
    const bool as_number = numbers_win && ((all.nans.count && all.floor == -INFINITY) ||
                                           (reaches(&all, x) && wins_tie(rules, &all, i)));
    *kd_along_line(out, i) = kd_given(rules, as_nan || as_number);
  }
}

/* The share of a place that may be one of several equal maxima. */
static kd_interval share_of_tie(const kd_arithmetic *rules, const candidates *all, int64_t place) {
  const uint32_t rule = rules->rules.of[KD_TIE_GRADIENT];
  const double even = 1 / (double)all->ties.count;
  const bool wins = wins_tie(rules, all, place);
  if (rules->u == 0) return kd_given(rules, rule == KD_SHARED_EVENLY ? even : wins);
  if (all->uncertain || rule & KD_ANY_SHARE) return kd_result(rules, 0, 1, rules->u, 0);
  const bool settled =
      rules->rules.of[KD_TIES] == KD_ALL ||
      wins_tie(rules, all, all->ties.first) != wins_tie(rules, all, all->ties.last);
  const kd_interval whole = kd_either(kd_given(rules, wins), kd_given(rules, wins && settled));
  const kd_interval evenly = kd_result(rules, even, even, STREAMING_ERROR * rules->u, 0);
  if (rule == KD_TO_WINNER) return whole;
  return rule == KD_SHARED_EVENLY ? evenly : kd_either(whole, evenly);
}

static void max_share_line(const kd_arithmetic *rules, kd_line in, kd_line out) {
  const candidates all = find_candidates(in);
  bool open = false; /* a NaN may win */
  for (int64_t i = 0; i < in.count; i++) open |= kd_along_line(in, i)->nan;
  for (int64_t i = 0; i < in.count; i++) {
    const bool reached = reaches(&all, kd_along_line(in, i));
    *kd_along_line(out, i) = open ? kd_result(rules, 0, rules->u > 0, rules->u, 0)
                             : reached && all.ties.count > 1 ? share_of_tie(rules, &all, i)
                                                             : kd_given(rules, reached);
    /* No place equals a NaN, so an even share is then 0 / 0. */
    kd_along_line(out, i)->nan |= open && rules->u > 0;
  }
}

kd_line_rule *const kd_line_rules[KD_PRIMITIVES] = {
    [KD_NODE_SUM] = sum_line,
    [KD_NODE_MEAN] = mean_line,
    [KD_NODE_MAX] = max_line,
    [KD_NODE_VARIANCE] = variance_line,
    [KD_NODE_CUMSUM] = cumsum_line,
    [KD_NODE_CUMPROD] = cumprod_line,
    [KD_NODE_WINNERS] = winners_line,
    [KD_NODE_MAX_SHARE] = max_share_line,
    [KD_NODE_SOFTMAX] = kd_softmax_line,
    [KD_NODE_LOGSUMEXP] = kd_logsumexp_line,
};
