/* The device's mathematics and intrinsics, as far as the C library lacks them. */
#ifndef KD_EMULATE_DEVICE_FUNCTIONS_H
#define KD_EMULATE_DEVICE_FUNCTIONS_H

#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include <limits>
#include <type_traits>

#include "kd/macros.h"

namespace kd_emulate {

[[noreturn]] void trap();

template <class To, class From> To same_bits(From value) { return __builtin_bit_cast(To, value); }

/* A device's conversions saturate. */
template <class Integer> Integer saturate(double whole) {
  using Limits = std::numeric_limits<Integer>;
  if (isnan(whole)) return sizeof(Integer) == 8 ? Integer(1ull << 63) : 0;
  if (whole <= double(Limits::min())) return Limits::min();
  return whole >= double(Limits::max()) ? Limits::max() : Integer(whole);
}

enum class Rounding { nearest, zero, down, up };

/* Conversions for a 16-bit format with this many bits of fraction. */
__attribute__((const)) uint16_t narrow(double value, int fraction_bits, Rounding rounding);
__attribute__((const)) float widen(uint16_t bits, int fraction_bits);

inline float flush(float a) { return fabsf(a) < 0x1p-126f ? copysignf(0, a) : a; }

/* To nearest, with ties away from zero. */
inline float round_to_tf32(float a) {
  return isfinite(a) ? same_bits<float>((same_bits<uint32_t>(a) + 0x1000) & ~0x1fffu) : a;
}

bool is_shared(const void *address);
/* An address in the shared window, which fits 32 bits, and the way back from either kind. */
size_t shared_offset(const void *address);
void *generic_address(uint64_t address);

/* These err as far as the device's may. */
__attribute__((const)) float fast_exp(float a), fast_exp2(float a), fast_exp10(float a),
    fast_log(float a), fast_log2(float a), fast_log10(float a), fast_sin(float a),
    fast_cos(float a), fast_tanh(float a), fast_rsqrt(float a), fast_divide(float a, float b);
inline float fast_tan(float a) { return fast_sin(a) * (1 / fast_cos(a)); }
inline float fast_pow(float a, float b) { return fast_exp2(b * fast_log2(a)); }
KD_INLINE void fast_sincos(float a, float *sine, float *cosine) {
  *sine = fast_sin(a), *cosine = fast_cos(a);
}

} // namespace kd_emulate

inline void __trap() { kd_emulate::trap(); }
inline unsigned __isShared(const void *address) { return kd_emulate::is_shared(address); }
inline size_t __cvta_generic_to_shared(const void *at) { return kd_emulate::shared_offset(at); }
inline size_t __cvta_generic_to_global(const void *address) { return size_t(address); }
inline void *__cvta_shared_to_generic(size_t at) { return kd_emulate::generic_address(at); }

// Cache hints mean nothing here.
#define KD_LOAD(name)                                                                              \
  template <class T> KD_INLINE T name(const T *address) { return *address; }
#define KD_STORE(name)                                                                             \
  template <class T, class Value> KD_INLINE void name(T *address, Value value) { *address = value; }
KD_LOAD(__ldg)
KD_LOAD(__ldca)
KD_LOAD(__ldcg)
KD_LOAD(__ldcs)
KD_LOAD(__ldlu)
KD_LOAD(__ldcv)
KD_STORE(__stwb)
KD_STORE(__stcg)
KD_STORE(__stcs)
KD_STORE(__stwt)
#undef KD_LOAD
#undef KD_STORE

// min and max of floating-point numbers ignore NaN, unlike those of namespace std.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define KD_MIN_MAX(Result, A, B)                                                                   \
  inline Result min(A a, B b) { return (Result)a < (Result)b ? a : b; }                            \
  inline Result max(A a, B b) { return (Result)a > (Result)b ? a : b; }
#define KD_INTEGER_MIN_MAX(T)                                                                      \
  KD_MIN_MAX(T, T, T)                                                                              \
  KD_MIN_MAX(unsigned T, unsigned T, unsigned T)                                                   \
  KD_MIN_MAX(unsigned T, T, unsigned T)                                                            \
  KD_MIN_MAX(unsigned T, unsigned T, T)
#define KD_FLOAT_MIN_MAX(Result, A, B)                                                             \
  inline Result min(A a, B b) { return isnan(b) || a < b ? a : b; }                                \
  inline Result max(A a, B b) { return isnan(b) || a > b ? a : b; }
// NOLINTEND(bugprone-macro-parentheses)
KD_INTEGER_MIN_MAX(int)
KD_INTEGER_MIN_MAX(long)
KD_INTEGER_MIN_MAX(long long)
KD_FLOAT_MIN_MAX(float, float, float)
KD_FLOAT_MIN_MAX(double, double, double)
KD_FLOAT_MIN_MAX(double, float, double)
KD_FLOAT_MIN_MAX(double, double, float)
#undef KD_FLOAT_MIN_MAX
#undef KD_INTEGER_MIN_MAX
#undef KD_MIN_MAX
inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llmin(long long a, long long b) { return min(a, b); }
inline long long llmax(long long a, long long b) { return max(a, b); }
inline unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
inline unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

// Bits

