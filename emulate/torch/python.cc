/* The C interface of an extension, which python/kerndiff/extensions/library.py loads with ctypes.
 *
 * Values go to Python as JSON, in which a tensor names its storage by address. They come from
 * Python on a stack, by the kd_extension_push functions. */
#include <map>

#include "kd/torch/binding.h"
#include "storage.h"

#define KD_EXPORT extern "C" __attribute__((visibility("default")))

namespace at {
namespace {

/* Runs an operator and pushes its result, or pushes the text of an error and returns 0. */
int (*python)(const char *name, const char *arguments);
std::vector<Value> stack;
/* Those that Python has heard of during this call. */
std::map<void *, std::shared_ptr<Storage>> storages;

#define KD_NAME(name, T, text, other) text,
const std::vector<std::string> type_names = {KD_TORCH_TYPES(KD_NAME)};

ScalarType type_named(const char *name) {
  for (size_t type = 0; type < type_names.size(); type++)
    if (type_names[type] == name) return ScalarType(type);
  return ScalarType::Undefined;
}

std::string quoted(const std::string &text) {
  std::string result = "\"";
  for (unsigned char character : text) {
    char escaped[8];
    snprintf(escaped, sizeof escaped,
             character < ' ' || strchr("\"\\", character) ? "\\u%04x" : "%c", character);
    result += escaped;
  }
  return result + '"';
}

std::string json(const Value &value) {
  const Tensor &tensor = value.held;
  std::string items;
  for (const Value &item : value.items) items += (items.empty() ? "" : ",") + json(item);
  char real[32];
  switch (value.kind) {
  case Value::missing: return "{\"missing\":0}";
  case Value::none: return "null";
  case Value::boolean: return value.whole ? "true" : "false";
  case Value::integer: return str(value.whole);
  case Value::real:
    snprintf(real, sizeof real, "%a", value.number);
    return "{\"real\":" + quoted(real) + "}";
  case Value::text: return quoted(value.characters);
  case Value::type: return "{\"type\":" + quoted(type_names.at(value.whole)) + "}";
  case Value::list: return "[" + items + "]";
  case Value::tuple: return "{\"tuple\":[" + items + "]}";
  case Value::tensor: break;
  }
  storages.emplace(tensor.storage->data, tensor.storage);
  return str("{\"tensor\":[", uintptr_t(tensor.storage->data), ",", tensor.storage->bytes, ",",
             quoted(type_names.at(int(tensor.element))), ",", tensor.shape, ",", tensor.steps, ",",
             tensor.offset, "]}");
}

Value pop() {
  Value top = stack.back();
  stack.pop_back();
  return top;
}

Value call(const pybind11::Function &function, const Value &arguments) {
  if (arguments.items.size() != function.arity)
    throw Error(str(function.name, "() takes ", function.arity, " arguments, and was given ",
                    arguments.items.size()));
  Value result = function.call(arguments.items.data());
  if (const cudaError_t error = cudaGetLastError())
    throw Error(str("CUDA error: ", cudaGetErrorString(error)));
  return result;
}

const char *keep(const std::string &text) {
  static std::string kept;
  return (kept = text).c_str();
}

} // namespace

Value::Value(Kind own) : kind(own) {}
Value::Value(const Value &) = default;
Value &Value::operator=(const Value &) = default;
Value::~Value() = default;

const Value &absent() {
  static const Value value(Value::missing);
  return value;
}

const Value &Value::as(Kind wanted) const {
  static const char *const names[] = {"nothing", "None",    "a bool",   "an int", "a float",
                                      "a str",   "a dtype", "a Tensor", "a list", "a tuple"};
  if (kind == wanted || ((wanted == integer || wanted == real) && kind >= boolean && kind < wanted))
    return *this;
  throw Error(str("incompatible function arguments: ", names[kind], " for ", names[wanted]));
}

Value run_in_python(const char *name, std::initializer_list<const Value *> arguments) {
  if (!python) throw Error(str("kerndiff runs ", name, " only in an extension that Python loads"));
  Value list(Value::list);
  for (const Value *argument : arguments)
    if (argument->kind != Value::missing) list.items.push_back(*argument);
  if (!python(name, json(list).c_str())) throw Error(pop().characters);
  return pop();
}

/* Gives a list that has, for each function, its name and its parameters' names and defaults. */
KD_EXPORT const char *kd_extension_open(decltype(python) run) {
  python = run;
  Value all(Value::list);
  for (const pybind11::Function &function : pybind11::own_module().functions) {
    Value parameters(Value::list);
    for (const pybind11::arg &own : function.parameters)
      parameters.items.push_back({own.name, own.fallback});
    all.items.push_back({function.name, parameters});
  }
  return keep(json(all));
}

/* Pops the list of arguments. Gives [result, null] or [null, the text of an error]. */
KD_EXPORT const char *kd_extension_call(size_t function) {
  try {
    return keep(json({call(pybind11::own_module().functions[function], pop()), Value()}));
  } catch (const std::exception &error) {
    return keep(json({Value(), error.what()}));
  }
}

KD_EXPORT void kd_extension_end_call() {
  stack.clear();
  storages.clear();
}

/* Python cannot say which of its tensors are meant to be on the host, so both sides may touch this
 * memory. NULL if there is none. */
KD_EXPORT void *kd_extension_allocate(size_t bytes) {
  try {
    const auto storage = std::make_shared<Storage>(Storage::managed, bytes);
    return storages.emplace(storage->data, storage).first->first;
  } catch (const Error &) {
    return nullptr;
  }
}

/* `kind` is a Value::Kind. A list takes `whole` items off the stack, and a type is named by `text`.
 */
KD_EXPORT void kd_extension_push(int kind, int64_t whole, double number, const char *text) {
  Value value = Value::Kind(kind);
  value.whole = kind == Value::type ? int(type_named(text)) : whole;
  value.number = number;
  value.characters = text;
  if (kind == Value::list) {
    value.items.assign(stack.end() - whole, stack.end());
    stack.resize(stack.size() - whole);
  }
  stack.push_back(value);
}

KD_EXPORT void kd_extension_push_tensor(void *storage, const char *type, int64_t offset,
                                        size_t rank, const int64_t *sizes, const int64_t *strides) {
  Tensor tensor;
  tensor.storage = storages[storage];
  tensor.offset = offset;
  tensor.shape = {sizes, rank};
  tensor.steps = {strides, rank};
  tensor.element = type_named(type);
  tensor.place = kCUDA;
  stack.emplace_back(tensor);
}

} // namespace at

pybind11::module_ &pybind11::own_module() {
  static module_ only;
  return only;
}
