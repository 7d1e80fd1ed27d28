/* cuBLAS's matrix product, whose matrices are stored by columns. */
#include "cublas_v2.h"
#include "runtime.h"

using namespace kd_emulate;

namespace {

size_t bytes_of(cudaDataType type) { return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2; }

double get(const void *data, cudaDataType type, int64_t at) {
  if (type == CUDA_R_64F) return static_cast<const double *>(data)[at];
  if (type == CUDA_R_32F) return static_cast<const float *>(data)[at];
  return widen(static_cast<const uint16_t *>(data)[at], type == CUDA_R_16F ? 10 : 7);
}

void set(void *data, cudaDataType type, int64_t at, double value) {
  if (type == CUDA_R_64F)
    static_cast<double *>(data)[at] = value;
  else if (type == CUDA_R_32F)
    static_cast<float *>(data)[at] = float(value);
  else
    static_cast<uint16_t *>(data)[at] =
        narrow(value, type == CUDA_R_16F ? 10 : 7, Rounding::nearest);
}

struct Matrices {
  const void *data;
  cudaDataType type;
  int rows, columns; /* after any transposition */
  bool transposed;
  int leading;
  int64_t stride;

  bool is_valid() const { return leading >= max(1, transposed ? columns : rows); }
  int64_t place(int matrix, int row, int column) const {
    return matrix * stride +
           (transposed ? int64_t(row) * leading + column : int64_t(column) * leading + row);
  }
  double at(int matrix, int row, int column) const {
    return get(data, type, place(matrix, row, column));
  }
  void check_bounds(int count) const {
    if (!rows || !columns || !count) return;
    const size_t bytes = (place(count - 1, rows - 1, columns - 1) + 1) * bytes_of(type);
    if (!space().between_threads.holds(data) || is_poisoned(data, bytes))
      fail("cuBLAS is given a matrix that is out of bounds, or not in device memory");
  }
};

} // namespace

cublasStatus_t
cublasGemmStridedBatchedEx(cublasHandle_t, cublasOperation_t on_a, cublasOperation_t on_b, int m,
                           int n, int k, const void *alpha, const void *a, cudaDataType a_type,
                           int lda, long long a_stride, const void *b, cudaDataType b_type, int ldb,
                           long long b_stride, const void *beta, void *c, cudaDataType c_type,
                           int ldc, long long c_stride, int count, int compute, cublasGemmAlgo_t) {
  const Matrices left = {a, a_type, m, k, on_a != CUBLAS_OP_N, lda, a_stride};
  const Matrices right = {b, b_type, k, n, on_b != CUBLAS_OP_N, ldb, b_stride};
  const Matrices result = {c, c_type, m, n, false, ldc, c_stride};
  if (min(min(m, n), min(k, count)) < 0) return CUBLAS_STATUS_INVALID_VALUE;
  for (const Matrices &each : {left, right, result}) {
    if (!each.is_valid()) return CUBLAS_STATUS_INVALID_VALUE;
    each.check_bounds(count);
  }
  const cudaDataType factors = compute == CUBLAS_COMPUTE_16F || compute == CUDA_R_16F ? CUDA_R_16F
                               : c_type == CUDA_R_64F                                 ? CUDA_R_64F
                                                                                      : CUDA_R_32F;
  const double scale = get(alpha, factors, 0), kept = get(beta, factors, 0);
  for (int matrix = 0; matrix < count; matrix++)
    for (int column = 0; column < n; column++)
      for (int row = 0; row < m; row++) {
        double sum = 0;
        for (int i = 0; i < k; i++) sum += left.at(matrix, row, i) * right.at(matrix, i, column);
        set(c, c_type, result.place(matrix, row, column),
            scale * sum + (kept == 0 ? 0 : kept * result.at(matrix, row, column)));
      }
  return CUBLAS_STATUS_SUCCESS;
}
