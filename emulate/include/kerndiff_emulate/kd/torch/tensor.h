/* A tensor: its shape, its memory, and the few operations that need no PyTorch. emulate/torch/ has
 * the code. */
#ifndef KD_EMULATE_TORCH_TENSOR_H
#define KD_EMULATE_TORCH_TENSOR_H

#include <memory>
#include <tuple>

#include "types.h"

namespace at {

struct Storage;
struct Value;

struct DefaultPtrTraits;
struct RestrictPtrTraits;

template <class T, size_t rank, class Traits = DefaultPtrTraits, class Index = int64_t>
struct GenericPackedTensorAccessor {
  T *first;
  Index sizes[rank], strides[rank];

  Index size(Index axis) const { return sizes[axis]; }
  Index stride(Index axis) const { return strides[axis]; }
  T *data() const { return first; }
  KD_INLINE decltype(auto) operator[](Index at) const {
    if constexpr (rank == 1) {
      return (first[at * strides[0]]);
    } else {
      GenericPackedTensorAccessor<T, rank - 1, Traits, Index> inner = {first + at * strides[0]};
      for (size_t axis = 1; axis < rank; axis++)
        inner.sizes[axis - 1] = sizes[axis], inner.strides[axis - 1] = strides[axis];
      return inner;
    }
  }
};
template <class T, size_t rank, class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, rank, Traits, int32_t>;
template <class T, size_t rank, class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, rank, Traits, int64_t>;

/* The methods that PyTorch itself runs, when the source is an extension. Those of the first list
 * are functions too, and those of the second have a twin that works in place. */
// clang-format off
#define KD_TORCH_OPERATORS(X)                                                                      \
  X(sum) X(mean) X(var) X(prod) X(amax) X(amin) X(argmax) X(argmin) X(cumsum) X(cumprod) X(norm)   \
  X(logsumexp) X(softmax) X(log_softmax) X(matmul) X(mm) X(bmm) X(addmm) X(dot) X(maximum)         \
  X(minimum) X(transpose) X(t) X(permute) X(flatten) X(squeeze) X(unsqueeze) X(narrow) X(select)   \
  X(flip) X(gather) X(index_select) X(triu) X(tril) X(diag) X(any) X(all)
#define KD_TORCH_ELEMENTWISE(X)                                                                    \
  X(add) X(sub) X(mul) X(div) X(neg) X(abs) X(pow) X(exp) X(log) X(sqrt) X(rsqrt) X(square)        \
  X(reciprocal) X(relu) X(sigmoid) X(tanh) X(clamp) X(clamp_min) X(clamp_max) X(masked_fill)
// clang-format on
#define KD_TORCH_METHODS(X) X(expand) X(expand_as) X(repeat) X(slice) X(unfold)
#define KD_VALUES const Value &a, const Value &b, const Value &c, const Value &d
#define KD_OPTIONAL_VALUES                                                                         \
  const Value &a = absent(), const Value &b = absent(), const Value &c = absent(),                 \
              const Value &d = absent()
const Value &absent();

struct Tensor {
  std::shared_ptr<Storage> storage;
  int64_t offset = 0; /* in elements */
  IntArrayRef shape, steps;
  ScalarType element = ScalarType::Undefined;
  DeviceType place = kCPU;

  Tensor();
  Tensor(const Tensor &);
  Tensor &operator=(const Tensor &);
  ~Tensor();

  bool defined() const { return element != ScalarType::Undefined; }
  int64_t dim() const { return int64_t(shape.size()); }
  int64_t ndimension() const { return dim(); }
  int64_t size(int64_t axis) const;
  int64_t stride(int64_t axis) const;
  const IntArrayRef &sizes() const { return shape; }
  const IntArrayRef &strides() const { return steps; }
  int64_t numel() const;
  int64_t storage_offset() const { return offset; }
  int64_t element_size() const { return int64_t(elementSize(element)); }
  size_t nbytes() const { return numel() * element_size(); }
  ScalarType dtype() const { return element; }
  ScalarType scalar_type() const { return element; }
  Device device() const { return place; }
  int get_device() const { return device().index(); }
  TensorOptions options() const { return {element, device()}; }
  bool is_cuda() const { return place == kCUDA; }
  bool is_cpu() const { return place == kCPU; }
  bool is_floating_point() const;
  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  bool requires_grad() const { return false; }

