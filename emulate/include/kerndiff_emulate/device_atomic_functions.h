/* Atomics. The overloads are the toolkit's and no more, as sources add their own to them. */
#ifndef KD_EMULATE_DEVICE_ATOMIC_FUNCTIONS_H
#define KD_EMULATE_DEVICE_ATOMIC_FUNCTIONS_H

#include "device_functions.h"
#include "kd/warp.h"

namespace kd_emulate {

/* No other thread runs between these two. */
void begin_atomic(const void *address, size_t bytes, bool is_sum);
void end_atomic();

template <class T, class Change> KD_INLINE T update(T *address, Change change) {
  begin_atomic(address, sizeof(T), !std::is_integral<T>::value);
  const T old = *address;
  *address = change(old);
  end_atomic();
  return old;
}

/* An update that changes nothing may be a wait for a lock, whose holder must get to run. */
template <class T, class Change> KD_INLINE T update_or_wait(T *address, Change change) {
  begin_atomic(address, sizeof(T), false);
  const T old = *address, now = *address = change(old);
  end_atomic();
  if (now == old) give_way();
  return old;
}

/* In global memory, and only there, a device flushes the operands and the sum. */
inline float atomic_sum(const float *address, float a, float b) {
  return is_shared(address) ? a + b : flush(flush(a) + flush(b));
}

} // namespace kd_emulate

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define KD_ATOMIC_AS(name, T, how, expression)                                                     \
  KD_INLINE T name(T *address, T value) {                                                          \
    return kd_emulate::how(address, [=]([[maybe_unused]] T old) -> T { return expression; });      \
  }
#define KD_ATOMIC(name, T, how, expression)                                                        \
  KD_ATOMIC_AS(name, T, how, expression)                                                           \
  KD_ATOMIC_AS(name##_block, T, how, expression)                                                   \
  KD_ATOMIC_AS(name##_system, T, how, expression)
#define KD_COMPARE_AND_SWAP(T)                                                                     \
  KD_INLINE T atomicCAS(T *address, T expected, T value) {                                         \
    return kd_emulate::update_or_wait(address,                                                     \
                                      [=](T old) { return old == expected ? value : old; });       \
  }
#define KD_ORDER_AND_BITS(T)                                                                       \
  KD_ATOMIC(atomicMin, T, update, value < old ? value : old)                                       \
  KD_ATOMIC(atomicMax, T, update, value > old ? value : old)                                       \
  KD_ATOMIC(atomicAnd, T, update, (old & value))                                                   \
  KD_ATOMIC(atomicOr, T, update, old | value)                                                      \
  KD_ATOMIC(atomicXor, T, update, old ^ value)
#define KD_INTEGER_ATOMICS(T)                                                                      \
  KD_ATOMIC(atomicAdd, T, update, old + value)                                                     \
  KD_ATOMIC(atomicExch, T, update_or_wait, value)                                                  \
  KD_ORDER_AND_BITS(T)                                                                             \
  KD_COMPARE_AND_SWAP(T)
// NOLINTEND(bugprone-macro-parentheses)

KD_INTEGER_ATOMICS(int)
KD_INTEGER_ATOMICS(unsigned)
KD_INTEGER_ATOMICS(unsigned long long)
KD_ORDER_AND_BITS(long long)
KD_COMPARE_AND_SWAP(unsigned short)
KD_ATOMIC(atomicSub, int, update, old - value)
KD_ATOMIC(atomicSub, unsigned, update, old - value)
KD_ATOMIC(atomicInc, unsigned, update, old >= value ? 0 : old + 1)
KD_ATOMIC(atomicDec, unsigned, update, old == 0 || old > value ? value : old - 1)
KD_ATOMIC(atomicAdd, float, update, kd_emulate::atomic_sum(address, old, value))
KD_ATOMIC(atomicAdd, double, update, old + value)
KD_ATOMIC(atomicExch, float, update_or_wait, value)

#undef KD_INTEGER_ATOMICS
#undef KD_ORDER_AND_BITS
#undef KD_COMPARE_AND_SWAP
#undef KD_ATOMIC
#undef KD_ATOMIC_AS

#endif
