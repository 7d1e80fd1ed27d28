/* Queries about the one device; streams, which are only names; events, which read the clock. */
#include <time.h>

#include "runtime.h"

using kd_emulate::set_error;

struct CUevent_st {
  timespec time;
};

static cudaError_t answer(int *result, int value) {
  *result = value;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) { return answer(count, 1); }
cudaError_t cudaGetDevice(int *device) { return answer(device, 0); }
cudaError_t cudaRuntimeGetVersion(int *version) { return answer(version, CUDART_VERSION); }
cudaError_t cudaDriverGetVersion(int *version) { return answer(version, CUDA_VERSION); }

cudaError_t cudaSetDevice(int device) {
  return device == 0 ? cudaSuccess : set_error(cudaErrorInvalidDevice, "there is only device 0");
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
  *properties = cudaDeviceProp();
  return cudaSetDevice(device);
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
  static constexpr cudaDeviceProp properties;
#define KD_VALUE(name, member) int(properties.member),
  static const int values[] = {KD_CUDA_ATTRIBUTES(KD_VALUE)};
  *value = values[attribute];
  return cudaSetDevice(device);
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
  static char only_stream;
  *stream = reinterpret_cast<cudaStream_t>(&only_stream);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
  return cudaStreamCreate(stream);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned, int) {
  return cudaStreamCreate(stream);
}

cudaError_t cudaEventCreate(cudaEvent_t *event, unsigned) {
  *event = new CUevent_st();
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
  return cudaEventCreate(event, flags);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  clock_gettime(CLOCK_MONOTONIC, &event->time);
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  *milliseconds = float(double(end->time.tv_sec - start->time.tv_sec) * 1e3 +
                        double(end->time.tv_nsec - start->time.tv_nsec) * 1e-6);
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
