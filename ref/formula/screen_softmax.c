/* A logit that lies d below its row's largest gets a relative error of (15 + 3s + 2d) u, where s
 * counts the significant terms. The oracle's is 16 + 5s, and 3 for each unit of that logit's size
 * and of the weighted mean of all sizes. Those two add up to d - s/e or more. */
#include "ref/formula/screen_parts.h"

enum { FARTHEST = 200 }; /* past which a weight is as good as 0 */

/* A compiler does not split a sum or a maximum of doubles into lanes by itself. */
enum { LANES = 8 };
#define EACH_LANE for (int lane = 0; lane < LANES; lane++)

/* exp(-x) for x from 0 to FARTHEST, within 2^-28 of it; and NaN for NaN. */
KD_INLINE double fall(double x) {
  const kd_f64_view shifted = {0x1.8p52 + 1023 - x * M_LOG2E};
  const double r = (0x1.8p52 + 1023 - shifted.value) * M_LN2 - x, square = r * r;
  const double series = (1 + r) + square * (1.0 / 2 + r * (1.0 / 6)) +
                        square * square *
                            (1.0 / 24 + r * (1.0 / 120) +
                             square * (1.0 / 720 + r * (1.0 / 5040) + square * (1.0 / 40320)));
  return series * (kd_f64_view){.bits = shifted.bits << 52}.value;
}

/* Turns the logits into their distances from the largest. A row that is wholly masked gets NaN,
 * unless it may have zeros. */
KD_INLINE void measure_row(double *logits, int64_t length, bool may_be_zeros) {
  double top = -INFINITY;
  int64_t at = 0;
  if (length >= 2 * LANES) {
    double tops[LANES];
    EACH_LANE tops[lane] = top;
    for (; at + LANES <= length; at += LANES)
      EACH_LANE tops[lane] = kd_greater(logits[at + lane], tops[lane]);
    EACH_LANE top = kd_greater(tops[lane], top);
  }
  for (; at < length; at++) top = kd_greater(logits[at], top);
  if (may_be_zeros && top == -INFINITY) top = 0;
  for (int64_t i = 0; i < length; i++) logits[i] = top - logits[i];
}

KD_INLINE void weigh_row(double u, double tiny, double *restrict low, double *restrict high,
                         int64_t length) {
  double total = 0, significant = 0;
  int64_t at = 0;
  if (length >= 2 * LANES) {
    double totals[LANES] = {0}, parts[LANES] = {0};
    for (; at + LANES <= length; at += LANES)
      EACH_LANE totals[lane] += low[at + lane], parts[lane] += kd_lesser(low[at + lane], u);
    EACH_LANE total += totals[lane], significant += parts[lane];
  }
  for (; at < length; at++) total += low[at], significant += kd_lesser(low[at], u);
  const double scale = total == 0 ? 0 : 1 / total, error = 12 * u + 3 * significant;
  for (int64_t i = 0; i < length; i++) {
    const double weight = low[i] * scale;
    const double radius = weight * (error + 2 * u * kd_lesser(high[i], FARTHEST));
    low[i] = kd_greater(weight - radius - tiny, 0);
    high[i] = weight + radius + (total == 0 ? 0 : tiny);
  }
}

KD_INLINE void screen_rows(const kd_arithmetic *rules, int64_t rows, int64_t length,
                           double *restrict low, double *restrict high) {
  const double u = rules->u, tiny = rules->tiny / 2;
  const bool may_be_zeros = rules->rules.of[KD_EMPTY_ROW] & ~KD_EMPTY_NAN;
  for (int64_t row = 0; row < rows; row++) measure_row(high + row * length, length, may_be_zeros);
  for (int64_t i = 0; i < rows * length; i++) {
    const double power = fall(kd_lesser(FARTHEST, high[i]));
    low[i] = high[i] > FARTHEST ? 0 : power;
  }
  for (int64_t row = 0; row < rows; row++)
    weigh_row(u, tiny, low + row * length, high + row * length, length);
}

/* Short rows whose length it knows, it takes several at once. */
KD_VECTORISED void screen_any_rows(const kd_arithmetic *rules, int64_t rows, int64_t length,
                                   double *restrict low, double *restrict high) {
  switch (length) {
  case 1: screen_rows(rules, rows, 1, low, high); break;
  case 2: screen_rows(rules, rows, 2, low, high); break;
  case 3: screen_rows(rules, rows, 3, low, high); break;
  case 4: screen_rows(rules, rows, 4, low, high); break;
  default: screen_rows(rules, rows, length, low, high);
  }
}

void kd_screen_softmax(const kd_arithmetic *rules, int64_t rows, int64_t length, kd_ranges ranges) {
  screen_any_rows(rules, rows, length, ranges.low, ranges.high);
}
