/* What inline PTX is rewritten to call; emulate/rewrite/ptx_instructions.c has the instructions.
 * Every register is 64 bits, of which a narrower type has the lowest. */
#ifndef KD_EMULATE_PTX_H
#define KD_EMULATE_PTX_H

#include "../device_atomic_functions.h"
#include "copies.h"
#include "launch.h"
#include "matrix.h"

namespace kd_emulate {
namespace ptx {

using Register = uint64_t;
typedef uint8_t b8, u8, pred;
typedef uint16_t b16, u16;
typedef uint32_t b32, u32;
typedef unsigned long long b64, u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef long long s64;
typedef float f32;
typedef double f64;
constexpr int f16 = 10, bf16 = 7; /* their bits of fraction */

template <class T> KD_INLINE Register bits(T value) {
  Register result = 0;
  __builtin_memcpy(&result, &value, sizeof value);
  return result;
}

template <class T> KD_INLINE T as(Register from) {
  T value;
  __builtin_memcpy(&value, &from, sizeof value);
  return value;
}

template <class T> KD_INLINE void set(T &to, Register from) { to = as<std::remove_cv_t<T>>(from); }

/* A signed value fills its register. */
template <class T> KD_INLINE Register extend(T value) {
  if constexpr (std::is_integral<T>::value) return Register(value);
  return bits(value);
}

template <class T> KD_INLINE T *at(Register address, size_t count = 1) {
  void *generic = generic_address(address);
  kd_emulate_require_alignment(generic, count * sizeof(T));
  return static_cast<T *>(generic);
}

inline Register to_own_space(Register address) {
  const void *generic = generic_address(address);
  return is_shared(generic) ? shared_offset(generic) : address;
}

inline void lacks_named_barriers() { KD_REFUSE("PTX's named barriers"); }

template <class T, class... Values> KD_INLINE void load(Register address, Values &...values) {
  const T *from = at<T>(address, sizeof...(values));
  ((values = extend(*from++)), ...);
}

template <class T, class... Values> KD_INLINE void store(Register address, Values... values) {
  T *to = at<T>(address, sizeof...(values));
  ((*to++ = as<T>(values)), ...);
}

template <class T> KD_INLINE Register load_ordered(Register address) {
  return extend(update_or_wait(at<T>(address), [](T old) { return old; }));
}

template <class T> KD_INLINE void store_ordered(Register address, Register value) {
  update_or_wait(at<T>(address), [=](T) { return as<T>(value); });
}

template <class T> KD_INLINE Register add_atomically(Register address, Register value) {
  return bits(atomicAdd(at<T>(address), as<T>(value)));
}

KD_INLINE void copy(Register to, Register from, Register bytes, Register from_bytes = 16) {
  copy_async(generic_address(to), generic_address(from), bytes, u32(from_bytes), bytes);
}

template <class... Values>
KD_INLINE void load_matrices(bool transposed, Register address, Values &...values) {
  uint32_t words[sizeof...(values)], *next = words;
  transfer_matrices(generic_address(address), words, sizeof...(values), transposed, false);
  ((values = *next++), ...);
}

template <class... Values>
KD_INLINE void store_matrices(bool transposed, Register address, Values... values) {
  uint32_t words[] = {uint32_t(values)...};
  transfer_matrices(generic_address(address), words, sizeof...(values), transposed, true);
}

/* The registers of d, a, b and c follow one another. */
template <int k, Element result, Element operands, Element addend, class... Values>
KD_INLINE void multiply(Values &&...values) {
  constexpr int d = result == Element::f16 ? 2 : 4, b = k / 4 / run_of(operands);
  static_assert(sizeof...(values) == d + 3 * b + (addend == Element::f16 ? 2 : 4),
                "this mma has too many or too few registers");
  uint32_t words[] = {uint32_t(values)...};
  multiply_as_warp(
      {16, 8, k, result, operands, addend, words, words + d, words + d + 2 * b, words + d + 3 * b});
  int next = 0;
  ((values = next < d ? words[next] : values, next++), ...);
}

/* `limits` has the last lane of a segment in its low byte, and the segment's mask in the next. */
template <char mode>
KD_INLINE Register shuffle(Register value, Register by, Register limits, Register mask) {
  const int own = lane(), step = by & 31, segment = limits >> 8 & 31;
  const int limit = (own & segment) | (limits & 31 & ~segment);
  const int source = mode == 'u'   ? own - step
                     : mode == 'd' ? own + step
                     : mode == 'b' ? own ^ step
                                   : (own & segment) | (step & ~segment);
  const bool valid = mode == 'u' ? source >= limit : source <= limit;
  return u32(exchange(mask, value, valid ? source : own).value);
}

inline Register to_narrow(int fraction_bits, Register value) {
  return narrow(as<float>(value), fraction_bits, Rounding::nearest);
}

template <class Function> KD_INLINE Register flushed(Function function, Register a) {
  return bits(flush(function(flush(as<float>(a)))));
}

// The approximate functions, by their names in PTX.
inline float ex2(float a) { return fast_exp2(a); }
inline float lg2(float a) { return fast_log2(a); }
inline float rcp(float a) { return 1 / a; }
inline float rsqrt(float a) { return fast_rsqrt(a); }
inline float sqrt(float a) { return sqrtf(a); }
inline float sin(float a) { return fast_sin(a); }
inline float cos(float a) { return fast_cos(a); }
inline float tanh(float a) { return fast_tanh(a); }

template <class T> T add(T a, T b) { return a + b; }
template <class T> T sub(T a, T b) { return a - b; }
template <class T> T mul(T a, T b) { return a * b; }
template <class T> T div(T a, T b) { return a / b; }
template <class T> T max(T a, T b) { return ::max(a, b); }
template <class T> T min(T a, T b) { return ::min(a, b); }
template <class T> bool eq(T a, T b) { return a == b; }
template <class T> bool ne(T a, T b) { return a < b || a > b; }
template <class T> bool lt(T a, T b) { return a < b; }
template <class T> bool le(T a, T b) { return a <= b; }
template <class T> bool gt(T a, T b) { return a > b; }
template <class T> bool ge(T a, T b) { return a >= b; }

} // namespace ptx
} // namespace kd_emulate

#endif
