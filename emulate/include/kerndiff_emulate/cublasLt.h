/* Enough of cuBLASLt for a file that uses it to compile. Only its handle works. */
#ifndef KD_EMULATE_CUBLASLT_H
#define KD_EMULATE_CUBLASLT_H

#include "cublas_v2.h"

typedef cublasHandle_t cublasLtHandle_t;
typedef struct kd_lt_description *cublasLtMatmulDesc_t;
typedef struct kd_lt_layout *cublasLtMatrixLayout_t;
typedef struct kd_lt_preference *cublasLtMatmulPreference_t;
struct cublasLtMatmulAlgo_t {};
struct cublasLtMatmulHeuristicResult_t {
  cublasLtMatmulAlgo_t algo;
  size_t workspaceSize;
  cublasStatus_t state;
};

enum cublasLtEpilogue_t {
  CUBLASLT_EPILOGUE_DEFAULT,
  CUBLASLT_EPILOGUE_RELU,
  CUBLASLT_EPILOGUE_BIAS,
  CUBLASLT_EPILOGUE_RELU_BIAS,
  CUBLASLT_EPILOGUE_GELU,
  CUBLASLT_EPILOGUE_GELU_BIAS,
  CUBLASLT_EPILOGUE_GELU_AUX,
  CUBLASLT_EPILOGUE_GELU_AUX_BIAS,
  CUBLASLT_EPILOGUE_DGELU,
  CUBLASLT_EPILOGUE_BGRADB
};
enum cublasLtMatmulDescAttributes_t {
  CUBLASLT_MATMUL_DESC_SCALE_TYPE,
  CUBLASLT_MATMUL_DESC_TRANSA,
  CUBLASLT_MATMUL_DESC_TRANSB,
  CUBLASLT_MATMUL_DESC_EPILOGUE,
  CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD,
  CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER,
  CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE,
  CUBLASLT_MATMUL_DESC_BIAS_POINTER
};
enum cublasLtMatrixLayoutAttribute_t {
  CUBLASLT_MATRIX_LAYOUT_ORDER,
  CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
  CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET
};
enum cublasLtOrder_t { CUBLASLT_ORDER_COL, CUBLASLT_ORDER_ROW };
enum cublasLtMatmulPreferenceAttributes_t { CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES };

inline cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) { return cublasCreate(handle); }
inline cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return cublasDestroy(handle); }

KD_REFUSED_BLAS(cublasLtMatmul)
KD_REFUSED_BLAS(cublasLtMatmulAlgoGetHeuristic)
KD_REFUSED_BLAS(cublasLtMatmulDescCreate)
KD_REFUSED_BLAS(cublasLtMatmulDescDestroy)
KD_REFUSED_BLAS(cublasLtMatmulDescSetAttribute)
KD_REFUSED_BLAS(cublasLtMatmulPreferenceCreate)
KD_REFUSED_BLAS(cublasLtMatmulPreferenceDestroy)
KD_REFUSED_BLAS(cublasLtMatmulPreferenceSetAttribute)
KD_REFUSED_BLAS(cublasLtMatrixLayoutCreate)
KD_REFUSED_BLAS(cublasLtMatrixLayoutDestroy)
KD_REFUSED_BLAS(cublasLtMatrixLayoutSetAttribute)

#endif
