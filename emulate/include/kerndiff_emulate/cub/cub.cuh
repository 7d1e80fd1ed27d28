/* CUB's reductions, scans, loads and stores over a warp or a block. As in CUB, a reduction's result
 * is right in the first thread only, and a TempStorage needs a barrier before it is used again. */
#ifndef KD_EMULATE_CUB_CUH
#define KD_EMULATE_CUB_CUH

#include <functional>

#include "../kd/libcu.h"

#define CUB_VERSION 200001

namespace cub {

using Max = cuda::maximum<>;
using Min = cuda::minimum<>;
using Sum = std::plus<>;

template <class Key, class Value> struct KeyValuePair {
  Key key;
  Value value;
  KeyValuePair() = default;
  KeyValuePair(Key own_key, Value own_value) : key(own_key), value(own_value) {}
};

#define KD_CHOICE(name, op)                                                                        \
  struct name {                                                                                    \
    template <class Pair> Pair operator()(const Pair &a, const Pair &b) const {                    \
      return b.value op a.value || (a.value == b.value && b.key < a.key) ? b : a;                  \
    }                                                                                              \
  };
KD_CHOICE(ArgMax, >)
KD_CHOICE(ArgMin, <)
#undef KD_CHOICE

template <int width> struct kd_logical_warp {
  struct TempStorage {};
  static int lane() { return kd_emulate::lane() % width; }
  static int first() { return kd_emulate::lane() - lane(); }
  static unsigned mask() { return ~0u >> (warpSize - width) << first(); }
  template <class T> static T from(T value, int source) {
    return kd_emulate::shuffle(mask(), value, first() + ::max(0, ::min(source, width - 1)));
  }
};

template <class T, int width = warpSize> struct WarpReduce : kd_logical_warp<width> {
  using Warp = kd_logical_warp<width>;
  explicit WarpReduce(typename Warp::TempStorage &) {}

  template <class Combine> static T Reduce(T value, Combine combine, int valid = width) {
    for (int by = 1; by < width; by *= 2) {
      const T later = Warp::from(value, Warp::lane() + by);
      if (Warp::lane() + by < ::min(valid, width)) value = combine(value, later);
    }
    return value;
  }
  static T Sum(T value, int valid = width) { return Reduce(value, cub::Sum(), valid); }
};

template <class T, int width = warpSize> struct WarpScan : kd_logical_warp<width> {
  using Warp = kd_logical_warp<width>;
  explicit WarpScan(typename Warp::TempStorage &) {}

  template <class Combine> static void InclusiveScan(T value, T &result, Combine combine) {
    for (int by = 1; by < width; by *= 2) {
      const T earlier = Warp::from(value, Warp::lane() - by);
      if (Warp::lane() >= by) value = combine(earlier, value);
    }
    result = value;
  }
  template <class Combine>
  static void InclusiveScan(T value, T &result, Combine combine, T &total) {
    InclusiveScan(value, result, combine);
    total = Warp::from(result, width - 1);
  }
  template <class Combine, class... Total>
  static void ExclusiveScan(T value, T &result, T first, Combine combine, Total &...total) {
    InclusiveScan(value, value, combine, total...);
    value = Warp::from(value, Warp::lane() - 1);
    result = Warp::lane() ? T(combine(first, value)) : first;
  }
  template <class... Total> static void InclusiveSum(T value, T &result, Total &...total) {
    InclusiveScan(value, result, Sum(), total...);
  }
  template <class... Total> static void ExclusiveSum(T value, T &result, Total &...total) {
    ExclusiveScan(value, result, T{}, Sum(), total...);
  }
  static T Broadcast(T value, unsigned source) { return Warp::from(value, source); }
};

/* What a block's collective keeps its partial results in: one for each warp, and one more. */
template <class T, int threads> struct kd_block_collective {
  static constexpr int warps = (threads + warpSize - 1) / warpSize;
  struct TempStorage {
    alignas(T) char bytes[(warps + 1) * sizeof(T)];
  };
  T *partial;

  explicit kd_block_collective(TempStorage &storage) : partial((T *)storage.bytes) {}
  kd_block_collective() {
    __shared__ TempStorage storage;
    partial = (T *)storage.bytes;
  }
  static int rank() { return int(kd_emulate::thread_rank()); }
};

enum BlockReduceAlgorithm {
  BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY,
  BLOCK_REDUCE_RAKING,
  BLOCK_REDUCE_WARP_REDUCTIONS
};

template <class T, int x, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int y = 1, int z = 1>
struct BlockReduce : kd_block_collective<T, x * y * z> {
  using kd_block_collective<T, x * y * z>::kd_block_collective;

