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
INLINE vector keep_chosen(chosen where, vector values) { return blend(where, values, splat(0)); }
INLINE vector add_chosen(vector sum, chosen where, vector more) {
  return blend(where, sum + more, sum);
}
INLINE vector lowest_unless(chosen where, vector values) {
  return blend(where, values, splat(LOWEST));
}
INLINE vector permute(vector values, mask from) {
  return _mm512_permutexvar_ps((__m512i)from, values);
}
INLINE mask dealt_order(void) { return lane_numbers(); }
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
/* AMD's processors take a dozen cycles over a masked store, whatever the mask. */
INLINE void store_chosen(void *to, chosen where, vector values) {
  if (_mm256_movemask_ps((vector)where) == (1 << LANES) - 1)
    _mm256_storeu_ps(to, values);
  else
    _mm256_maskstore_ps(to, (__m256i)where, values);
}
INLINE vector blend(chosen where, vector yes, vector no) {
  return _mm256_blendv_ps(no, yes, (vector)where);
}
INLINE vector keep_chosen(chosen where, vector values) { return (vector)((mask)values & where); }
INLINE vector add_chosen(vector sum, chosen where, vector more) {
  return sum + keep_chosen(where, more);
}
/* The other lanes must hold zeros, as load_chosen() leaves them. */
INLINE vector lowest_unless(chosen where, vector values) {
  return (vector)((mask)values | (~where & (mask)splat(LOWEST)));
}
INLINE vector permute(vector values, mask from) {
  return _mm256_permutevar8x32_ps(values, (__m256i)from);
}
/* To move lanes between the halves of a vector costs extra, so deal() does not. */
INLINE mask dealt_order(void) { return (mask){0, 1, 4, 5, 2, 3, 6, 7}; }
INLINE chosen equal(mask a, mask b) { return a == b; }
INLINE chosen beats(vector later, vector earlier) {
  return ~((later <= earlier) | is_nan(earlier));
}
INLINE vector larger(vector a, vector b) { return (vector)((mask)_mm256_max_ps(a, b) | is_nan(a)); }
#endif

/* Every second lane of two vectors, from lane `phase` on, in dealt_order(). */
INLINE vector deal(vector low, vector high, int phase) {
  return shuffle(low, high, 2 * dealt_order() + phase);
}
INLINE vector in_order(vector dealt) { return shuffle(dealt, dealt, dealt_order()); }

/* If lane 0 is place `first` of a row of `size`, the lanes that lie in the row. */
INLINE chosen lanes_within(int64_t first, int64_t size) {
  const mask places = lane_numbers() + (mask_lane)first;
  return chosen_of((places >= 0) & (places < (mask_lane)size));
}
INLINE chosen first_lanes(int64_t count) { return lanes_within(0, cpu_min(count, LANES)); }

#endif
