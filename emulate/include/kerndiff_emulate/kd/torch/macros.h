/* PyTorch's checks, and its dispatch on a tensor's type. */
#ifndef KD_EMULATE_TORCH_MACROS_H
#define KD_EMULATE_TORCH_MACROS_H

#include "tensor.h"

#define AT_ERROR(...) throw at::Error(at::str(__VA_ARGS__))
#define TORCH_CHECK(condition, ...)                                                                \
  if (!(condition)) AT_ERROR("expected " #condition ": ", ##__VA_ARGS__)
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define AT_ASSERT TORCH_CHECK
#define AT_ASSERTM TORCH_CHECK
#define TORCH_CHECK_EQ(a, b) TORCH_CHECK((a) == (b))
#define C10_CUDA_CHECK(call)                                                                       \
  do {                                                                                             \
    if (const cudaError_t kd_error = (call))                                                       \
      AT_ERROR("CUDA error: ", cudaGetErrorString(kd_error));                                      \
  } while (0)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
#define C10_WARP_SIZE 32

namespace at {
template <ScalarType> struct Element;
#define KD_ELEMENT(name, T, text, other)                                                           \
  template <> struct Element<k##name> { using Type = T; };
KD_TORCH_TYPES(KD_ELEMENT)
#undef KD_ELEMENT
} // namespace at

#define AT_DISPATCH_CASE(type, ...)                                                                \
  case type: {                                                                                     \
    using scalar_t [[maybe_unused]] = at::Element<type>::Type;                                     \
    return __VA_ARGS__();                                                                          \
  }
#define AT_DISPATCH_SWITCH(type, name, ...)                                                        \
  [&] {                                                                                            \
    switch (at::ScalarType(type)) {                                                                \
      __VA_ARGS__                                                                                  \
    default: AT_ERROR('"', name, "\" not implemented for '", at::ScalarType(type), "'");           \
    }                                                                                              \
  }()
#define AT_DISPATCH_CASE_FLOATING_TYPES(...)                                                       \
  AT_DISPATCH_CASE(at::kDouble, __VA_ARGS__) AT_DISPATCH_CASE(at::kFloat, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...)                                                       \
  AT_DISPATCH_CASE(at::kByte, __VA_ARGS__)                                                         \
  AT_DISPATCH_CASE(at::kChar, __VA_ARGS__)                                                         \
  AT_DISPATCH_CASE(at::kShort, __VA_ARGS__)                                                        \
  AT_DISPATCH_CASE(at::kInt, __VA_ARGS__) AT_DISPATCH_CASE(at::kLong, __VA_ARGS__)

#define AT_DISPATCH_FLOATING_TYPES(type, name, ...)                                                \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND(extra, type, name, ...)                                     \
  AT_DISPATCH_SWITCH(type, name,                                                                   \
                     AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)                                  \
                         AT_DISPATCH_CASE(extra, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND2(first, second, type, name, ...)                            \
  AT_DISPATCH_SWITCH(type, name,                                                                   \
                     AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)                                  \
                         AT_DISPATCH_CASE(first, __VA_ARGS__)                                      \
                             AT_DISPATCH_CASE(second, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...)                                                   \
  AT_DISPATCH_FLOATING_TYPES_AND(at::kHalf, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(type, name, ...)                                                \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__))
#define AT_DISPATCH_ALL_TYPES(type, name, ...)                                                     \
  AT_DISPATCH_SWITCH(type, name,                                                                   \
                     AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)                                  \
                         AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__))

#endif
