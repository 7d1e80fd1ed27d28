/* The operations on a tensor that need no PyTorch. They run on the host and see all memory. */
#include <algorithm>
#include <numeric>

#include "../runtime/runtime.h"
#include "storage.h"

namespace at {
namespace {

/* Calls visit with a null pointer to the type's element. */
template <class Visit> void with_element(ScalarType type, Visit visit) {
  switch (type) {
#define KD_CASE(name, T, text, other)                                                              \
  case k##name: return visit(static_cast<T *>(nullptr)); // NOLINT(bugprone-macro-parentheses)
    KD_TORCH_TYPES(KD_CASE)
  default: throw Error("the tensor is undefined, or of a type that is not emulated");
  }
}

double get(const Tensor &tensor, int64_t at) {
  double value = 0;
  with_element(tensor.element,
               [&](auto *type) { value = static_cast<decltype(type)>(tensor.data_ptr())[at]; });
  return value;
}

void set(const Tensor &tensor, int64_t at, double value) {
  with_element(tensor.element, [&](auto *type) {
    static_cast<decltype(type)>(tensor.data_ptr())[at] = std::decay_t<decltype(*type)>(value);
  });
}

/* The offset of the element that is this far along in row-major order. */
int64_t place_of(const Tensor &tensor, int64_t number) {
  int64_t at = 0;
  for (int64_t axis = tensor.dim() - 1; axis >= 0; number /= tensor.shape[axis--])
    at += number % tensor.shape[axis] * tensor.steps[axis];
  return at;
}

int64_t wrapped(int64_t at, int64_t count, const char *what) {
  if (at < -count || at >= count) throw Error(str(what, " ", at, " is out of range for ", count));
  return at < 0 ? at + count : at;
}

/* The axes from the outermost in memory to the innermost. */
IntArrayRef order_of(MemoryFormat format, int64_t rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (format > MemoryFormat::Preserve && rank > 2)
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

void make_dense(Tensor &tensor, const IntArrayRef &order) {
  tensor.steps.resize(order.size());
  int64_t step = 1;
  for (auto axis = order.rbegin(); axis != order.rend();
       step *= std::max<int64_t>(1, tensor.shape[*axis++]))
    tensor.steps[*axis] = step;
}

bool is_dense(const Tensor &tensor, const IntArrayRef &order) {
  Tensor dense = tensor;
  make_dense(dense, order);
  for (int64_t axis = 0; axis < tensor.dim(); axis++)
    if (tensor.shape[axis] != 1 && dense.steps[axis] != tensor.steps[axis]) return !tensor.numel();
  return true;
}

Tensor describe(const IntArrayRef &sizes, const TensorOptions &options) {
  for (int64_t size : sizes)
    if (size < 0) throw Error(str("a tensor cannot have the sizes ", sizes));
  Tensor result;
  result.shape = sizes;
  result.element = options.dtype();
  result.place = options.device().type();
  make_dense(result, order_of(MemoryFormat::Contiguous, result.dim()));
  return result;
}

} // namespace

Storage::Storage(Kind own_kind, size_t own_bytes, void *borrowed_data)
    : kind(own_kind), data(borrowed_data), bytes(own_bytes) {
  if (kind == host) data = malloc(bytes + 1);
  if (kind == on_device) cudaMalloc(&data, bytes);
  if (kind == managed) cudaMallocManaged(&data, bytes);
  if (bytes && !data)
    throw Error(str("CUDA out of memory: ", cudaGetErrorString(cudaGetLastError())));
  if (kind == host && data) memset(data, kd_emulate::junk_byte, bytes);
}

Storage::~Storage() {
  if (kind == host)
    free(data);
  else if (kind != borrowed)
    cudaFree(data);
}

const char *toString(ScalarType type) {
#define KD_NAME(name, T, text, other) #name,
  static const char *const names[] = {KD_TORCH_TYPES(KD_NAME) "Float8_e5m2", "Float8_e4m3fn",
                                      "Undefined"};
  return names[int(type)];
}

size_t elementSize(ScalarType type) {
  size_t bytes = 0;
  with_element(type, [&](auto *element) { bytes = sizeof *element; });
  return bytes;
}

Tensor::Tensor() = default;
Tensor::Tensor(const Tensor &) = default;
Tensor &Tensor::operator=(const Tensor &) = default;
Tensor::~Tensor() = default;

int64_t Tensor::size(int64_t axis) const { return shape[wrapped(axis, dim(), "dimension")]; }
int64_t Tensor::stride(int64_t axis) const { return steps[wrapped(axis, dim(), "dimension")]; }

int64_t Tensor::numel() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t(defined()), std::multiplies<>());
}

