/* cuRAND in a kernel, so that one with a dropout can be checked where that is off. The numbers have
 * the right distribution, and are not cuRAND's. */
#ifndef KD_EMULATE_CURAND_KERNEL_H
#define KD_EMULATE_CURAND_KERNEL_H

#include "cuda_runtime.h"

typedef struct {
  uint64_t counter;
} curandState, curandState_t, curandStateXORWOW_t, curandStatePhilox4_32_10_t;

/* SplitMix64. */
KD_INLINE unsigned curand(curandState *state) {
  uint64_t bits = state->counter += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  return (bits ^ bits >> 27) * 0x94d049bb133111eb >> 32;
}

KD_INLINE void curand_init(uint64_t seed, uint64_t sequence, uint64_t offset, curandState *state) {
  state->counter =
      seed * 0xbf58476d1ce4e5b9 + sequence * 0x94d049bb133111eb + offset * 0x9e3779b97f4a7c15;
}

/* Above 0, and at most 1. */
KD_INLINE float curand_uniform(curandState *state) { return ((curand(state) >> 8) + 1) * 0x1p-24f; }

KD_INLINE float4 curand_uniform4(curandState *state) {
  return {curand_uniform(state), curand_uniform(state), curand_uniform(state),
          curand_uniform(state)};
}

KD_INLINE float curand_normal(curandState *state) {
  const float radius = sqrtf(-2 * logf(curand_uniform(state)));
  return radius * cosf(float(2 * M_PI) * curand_uniform(state));
}

#endif
