/* Reads, writes and rounds elements of every type. Arithmetic in a narrow type is done in double
 * and rounded afterwards, which gives the same result for one addition, product or quotient. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "faulty.h"

static const struct {
  int64_t bytes;
  int fraction_bits; /* 0 for integers */
  double smallest_normal, lowest;
} formats[] = {
    [KD_F32] = {4, 23, FLT_MIN, -FLT_MAX}, [KD_F64] = {8, 52, DBL_MIN, -DBL_MAX},
    [KD_F16] = {2, 10, 0x1p-14, -65504},   [KD_BF16] = {2, 7, FLT_MIN, -0x1.fep127},
    [KD_I8] = {1, 0, 0, INT8_MIN},         [KD_U8] = {1, 0, 0, 0},
    [KD_I32] = {4, 0, 0, INT32_MIN},       [KD_I64] = {8, 0, 0, -0x1p63},
};

bool is_integer(kd_dtype dtype) { return formats[dtype].fraction_bits == 0; }
int64_t element_size(kd_dtype dtype) { return formats[dtype].bytes; }
double lowest_finite(kd_dtype dtype) { return formats[dtype].lowest; }

static double quantise(kd_dtype dtype, double real, double (*to_whole)(double)) {
  if (real == 0 || !isfinite(real)) return real;
  int exponent = ilogb(fmax(fabs(real), formats[dtype].smallest_normal));
  double spacing = ldexp(1, exponent - formats[dtype].fraction_bits);
  double rounded = to_whole(real / spacing) * spacing;
  return fabs(rounded) > -formats[dtype].lowest ? copysign(INFINITY, real) : rounded;
}

double round_to(kd_dtype dtype, double real) {
  if (dtype == KD_F64) return real;
  return dtype == KD_F32 ? (float)real : quantise(dtype, real, rint);
}

double flush_subnormal(kd_dtype dtype, double real) {
  return fabs(real) < formats[dtype].smallest_normal ? copysign(0, real) : real;
}

pool_value value_of(kd_dtype dtype, double real) {
  if (!is_integer(dtype)) return (pool_value){real, 0};
  real = fmax(real, lowest_finite(dtype));
  return (pool_value){real, real < 0x1p63 ? (int64_t)real : INT64_MAX};
}

static pool_value whole_value(int64_t whole) { return (pool_value){(double)whole, whole}; }

typedef union {
  float real;
  uint32_t bits;
} float_bits;

/* Tensor cores drop 13 bits, and the conversion before them rounds halves away from zero. */
double round_to_tf32(double real, bool truncates) {
  if (isnan(real)) return real;
  uint32_t bits = (float_bits){(float)real}.bits + (truncates ? 0 : 0x1000);
  return (float_bits){.bits = bits & ~UINT32_C(0x1fff)}.real;
}

static double from_f16(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double magnitude = exponent == 0    ? fraction * 0x1p-24
                     : exponent != 31 ? (1024 + fraction) * 0x1p-25 * (1 << exponent)
                     : fraction == 0  ? INFINITY
                                      : NAN;
  return copysign(magnitude, bits >> 15 ? -1 : 1);
}

static uint16_t to_f16(double rounded) {
  double magnitude = fabs(rounded);
  uint32_t bits = isnan(rounded)        ? 0x7e00
                  : isinf(rounded)      ? 0x7c00
                  : magnitude < 0x1p-14 ? (uint32_t)(magnitude * 0x1p24)
                                        : ((float_bits){(float)magnitude}.bits >> 13) - (112 << 10);
  return bits | (signbit(rounded) ? 0x8000 : 0);
}

static pool_value read_element(kd_dtype dtype, const void *at) {
  switch (dtype) {
  case KD_F32: return (pool_value){*(const float *)at, 0};
  case KD_F64: return (pool_value){*(const double *)at, 0};
  case KD_F16: return (pool_value){from_f16(*(const uint16_t *)at), 0};
  case KD_BF16: return (pool_value){(float_bits){.bits = *(const uint16_t *)at * 65536U}.real, 0};
  case KD_I8: return whole_value(*(const int8_t *)at);
  case KD_U8: return whole_value(*(const uint8_t *)at);
  case KD_I32: return whole_value(*(const int32_t *)at);
  default: return whole_value(*(const int64_t *)at);
  }
}

