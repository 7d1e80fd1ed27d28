/* Barriers, fences and the warp's collective operations. */
#ifndef KD_EMULATE_WARP_H
#define KD_EMULATE_WARP_H

#include <stdint.h>
#include <string.h>

#include "../device_launch_parameters.h"

namespace kd_emulate {

struct Votes {
  int yes, no;
};
/* Waits for every thread of the block that has not returned. */
Votes block_barrier(bool vote);

struct Exchanged {
  uint64_t value;   /* of the source lane; junk if that lane took no part */
  unsigned present; /* the lanes that took part */
  unsigned nonzero; /* those whose value was not 0 */
};
/* Waits for every lane of the mask that has not returned. */
Exchanged exchange(unsigned mask, uint64_t value, int source);

/* The lanes that reach this source line together. */
unsigned converged_lanes(int line);

/* Lets the other threads run, those of other blocks too. */
void give_way();
/* The same, and all that came before is ordered before what follows. */
void fence(bool across_blocks);

inline unsigned thread_rank() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
inline int lane() { return int(thread_rank() % warpSize); }

template <class T> T shuffle(unsigned mask, T value, int source) {
  if constexpr (sizeof value <= sizeof(uint64_t)) {
    uint64_t bits = 0;
    __builtin_memcpy(&bits, (void *)&value, sizeof value);
    bits = exchange(mask, bits, source).value;
    __builtin_memcpy((void *)&value, &bits, sizeof value);
  } else {
    uint64_t words[(sizeof value + 7) / 8] = {};
    __builtin_memcpy(words, (void *)&value, sizeof value);
    for (uint64_t &word : words) word = exchange(mask, word, source).value;
    __builtin_memcpy((void *)&value, words, sizeof value);
  }
  return value;
}

/* Calls visit(lane, its value) for each lane that takes part, in rising order. */
template <class T, class Visit> void visit_lanes(unsigned mask, T value, Visit visit) {
  for (unsigned left = exchange(mask, 0, 0).present; left; left &= left - 1)
    visit(__builtin_ctz(left), shuffle(mask, value, __builtin_ctz(left)));
}

template <class T, class Combine> T reduce_lanes(unsigned mask, T value, Combine combine) {
  T result = value;
  bool first = true;
  visit_lanes(mask, value, [&](int, T other) {
    result = first ? other : combine(result, other);
    first = false;
  });
  return result;
}

} // namespace kd_emulate

inline void __syncthreads() { kd_emulate::block_barrier(true); }
inline int __syncthreads_count(int vote) { return kd_emulate::block_barrier(vote).yes; }
inline int __syncthreads_and(int vote) { return kd_emulate::block_barrier(vote).no == 0; }
inline int __syncthreads_or(int vote) { return kd_emulate::block_barrier(vote).yes != 0; }
inline void __syncwarp(unsigned mask = ~0u) { kd_emulate::exchange(mask, 0, 0); }
inline void __threadfence_block() { kd_emulate::fence(false); }
inline void __threadfence() { kd_emulate::fence(true); }
inline void __threadfence_system() { kd_emulate::fence(true); }
inline void __nanosleep(unsigned) { kd_emulate::give_way(); }

inline unsigned __activemask(int line = __builtin_LINE()) {
  return kd_emulate::converged_lanes(line);
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
  return kd_emulate::exchange(mask, vote != 0, 0).nonzero;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

// A warp is cut into groups of `width` lanes. A source beyond the group means the lane itself.

template <class T> T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return kd_emulate::shuffle(mask, value, (kd_emulate::lane() & -width) | (source & (width - 1)));
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned by, int width = warpSize) {
  const int lane = kd_emulate::lane(), source = lane - int(by % warpSize);
  return kd_emulate::shuffle(mask, value, source >= (lane & -width) ? source : lane);
}
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned by, int width = warpSize) {
  const int lane = kd_emulate::lane(), source = lane + int(by % warpSize);
  return kd_emulate::shuffle(mask, value, source < (lane & -width) + width ? source : lane);
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize) {
  const int lane = kd_emulate::lane(), source = lane ^ (flip & (warpSize - 1));
  return kd_emulate::shuffle(mask, value, source < (lane & -width) + width ? source : lane);
}

template <class T> unsigned __match_any_sync(unsigned mask, T value) {
  unsigned alike = 0;
  kd_emulate::visit_lanes(mask, value, [&](int lane, T other) {
    if (memcmp(&value, &other, sizeof value) == 0) alike |= 1u << lane;
  });
  return alike;
}
template <class T> unsigned __match_all_sync(unsigned mask, T value, int *all_alike) {
  const unsigned alike = __match_any_sync(mask, value);
  *all_alike = alike == __ballot_sync(mask, true);
  return *all_alike ? mask : 0;
}

#define KD_REDUCTION(name, expression)                                                             \
  template <class T> T __reduce_##name##_sync(unsigned mask, T value) {                            \
    return kd_emulate::reduce_lanes(mask, value, [](T a, T b) { return expression; });             \
  }
KD_REDUCTION(add, a + b)
KD_REDUCTION(min, b < a ? b : a)
KD_REDUCTION(max, b > a ? b : a)
KD_REDUCTION(and, (a & b))
KD_REDUCTION(or, a | b)
KD_REDUCTION(xor, a ^ b)
#undef KD_REDUCTION

#endif
