/* cuBLAS: handles, and plain matrix products, which are summed in double and rounded once. */
#ifndef KD_EMULATE_CUBLAS_V2_H
#define KD_EMULATE_CUBLAS_V2_H

#include "cuda_bf16.h"

typedef enum cudaDataType_t {
  CUDA_R_32F = 0,
  CUDA_R_64F = 1,
  CUDA_R_16F = 2,
  CUDA_R_16BF = 14
} cudaDataType;

enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_NOT_INITIALIZED = 1,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_ARCH_MISMATCH = 8,
  CUBLAS_STATUS_MAPPING_ERROR = 11,
  CUBLAS_STATUS_EXECUTION_FAILED = 13,
  CUBLAS_STATUS_INTERNAL_ERROR = 14,
  CUBLAS_STATUS_NOT_SUPPORTED = 15,
  CUBLAS_STATUS_LICENSE_ERROR = 16
};
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum cublasMath_t {
  CUBLAS_DEFAULT_MATH,
  CUBLAS_TENSOR_OP_MATH,
  CUBLAS_PEDANTIC_MATH,
  CUBLAS_TF32_TENSOR_OP_MATH,
  CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
};
enum cublasComputeType_t {
  CUBLAS_COMPUTE_16F = 64,
  CUBLAS_COMPUTE_32F = 68,
  CUBLAS_COMPUTE_32F_PEDANTIC = 69,
  CUBLAS_COMPUTE_64F = 70,
  CUBLAS_COMPUTE_32F_FAST_16F = 74,
  CUBLAS_COMPUTE_32F_FAST_16BF = 75,
  CUBLAS_COMPUTE_32F_FAST_TF32 = 77
};
enum cublasGemmAlgo_t {
  CUBLAS_GEMM_DEFAULT = -1,
  CUBLAS_GEMM_DFALT = -1,
  CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99
};
typedef struct cublasContext *cublasHandle_t;

inline cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  static char only_handle;
  *handle = reinterpret_cast<cublasHandle_t>(&only_handle);
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasDestroy(cublasHandle_t) { return CUBLAS_STATUS_SUCCESS; }
inline cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t) {
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) {
  return CUBLAS_STATUS_SUCCESS;
}
inline const char *cublasGetStatusString(cublasStatus_t status) {
  return status ? "an invalid value (emulated)" : "success";
}

/* `compute` is a cublasComputeType_t or, as in older code, a cudaDataType. */
cublasStatus_t
cublasGemmStridedBatchedEx(cublasHandle_t, cublasOperation_t on_a, cublasOperation_t on_b, int m,
                           int n, int k, const void *alpha, const void *a, cudaDataType a_type,
                           int lda, long long a_stride, const void *b, cudaDataType b_type, int ldb,
                           long long b_stride, const void *beta, void *c, cudaDataType c_type,
                           int ldc, long long c_stride, int count, int compute, cublasGemmAlgo_t);

inline cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t on_a,
                                   cublasOperation_t on_b, int m, int n, int k, const void *alpha,
                                   const void *a, cudaDataType a_type, int lda, const void *b,
                                   cudaDataType b_type, int ldb, const void *beta, void *c,
                                   cudaDataType c_type, int ldc, int compute,
                                   cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, on_a, on_b, m, n, k, alpha, a, a_type, lda, 0, b,
                                    b_type, ldb, 0, beta, c, c_type, ldc, 0, 1, compute, algorithm);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define KD_PRODUCTS(letter, T, type)                                                               \
  inline cublasStatus_t cublas##letter##gemmStridedBatched(                                        \
      cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k,  \
      const T *alpha, const T *a, int lda, long long a_stride, const T *b, int ldb,                \
      long long b_stride, const T *beta, T *c, int ldc, long long c_stride, int count) {           \
    return cublasGemmStridedBatchedEx(handle, on_a, on_b, m, n, k, alpha, a, type, lda, a_stride,  \
                                      b, type, ldb, b_stride, beta, c, type, ldc, c_stride, count, \
                                      type, CUBLAS_GEMM_DEFAULT);                                  \
  }                                                                                                \
  inline cublasStatus_t cublas##letter##gemm(                                                      \
      cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k,  \
      const T *alpha, const T *a, int lda, const T *b, int ldb, const T *beta, T *c, int ldc) {    \
    return cublas##letter##gemmStridedBatched(handle, on_a, on_b, m, n, k, alpha, a, lda, 0, b,    \
                                              ldb, 0, beta, c, ldc, 0, 1);                         \
  }
// NOLINTEND(bugprone-macro-parentheses)
KD_PRODUCTS(S, float, CUDA_R_32F)
KD_PRODUCTS(D, double, CUDA_R_64F)
KD_PRODUCTS(H, __half, CUDA_R_16F)
#undef KD_PRODUCTS

#define KD_REFUSED_BLAS(name) KD_REFUSED_FUNCTION(cublasStatus_t, name, #name)
KD_REFUSED_BLAS(cublasSgemv)
KD_REFUSED_BLAS(cublasSgemmBatched)
KD_REFUSED_BLAS(cublasGemmBatchedEx)
KD_REFUSED_BLAS(cublasSgeam)
KD_REFUSED_BLAS(cublasSaxpy)
KD_REFUSED_BLAS(cublasSscal)
KD_REFUSED_BLAS(cublasSdot)
KD_REFUSED_BLAS(cublasSnrm2)

#endif
