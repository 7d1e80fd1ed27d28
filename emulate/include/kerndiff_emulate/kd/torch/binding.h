/* pybind11, as far as `m.def`. Outside an extension the module is compiled and never run. */
#ifndef KD_EMULATE_TORCH_BINDING_H
#define KD_EMULATE_TORCH_BINDING_H

#include <functional>

#include "tensor.h"

namespace pybind11 {

using at::Value;

struct arg {
  const char *name;
  Value fallback = Value::missing;
  explicit arg(const char *own) : name(own) {}
  arg &operator=(const Value &value) { return fallback = value, *this; }
};
inline Value none() { return Value(); }

// An argument, as the type that the second parameter points to.
template <class T, class = std::enable_if_t<std::is_arithmetic<T>::value>>
T take(const Value &value, T *) {
  return std::is_floating_point<T>::value ? T(value.as(Value::real).number)
                                          : T(value.as(Value::integer).whole);
}
inline at::Tensor take(const Value &value, at::Tensor *) { return value.as(Value::tensor).held; }
inline std::string take(const Value &value, std::string *) {
  return value.as(Value::text).characters;
}
inline at::ScalarType take(const Value &value, at::ScalarType *) {
  return at::ScalarType(value.as(Value::type).whole);
}
template <class T> std::vector<T> take(const Value &value, std::vector<T> *) {
  std::vector<T> all;
  for (const Value &item : value.as(Value::list).items) all.push_back(take(item, (T *)nullptr));
  return all;
}
template <class T> std::optional<T> take(const Value &value, std::optional<T> *) {
  if (value.kind == Value::none) return std::nullopt;
  return take(value, (T *)nullptr);
}

struct Function {
  std::string name;
  size_t arity;
  std::function<Value(const Value *arguments)> call;
  std::vector<arg> parameters; /* all of them, or none */
};

struct module_ {
  std::vector<Function> functions;
  std::string description;

  std::string &doc() { return description; }
  template <class Callable, class... Extras>
  module_ &def(const char *name, Callable callable, const Extras &...extras) {
    add(name, callable, static_cast<decltype(std::function(callable)) *>(nullptr));
    (describe(extras), ...);
    return *this;
  }

private:
  void describe(const char *) {}
  void describe(const arg &parameter) { functions.back().parameters.push_back(parameter); }

  template <class... Parameters, class Callable, size_t... place>
  static Value call(Callable callable, const Value *arguments, std::index_sequence<place...>) {
    std::tuple<std::decay_t<Parameters>...> taken{
        take(arguments[place], (std::decay_t<Parameters> *)nullptr)...};
    if constexpr (std::is_void<decltype(std::apply(callable, taken))>::value)
      return std::apply(callable, taken), Value();
    else
      return Value(std::apply(callable, taken));
  }

  template <class Callable, class Result, class... Parameters>
  void add(const char *name, Callable callable, std::function<Result(Parameters...)> *) {
    const auto run = [=](const Value *arguments) {
      return call<Parameters...>(callable, arguments, std::index_sequence_for<Parameters...>());
    };
    functions.push_back({name, sizeof...(Parameters), run, {}});
  }
};
using module = module_;

/* The extension's one module. */
module_ &own_module();

/* What TORCH_LIBRARY defines is not loaded. */
struct Library {
  template <class... Arguments> void def(Arguments...) {}
  template <class... Arguments> void impl(Arguments...) {}
};

} // namespace pybind11

namespace py = pybind11;

#ifdef KD_EXTENSION
#define PYBIND11_MODULE(name, m)                                                                   \
  static void kd_bind(pybind11::module_ &);                                                        \
  static const bool kd_bound = (kd_bind(pybind11::own_module()), true);                            \
  static void kd_bind(pybind11::module_ &m)
#else
#define PYBIND11_MODULE(name, m) [[maybe_unused]] static void kd_bind(pybind11::module_ &m)
#endif
#define TORCH_LIBRARY(name, m) [[maybe_unused]] static void kd_library_##name(pybind11::Library &m)
#define TORCH_LIBRARY_IMPL(name, key, m) TORCH_LIBRARY(name##_##key, m)

#endif
