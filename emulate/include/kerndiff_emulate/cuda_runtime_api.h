/* The runtime API of one device, on which all work ends before the call that queued it returns. */
#ifndef KD_EMULATE_CUDA_RUNTIME_API_H
#define KD_EMULATE_CUDA_RUNTIME_API_H

#include <stddef.h>

#include <type_traits>

#include "kd/macros.h"
#include "vector_types.h"

#define KD_CUDA_ERRORS(X)                                                                          \
  X(cudaSuccess, 0, "no error")                                                                    \
  X(cudaErrorInvalidValue, 1, "invalid argument")                                                  \
  X(cudaErrorMemoryAllocation, 2, "out of memory")                                                 \
  X(cudaErrorInitializationError, 3, "initialization error")                                       \
  X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")                            \
  X(cudaErrorInvalidPitchValue, 12, "invalid pitch argument")                                      \
  X(cudaErrorInsufficientDriver, 35, "the driver is too old")                                      \
  X(cudaErrorNoDevice, 100, "no device")                                                           \
  X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                                         \
  X(cudaErrorNotReady, 600, "device not ready")                                                    \
  X(cudaErrorIllegalAddress, 700, "illegal memory access")                                         \
  X(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch")                 \
  X(cudaErrorMisalignedAddress, 716, "misaligned address")                                         \
  X(cudaErrorLaunchFailure, 719, "unspecified launch failure")                                     \
  X(cudaErrorNotSupported, 801, "operation not supported")                                         \
  X(cudaErrorUnknown, 999, "unknown error")

#define KD_ENUMERATOR(name, value, text) name = (value),
enum cudaError { KD_CUDA_ERRORS(KD_ENUMERATOR) };
#undef KD_ENUMERATOR
typedef cudaError cudaError_t;

cudaError_t cudaGetLastError();
cudaError_t cudaPeekAtLastError();
const char *cudaGetErrorName(cudaError_t error);
/* For the latest error, the text also says which value broke which limit. */
const char *cudaGetErrorString(cudaError_t error);

// The device

namespace kd_emulate {
constexpr int shared_limit = 48 << 10, shared_limit_on_request = 163 << 10;
constexpr size_t memory_limit = size_t(8) << 30;
} // namespace kd_emulate

/* Launches are held to these limits. The multiprocessors are few, so that a grid sized by them
 * makes its grid-stride loop go round on a small tensor. */
struct cudaDeviceProp {
  char name[256] = "emulated device";
  int major = 8, minor = 0;
  int warpSize = 32;
  int multiProcessorCount = 2;
  int maxThreadsPerBlock = 1024;
  int maxThreadsPerMultiProcessor = 2048;
  int maxBlocksPerMultiProcessor = 32;
  int maxThreadsDim[3] = {1024, 1024, 64};
  int maxGridSize[3] = {2147483647, 65535, 65535};
  int regsPerBlock = 65536;
  int regsPerMultiprocessor = 65536;
  int clockRate = 1000000, memoryClockRate = 1000000, memoryBusWidth = 64;
  int l2CacheSize = 1 << 16;
  int managedMemory = 1, unifiedAddressing = 1, canMapHostMemory = 1, cooperativeLaunch = 0;
  size_t totalGlobalMem = kd_emulate::memory_limit;
  size_t totalConstMem = 1 << 16;
  size_t sharedMemPerBlock = kd_emulate::shared_limit;
  size_t sharedMemPerBlockOptin = kd_emulate::shared_limit_on_request;
  size_t sharedMemPerMultiprocessor = kd_emulate::shared_limit_on_request + 1024;
};

#define KD_CUDA_ATTRIBUTES(X)                                                                      \
  X(MaxThreadsPerBlock, maxThreadsPerBlock)                                                        \
  X(MaxBlockDimX, maxThreadsDim[0])                                                                \
  X(MaxBlockDimY, maxThreadsDim[1])                                                                \
  X(MaxBlockDimZ, maxThreadsDim[2])                                                                \
  X(MaxGridDimX, maxGridSize[0])                                                                   \
  X(MaxGridDimY, maxGridSize[1])                                                                   \
  X(MaxGridDimZ, maxGridSize[2])                                                                   \
  X(MaxSharedMemoryPerBlock, sharedMemPerBlock)                                                    \
  X(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin)                                          \
  X(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor)                                  \
  X(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor)                                      \
  X(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor)                                        \
  X(MaxRegistersPerBlock, regsPerBlock)                                                            \
  X(MultiProcessorCount, multiProcessorCount)                                                      \
  X(WarpSize, warpSize)                                                                            \
  X(L2CacheSize, l2CacheSize)                                                                      \
  X(ManagedMemory, managedMemory)                                                                  \
  X(CooperativeLaunch, cooperativeLaunch)                                                          \
  X(ComputeCapabilityMajor, major)                                                                 \
  X(ComputeCapabilityMinor, minor)

#define KD_ENUMERATOR(name, member) cudaDevAttr##name,
enum cudaDeviceAttr { KD_CUDA_ATTRIBUTES(KD_ENUMERATOR) };
#undef KD_ENUMERATOR

cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDevice(int *device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device);
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device);
cudaError_t cudaRuntimeGetVersion(int *version);
cudaError_t cudaDriverGetVersion(int *version);
cudaError_t cudaDeviceReset();
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }

// Streams and events

typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)
#define cudaStreamDefault 0
#define cudaStreamNonBlocking 1
enum { cudaEventDefault, cudaEventBlockingSync, cudaEventDisableTiming };