  template <class Combine> KD_INLINE T Reduce(T value, Combine combine, int valid = x * y * z) {
    const int rank = this->rank();
    valid = ::min(valid, x * y * z);
    value = WarpReduce<T>::Reduce(value, combine, valid - rank / warpSize * warpSize);
    if (rank % warpSize == 0) this->partial[rank / warpSize] = value;
    __syncthreads();
    for (int warp = 1; rank == 0 && warp * warpSize < valid; warp++)
      value = combine(value, T(this->partial[warp]));
    return value;
  }
  template <int count, class Combine> KD_INLINE T Reduce(T (&values)[count], Combine combine) {
    T value = values[0];
    for (int i = 1; i < count; i++) value = combine(value, values[i]);
    return Reduce(value, combine);
  }
  KD_INLINE T Sum(T value, int valid = x * y * z) { return Reduce(value, cub::Sum(), valid); }
  template <int count> KD_INLINE T Sum(T (&values)[count]) { return Reduce(values, cub::Sum()); }
};

enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

/* Each function takes a value or an array, and may end with the total or a prefix callback. */
template <class T, int x, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int y = 1, int z = 1>
struct BlockScan : kd_block_collective<T, x * y * z> {
  using kd_block_collective<T, x * y * z>::kd_block_collective;

  template <class In, class Out, class Combine, class... Last>
  KD_INLINE void InclusiveScan(In &&in, Out &out, Combine combine, Last &...last) {
    scan<true>(in, out, Prefix{}, combine, last...);
  }
  template <class In, class Out, class Combine, class... Last,
            class = std::enable_if_t<std::is_invocable<Combine, T, T>::value>>
  KD_INLINE void ExclusiveScan(In &&in, Out &out, T first, Combine combine, Last &...last) {
    scan<false>(in, out, Prefix{true, first}, combine, last...);
  }
  template <class In, class Out, class Combine, class... Last,
            class = std::enable_if_t<std::is_invocable<Combine, T, T>::value>>
  KD_INLINE void ExclusiveScan(In &&in, Out &out, Combine combine, Last &...last) {
    scan<false>(in, out, Prefix{}, combine, last...);
  }
  template <class In, class Out, class... Last>
  KD_INLINE void InclusiveSum(In &&in, Out &out, Last &...last) {
    InclusiveScan(in, out, Sum(), last...);
  }
  template <class In, class Out, class... Last>
  KD_INLINE void ExclusiveSum(In &&in, Out &out, Last &...last) {
    scan<false>(in, out, Prefix{true, T{}}, Sum(), last...);
  }

private:
  struct Prefix {
    bool any;
    T value;
    template <class Combine> void add(T next, Combine combine) {
      value = any ? T(combine(value, next)) : next;
      any = true;
    }
  };

  KD_INLINE void finish(Prefix &, T) {}
  KD_INLINE void finish(Prefix &, T total, T &wanted) { wanted = total; }
  template <class Callback> KD_INLINE void finish(Prefix &prefix, T total, Callback &callback) {
    if (this->rank() < warpSize) {
      const T first = callback(total);
      if (this->rank() == 0) this->partial[this->warps] = first;
    }
    __syncthreads();
    prefix = {true, this->partial[this->warps]};
  }

  template <bool inclusive, class Combine, class... Last>
  KD_INLINE void scan(T in, T &out, Prefix prefix, Combine combine, Last &...last) {
    T values[] = {in};
    scan<inclusive>(values, values, prefix, combine, last...);
    out = values[0];
  }