  struct Type {
    ScalarType element;
    bool on_device;
    bool is_cuda() const { return on_device; }
    ScalarType scalarType() const { return element; }
    operator ScalarType() const { return element; }
  };
  Type type() const { return {element, is_cuda()}; }

  void *data_ptr() const;
  template <class T> T *data_ptr() const {
    return static_cast<T *>(data_of_type(scalar_type_of<std::remove_const_t<T>>));
  }
  template <class T> T *data() const { return data_ptr<T>(); }
  template <class T = void> T *mutable_data_ptr() const {
    if constexpr (std::is_void<T>::value)
      return data_ptr();
    else
      return data_ptr<T>();
  }
  template <class T = void> const T *const_data_ptr() const { return mutable_data_ptr<T>(); }
  template <class T> T item() const { return T(only_element()); }
  template <class T, size_t rank, class Traits = DefaultPtrTraits, class Index = int64_t>
  GenericPackedTensorAccessor<T, rank, Traits, Index> accessor() const {
    if (dim() != int64_t(rank)) throw Error("an accessor has another rank than its tensor");
    GenericPackedTensorAccessor<T, rank, Traits, Index> result = {data_ptr<T>(), {}, {}};
    for (size_t axis = 0; axis < rank; axis++)
      result.sizes[axis] = Index(shape[axis]), result.strides[axis] = Index(steps[axis]);
    return result;
  }
  template <class T, size_t rank, class Traits = DefaultPtrTraits> auto packed_accessor32() const {
    return accessor<T, rank, Traits, int32_t>();
  }
  template <class T, size_t rank, class Traits = DefaultPtrTraits> auto packed_accessor64() const {
    return accessor<T, rank, Traits, int64_t>();
  }

