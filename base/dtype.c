#include "base/dtype.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

_Static_assert(LDBL_MANT_DIG >= 64, "the reference needs a long double that holds any int64_t");

const kd_dtype_info kd_dtypes[KD_DTYPES] = {
    [KD_F32] = {"f32", "f32 float32 fp32 float single", 4, 24, -FLT_MAX, FLT_MAX, FLT_MIN,
                0x1p-149L},
    [KD_F64] = {"f64", "f64 float64 fp64 double", 8, 53, -DBL_MAX, DBL_MAX, DBL_MIN, 0x1p-1074L},
    [KD_F16] = {"f16", "f16 float16 fp16 half", 2, 11, -65504, 65504, 0x1p-14L, 0x1p-24L},
    [KD_BF16] = {"bf16", "bf16 bfloat16", 2, 8, -0x1.fep127L, 0x1.fep127L, FLT_MIN, 0x1p-133L},
    [KD_I8] = {"i8", "i8 int8 s8", 1, 0, INT8_MIN, INT8_MAX, 0, 0},
    [KD_U8] = {"u8", "u8 uint8", 1, 0, 0, UINT8_MAX, 0, 0},
    [KD_I32] = {"i32", "i32 int32 s32", 4, 0, INT32_MIN, INT32_MAX, 0, 0},
    [KD_I64] = {"i64", "i64 int64 s64", 8, 0, INT64_MIN, INT64_MAX, 0, 0},
};

kd_dtype kd_dtype_named(const char *name) {
  for (kd_dtype dtype = 1; dtype < KD_DTYPES; dtype++)
    if (kd_among(name, kd_dtypes[dtype].spellings)) return dtype;
  return 0;
}

static uint64_t sign_bit(kd_dtype dtype) { return (uint64_t)1 << (8 * kd_dtypes[dtype].bytes - 1); }
static uint64_t all_bits(kd_dtype dtype) { return sign_bit(dtype) * 2 - 1; }
static uint64_t hidden_bit(kd_dtype dtype) { return (uint64_t)1 << (kd_dtypes[dtype].digits - 1); }
static uint64_t infinity_bits(kd_dtype dtype) { return sign_bit(dtype) - hidden_bit(dtype); }
static uint64_t nan_bits(kd_dtype dtype) { return infinity_bits(dtype) | hidden_bit(dtype) / 2; }

static bool is_nan(kd_dtype dtype, uint64_t bits) {
  return kd_is_float(dtype) && (bits & ~sign_bit(dtype)) > infinity_bits(dtype);
}

uint64_t kd_quieten(kd_dtype dtype, uint64_t bits) {
  return is_nan(dtype, bits) ? bits | nan_bits(dtype) : bits;
}

/* Rounds a value under 2^51 in size to a whole number, ties to even, with no call. */
static double round_small(double value) { return value + 0x1.8p52 - 0x1.8p52; }

/* To one of the 16-bit types. With the type a constant, all that describes it is one too. */
KD_INLINE uint64_t encode_short(kd_dtype dtype, double value) {
  const kd_dtype_info *type = &kd_dtypes[dtype];
  const uint64_t sign = signbit(value) ? sign_bit(dtype) : 0;
  const double magnitude = fabs(value);
  if (magnitude < (double)type->least_normal)
    return sign | (uint32_t)round_small(magnitude / (double)type->least_subnormal);
  const int dropped = DBL_MANT_DIG - type->digits;
  const uint64_t wide =
      (kd_f64_view){magnitude}.bits - (kd_f64_view){(double)type->least_normal}.bits;
  const uint64_t half = ((uint64_t)1 << (dropped - 1)) - 1 + (wide >> dropped & 1);
  const uint64_t bits = ((wide + half) >> dropped) + hidden_bit(dtype);
  return sign | (bits < infinity_bits(dtype) ? bits : infinity_bits(dtype));
}

KD_INLINE uint64_t encode_narrow(kd_dtype dtype, double value) {
  const double lowest = (double)kd_dtypes[dtype].lowest, highest = (double)kd_dtypes[dtype].highest;
  value = value < lowest ? lowest : value;
  return (uint64_t)(int64_t)round_small(value > highest ? highest : value) & all_bits(dtype);
}

