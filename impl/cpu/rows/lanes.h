/* What each action keeps in a vector, and how it reads, joins and stores that. Lanes are as narrow
 * as the action allows: a maximum of bytes has 32 to an AVX2 vector, and their sum 16. */
#ifndef CPU_ROWS_LANES_H
#define CPU_ROWS_LANES_H

#include "../access.h"
#include "row.h"

#define WHOLE_VECTOR_OF(type) __attribute__((vector_size(VECTOR_BYTES))) type
typedef WHOLE_VECTOR_OF(uint16_t) shorts;

/* Of some taps: their sum, or their maximum and perhaps its cell. The action says what the bits of
 * `value` are. */
typedef struct partial {
  vector value;
  mask cell;
  vector odd; /* where a sum is split, `value` has only the even elements */
} partial;

/* A maximum compares keys, which are as wide as the elements and in their order, with NaN last. */
#if defined TYPE_F16 || defined TYPE_BF16
typedef WHOLE_VECTOR_OF(int16_t) signed_shorts;
#ifdef TYPE_F16
enum { NEGATIVE_NANS = (1 << 10) - 1 };
#else
enum { NEGATIVE_NANS = (1 << 7) - 1 };
#endif

INLINE shorts flip_negatives(shorts raw) { return raw ^ (shorts)((signed_shorts)raw >> 15) >> 1; }

/* The subtraction wraps the negative NaNs around to the top, above the positive ones. */
INLINE vector keys_of(vector raw) { return (vector)(flip_negatives((shorts)raw) - NEGATIVE_NANS); }
INLINE vector elements_of(vector keys) {
  return (vector)flip_negatives((shorts)keys + NEGATIVE_NANS);
}
#else
INLINE vector keys_of(vector raw) { return raw; }
INLINE vector elements_of(vector keys) { return keys; }
#endif

INLINE vector least_keys(void) {
#if defined TYPE_F32
  return splat(LOWEST);
#elif IS_FLOAT
  return (vector)WIDEST(set1_epi16)(INT16_MIN);
#else
  return (vector)WIDEST(set1_epi8)(LOWEST);
#endif
}

INLINE vector larger_keys(vector a, vector b) {
  /* For floats, the instruction gives its second operand if either is NaN. */
#if defined TYPE_F32 && VECTOR_BYTES == 64
  return _mm512_mask_max_ps(b, _mm512_cmp_ps_mask(b, b, _CMP_ORD_Q), b, a);
#elif defined TYPE_F32
  return (vector)((mask)WIDEST(max_ps)(b, a) | is_nan(b));
#elif defined TYPE_I8
  return (vector)WIDEST(max_epi8)((whole_register)a, (whole_register)b);
#elif defined TYPE_U8
  return (vector)WIDEST(max_epu8)((whole_register)a, (whole_register)b);
#else
  return (vector)WIDEST(max_epi16)((whole_register)a, (whole_register)b);
#endif
}

INLINE vector load_bits(const void *from) {
  vector value;
  memcpy(&value, from, sizeof value);
  return value;
}

#ifdef TYPE_BF16
/* Each half of 32 bits is a shift or a mask away from its float, so nothing crosses lanes. */
enum { SUM_LANES = 2 * LANES, SPLITS_SUMS = true };

INLINE partial load_terms(const element *from) {
  const unsigned_mask pairs = (unsigned_mask)load_bits(from);
  return (partial){(vector)(pairs << 16), .odd = (vector)(pairs >> 16 << 16)};
}

INLINE vector add(vector a, vector b) { return a + b; }

INLINE void store_means(element *to, partial sums, float scale, bool stream) {
  const unsigned_mask means = round_to_high_halves(sums.value * scale) >> 16 |
                              round_to_high_halves(sums.odd * scale) >> 16 << 16;
  put_bytes(to, &means, sizeof means, stream);
}

#elif IS_FLOAT
enum { SUM_LANES = LANES, SPLITS_SUMS = false };
INLINE partial load_terms(const element *from) { return (partial){.value = load(from)}; }
INLINE vector add(vector a, vector b) { return a + b; }
INLINE void store_means(element *to, partial sums, float scale, bool stream) {
  write_packed(to, 1, LANES, narrow(sums.value * scale), stream);
}

#else
enum { SUM_LANES = 2 * LANES, SPLITS_SUMS = false };

INLINE partial load_terms(const element *from) {
  half_register terms;
  memcpy(&terms, from, sizeof terms);
  return (partial){
      .value = (vector)(LOWEST ? WIDEST(cvtepi8_epi16)(terms) : WIDEST(cvtepu8_epi16)(terms))};
}

INLINE vector add(vector a, vector b) { return (vector)((shorts)a + (shorts)b); }

/* The low byte of each lane is its mean, with halves rounded to even. The product is within 2^-13
 * of the mean, and a mean that is no half lies 2^-9 or more from one. So the first addition, which
 * rounds to 2^-11, makes just the halves exact. The second rounds to a whole number. */
INLINE unsigned_mask round_means(mask sums, float scale) {
  typedef VECTOR_OF(float) floats;
  const floats snapped = __builtin_convertvector(sums, floats) * scale + 0x1.8p12F;
  return (unsigned_mask)(snapped + (0x1.8p23F - 0x1.8p12F));
}

