/* What every header of libcu++ has. On the host, cuda::std is the standard library. */
#ifndef KD_EMULATE_LIBCU_H
#define KD_EMULATE_LIBCU_H

#include "../cuda_runtime.h"

namespace cuda {

namespace std = ::std;

enum thread_scope {
  thread_scope_system,
  thread_scope_device,
  thread_scope_block,
  thread_scope_thread
};

template <class A, class B> constexpr auto ceil_div(A a, B b) { return a / b + (a % b != 0); }

template <class T = void> struct maximum {
  template <class A, class B> std::common_type_t<A, B> operator()(A a, B b) const {
    return a < b ? b : a;
  }
};

template <class T = void> struct minimum {
  template <class A, class B> std::common_type_t<A, B> operator()(A a, B b) const {
    return b < a ? b : a;
  }
};

} // namespace cuda

#endif
