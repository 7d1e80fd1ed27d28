/* One tensor's values, in N, C, spatial order whatever its layout.
 *
 * Dense values store every element. Sparse ones store some, and the rest are zero: that is how a
 * case of billions of elements stays small. A zeroed struct holds nothing and may be freed. */
#ifndef KD_CASE_VALUES_H
#define KD_CASE_VALUES_H

#include <string.h>

#include "base/dtype.h"

typedef struct {
  kd_dtype dtype; /* 0: there are no values */
  bool sparse;
  int64_t count;
  int64_t stored, capacity;
  unsigned char *data; /* `stored` elements, packed */
  int64_t *element;    /* if sparse: which element each stored one is, in rising order */
} kd_values;

/* All zeros. Whatever `values` held is forgotten, not freed. */
void kd_values_init(kd_values *values, kd_dtype dtype, int64_t count, bool sparse);
void kd_values_copy(kd_values *to, const kd_values *from);
void kd_values_free(kd_values *values);

static inline uint64_t kd_load(const void *from, int bytes) {
  switch (bytes) {
#define KD_LOAD(type)                                                                              \
  case sizeof(type): {                                                                             \
    type value;                                                                                    \
    memcpy(&value, from, sizeof value);                                                            \
    return value;                                                                                  \
  }
    KD_LOAD(uint16_t)
    KD_LOAD(uint32_t)
    KD_LOAD(uint64_t)
#undef KD_LOAD
  default: return *(const uint8_t *)from;
  }
}

static inline void kd_store(void *to, int bytes, uint64_t bits) {
  switch (bytes) {
#define KD_STORE(type)                                                                             \
  case sizeof(type): {                                                                             \
    const type value = (type)bits;                                                                 \
    memcpy(to, &value, sizeof value);                                                              \
    return;                                                                                        \
  }
    KD_STORE(uint16_t)
    KD_STORE(uint32_t)
    KD_STORE(uint64_t)
#undef KD_STORE
  default: *(uint8_t *)to = (uint8_t)bits;
  }
}

/* The stored elements, for `slot` from 0 to stored - 1. */
static inline int64_t kd_stored_element(const kd_values *values, int64_t slot) {
  return values->sparse ? values->element[slot] : slot;
}
static inline uint64_t kd_stored_bits(const kd_values *values, int64_t slot) {
  const int bytes = kd_dtypes[values->dtype].bytes;
  return kd_load(values->data + slot * bytes, bytes);
}

/* Of sparse values: the first slot that holds this element or a later one. */
int64_t kd_find_slot(const kd_values *values, int64_t element);
uint64_t kd_sparse_bits(const kd_values *values, int64_t element);
static inline uint64_t kd_bits(const kd_values *values, int64_t element) {
  return values->sparse ? kd_sparse_bits(values, element) : kd_stored_bits(values, element);
}
static inline long double kd_value(const kd_values *values, int64_t element) {
  return kd_decode(values->dtype, kd_bits(values, element));
}

/* A run of elements, as kd_decode_double gives them. That many stay in the nearest cache. */
enum { KD_DECODED_AT_ONCE = 256 };
void kd_decode_values(const kd_values *values, int64_t first, int64_t count, double *decoded);

/* The reverse, for dense values, into elements that lie `step` apart. */
void kd_encode_values(kd_values *values, int64_t first, int64_t step, int64_t count,
                      const double *numbers);

/* Sparse values are fastest to set in rising order. */
void kd_set_bits(kd_values *values, int64_t element, uint64_t bits);
static inline void kd_set_value(kd_values *values, int64_t element, long double value) {
  kd_set_bits(values, element, kd_encode(values->dtype, value));
}

#endif
