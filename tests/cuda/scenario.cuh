/* A target that plays the scenario which its options name, and then pools one cell. */
#pragma once

#include <map>
#include <string>

#include "kerndiff_cuda.h"

inline std::map<std::string, void (*)()> scenarios;
inline void (*chosen)();

#define SCENARIO(name)                                                                             \
  static void name();                                                                              \
  static const bool has_##name = scenarios.emplace(#name, name).second;                            \
  static void name()

/* The first line at which an EXPECT failed, in a kernel or on the host. */
__managed__ int failed_line;
#define EXPECT(...) ((__VA_ARGS__) || failed_line ? 0 : failed_line = __LINE__)

template <class T> T *device_zeros(size_t count) {
  T *memory = nullptr;
  cudaMalloc(&memory, count * sizeof(T));
  cudaMemset(memory, 0, count * sizeof(T));
  return memory;
}

template <class T> T fetch(const T *device) {
  T value;
  cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost);
  return value;
}

static kd_status play(const kd_call *call) {
  chosen();
  if (kd_status status = kd_cuda_status(call, cudaGetLastError())) return status;
  if (kd_status status = kd_cuda_status(call, cudaDeviceSynchronize())) return status;
  snprintf(call->message, KD_MESSAGE_SIZE, "the expectation on line %d failed", failed_line);
  *static_cast<float *>(call->y.data) = *static_cast<float *>(call->x.data);
  return failed_line ? KD_FAILED : KD_OK;
}

KD_TARGET(target, options) {
  target->name = "scenario";
  target->offers = "maxpool f32 nchw 1d";
  target->profile = "nan=propagate nan_index=first ties=first index=plane last_window=drop";
  target->unavailable = kd_cuda_unavailable();
  chosen = scenarios[options];
  if (!chosen) target->bad_options = "there is no such scenario";
  target->run = [](const kd_call *call) {
    const bool one_cell = call->x.size[0] * call->x.size[1] * call->x.size[2] == 1;
    return one_cell && call->y.size[2] == 1 ? play(call) : kd_status(KD_UNSUPPORTED);
  };
}
