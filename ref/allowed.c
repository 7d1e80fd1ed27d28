#include "ref/allowed.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

void kd_allow_range(kd_allowed *allowed, long double low, long double high) {
  for (int i = 0; i < allowed->count; i++) {
    kd_range *range = &allowed->ranges[i];
    const bool touches = low <= range->high && high >= range->low;
    if (!touches && i < KD_MAX_RANGES - 1) continue;
    allowed->abridged |= !touches;
    *range =
        (kd_range){low < range->low ? low : range->low, high > range->high ? high : range->high};
    return;
  }
  allowed->ranges[allowed->count++] = (kd_range){low, high};
}

void kd_allow(kd_allowed *allowed, long double value) {
  if (isnan(value))
    allowed->nan = true;
  else
    kd_allow_range(allowed, value, value);
}

void kd_allow_nonfinite(kd_allowed *allowed) {
  kd_allow(allowed, -INFINITY);
  kd_allow(allowed, INFINITY);
  kd_allow(allowed, NAN);
}

bool kd_allows(const kd_allowed *allowed, long double value) {
  if (isnan(value)) return allowed->nan;
  for (int i = 0; i < allowed->count; i++)
    if (allowed->ranges[i].low <= value && value <= allowed->ranges[i].high) return true;
  return false;
}

void kd_print_allowed(FILE *out, kd_dtype dtype, const kd_allowed *allowed) {
  char text[KD_NUMBER_SIZE];
  for (int i = 0; i < allowed->count; i++) {
    const kd_range *range = &allowed->ranges[i];
    fprintf(out, "%s%s", i ? " or " : "",
            kd_number_text(dtype, kd_encode(dtype, range->low), text));
    if (range->high != range->low)
      fprintf(out, " to %s", kd_number_text(dtype, kd_encode(dtype, range->high), text));
  }
  if (allowed->nan) fputs(allowed->count ? " or nan" : "nan", out);
}

static long double shortest_in(kd_dtype dtype, const kd_range *range) {
  const long double middle = range->low / 2 + range->high / 2;
  if (range->low <= 0 && range->high >= 0) return 0;
  for (int digits = 1; digits < DBL_DECIMAL_DIG; digits++) {
    char text[KD_NUMBER_SIZE];
    snprintf(text, sizeof text, "%.*Lg", digits, middle);
    const long double value = kd_round(dtype, strtold(text, NULL));
    if (range->low <= value && value <= range->high) return value;
  }
  return middle;
}

void kd_print_briefly(FILE *out, kd_dtype dtype, const kd_allowed *allowed) {
  char text[KD_NUMBER_SIZE];
  for (int i = 0; i < allowed->count; i++) {
    const kd_range *range = &allowed->ranges[i];
    const bool single = range->high == range->low;
    const long double value = single ? range->low : shortest_in(dtype, range);
    fprintf(out, "%s%s%s", i ? "|" : "", single ? "" : "~",
            kd_number_text(dtype, kd_encode(dtype, value), text));
  }
  if (allowed->nan) fputs(allowed->count ? "|nan" : "nan", out);
}
