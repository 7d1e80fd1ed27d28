/* The `cublas` target: cuBLAS's batched product. */
#include <cublas_v2.h>

#include "../../named.h"
#include "../../options.h"
#include "kerndiff_cuda.h"

namespace {

cublasHandle_t handle;
bool tf32;

cublasOperation_t operation(const impl_matrix &matrix) {
  return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* cuBLAS goes by columns, so it is asked for the transpose of c: that of b times that of a. */
template <class Real> kd_status multiply(const kd_named_call *call, cublasComputeType_t compute) {
  static const cudaDataType_t types[] = {CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_16BF};
  const cudaDataType_t type = types[call->dtype - KD_F32];
  impl_product p;
  if (const char *reason = impl_product_of(call, &p)) return impl_decline(call, reason);
  const Real alpha = Real(p.alpha), beta = Real(p.beta);
  const cublasStatus_t status = cublasGemmStridedBatchedEx(
      handle, operation(p.b), operation(p.a), int(p.n), int(p.m), int(p.k), &alpha, p.b.data, type,
      int(p.b.leading), p.b.batch_stride, p.a.data, type, int(p.a.leading), p.a.batch_stride, &beta,
      p.c.data, type, int(p.c.leading), p.c.batch_stride, int(p.batch), compute,
      CUBLAS_GEMM_DEFAULT);
  if (status == CUBLAS_STATUS_SUCCESS) return KD_OK;
  snprintf(call->message, KD_MESSAGE_SIZE, "cuBLAS answers with status %d", int(status));
  const bool declines =
      status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH;
  return declines ? KD_UNSUPPORTED : KD_FAILED;
}

kd_status launch(const kd_named_call *call) {
  if (call->dtype == KD_F64) return multiply<double>(call, CUBLAS_COMPUTE_64F);
  const bool cuts = tf32 && call->dtype == KD_F32;
  return multiply<float>(call, cuts ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F);
}

} // namespace

KD_TARGET(target, options) {
  impl_option math = {"math", "fma|tf32", 0};
  target->bad_options = impl_read_options(options, &math, 1);
  tf32 = math.chosen;
  target->name = "cublas";
  target->offers = "gemm matmul linear f32 f64 f16 bf16 views";
  target->profile = tf32 ? "multiply=tf32" : "";
  target->run_named = [](const kd_named_call *call) { return kd_cuda_run(call, launch); };
  target->unavailable = kd_cuda_unavailable();
  // By default, the parts of a split sum may be rounded to the output's type.
  if (!target->unavailable &&
      (cublasCreate(&handle) ||
       cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)))
    target->unavailable = "cuBLAS could not start";
}
