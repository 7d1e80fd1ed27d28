/* Honest activations and their gradients. Each is a function of one element, which a statement
 * hands to map_forward or map_backward. */
#include "functions.h"

#define ROOT_HALF ((real)0.70710678118654752440)
#define ROOT_TWO_OVER_PI ((real)0.79788456080286535588)
#define GELU_CUBIC ((real)0.044715)
#define SOFTPLUS_THRESHOLD 20

typedef real forward_function(real x, math_style math);
/* `saved` is the input, or for the functions named from_y the output. */
typedef real backward_function(real dy, real saved, math_style math);

void map_forward(element *y, const element *x, int n, forward_function *function, math_style math) {
  for (int64_t i = 0; i < n; i++) y[i] = narrow(function(widen(x[i]), math));
}

void map_backward(element *dx, const element *dy, const element *saved, int n,
                  backward_function *function, math_style math) {
  for (int64_t i = 0; i < n; i++) dx[i] = narrow(function(widen(dy[i]), widen(saved[i]), math));
}

void relu_elements(element *y, const element *x, int n) {
  for (int64_t i = 0; i < n; i++) y[i] = narrow(larger(widen(x[i]), 0));
}

/* Takes the input or the output. A NaN lets the gradient through, as in PyTorch. */
void relu_grad_elements(element *dx, const element *dy, const element *saved, int n) {
  for (int64_t i = 0; i < n; i++) dx[i] = widen(saved[i]) <= 0 ? narrow(0) : dy[i];
}

real sigmoid_plain(real x, math_style math) { return quotient(1, 1 + exp_of(-x, math), math); }

/* Takes exp only of a number that is not positive. */
real sigmoid_by_sign(real x, math_style math) {
  real small = exp_of(-MATH(fabs)(x), math);
  return quotient(x < 0 ? small : 1, 1 + small, math);
}

real sigmoid_grad_from_y(real dy, real y, math_style math) {
  (void)math;
  return dy * (1 - y) * y;
}

real sigmoid_grad_from_x(real dy, real x, math_style math) {
  real y = sigmoid_plain(x, math);
  return dy * multiply_add(-y, y, y);
}

real tanh_grad_from_y(real dy, real y, math_style math) {
  (void)math;
  return dy * multiply_add(-y, y, 1);
}

real tanh_grad_from_x(real dy, real x, math_style math) {
  return tanh_grad_from_y(dy, tanh_of(x, math), math);
}

real silu_divided(real x, math_style math) { return quotient(x, 1 + exp_of(-x, math), math); }

real silu_multiplied(real x, math_style math) { return x * sigmoid_by_sign(x, math); }

/* As when silu is a kernel of its own, ahead of SwiGLU's product. */
real silu_rounded(real x, math_style math) { return rounded(silu_divided(x, math)); }

/* PyTorch's form. */
real silu_grad_factored(real dy, real x, math_style math) {
  real gate = sigmoid_plain(x, math);
  return dy * gate * multiply_add(x, 1 - gate, 1);
}

real silu_grad_summed(real dy, real x, math_style math) {
  real gate = sigmoid_by_sign(x, math);
  return dy * multiply_add(x * gate, 1 - gate, gate);
}

real gelu_by_erf(real x, math_style math) { return x / 2 * (1 + erf_of(x * ROOT_HALF, math)); }

real gelu_grad_by_erf(real dy, real x, math_style math) {
  real below = (1 + erf_of(x * ROOT_HALF, math)) / 2;
  real density = ROOT_TWO_OVER_PI / 2 * exp_of(x * x / -2, math);
  return dy * multiply_add(x, density, below);
}

static real gelu_inner(real x) { return ROOT_TWO_OVER_PI * multiply_add(GELU_CUBIC, x * x * x, x); }

static real gelu_inner_slope(real x) {
  return ROOT_TWO_OVER_PI * multiply_add(3 * GELU_CUBIC, x * x, 1);
}

real gelu_by_tanh(real x, math_style math) { return x / 2 * (1 + tanh_of(gelu_inner(x), math)); }

/* (1 + tanh(u)) / 2 is sigmoid(2u). */
real gelu_by_sigmoid(real x, math_style math) {
  real twice = x * multiply_add(2 * ROOT_TWO_OVER_PI * GELU_CUBIC, x * x, 2 * ROOT_TWO_OVER_PI);
  return x * sigmoid_plain(twice, math);
}

/* PyTorch's form, which gives NaN once x * x overflows. */
real gelu_grad_by_tanh(real dy, real x, math_style math) {
  real t = tanh_of(gelu_inner(x), math);
  return dy * multiply_add(x / 2 * multiply_add(-t, t, 1), gelu_inner_slope(x), (1 + t) / 2);
}

real gelu_grad_by_sigmoid(real dy, real x, math_style math) {
  real gate = sigmoid_by_sign(2 * gelu_inner(x), math), spread = 2 * gate * (1 - gate) * x;
  return dy * (spread == 0 ? gate : multiply_add(spread, gelu_inner_slope(x), gate));
}

/* HARDWARE has no log1p, so its error below zero is absolute. */
real softplus_plain(real x, math_style math) {
  if (x > SOFTPLUS_THRESHOLD) return x;
  real grown = exp_of(x, math);
  return math == HARDWARE ? log_of(1 + grown, math) : MATH(log1p)(grown);
}

real softplus_by_sign(real x, math_style math) {
  if (x > SOFTPLUS_THRESHOLD) return x;
  return larger(x, 0) + MATH(log1p)(exp_of(-MATH(fabs)(x), math));
}

real softplus_grad_by_exp(real dy, real x, math_style math) {
  if (x > SOFTPLUS_THRESHOLD) return dy;
  real grown = exp_of(x, math);
  return dy * quotient(grown, grown + 1, LIBM);
}

real softplus_grad_by_sigmoid(real dy, real x, math_style math) {
  return x > SOFTPLUS_THRESHOLD ? dy : dy * sigmoid_plain(x, math);
}

void swiglu_elements(element *y, const element *gate, const element *up, int n,
                     forward_function *silu, math_style math) {
  for (int64_t i = 0; i < n; i++) y[i] = narrow(silu(widen(gate[i]), math) * widen(up[i]));
}

void swiglu_grad_elements(element *dgate, element *dup, const element *dy, const element *gate,
                          const element *up, int n, backward_function *silu_grad, math_style math) {
  for (int64_t i = 0; i < n; i++) {
    dgate[i] = narrow(silu_grad(widen(dy[i]) * widen(up[i]), widen(gate[i]), math));
    dup[i] = narrow(widen(dy[i]) * silu_divided(widen(gate[i]), math));
  }
}