bool Tensor::is_floating_point() const {
  return element == kHalf || element == kFloat || element == kDouble || element == kBFloat16;
}

bool Tensor::is_contiguous(MemoryFormat format) const {
  return is_dense(*this, order_of(format, dim()));
}

void *Tensor::data_ptr() const {
  if (!storage) throw Error("the tensor is undefined");
  return static_cast<char *>(storage->data) + offset * element_size();
}

void *Tensor::data_of_type(ScalarType wanted) const {
  if (wanted != element) throw Error(str("expected scalar type ", wanted, " but found ", element));
  return data_ptr();
}

double Tensor::only_element() const {
  if (numel() != 1) throw Error(str("a tensor with ", numel(), " elements is not a scalar"));
  return get(*this, 0);
}

Tensor Tensor::clone() const { return empty_like(*this).copy_(*this); }

Tensor Tensor::contiguous(MemoryFormat format) const {
  if (is_contiguous(format)) return *this;
  Tensor result = empty(shape, options());
  make_dense(result, order_of(format, dim()));
  return result.copy_(*this);
}

Tensor Tensor::to(TensorOptions wanted, bool) const {
  wanted = wanted.over(options());
  if (wanted.dtype() == element && wanted.device() == device()) return *this;
  return empty_like(*this, wanted).copy_(*this);
}

Tensor Tensor::view(const IntArrayRef &sizes) const {
  IntArrayRef full = sizes;
  const auto open = std::find(full.begin(), full.end(), -1);
  const int64_t rest = -std::accumulate(full.begin(), full.end(), int64_t(1), std::multiplies<>());
  if (open != full.end() && rest > 0) *open = numel() / rest;
  Tensor result = describe(full, options());
  if (result.numel() != numel())
    throw Error(str("shape '", sizes, "' is invalid for input of size ", numel()));
  if (!is_contiguous()) {
    const Value self = *this, wanted = full;
    return run_in_python(".view", {&self, &wanted}).held;
  }
  result.storage = storage;
  result.offset = offset;
  return result;
}

Tensor Tensor::operator[](int64_t at) const {
  Tensor result = *this;
  result.offset += wrapped(at, size(0), "index") * steps[0];
  result.shape = shape.slice(1);
  result.steps = steps.slice(1);
  return result;
}

Tensor Tensor::new_empty(const IntArrayRef &sizes, TensorOptions other) const {
  return empty(sizes, other.over(options()));
}

Tensor Tensor::copy_(const Tensor &from, bool) const {
  Tensor source = from;
  source.shape = shape;
  source.steps.assign(dim(), 0);
  for (int64_t back = 1; back <= from.dim(); back++) {
    if (back > dim() || (from.size(-back) != 1 && from.size(-back) != size(-back)))
      throw Error(str("cannot copy a tensor of sizes ", from.shape, " to one of ", shape));
    if (from.size(-back) != 1) source.steps[dim() - back] = from.stride(-back);
  }
  const int64_t bytes = element_size(), count = numel();
  char *to = static_cast<char *>(data_ptr()), *data = static_cast<char *>(source.data_ptr());
  for (int64_t number = 0; number < count; number++)
    if (element == from.element)
      memmove(to + place_of(*this, number) * bytes, data + place_of(source, number) * bytes, bytes);
    else
      set(*this, place_of(*this, number), get(source, place_of(source, number)));
  return *this;
}

Tensor Tensor::fill_(double value) const {
  if (value == 0 && !signbit(value) && is_contiguous() && numel())
    memset(data_ptr(), 0, nbytes());
  else
    for (int64_t number = numel(); number-- > 0;) set(*this, place_of(*this, number), value);
  return *this;
}

Tensor empty(const IntArrayRef &sizes, TensorOptions options) {
  Tensor result = describe(sizes, options);
  result.storage = std::make_shared<Storage>(result.is_cuda() ? Storage::on_device : Storage::host,
                                             result.nbytes());
  return result;
}

/* As in PyTorch, the axes lie in memory in the same order as the other's. */
Tensor empty_like(const Tensor &other, TensorOptions options) {
  Tensor result = empty(other.shape, options.over(other.options()));
  if (other.is_contiguous() || std::count(other.steps.begin(), other.steps.end(), 0)) return result;
  IntArrayRef order = order_of(MemoryFormat::Contiguous, other.dim());
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return other.steps[a] > other.steps[b]; });
  make_dense(result, order);
  return result;
}

Tensor from_blob(void *data, const IntArrayRef &sizes, TensorOptions options) {
  Tensor result = describe(sizes, options);
  if (kd_emulate::space().device.holds(data)) result.place = kCUDA;
  result.storage = std::make_shared<Storage>(Storage::borrowed, result.nbytes(), data);
  return result;
}

} // namespace at
