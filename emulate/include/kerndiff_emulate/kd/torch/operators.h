/* PyTorch's operators, which an extension hands back to the PyTorch that called it. */
#ifndef KD_EMULATE_TORCH_OPERATORS_H
#define KD_EMULATE_TORCH_OPERATORS_H

#include "tensor.h"

namespace at {

template <class... Arguments> Value run(const char *name, const Arguments &...arguments) {
#ifdef KD_EXTENSION
  return [=](const std::conditional_t<true, Value, Arguments> &...all) {
    return run_in_python(name, {&all...});
  }(arguments...);
#else
  KD_REFUSE("PyTorch's own operators, but in an extension that Python loads");
#endif
}

#define KD_METHOD(name)                                                                            \
  inline Tensor Tensor::name(KD_VALUES) const { return run("." #name, *this, a, b, c, d).held; }
#define KD_BOTH(name)                                                                              \
  KD_METHOD(name)                                                                                  \
  inline Tensor name(const Tensor &x, KD_OPTIONAL_VALUES) { return x.name(a, b, c, d); }
#define KD_ALL_THREE(name) KD_BOTH(name) KD_METHOD(name##_)
KD_TORCH_OPERATORS(KD_BOTH)
KD_TORCH_ELEMENTWISE(KD_ALL_THREE)
KD_TORCH_METHODS(KD_METHOD)
#undef KD_ALL_THREE
#undef KD_BOTH
#undef KD_METHOD

#define KD_FUNCTION(name)                                                                          \
  inline Tensor name(KD_OPTIONAL_VALUES, const Value &e = absent(), const Value &f = absent(),     \
                     const Value &g = absent(), const Value &h = absent(),                         \
                     const Value &i = absent()) {                                                  \
    return run(#name, a, b, c, d, e, f, g, h, i).held;                                             \
  }
#define KD_OF_EACH_RANK(name) KD_FUNCTION(name##1d) KD_FUNCTION(name##2d) KD_FUNCTION(name##3d)
KD_OF_EACH_RANK(conv)
KD_OF_EACH_RANK(conv_transpose)
KD_OF_EACH_RANK(max_pool)
KD_OF_EACH_RANK(avg_pool)
KD_OF_EACH_RANK(adaptive_avg_pool)
KD_FUNCTION(linear)
KD_FUNCTION(cat)
KD_FUNCTION(stack)
KD_FUNCTION(where)
KD_FUNCTION(einsum)
KD_FUNCTION(gelu)
KD_FUNCTION(silu)
KD_FUNCTION(leaky_relu)
KD_FUNCTION(layer_norm)
KD_FUNCTION(group_norm)
KD_FUNCTION(batch_norm)
#undef KD_OF_EACH_RANK
#undef KD_FUNCTION

#define KD_EXTREME(name)                                                                           \
  inline Tensor Tensor::name() const { return run("." #name, *this).held; }                        \
  inline std::tuple<Tensor, Tensor> Tensor::name(int64_t axis, bool keep) const {                  \
    const Value both = run("." #name, *this, axis, keep);                                          \
    return {both.items[0].held, both.items[1].held};                                               \
  }                                                                                                \
  inline Tensor name(const Tensor &x) { return x.name(); }                                         \
  inline Tensor name(const Tensor &x, const Tensor &y) { return x.name##imum(y); }                 \
  inline auto name(const Tensor &x, int64_t axis, bool keep = false) { return x.name(axis, keep); }
KD_EXTREME(max)
KD_EXTREME(min)
#undef KD_EXTREME

#define KD_ARITHMETIC(op, name)                                                                    \
  inline Tensor operator op(const Tensor &x, const Value &y) { return x.name(y); }                 \
  inline Tensor operator op(double x, const Tensor &y) {                                           \
    return run(".__r" #name "__", y, x).held;                                                      \
  }                                                                                                \
  inline Tensor operator op##=(const Tensor &x, const Value &y) { return x.name##_(y); }
KD_ARITHMETIC(+, add)
KD_ARITHMETIC(-, sub)
KD_ARITHMETIC(*, mul)
KD_ARITHMETIC(/, div)
#undef KD_ARITHMETIC
inline Tensor operator-(const Tensor &x) { return x.neg(); }

} // namespace at

#endif
