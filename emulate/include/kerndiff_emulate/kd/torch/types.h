/* PyTorch's small types. Its three namespaces are one here. */
#ifndef KD_EMULATE_TORCH_TYPES_H
#define KD_EMULATE_TORCH_TYPES_H

#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "../../cuda_bf16.h"

namespace at {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Parts> std::string str(const Parts &...parts) {
  std::ostringstream text;
  (void)(text << ... << parts);
  return text.str();
}

using std::nullopt;
using std::nullopt_t;
using std::optional;

/* Types of their own, as sources overload on both these and CUDA's. */
template <int fraction_bits> struct Narrow : kd_emulate::Narrow<fraction_bits> {
  using Base = kd_emulate::Narrow<fraction_bits>;
  using Base::Base;
  Narrow() = default;
  Narrow(Base value) : Base(value) {}
};
using Half = Narrow<10>;
using BFloat16 = Narrow<7>;

/* The enumerator, the element, the name in Python, and a second constant. */
#define KD_TORCH_TYPES(X)                                                                          \
  X(Byte, uint8_t, "uint8", kUInt8)                                                                \
  X(Char, int8_t, "int8", kInt8)                                                                   \
  X(Short, int16_t, "int16", kInt16)                                                               \
  X(Int, int32_t, "int32", kInt32)                                                                 \
  X(Long, int64_t, "int64", kInt64)                                                                \
  X(Half, at::Half, "float16", kFloat16)                                                           \
  X(Float, float, "float32", kFloat32)                                                             \
  X(Double, double, "float64", kFloat64)                                                           \
  X(Bool, bool, "bool", kBoolean)                                                                  \
  X(BFloat16, at::BFloat16, "bfloat16", kBF16)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types
#define KD_ENUMERATOR(name, T, text, other) name,
enum class ScalarType : int8_t {
  KD_TORCH_TYPES(KD_ENUMERATOR) Float8_e5m2,
  Float8_e4m3fn,
  Undefined
};
#undef KD_ENUMERATOR
using Dtype = ScalarType;

template <class T> constexpr ScalarType scalar_type_of = ScalarType::Undefined;
#define KD_CONSTANTS(name, T, text, other)                                                         \
  constexpr ScalarType k##name = ScalarType::name, other = k##name;                                \
  template <> inline constexpr ScalarType scalar_type_of<T> = k##name;
KD_TORCH_TYPES(KD_CONSTANTS)
#undef KD_CONSTANTS
// NOLINTEND(bugprone-macro-parentheses)
constexpr ScalarType kF16 = kHalf, kF32 = kFloat, kF64 = kDouble, kI32 = kInt, kI64 = kLong;
constexpr ScalarType kFloat8_e5m2 = ScalarType::Float8_e5m2;
constexpr ScalarType kFloat8_e4m3fn = ScalarType::Float8_e4m3fn;

const char *toString(ScalarType type);
size_t elementSize(ScalarType type);
inline std::ostream &operator<<(std::ostream &out, ScalarType type) {
  return out << toString(type);
}

template <class T, bool on_device = true>
using acc_type = std::conditional_t<std::is_integral<T>::value, int64_t,
                                    std::conditional_t<sizeof(T) == 2, float, T>>;
template <class T> using opmath_type = std::conditional_t<std::is_class<T>::value, float, T>;

enum class DeviceType { CPU, CUDA };
constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA;

struct Device {
  DeviceType kind;
  Device(DeviceType type, int = 0) : kind(type) {}
  Device(const char *name) : kind(strncmp(name, "cuda", 4) == 0 ? kCUDA : kCPU) {}
  DeviceType type() const { return kind; }
  int index() const { return is_cuda() ? 0 : -1; }
  bool is_cuda() const { return kind == kCUDA; }
  bool is_cpu() const { return kind == kCPU; }
  friend bool operator==(Device a, Device b) { return a.kind == b.kind; }
  friend bool operator!=(Device a, Device b) { return a.kind != b.kind; }
  friend std::ostream &operator<<(std::ostream &out, Device own) {
    return out << (own.is_cuda() ? "cuda:0" : "cpu");
  }
};

enum class Layout { Strided };
constexpr Layout kStrided = Layout::Strided;
enum class MemoryFormat { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

/* What is not set is the default, or in a call of `to` or `empty_like` the tensor's own. */
struct TensorOptions {
  optional<ScalarType> type;
  optional<Device> place;

  TensorOptions() = default;
  TensorOptions(ScalarType own) : type(own) {}
  TensorOptions(Device own) : place(own) {}
  TensorOptions(DeviceType own) : place(own) {}
  TensorOptions(optional<ScalarType> own_type, optional<Device> own) : type(own_type), place(own) {}
  ScalarType dtype() const { return type.value_or(kFloat); }
  Device device() const { return place.value_or(kCPU); }
  TensorOptions dtype(ScalarType other) const { return {other, place}; }
  TensorOptions device(Device other, int = 0) const { return {type, other}; }
  TensorOptions layout(Layout) const { return *this; }
  TensorOptions requires_grad(bool) const { return *this; }
  TensorOptions over(TensorOptions rest) const {
    return {type.value_or(rest.dtype()), place.value_or(rest.device())};
  }
  friend std::ostream &operator<<(std::ostream &out, const TensorOptions &own) {
    return out << own.dtype() << " on " << own.device();
  }
};
inline TensorOptions dtype(ScalarType type) { return type; }
inline TensorOptions device(Device place) { return place; }

/* Unlike PyTorch's, it owns its elements. */
template <class T> struct ArrayRef : std::vector<T> {
  ArrayRef() = default;
  ArrayRef(T one) : std::vector<T>(1, one) {}
  ArrayRef(std::initializer_list<T> all) : std::vector<T>(all) {}
  ArrayRef(const std::vector<T> &all) : std::vector<T>(all) {}
  ArrayRef(const T *first, size_t count) : std::vector<T>(first, first + count) {}
  std::vector<T> vec() const { return *this; }
  bool equals(const ArrayRef &other) const { return *this == other; }
  ArrayRef slice(size_t start, size_t count) const { return {this->data() + start, count}; }
  ArrayRef slice(size_t start) const { return slice(start, this->size() - start); }
  friend std::ostream &operator<<(std::ostream &out, const ArrayRef &own) {
    out << "[";
    for (const T &each : own) out << (&each == own.data() ? "" : ", ") << each;
    return out << "]";
  }
};
using IntArrayRef = ArrayRef<int64_t>;

/* A scope in which nothing changes. */
struct Guard {
  template <class... Arguments> explicit Guard(const Arguments &...) {}
};
using NoGradGuard = Guard;
using DeviceGuard = Guard;
using OptionalDeviceGuard = Guard;

namespace cuda {
using CUDAGuard = Guard;
using OptionalCUDAGuard = Guard;
using CUDAStreamGuard = Guard;
struct CUDAStream {
  cudaStream_t stream() const { return nullptr; }
  operator cudaStream_t() const { return nullptr; }
  void synchronize() const {}
};
inline CUDAStream getCurrentCUDAStream(int = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(int = -1) { return {}; }
inline cudaDeviceProp *getCurrentDeviceProperties() {
  static cudaDeviceProp properties;
  return &properties;
}
inline struct cublasContext *getCurrentCUDABlasHandle() { return nullptr; }
inline int current_device() { return 0; }
inline bool is_available() { return true; }
inline void synchronize(int = -1) {}
} // namespace cuda

} // namespace at

namespace c10 {
using namespace at;
}
namespace torch {
using namespace at;
}

#endif
