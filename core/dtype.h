/* The element types. A value travels as its bits, so that NaN payloads survive, and is reckoned
 * with as a long double, which holds every value of every type exactly. */
#ifndef KD_CORE_DTYPE_H
#define KD_CORE_DTYPE_H

#include "core/base.h"
#include "kerndiff.h"

enum { KD_DTYPES = KD_I64 + 1, KD_NUMBER_SIZE = 48 };

typedef struct {
  const char *name;
  const char *spellings; /* all that people may type */
  int bytes;
  int digits; /* bits of precision, the hidden one included; 0 for an integer type */
  long double lowest, highest;
  long double least_normal, least_subnormal;
} kd_dtype_info;

extern const kd_dtype_info kd_dtypes[KD_DTYPES]; /* indexed by kd_dtype, from 1 */

static inline bool kd_is_float(kd_dtype dtype) { return kd_dtypes[dtype].digits > 0; }
/* 0 if there is none of that name. */
kd_dtype kd_dtype_named(const char *name);

long double kd_decode(kd_dtype dtype, uint64_t bits);
/* Rounds to nearest, ties to even. Floats overflow to Inf; integers stop at their ends, and take
 * NaN as 0. A NaN keeps its sign and loses its payload. */
uint64_t kd_encode(kd_dtype dtype, long double value);
long double kd_round(kd_dtype dtype, long double value);

/* The shortest text that kd_parse_number reads back to these bits. Returns `text`. */
const char *kd_number_text(kd_dtype dtype, uint64_t bits, char text[KD_NUMBER_SIZE]);
bool kd_parse_number(kd_dtype dtype, const char *text, uint64_t *bits, kd_error *error);
/* A whole number in decimal digits, with nothing after it. */
bool kd_parse_integer(const char *text, int64_t *value);

#endif