  template <bool inclusive, int count, class Combine, class... Last>
  KD_INLINE void scan(const T (&in)[count], T (&out)[count], Prefix prefix, Combine combine,
                      Last &...last) {
    const int rank = this->rank();
    T own = in[0];
    for (int i = 1; i < count; i++) own = combine(own, in[i]);
    WarpScan<T>::InclusiveScan(own, own, combine);
    if (rank % warpSize == warpSize - 1 || rank == x * y * z - 1)
      this->partial[rank / warpSize] = own;
    own = __shfl_up_sync(~0u, own, 1);
    __syncthreads();
    Prefix total = {};
    for (int warp = 0; warp < this->warps; warp++) total.add(this->partial[warp], combine);
    finish(prefix, total.value, last...);
    for (int warp = 0; warp < rank / warpSize; warp++) prefix.add(this->partial[warp], combine);
    if (rank % warpSize) prefix.add(own, combine);
    for (int i = 0; i < count; i++) {
      const T before = prefix.value;
      prefix.add(in[i], combine);
      out[i] = inclusive ? prefix.value : before;
    }
  }
};

// A thread's items are neighbours in memory, or with STRIPED a block apart. The other algorithms
// differ only in speed.
#define KD_TRANSFERS(Name, NAME)                                                                   \
  enum Block##Name##Algorithm{                                                                     \
      BLOCK_##NAME##_DIRECT,         BLOCK_##NAME##_STRIPED,                                       \
      BLOCK_##NAME##_VECTORIZE,      BLOCK_##NAME##_TRANSPOSE,                                     \
      BLOCK_##NAME##_WARP_TRANSPOSE, BLOCK_##NAME##_WARP_TRANSPOSE_TIMESLICED};
KD_TRANSFERS(Load, LOAD)
KD_TRANSFERS(Store, STORE)
#undef KD_TRANSFERS

template <int threads, int count, int algorithm> struct kd_block_transfer {
  struct TempStorage {};
  kd_block_transfer() = default;
  explicit kd_block_transfer(TempStorage &) {}
  static int place(int item) {
    const int rank = int(kd_emulate::thread_rank());
    return algorithm == BLOCK_LOAD_STRIPED ? item * threads + rank : rank * count + item;
  }
  /* Those that go through shared memory wait for the block or the warp, and code counts on it. */
  static void meet() {
    if (algorithm > BLOCK_LOAD_VECTORIZE)
      algorithm == BLOCK_LOAD_WARP_TRANSPOSE ? __syncwarp() : __syncthreads();
  }
};

template <class T, int x, int count, BlockLoadAlgorithm algorithm = BLOCK_LOAD_DIRECT, int y = 1,
          int z = 1>
struct BlockLoad : kd_block_transfer<x * y * z, count, algorithm> {
  using kd_block_transfer<x * y * z, count, algorithm>::kd_block_transfer;

  template <class From> KD_INLINE void Load(From from, T (&items)[count], int valid = INT_MAX) {
    for (int i = 0; i < count; i++)
      if (this->place(i) < valid) items[i] = from[this->place(i)];
    this->meet();
  }
  template <class From, class Rest>
  KD_INLINE void Load(From from, T (&items)[count], int valid, Rest rest) {
    for (T &item : items) item = rest;
    Load(from, items, valid);
  }
};

template <class T, int x, int count, BlockStoreAlgorithm algorithm = BLOCK_STORE_DIRECT, int y = 1,
          int z = 1>
struct BlockStore : kd_block_transfer<x * y * z, count, algorithm> {
  using kd_block_transfer<x * y * z, count, algorithm>::kd_block_transfer;

  template <class To> KD_INLINE void Store(To to, T (&items)[count], int valid = INT_MAX) {
    this->meet();
    for (int i = 0; i < count; i++)
      if (this->place(i) < valid) to[this->place(i)] = items[i];
  }
};

#define KD_REFUSED(name)                                                                           \
  template <class... Arguments> static cudaError_t name(Arguments...) {                            \
    KD_REFUSE("CUB's algorithms over the whole device");                                           \
  }
struct DeviceReduce {
  KD_REFUSED(Reduce) KD_REFUSED(Sum) KD_REFUSED(Max) KD_REFUSED(Min) KD_REFUSED(ArgMax)
};
struct DeviceScan {
  KD_REFUSED(InclusiveSum) KD_REFUSED(ExclusiveSum) KD_REFUSED(InclusiveScan)
};
#undef KD_REFUSED

} // namespace cub

#endif