inline float __int_as_float(int a) { return kd_emulate::same_bits<float>(a); }
inline float __uint_as_float(unsigned a) { return kd_emulate::same_bits<float>(a); }
inline int __float_as_int(float a) { return kd_emulate::same_bits<int>(a); }
inline unsigned __float_as_uint(float a) { return kd_emulate::same_bits<unsigned>(a); }
inline double __longlong_as_double(long long a) { return kd_emulate::same_bits<double>(a); }
inline long long __double_as_longlong(double a) { return kd_emulate::same_bits<long long>(a); }
inline int __double2hiint(double a) { return int(__double_as_longlong(a) >> 32); }
inline int __double2loint(double a) { return int(__double_as_longlong(a)); }
inline double __hiloint2double(int high, int low) {
  return kd_emulate::same_bits<double>(uint64_t(high) << 32 | unsigned(low));
}
inline int __popc(unsigned a) { return __builtin_popcount(a); }
inline int __popcll(unsigned long long a) { return __builtin_popcountll(a); }
inline int __ffs(int a) { return __builtin_ffs(a); }
inline int __ffsll(long long a) { return __builtin_ffsll(a); }
inline int __clz(int a) { return a ? __builtin_clz(a) : 32; }
inline int __clzll(long long a) { return a ? __builtin_clzll(a) : 64; }
inline unsigned __brev(unsigned a) { return __builtin_bitreverse32(a); }
inline unsigned long long __brevll(unsigned long long a) { return __builtin_bitreverse64(a); }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const uint64_t bytes = uint64_t(high) << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

// Integer products

inline int __mulhi(int a, int b) { return int(int64_t(a) * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned(uint64_t(a) * b >> 32); }
inline long long __mul64hi(long long a, long long b) { return (long long)(__int128(a) * b >> 64); }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned long long)((unsigned __int128)a * b >> 64);
}
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mul24(int a, int b) {
  return int(int64_t(int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8));
}

inline int __dp4a(int a, int b, int sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += int8_t(a >> shift) * int8_t(b >> shift);
  return sum;
}

// The larger or smaller of each pair of bytes or 16-bit halves in two words.
#define KD_PACKED(name, T, choose)                                                                 \
  inline unsigned name(unsigned a, unsigned b) {                                                   \
    unsigned result = 0;                                                                           \
    for (unsigned shift = 0; shift < 32; shift += 8 * sizeof(T))                                   \
      result |= (choose(int(T(a >> shift)), int(T(b >> shift))) & ~(~0u << 8 * sizeof(T)))         \
                << shift;                                                                          \
    return result;                                                                                 \
  }
KD_PACKED(__vmaxs4, int8_t, max)
KD_PACKED(__vmaxu4, uint8_t, max)
KD_PACKED(__vmaxs2, int16_t, max)
KD_PACKED(__vmaxu2, uint16_t, max)
KD_PACKED(__vmins4, int8_t, min)
KD_PACKED(__vminu4, uint8_t, min)
KD_PACKED(__vmins2, int16_t, min)
KD_PACKED(__vminu2, uint16_t, min)
#undef KD_PACKED

// Arithmetic

inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __frcp_rn(float a) { return 1 / a; }
inline float __fsqrt_rn(float a) { return sqrtf(a); }
inline float __frsqrt_rn(float a) { return float(1 / sqrt(double(a))); }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dsub_rn(double a, double b) { return a - b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __ddiv_rn(double a, double b) { return a / b; }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
inline double __drcp_rn(double a) { return 1 / a; }
inline double __dsqrt_rn(double a) { return sqrt(a); }
inline float __fdividef(float a, float b) { return kd_emulate::fast_divide(a, b); }
inline float fdividef(float a, float b) { return a / b; }
inline float __saturatef(float a) { return min(max(a, 0.0f), 1.0f); }
#if !defined(__GLIBC__) || __GLIBC__ * 100 + __GLIBC_MINOR__ < 242
inline float rsqrtf(float a) { return kd_emulate::fast_rsqrt(a); }
inline double rsqrt(double a) { return 1 / sqrt(a); }
#endif
inline float rsqrt(float a) { return rsqrtf(a); }
template <class T, class = std::enable_if_t<std::is_integral<T>::value>> double rsqrt(T a) {
  return rsqrt(double(a));
}
inline double normcdf(double a) { return erfc(-a * M_SQRT1_2) / 2; }
inline float normcdff(float a) { return float(normcdf(a)); }
inline float rcbrtf(float a) { return float(1 / cbrt(double(a))); }
// glibc declares these names and does not define them.
#define __expf kd_emulate::fast_exp
#define __exp10f kd_emulate::fast_exp10
#define __logf kd_emulate::fast_log
#define __log2f kd_emulate::fast_log2
#define __log10f kd_emulate::fast_log10
#define __powf kd_emulate::fast_pow
#define __sinf kd_emulate::fast_sin
#define __cosf kd_emulate::fast_cos
#define __sincosf kd_emulate::fast_sincos
#define __tanf kd_emulate::fast_tan
#define __tanhf kd_emulate::fast_tanh

// Conversions

#define KD_TO_INTEGER(name, From, To)                                                              \
  inline To name##_rn(From a) { return kd_emulate::saturate<To>(rint(a)); }                        \
  inline To name##_rz(From a) { return kd_emulate::saturate<To>(trunc(a)); }                       \
  inline To name##_rd(From a) { return kd_emulate::saturate<To>(floor(a)); }                       \
  inline To name##_ru(From a) { return kd_emulate::saturate<To>(ceil(a)); }
#define KD_CONVERSIONS(name, T)                                                                    \
  KD_TO_INTEGER(__float2##name, float, T)                                                          \
  KD_TO_INTEGER(__double2##name, double, T)                                                        \
  inline float __##name##2float_rn(T a) { return float(a); }                                       \
  inline double __##name##2double_rn(T a) { return double(a); }
KD_CONVERSIONS(int, int)
KD_CONVERSIONS(uint, unsigned)
KD_CONVERSIONS(ll, long long)
KD_CONVERSIONS(ull, unsigned long long)
#undef KD_CONVERSIONS
inline float __double2float_rn(double a) { return float(a); }

#endif
