/* What half and bfloat16 have in common. Arithmetic is done in double and rounded once. */
#ifndef KD_EMULATE_NARROW_H
#define KD_EMULATE_NARROW_H

#include "../cuda_runtime.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and operators

namespace kd_emulate {

template <int fraction_bits> struct Raw { unsigned short x; };

template <int fraction_bits> struct Narrow {
  uint16_t bits;

  Narrow() = default;
  constexpr Narrow(Raw<fraction_bits> raw) : bits(raw.x) {}
  template <class Number, class = std::enable_if_t<std::is_arithmetic<Number>::value>>
  Narrow(Number value, Rounding rounding = Rounding::nearest)
      : bits(narrow(double(value), fraction_bits, rounding)) {}
  template <int other> explicit Narrow(Narrow<other> value) : Narrow(float(value)) {}
  // A template leaves the copy constructor and assignment trivial, as unions need.
  template <class = void> KD_INLINE Narrow(const volatile Narrow &other) : bits(other.bits) {}
  template <class = void> KD_INLINE void operator=(const Narrow &other) volatile {
    bits = other.bits;
  }

  KD_INLINE operator float() const { return widen(bits, fraction_bits); }
  KD_INLINE operator float() const volatile { return widen(bits, fraction_bits); }
  operator Raw<fraction_bits>() const { return {bits}; }
  KD_INLINE Narrow operator-() const { return Raw<fraction_bits>{uint16_t(bits ^ 0x8000)}; }
  Narrow operator+() const { return *this; }
};

template <class T> struct alignas(4) Pair {
  T x, y;
  Pair() = default;
  constexpr Pair(T low, T high) : x(low), y(high) {}
  Pair operator-() const { return {-x, -y}; }
};

// Comparisons need no operators of their own: they are exact in float.
#define KD_ARITHMETIC(op)                                                                          \
  template <int bits> Narrow<bits> operator op(Narrow<bits> a, Narrow<bits> b) {                   \
    return double(a) op double(b);                                                                 \
  }                                                                                                \
  template <int bits, class Other>                                                                 \
  KD_INLINE Narrow<bits> &operator op##=(Narrow<bits> &a, Other b) {                               \
    return a = a op Narrow<bits>(b);                                                               \
  }                                                                                                \
  template <class T> Pair<T> operator op(Pair<T> a, Pair<T> b) {                                   \
    return {a.x op b.x, a.y op b.y};                                                               \
  }                                                                                                \
  template <class T> KD_INLINE Pair<T> &operator op##=(Pair<T> &a, Pair<T> b) { return a = a op b; }
KD_ARITHMETIC(+)
KD_ARITHMETIC(-)
KD_ARITHMETIC(*)
KD_ARITHMETIC(/)
#undef KD_ARITHMETIC

/* +0 is above -0. A NaN that comes out is the canonical one, as is any that `narrow` makes. */
inline float larger(float a, float b) { return a == b && signbit(a) ? b : max(a, b); }
inline float smaller(float a, float b) { return -larger(-a, -b); }

template <class T> bool operator==(Pair<T> a, Pair<T> b) { return a.x == b.x && a.y == b.y; }
template <class T> bool operator!=(Pair<T> a, Pair<T> b) { return a.x != b.x && a.y != b.y; }

} // namespace kd_emulate

// One function of a number, and its twin for a pair.
#define KD_NARROW_UNARY(T, name, pair_name, expression)                                            \
  inline T name(T a) { return expression; }                                                        \
  inline T##2 pair_name(T##2 a) { return {name(a.x), name(a.y)}; }
#define KD_NARROW_BINARY(T, name, pair_name, expression)                                           \
  inline T name(T a, T b) { return expression; }                                                   \
  inline T##2 pair_name(T##2 a, T##2 b) { return {name(a.x, b.x), name(a.y, b.y)}; }
#define KD_NARROW_TEST(T, name, expression)                                                        \
  inline bool __h##name(T a, T b) { return expression; }                                           \
  inline T##2 __h##name##2(T##2 a, T##2 b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }  \
  inline bool __hb##name##2(T##2 a, T##2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); } \
  inline unsigned __h##name##2_mask(T##2 a, T##2 b) {                                              \
    return (__h##name(a.x, b.x) ? 0xffffu : 0) | (__h##name(a.y, b.y) ? 0xffff0000u : 0);          \
  }
