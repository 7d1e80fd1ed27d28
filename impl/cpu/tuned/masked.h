/* Vectors of f32 with a choice of lanes, and permutations that are not constant. Vector extensions
 * cannot express these, so this is the one part of the tuned path that differs by instruction set.
 */
#ifndef CPU_TUNED_MASKED_H
#define CPU_TUNED_MASKED_H

#include "../access.h"

#if VECTOR_BYTES == 64
typedef __mmask16 chosen;

INLINE chosen chosen_of(mask where) { return _mm512_movepi32_mask((__m512i)where); }
INLINE vector load_chosen(const void *from, chosen where) {
  return _mm512_maskz_loadu_ps(where, from);
}
INLINE void store_chosen(void *to, chosen where, vector values) {
  _mm512_mask_storeu_ps(to, where, values);
}
INLINE vector blend(chosen where, vector yes, vector no) {
  return _mm512_mask_blend_ps(where, no, yes);
}
INLINE vector permute(vector values, mask from) {
  return _mm512_permutexvar_ps((__m512i)from, values);
}
INLINE vector permute_two(vector low, vector high, mask from) { return shuffle(low, high, from); }
INLINE chosen equal(mask a, mask b) { return _mm512_cmpeq_epi32_mask((__m512i)a, (__m512i)b); }

/* Where a later tap takes the maximum from an earlier one. */
INLINE chosen beats(vector later, vector earlier) {
  return _mm512_mask_cmp_ps_mask(_mm512_cmp_ps_mask(earlier, earlier, _CMP_ORD_Q), later, earlier,
                                 _CMP_NLE_UQ);
}

/* The instruction gives its second operand if either is NaN. */
INLINE vector larger(vector a, vector b) {
  return _mm512_mask_max_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b);
}

#else
typedef mask chosen;

INLINE chosen chosen_of(mask where) { return where; }
INLINE vector load_chosen(const void *from, chosen where) {
  return _mm256_maskload_ps(from, (__m256i)where);
}
INLINE void store_chosen(void *to, chosen where, vector values) {
  _mm256_maskstore_ps(to, (__m256i)where, values);
}
INLINE vector blend(chosen where, vector yes, vector no) {
  return _mm256_blendv_ps(no, yes, (vector)where);
}
INLINE vector permute(vector values, mask from) {
  return _mm256_permutevar8x32_ps(values, (__m256i)from);
}
INLINE vector permute_two(vector low, vector high, mask from) {
  return blend(from < LANES, permute(low, from), permute(high, from));
}
INLINE chosen equal(mask a, mask b) { return a == b; }
INLINE chosen beats(vector later, vector earlier) {
  return ~((later <= earlier) | is_nan(earlier));
}
INLINE vector larger(vector a, vector b) { return (vector)((mask)_mm256_max_ps(a, b) | is_nan(a)); }
#endif

INLINE chosen first_lanes(int64_t count) {
  return chosen_of(lane_numbers() < (mask_lane)cpu_min(count, LANES));
}
INLINE vector add_chosen(vector sum, chosen where, vector more) {
  return blend(where, sum + more, sum);
}

#endif
