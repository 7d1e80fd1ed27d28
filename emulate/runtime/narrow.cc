/* Conversions between the 16-bit floating-point formats and the host's. */
#include "kd/narrow.h"

namespace kd_emulate {
namespace {

constexpr unsigned sign_bit = 0x8000, canonical_nan = 0x7fff;

int bias(int fraction_bits) { return (1 << (14 - fraction_bits)) - 1; }
unsigned infinity(int fraction_bits) { return 0x7fff >> fraction_bits << fraction_bits; }
double power_of_two(int exponent) { return same_bits<double>(uint64_t(exponent + 1023) << 52); }

/* The common case, in integers: to nearest, of a number well inside the normal range. */
uint16_t round_normal(uint64_t bits, int fraction_bits) {
  const int dropped = 52 - fraction_bits;
  const uint64_t magnitude = (bits << 1 >> 1) - (uint64_t(1023 - bias(fraction_bits)) << 52);
  const uint64_t half = (uint64_t(1) << (dropped - 1)) - 1 + (magnitude >> dropped & 1);
  return (bits >> 48 & sign_bit) | (magnitude + half) >> dropped;
}

} // namespace

uint16_t narrow(double value, int fraction_bits, Rounding rounding) {
  if (isnan(value)) return canonical_nan;
  if (value == 0) return signbit(value) ? sign_bit : 0;
  const int power = int(same_bits<uint64_t>(value) >> 52 & 0x7ff) - 1023;
  if (rounding == Rounding::nearest && abs(power) < bias(fraction_bits))
    return round_normal(same_bits<uint64_t>(value), fraction_bits);
  const unsigned sign = signbit(value) ? sign_bit : 0;
  if (isinf(value)) return sign | infinity(fraction_bits);
  const double magnitude = fabs(value);
  const bool outward = rounding == (sign ? Rounding::down : Rounding::up);

  // Count units in the last place. A carry out of the fraction raises the exponent by itself.
  const int lowest = 1 - bias(fraction_bits);
  const int exponent = max(int(same_bits<uint64_t>(magnitude) >> 52) - 1023, lowest);
  const double units = magnitude * power_of_two(fraction_bits - exponent);
  unsigned whole = unsigned(units);
  const double rest = units - whole;
  if (rounding == Rounding::nearest)
    whole += rest > 0.5 || (rest == 0.5 && whole % 2);
  else
    whole += outward && rest > 0;

  const unsigned bits = (unsigned(exponent - lowest) << fraction_bits) + whole;
  const bool may_overflow = rounding == Rounding::nearest || outward;
  return sign | min(bits, infinity(fraction_bits) - !may_overflow);
}

float widen(uint16_t bits, int fraction_bits) {
  const unsigned magnitude = bits & ~sign_bit;
  if (magnitude >> fraction_bits && magnitude < infinity(fraction_bits))
    return same_bits<float>((bits & sign_bit) << 16 | ((magnitude << (23 - fraction_bits)) +
                                                       ((127 - bias(fraction_bits)) << 23)));
  if (magnitude > infinity(fraction_bits)) return bits & sign_bit ? -NAN : NAN;
  const int exponent = int(magnitude >> fraction_bits);
  const unsigned units = magnitude - (max(exponent - 1, 0) << fraction_bits);
  const double unit = power_of_two(max(exponent, 1) - bias(fraction_bits) - fraction_bits);
  const float value = magnitude == infinity(fraction_bits) ? INFINITY : float(units * unit);
  return bits & sign_bit ? -value : value;
}

} // namespace kd_emulate
