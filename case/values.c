#include "case/values.h"

#include <stdlib.h>

static void reserve(kd_values *values, int64_t capacity) {
  values->capacity = capacity;
  values->data = kd_reallocate(values->data, capacity, kd_dtypes[values->dtype].bytes);
  if (values->sparse) values->element = kd_reallocate(values->element, capacity, sizeof(int64_t));
}

void kd_values_init(kd_values *values, kd_dtype dtype, int64_t count, bool sparse) {
  *values = (kd_values){.dtype = dtype, .sparse = sparse, .count = count};
  if (sparse) {
    reserve(values, 16);
  } else {
    values->stored = values->capacity = count;
    values->data = kd_allocate(count, kd_dtypes[dtype].bytes);
  }
}

void kd_values_copy(kd_values *to, const kd_values *from) {
  *to = *from;
  if (!from->dtype) return;
  to->data = NULL;
  to->element = NULL;
  reserve(to, from->stored);
  memcpy(to->data, from->data, from->stored * kd_dtypes[from->dtype].bytes);
  if (to->sparse) memcpy(to->element, from->element, from->stored * sizeof(int64_t));
}

void kd_values_free(kd_values *values) {
  if (!values->dtype) return;
  free(values->data);
  free(values->element);
  *values = (kd_values){0};
}

int64_t kd_find_slot(const kd_values *values, int64_t element) {
  int64_t low = 0, high = values->stored;
  if (high == 0 || values->element[high - 1] < element) return high;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    if (values->element[middle] < element)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

uint64_t kd_sparse_bits(const kd_values *values, int64_t element) {
  const int64_t slot = kd_find_slot(values, element);
  const bool stored = slot < values->stored && values->element[slot] == element;
  return stored ? kd_stored_bits(values, slot) : 0;
}

void kd_set_bits(kd_values *values, int64_t element, uint64_t bits) {
  const int bytes = kd_dtypes[values->dtype].bytes;
  const int64_t slot = values->sparse ? kd_find_slot(values, element) : element;
  if (values->sparse && (slot == values->stored || values->element[slot] != element)) {
    if (values->stored == values->capacity) reserve(values, 2 * values->capacity + 1);
    const int64_t later = values->stored++ - slot;
    memmove(values->element + slot + 1, values->element + slot, later * sizeof(int64_t));
    memmove(values->data + (slot + 1) * bytes, values->data + slot * bytes, later * bytes);
    values->element[slot] = element;
  }
  kd_store(values->data + slot * bytes, bytes, bits);
}

KD_INLINE void decode_as(kd_dtype dtype, int bytes, const unsigned char *data, int64_t count,
                         double *restrict decoded) {
  for (int64_t i = 0; i < count; i++)
    decoded[i] = kd_decode_double(dtype, kd_load(data + i * bytes, bytes));
}

/* A loop for each type lets the compiler vectorise it. */
KD_VECTORISED void decode_dense(const kd_values *values, int64_t first, int64_t count,
                                double *decoded) {
  const unsigned char *data = values->data + first * kd_dtypes[values->dtype].bytes;
  switch (values->dtype) {
  case KD_F32: decode_as(KD_F32, 4, data, count, decoded); break;
  case KD_F64: decode_as(KD_F64, 8, data, count, decoded); break;
  case KD_F16: decode_as(KD_F16, 2, data, count, decoded); break;
  case KD_BF16: decode_as(KD_BF16, 2, data, count, decoded); break;
  case KD_I8: decode_as(KD_I8, 1, data, count, decoded); break;
  case KD_U8: decode_as(KD_U8, 1, data, count, decoded); break;
  case KD_I32: decode_as(KD_I32, 4, data, count, decoded); break;
  default: decode_as(KD_I64, 8, data, count, decoded);
  }
}

void kd_decode_values(const kd_values *values, int64_t first, int64_t count, double *decoded) {
  if (!values->sparse) decode_dense(values, first, count, decoded);
  for (int64_t i = 0; values->sparse && i < count; i++)
    decoded[i] = kd_decode_double(values->dtype, kd_sparse_bits(values, first + i));
}

KD_VECTORISED void encode_floats(float *to, int64_t count, const double *numbers) {
  for (int64_t i = 0; i < count; i++) to[i] = (float)numbers[i];
}

void kd_encode_values(kd_values *values, int64_t first, int64_t step, int64_t count,
                      const double *numbers) {
  const kd_dtype dtype = values->dtype;
  const int bytes = kd_dtypes[dtype].bytes;
  unsigned char *to = values->data + first * bytes;
  if (dtype == KD_F32 && step == 1)
    encode_floats((float *)to, count, numbers);
  else if (dtype == KD_F32)
    for (int64_t i = 0; i < count; i++) ((float *)to)[i * step] = (float)numbers[i];
  else
    for (int64_t i = 0; i < count; i++)
      kd_store(to + i * step * bytes, bytes, kd_encode_double(dtype, numbers[i]));
}
