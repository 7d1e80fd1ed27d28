/* What library adapters share for formulas. */
#ifndef IMPL_NAMED_H
#define IMPL_NAMED_H

#include <stdbool.h>
#include <stdio.h>

#include "kerndiff.h"

static inline bool impl_is(const kd_named_call *call, const char *op) {
  return strcmp(call->op, op) == 0;
}

static inline kd_status impl_decline(const kd_named_call *call, const char *reason) {
  snprintf(call->message, KD_MESSAGE_SIZE, "%s", reason);
  return KD_UNSUPPORTED;
}

/* A matrix as BLAS takes it: rows, or if transposed columns, that are `leading` elements apart. */
typedef struct impl_matrix {
  char *data;
  int64_t leading, batch_stride;
  bool transposed;
} impl_matrix;

/* c = alpha a b + beta c, for each of a batch. */
typedef struct impl_product {
  impl_matrix a, b, c;
  int64_t batch, m, n, k;
  double alpha, beta;
} impl_product;

/* False if neither of the last two axes is dense, or the lines overlap. */
static inline bool impl_matrix_of(const kd_tensor *tensor, bool swapped, impl_matrix *matrix) {
  const int64_t *size = tensor->size + tensor->rank - 2,
                *stride = tensor->stride + tensor->rank - 2;
  for (int inner = 1; inner >= 0; inner--) {
    const int64_t leading = size[!inner] > 1 ? stride[!inner] : size[inner];
    if ((size[inner] > 1 && stride[inner] != 1) || leading < size[inner] || leading > INT32_MAX)
      continue;
    const impl_matrix found = {(char *)tensor->data, leading,
                               tensor->rank > 2 ? tensor->stride[0] : 0, swapped == (inner == 1)};
    *matrix = found;
    return true;
  }
  return false;
}

/* Reads a call of gemm, matmul or linear. Gives NULL, or why BLAS cannot express it. */
static inline const char *impl_product_of(const kd_named_call *call, impl_product *product) {
  const bool linear = impl_is(call, "linear"), gemm = impl_is(call, "gemm");
  if (!linear && !gemm && !impl_is(call, "matmul")) return "BLAS has no such operator";
  if (kd_get_tensor(call, "bias")) return "BLAS adds no bias";
  product->batch = linear || gemm ? 1 : kd_get_size(call, "batch");
  product->m = kd_get_size(call, "m");
  product->n = kd_get_size(call, "n");
  product->k = kd_get_size(call, "k");
  product->alpha = gemm ? kd_get_attribute(call, "alpha") : 1;
  product->beta = kd_get_attribute(call, "beta");
  const bool fits =
      impl_matrix_of(kd_get_tensor(call, linear ? "x" : "a"), false, &product->a) &&
      impl_matrix_of(kd_get_tensor(call, linear ? "weight" : "b"), linear, &product->b) &&
      impl_matrix_of(kd_get_tensor(call, linear ? "y" : "c"), false, &product->c) &&
      !product->c.transposed;
  return fits ? NULL : "BLAS needs dense rows or columns, and an output by rows";
}

#endif