  Tensor detach() const { return *this; }
  Tensor clone() const;
  Tensor contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  Tensor to(TensorOptions options, bool = false) const;
  Tensor to(Device where, ScalarType type) const { return to({type, where}); }
  Tensor type_as(const Tensor &other) const { return to(other.options()); }
  Tensor cuda() const { return to(kCUDA); }
  Tensor cpu() const { return to(kCPU); }
  Tensor view(const IntArrayRef &sizes) const;
  Tensor view_as(const Tensor &other) const { return view(other.shape); }
  Tensor reshape(const IntArrayRef &sizes) const { return contiguous().view(sizes); }
  Tensor reshape_as(const Tensor &other) const { return reshape(other.shape); }
  Tensor operator[](int64_t at) const;
  Tensor new_empty(const IntArrayRef &sizes, TensorOptions other = {}) const;
  Tensor new_zeros(const IntArrayRef &sizes, TensorOptions other = {}) const {
    return new_empty(sizes, other).zero_();
  }
  Tensor copy_(const Tensor &from, bool = false) const;
  Tensor fill_(double value) const;
  Tensor zero_() const { return fill_(0); }

#define KD_DECLARE(name) inline Tensor name(KD_OPTIONAL_VALUES) const;
#define KD_DECLARE_BOTH(name) KD_DECLARE(name) KD_DECLARE(name##_)
  KD_TORCH_OPERATORS(KD_DECLARE)
  KD_TORCH_ELEMENTWISE(KD_DECLARE_BOTH)
  KD_TORCH_METHODS(KD_DECLARE)
#undef KD_DECLARE_BOTH
#undef KD_DECLARE
  inline Tensor max() const;
  inline Tensor min() const;
  inline std::tuple<Tensor, Tensor> max(int64_t axis, bool keep = false) const;
  inline std::tuple<Tensor, Tensor> min(int64_t axis, bool keep = false) const;

private:
  void *data_of_type(ScalarType wanted) const;
  double only_element() const;
};
using TensorList = ArrayRef<Tensor>;

Tensor empty(const IntArrayRef &sizes, TensorOptions options = {});
Tensor empty_like(const Tensor &other, TensorOptions options = {});
/* It does not own the memory, which is a device's if cudaMalloc gave it. */
Tensor from_blob(void *data, const IntArrayRef &sizes, TensorOptions options = {});

inline Tensor full(const IntArrayRef &sizes, double value, TensorOptions options = {}) {
  return empty(sizes, options).fill_(value);
}
inline Tensor zeros(const IntArrayRef &sizes, TensorOptions own = {}) {
  return full(sizes, 0, own);
}
inline Tensor ones(const IntArrayRef &sizes, TensorOptions own = {}) { return full(sizes, 1, own); }
inline Tensor full_like(const Tensor &other, double value, TensorOptions options = {}) {
  return empty_like(other, options).fill_(value);
}
inline Tensor zeros_like(const Tensor &of, TensorOptions own = {}) { return full_like(of, 0, own); }
inline Tensor ones_like(const Tensor &of, TensorOptions own = {}) { return full_like(of, 1, own); }
inline Device device_of(const Tensor &tensor) { return tensor.device(); }

template <class T> Tensor tensor(const std::vector<T> &values, TensorOptions options = {}) {
  const Tensor result =
      empty(int64_t(values.size()), options.over(std::is_integral<T>::value ? kLong : kFloat));
  for (size_t at = 0; at < values.size(); at++) result[at].fill_(values[at]);
  return result;
}
template <class T> Tensor tensor(std::initializer_list<T> values, TensorOptions options = {}) {
  return tensor(std::vector<T>(values), options);
}
template <class T, class = std::enable_if_t<std::is_arithmetic<T>::value>>
Tensor tensor(T value, TensorOptions options = {}) {
  return tensor({value}, options)[0];
}

/* What crosses between C++ and Python. */
struct Value {
  enum Kind { missing, none, boolean, integer, real, text, type, tensor, list, tuple } kind;
  int64_t whole = 0;
  double number = 0;
  std::string characters;
  Tensor held;
  std::vector<Value> items;

  Value(Kind own = none);
  Value(const Value &);
  Value &operator=(const Value &);
  ~Value();
  Value(nullopt_t) : Value() {}
  Value(const char *own) : Value(text) { characters = own; }
  Value(const std::string &own) : Value(own.c_str()) {}
  Value(ScalarType own) : Value(type) { whole = int(own); }
  Value(const Tensor &own) : Value(own.defined() ? tensor : none) { held = own; }
  template <class T, class = std::enable_if_t<std::is_arithmetic<T>::value>>
  Value(T own)
      : Value(std::is_same<T, bool>::value ? boolean
              : std::is_integral<T>::value ? integer
                                           : real) {
    whole = int64_t(own), number = double(own);
  }
  Value(std::initializer_list<Value> all) : Value(list) { items = all; }
  template <class T> Value(const optional<T> &own) : Value(own ? Value(*own) : Value()) {}
  template <class T> Value(const std::vector<T> &all) : Value(list) {
    for (const T &each : all) items.push_back(Value(each));
  }
  template <class A, class B> Value(const std::pair<A, B> &both) : Value(tuple) {
    items = {Value(both.first), Value(both.second)};
  }
  template <class... T> Value(const std::tuple<T...> &all) : Value(tuple) {
    std::apply([&](const T &...each) { (items.push_back(Value(each)), ...); }, all);
  }

  /* Throws unless it is of that kind, or one that Python would pass for it. */
  const Value &as(Kind wanted) const;
};

/* Has PyTorch run a function, or with a dot before its name a method of the first argument. */
Value run_in_python(const char *name, std::initializer_list<const Value *> arguments);

} // namespace at

#endif