static uint64_t encode_integer(kd_dtype dtype, long double value) {
  const kd_dtype_info *type = &kd_dtypes[dtype];
  if (isnan(value)) return 0;
  value = value < type->lowest ? type->lowest : value > type->highest ? type->highest : value;
  return (uint64_t)llrintl(value) & all_bits(dtype);
}

uint64_t kd_encode_any_double(kd_dtype dtype, double value) {
  if (isnan(value))
    return kd_is_float(dtype) ? (signbit(value) ? sign_bit(dtype) : 0) | nan_bits(dtype) : 0;
  switch (dtype) {
  case KD_F32: return (kd_f32_view){(float)value}.bits;
  case KD_F64: return (kd_f64_view){value}.bits;
  case KD_F16: return encode_short(KD_F16, value);
  case KD_BF16: return encode_short(KD_BF16, value);
  case KD_I8: return encode_narrow(KD_I8, value);
  case KD_U8: return encode_narrow(KD_U8, value);
  case KD_I32: return encode_narrow(KD_I32, value);
  default: return encode_integer(dtype, value);
  }
}

uint64_t kd_encode_any(kd_dtype dtype, long double value) {
  if (!kd_is_float(dtype)) return encode_integer(dtype, value);
  if (dtype == KD_F32 && !isnan(value)) return (kd_f32_view){(float)value}.bits;
  return kd_encode_any_double(dtype, (double)value);
}

/* Reads straight into the wide types, since rounding twice can miss the nearest value. */
static uint64_t read_float(kd_dtype dtype, const char *text, char **end) {
  return kd_encode(dtype, dtype == KD_F32 ? strtof(text, end) : strtod(text, end));
}

const char *kd_number_text(kd_dtype dtype, uint64_t bits, char text[KD_NUMBER_SIZE]) {
  const long double value = kd_decode(dtype, bits);
  if (is_nan(dtype, bits)) {
    if ((bits & ~sign_bit(dtype)) == nan_bits(dtype))
      snprintf(text, KD_NUMBER_SIZE, "%snan", bits & sign_bit(dtype) ? "-" : "");
    else
      snprintf(text, KD_NUMBER_SIZE, "nan(0x%" PRIx64 ")", bits);
  } else if (!kd_is_float(dtype) || (fabsl(value) < 1e9L && value == truncl(value))) {
    snprintf(text, KD_NUMBER_SIZE, "%.0Lf", value);
  } else {
    for (int digits = 1; digits <= DBL_DECIMAL_DIG; digits++) {
      snprintf(text, KD_NUMBER_SIZE, "%.*g", digits, (double)value);
      if (read_float(dtype, text, NULL) == bits) break;
    }
  }
  return text;
}

/* nan(0xBITS) gives either all of the value's bits or only its payload. */
static bool parse_payload(kd_dtype dtype, const char *text, uint64_t *bits) {
  char *end;
  errno = 0;
  const uint64_t given = strtoull(text, &end, 16);
  *bits = given < hidden_bit(dtype) ? infinity_bits(dtype) | given : given;
  return errno == 0 && strcmp(end, ")") == 0 && given <= all_bits(dtype) && is_nan(dtype, *bits);
}

bool kd_parse_number(kd_dtype dtype, const char *text, uint64_t *bits, kd_error *error) {
  const kd_dtype_info *type = &kd_dtypes[dtype];
  const char *unsigned_text = text + (*text == '-' || *text == '+');
  if (kd_is_float(dtype) && strncasecmp(unsigned_text, "nan(", 4) == 0) {
    if (!parse_payload(dtype, unsigned_text + 4, bits))
      return kd_fail(error, "'%.40s' does not give the bits of a NaN in %s", text, type->name);
    *bits |= *text == '-' ? sign_bit(dtype) : 0;
    return true;
  }
  char *end;
  if (kd_is_float(dtype)) {
    *bits = read_float(dtype, text, &end);
  } else {
    const long double value = strtold(text, &end);
    *bits = kd_encode(dtype, value);
    if (end != text && !*end && kd_decode(dtype, *bits) != value)
      return kd_fail(error, "%s cannot hold %.40s: it takes whole numbers from %.0Lf to %.0Lf",
                     type->name, text, type->lowest, type->highest);
  }
  return (end != text && !*end) || kd_fail(error, "'%.40s' is not a number", text);
}

bool kd_parse_integer(const char *text, int64_t *value) {
  char *end;
  errno = 0;
  *value = strtoll(text, &end, 10);
  return end != text && !*end && errno == 0;
}