INLINE void store_means(element *to, partial sums, float scale, bool stream) {
  const unsigned_mask pairs = (unsigned_mask)sums.value;
  const mask even = LOWEST ? (mask)(pairs << 16) >> 16 : (mask)(pairs & UINT16_MAX);
  const mask odd = LOWEST ? (mask)pairs >> 16 : (mask)(pairs >> 16);
  const unsigned_mask means = (round_means(even, scale) & UINT8_MAX) | round_means(odd, scale) << 8;
  const half_register result = low_halves((mask)means);
  put_bytes(to, &result, sizeof result, stream);
}
#endif

INLINE bool locates(cpu_action action) { return action == LOCATE || action == NOTE; }

INLINE bool is_split(cpu_action action) { return SPLITS_SUMS && action == AVERAGE; }

#define LANES_OF(action)                                                                           \
  ((action) == MAXIMUM   ? VECTOR_BYTES / (int)sizeof(element)                                     \
   : (action) == AVERAGE ? SUM_LANES                                                               \
                         : LANES)

/* What is constant in one compiled copy of a loop. */
typedef struct form {
  cpu_action action;
  bool of_columns; /* the pass down has joined the sources */
  int vectors;
} form;

INLINE void prefetch_group(const cpu_source *source, int64_t at, form how) {
  const int bytes = how.vectors * LANES_OF(how.action) * sizeof(element);
  const char *ahead = (const char *)((const element *)source->values + at);
  FOR_EACH (line, (bytes + CACHE_LINE - 1) / CACHE_LINE)
    __builtin_prefetch(ahead + line * CACHE_LINE);
}

INLINE partial read_source(const cpu_source *source, int64_t at, cpu_action action) {
  const element *from = (const element *)source->values + at;
  if (action == MAXIMUM) return (partial){.value = keys_of(load_bits(from))};
  if (action == AVERAGE) return load_terms(from);
  if (action == SHARE) return (partial){.value = load(from) * (lane)source->scale};
  return (partial){load(from), .cell = splat_mask(source->cell)};
}

/* What no tap yet has been joined to. */
INLINE partial nothing(cpu_action action, int32_t cell) {
  if (locates(action)) return (partial){splat(LOWEST), .cell = splat_mask(cell)};
  return (partial){.value = action == MAXIMUM ? least_keys() : splat(0)};
}

INLINE mask blend(mask where, mask yes, mask no) {
#if VECTOR_BYTES == 32
  return (mask)_mm256_blendv_ps((__m256)no, (__m256)yes, (__m256)where);
#else
  return choose_bits(where, yes, no);
#endif
}

/* Where `a` is as large as `b`. NaN is larger than every number. */
INLINE mask matches(vector a, vector b) { return (mask)(a >= b) | is_nan(a); }

/* The first of equal cells wins. Going down, that is the one in `earlier`. Going `across`, a later
 * column may have its maximum in an earlier row. */
INLINE partial join(partial earlier, partial later, cpu_action action, bool across) {
  if (action == MAXIMUM) return (partial){.value = larger_keys(earlier.value, later.value)};
  if (!locates(action))
    return (partial){add(earlier.value, later.value), .odd = add(earlier.odd, later.odd)};
  mask stays = matches(earlier.value, later.value);
  if (across) stays &= ~(matches(later.value, earlier.value) & (later.cell < earlier.cell));
  return (partial){(vector)blend(stays, (mask)earlier.value, (mask)later.value),
                   .cell = blend(stays, earlier.cell, later.cell)};
}

INLINE cpu_source in_column(const cpu_row *row, cpu_source source, int64_t column,
                            cpu_action action) {
  source.cell += (int32_t)column;
  if (action == SHARE) source.scale *= row->width.scales[column];
  return source;
}

INLINE partial join_tap(partial all, cpu_source source, int64_t at, mask cell, cpu_action action) {
  const partial joined = join(all, read_source(&source, at, action), action, false);
  if (action != ROUTE) return joined;
  const mask won = (mask)load_bits(source.winners + at) == cell;
  return (partial){.value = (vector)blend(won, (mask)joined.value, (mask)all.value)};
}

INLINE void store_result(const cpu_row *row, int64_t at, partial result, float scale,
                         cpu_action action, bool stream) {
  if (action == NOTE) {
    write_mask((int32_t *)row->indices + at, 1, LANES, result.cell, false);
    return;
  }
  element *to = (element *)row->values + at;
  if (action == MAXIMUM) {
    const vector best = elements_of(result.value);
    put_bytes(to, &best, sizeof best, stream);
  } else if (action == AVERAGE) {
    store_means(to, result, scale, stream);
  } else {
    write_packed(to, 1, LANES, narrow(result.value), stream);
  }
  if (action != LOCATE) return;
  half_register halves[2];
  memcpy(halves, &result.cell, sizeof halves);
  FOR_EACH (half, 2) {
    const whole_register cells = WIDEST(cvtepu32_epi64)(halves[half]);
    put_bytes((int64_t *)row->indices + at + half * LANES / 2, &cells, sizeof cells, stream);
  }
}

#endif