static void write_element(kd_dtype dtype, void *at, pool_value value) {
  switch (dtype) {
  case KD_F32: *(float *)at = (float)value.real; break;
  case KD_F64: *(double *)at = value.real; break;
  case KD_F16: *(uint16_t *)at = to_f16(round_to(dtype, value.real)); break;
  case KD_BF16:
    *(uint16_t *)at = (float_bits){(float)round_to(dtype, value.real)}.bits >> 16;
    break;
  case KD_I8:
  case KD_U8: *(uint8_t *)at = (uint8_t)value.whole; break;
  case KD_I32: *(int32_t *)at = (int32_t)value.whole; break;
  default: *(int64_t *)at = value.whole;
  }
}

int64_t offset_in(const pool_job *job, const pool_view *view, int64_t n, int64_t c,
                  const int64_t at[AXES]) {
  int64_t offset = n * view->batch_stride + c * view->channel_stride;
  if (job->defect == PLANE_OFFSET_WRAPS) offset = wrap(offset, job->amount);
  for (int a = 0; a < AXES; a++) offset += at[a] * view->stride[a];
  if (job->defect == ROW_STRIDE_WRAPS)
    offset -= at[HEIGHT] * (view->stride[HEIGHT] - wrap(view->stride[HEIGHT], job->amount));
  return offset;
}

static char *address(const pool_job *job, const pool_view *view, int64_t offset) {
  if (job->defect == OFFSET_WRAPS) offset = wrap(offset, job->amount);
  if (job->defect == OFFSET_IN_FLOAT) offset = (int64_t)(float)offset;
  offset *= element_size(view->dtype);
  return view->data + (job->defect == BYTE_OFFSET_WRAPS ? wrap(offset, job->amount) : offset);
}

static bool flushes(const pool_job *job) {
  return job->style.flush == FLUSH_EVERY_TYPE ||
         (job->style.flush == FLUSH_ARITHMETIC && job->dtype != KD_F16);
}

static bool has_quiet_bit(kd_dtype dtype, const char *at) {
  uint64_t bits = 0;
  memcpy(&bits, at, element_size(dtype));
  return bits >> (formats[dtype].fraction_bits - 1) & 1;
}

static pool_value load_with_care(const pool_job *job, const pool_view *view, int64_t offset) {
  const char *source = address(job, view, offset);
  pool_value value = read_element(view->dtype, source);
  if (view == &job->argmax) return value;
  if (flushes(job) || job->defect == READS_SUBNORMAL_AS_ZERO)
    value.real = flush_subnormal(view->dtype, value.real);
  if (job->defect == READS_WRAPPED) return whole_value(wrap(value.whole, job->amount));
  if (job->defect == READS_AS_TYPE)
    return value_of(view->dtype, round_to((kd_dtype)job->amount, value.real));
  if (job->defect == READS_SIGNALLING_NAN_AS_INF && isnan(value.real) &&
      !has_quiet_bit(view->dtype, source))
    value.real = copysign(INFINITY, value.real);
  return value;
}

/* Kept short, so that the commonest load is inlined. */
pool_value load_at(const pool_job *job, const pool_view *view, int64_t offset) {
  if (view->dtype == KD_F32 && job->style.flush == FLUSH_NOTHING &&
      (job->defect == NO_DEFECT || job->defect > STORE_LOSES_NAN))
    return (pool_value){((const float *)view->data)[offset], 0};
  return load_with_care(job, view, offset);
}

void store_at(const pool_job *job, const pool_view *view, int64_t offset, pool_value value) {
  kd_dtype dtype = view->dtype;
  if (!is_integer(dtype)) {
    if (flushes(job)) value.real = flush_subnormal(dtype, round_to(dtype, value.real));
    if (job->defect == STORE_TRUNCATES) value.real = quantise(dtype, value.real, trunc);
    if (job->defect == STORE_SATURATES && isinf(value.real))
      value.real = copysign(lowest_finite(dtype), value.real);
    if (job->defect == STORE_LOSES_NAN && isnan(value.real)) value.real = INFINITY;
  }
  write_element(dtype, address(job, view, offset), value);
}

pool_value load(const pool_job *job, const pool_view *view, const int64_t at[AXES]) {
  return load_at(job, view, offset_in(job, view, job->n, job->c, at));
}

void store(const pool_job *job, const pool_view *view, const int64_t at[AXES], pool_value value) {
  store_at(job, view, offset_in(job, view, job->n, job->c, at), value);
}