cudaError_t cudaStreamCreate(cudaStream_t *stream);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority);
inline cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamQuery(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned = 0) {
  return cudaSuccess;
}
cudaError_t cudaEventCreate(cudaEvent_t *event, unsigned flags = 0);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream = nullptr);
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end);
cudaError_t cudaEventDestroy(cudaEvent_t event);
inline cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
inline cudaError_t cudaEventQuery(cudaEvent_t) { return cudaSuccess; }
KD_REFUSED_FUNCTION(cudaError_t, cudaStreamBeginCapture, "graphs")

// Memory

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};
enum { cudaMemAttachGlobal = 1, cudaMemAttachHost };
enum { cudaHostAllocDefault, cudaHostAllocPortable, cudaHostAllocMapped };
enum { cudaHostRegisterDefault, cudaHostRegisterPortable, cudaHostRegisterMapped };

cudaError_t cudaMalloc(void **pointer, size_t bytes);
cudaError_t cudaMallocManaged(void **pointer, size_t bytes, unsigned flags = cudaMemAttachGlobal);
cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height);
cudaError_t cudaFree(void *pointer);
cudaError_t cudaHostRegister(void *pointer, size_t bytes, unsigned flags);
cudaError_t cudaHostUnregister(void *pointer);
cudaError_t cudaMemGetInfo(size_t *available, size_t *total);
cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind);
cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind);
cudaError_t cudaMemset(void *to, int byte, size_t bytes);
cudaError_t cudaMemset2D(void *to, size_t pitch, int byte, size_t width, size_t height);

template <class T> cudaError_t cudaMalloc(T **pointer, size_t bytes) {
  return cudaMalloc((void **)pointer, bytes);
}
template <class T> cudaError_t cudaMallocAsync(T **pointer, size_t bytes, cudaStream_t) {
  return cudaMalloc((void **)pointer, bytes);
}
template <class T> cudaError_t cudaMallocManaged(T **pointer, size_t bytes, unsigned flags = 1) {
  return cudaMallocManaged((void **)pointer, bytes, flags);
}
template <class T> cudaError_t cudaMallocHost(T **pointer, size_t bytes, unsigned = 0) {
  return cudaMallocManaged((void **)pointer, bytes);
}
template <class T> cudaError_t cudaHostAlloc(T **pointer, size_t bytes, unsigned) {
  return cudaMallocManaged((void **)pointer, bytes);
}
template <class T>
cudaError_t cudaMallocPitch(T **pointer, size_t *pitch, size_t width, size_t height) {
  return cudaMallocPitch((void **)pointer, pitch, width, height);
}
template <class T> cudaError_t cudaHostGetDevicePointer(T **device, void *host, unsigned) {
  *device = (T *)host;
  return cudaSuccess;
}
inline cudaError_t cudaFreeHost(void *pointer) { return cudaFree(pointer); }
inline cudaError_t cudaFreeAsync(void *pointer, cudaStream_t) { return cudaFree(pointer); }
inline cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, bytes, kind);
}
inline cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                     size_t width, size_t height, cudaMemcpyKind kind,
                                     cudaStream_t = nullptr) {
  return cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, kind);
}
inline cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t = nullptr) {
  return cudaMemset(to, byte, bytes);
}
template <class... Arguments> cudaError_t cudaMemPrefetchAsync(Arguments...) { return cudaSuccess; }
KD_REFUSED_FUNCTION(cudaError_t, cudaCreateTextureObject, "textures")

// A __device__ or __constant__ variable is an ordinary global.

template <class T> cudaError_t cudaGetSymbolAddress(void **address, const T &symbol) {
  *address = (void *)&symbol;
  return cudaSuccess;
}
template <class T>
cudaError_t cudaMemcpyToSymbol(const T &symbol, const void *from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind = cudaMemcpyHostToDevice, cudaStream_t = nullptr) {
  return cudaMemcpy((char *)&symbol + offset, from, bytes, cudaMemcpyDefault);
}
template <class T>
cudaError_t cudaMemcpyFromSymbol(void *to, const T &symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind = cudaMemcpyDeviceToHost, cudaStream_t = nullptr) {
  return cudaMemcpy(to, (const char *)&symbol + offset, bytes, cudaMemcpyDefault);
}
#define cudaMemcpyToSymbolAsync cudaMemcpyToSymbol
#define cudaMemcpyFromSymbolAsync cudaMemcpyFromSymbol

// Kernels' settings

enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize,
  cudaFuncAttributePreferredSharedMemoryCarveout
};
enum cudaSharedCarveout {
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1 = 0,
  cudaSharedmemCarveoutMaxShared = 100
};
enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual
};

namespace kd_emulate {
/* Sets the limit on dynamic shared memory for the kernel that is staged, or with none for all. */
cudaError_t request_shared(int bytes);
} // namespace kd_emulate

inline cudaError_t cudaFuncSetAttribute(const void *, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  return kd_emulate::request_shared(value);
}
/* To call a kernel only stages it, which tells the runtime which one it is. */
template <class... Parameters>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Parameters...), cudaFuncAttribute attribute,
                                 int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if constexpr ((std::is_trivially_copyable<Parameters>::value && ...)) {
    alignas(256) static char zeros[(1 + ... + sizeof(Parameters))];
    kernel(*reinterpret_cast<Parameters *>(zeros)...);
  }
  return kd_emulate::request_shared(value);
}
template <class Kernel> cudaError_t cudaFuncSetCacheConfig(Kernel *, cudaFuncCache) {
  return cudaSuccess;
}
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Kernel, int, size_t) {
  *blocks = 2;
  return cudaSuccess;
}
template <class Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int *blocks, int *threads, Kernel, size_t = 0,
                                               int max_threads = 0) {
  *blocks = 4;
  *threads = max_threads > 0 && max_threads < 128 ? max_threads : 128;
  return cudaSuccess;
}

#endif