#define KD_NARROW_COMPARISON(T, name, expression)                                                  \
  KD_NARROW_TEST(T, name, expression)                                                              \
  KD_NARROW_TEST(T, name##u, __hisnan(a) || __hisnan(b) || (expression))
#define KD_NARROW_FROM(T, name, From)                                                              \
  inline T name##_rn(From a) { return T(a); }                                                      \
  inline T name##_rz(From a) { return T(a, kd_emulate::Rounding::zero); }                          \
  inline T name##_rd(From a) { return T(a, kd_emulate::Rounding::down); }                          \
  inline T name##_ru(From a) { return T(a, kd_emulate::Rounding::up); }
#define KD_NARROW_INTEGER(T, word, name, Integer)                                                  \
  KD_NARROW_FROM(T, __##name##2##word, Integer)                                                    \
  KD_TO_INTEGER(__##word##2##name, T, Integer)

/* The intrinsics of type T, whose pair is T2 and whose conversions are named with `word`. */
#define KD_NARROW_FUNCTIONS(T, word)                                                               \
  inline float __##word##2float(T a) { return a; }                                                 \
  inline T __float2##word(float a) { return a; }                                                   \
  inline T __double2##word(double a) { return a; }                                                 \
  KD_NARROW_FROM(T, __float2##word, float)                                                         \
  KD_NARROW_INTEGER(T, word, short, short)                                                         \
  KD_NARROW_INTEGER(T, word, ushort, unsigned short)                                               \
  KD_NARROW_INTEGER(T, word, int, int)                                                             \
  KD_NARROW_INTEGER(T, word, uint, unsigned)                                                       \
  KD_NARROW_INTEGER(T, word, ll, long long)                                                        \
  KD_NARROW_INTEGER(T, word, ull, unsigned long long)                                              \
  inline short __##word##_as_short(T a) { return short(a.bits); }                                  \
  inline unsigned short __##word##_as_ushort(T a) { return a.bits; }                               \
  inline T __ushort_as_##word(unsigned short a) { return T##_raw{a}; }                             \
  inline T __short_as_##word(short a) { return __ushort_as_##word(a); }                            \
                                                                                                   \
  inline T##2 make_##word##2(T low, T high) { return {low, high}; }                                \
  inline T##2 __halves2##word##2(T low, T high) { return {low, high}; }                            \
  inline T##2 __##word##2##word##2(T a) { return {a, a}; }                                         \
  inline T##2 __float2##word##2_rn(float a) { return {a, a}; }                                     \
  inline T##2 __floats2##word##2_rn(float low, float high) { return {low, high}; }                 \
  inline T##2 __float22##word##2_rn(float2 a) { return {a.x, a.y}; }                               \
  inline float2 __##word##22float2(T##2 a) { return {a.x, a.y}; }                                  \
  inline float __low2float(T##2 a) { return a.x; }                                                 \
  inline float __high2float(T##2 a) { return a.y; }                                                \
  inline T __low2##word(T##2 a) { return a.x; }                                                    \
  inline T __high2##word(T##2 a) { return a.y; }                                                   \
  inline T##2 __low2##word##2(T##2 a) { return {a.x, a.x}; }                                       \
  inline T##2 __high2##word##2(T##2 a) { return {a.y, a.y}; }                                      \
  inline T##2 __lows2##word##2(T##2 a, T##2 b) { return {a.x, b.x}; }                              \
  inline T##2 __highs2##word##2(T##2 a, T##2 b) { return {a.y, b.y}; }                             \
  inline T##2 __lowhigh2highlow(T##2 a) { return {a.y, a.x}; }                                     \
                                                                                                   \
  inline bool __hisnan(T a) { return isnan(float(a)); }                                            \
  inline T##2 __hisnan2(T##2 a) { return {__hisnan(a.x), __hisnan(a.y)}; }                         \
  inline int __hisinf(T a) { return isinf(float(a)) ? (float(a) < 0 ? -1 : 1) : 0; }               \
  KD_NARROW_COMPARISON(T, eq, a == b)                                                              \
  KD_NARROW_COMPARISON(T, ne, a<b || a> b)                                                         \
  KD_NARROW_COMPARISON(T, lt, a < b)                                                               \
  KD_NARROW_COMPARISON(T, le, a <= b)                                                              \
  KD_NARROW_COMPARISON(T, gt, a > b)                                                               \
  KD_NARROW_COMPARISON(T, ge, a >= b)                                                              \
                                                                                                   \
  KD_NARROW_BINARY(T, __hadd, __hadd2, a + b)                                                      \
  KD_NARROW_BINARY(T, __hsub, __hsub2, a - b)                                                      \
  KD_NARROW_BINARY(T, __hmul, __hmul2, (a * b))                                                    \
  KD_NARROW_BINARY(T, __hadd_rn, __hadd2_rn, a + b)                                                \
  KD_NARROW_BINARY(T, __hsub_rn, __hsub2_rn, a - b)                                                \
  KD_NARROW_BINARY(T, __hmul_rn, __hmul2_rn, (a * b))                                              \
  KD_NARROW_BINARY(T, __hdiv, __h2div, a / b)                                                      \
  KD_NARROW_BINARY(T, __hmax, __hmax2, kd_emulate::larger(a, b))                                   \
  KD_NARROW_BINARY(T, __hmin, __hmin2, kd_emulate::smaller(a, b))                                  \
  KD_NARROW_BINARY(T, __hmax_nan, __hmax2_nan, __hisnan(a) || __hisnan(b) ? T(NAN) : __hmax(a, b)) \
  KD_NARROW_BINARY(T, __hmin_nan, __hmin2_nan, __hisnan(a) || __hisnan(b) ? T(NAN) : __hmin(a, b)) \
  KD_NARROW_UNARY(T, __hneg, __hneg2, -a)                                                          \
  KD_NARROW_UNARY(T, __habs, __habs2, fabsf(a))                                                    \
  KD_NARROW_UNARY(T, hrcp, h2rcp, 1 / double(a))                                                   \
  KD_NARROW_UNARY(T, hsqrt, h2sqrt, sqrtf(a))                                                      \
  KD_NARROW_UNARY(T, hrsqrt, h2rsqrt, __frsqrt_rn(a))                                              \
  KD_NARROW_UNARY(T, hexp, h2exp, expf(a))                                                         \
  KD_NARROW_UNARY(T, hlog, h2log, logf(a))                                                         \
  KD_NARROW_UNARY(T, hexp2, h2exp2, exp2f(a))                                                      \
  KD_NARROW_UNARY(T, hexp10, h2exp10, exp10f(a))                                                   \
  KD_NARROW_UNARY(T, hlog2, h2log2, log2f(a))                                                      \
  KD_NARROW_UNARY(T, hlog10, h2log10, log10f(a))                                                   \
  KD_NARROW_UNARY(T, hsin, h2sin, sinf(a))                                                         \
  KD_NARROW_UNARY(T, hcos, h2cos, cosf(a))                                                         \
  KD_NARROW_UNARY(T, htanh, h2tanh, tanhf(a))                                                      \
  KD_NARROW_UNARY(T, hfloor, h2floor, floorf(a))                                                   \
  KD_NARROW_UNARY(T, hceil, h2ceil, ceilf(a))                                                      \
  KD_NARROW_UNARY(T, htrunc, h2trunc, truncf(a))                                                   \
  KD_NARROW_UNARY(T, hrint, h2rint, rintf(a))                                                      \
  inline T __hfma(T a, T b, T c) { return double(a) * double(b) + double(c); }                     \
  inline T##2 __hfma2(T##2 a, T##2 b, T##2 c) {                                                    \
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};                                         \
  }                                                                                                \
  inline T __hfma_relu(T a, T b, T c) { return __hmax_nan(__hfma(a, b, c), T(0)); }                \
  inline T##2 __hfma2_relu(T##2 a, T##2 b, T##2 c) {                                               \
    return {__hfma_relu(a.x, b.x, c.x), __hfma_relu(a.y, b.y, c.y)};                               \
  }                                                                                                \
  KD_INLINE T atomicAdd(T *address, T value) {                                                     \
    return kd_emulate::update(address, [=](T old) { return old + value; });                        \
  }                                                                                                \
  KD_INLINE T##2 atomicAdd(T##2 * address, T##2 value) {                                           \
    return kd_emulate::update(address, [=](T##2 old) { return old + value; });                     \
  }

// NOLINTEND(bugprone-macro-parentheses)

#endif
