/* Cooperative groups: the grid (without its barrier), the block, and parts of a warp. */
#ifndef KD_EMULATE_COOPERATIVE_GROUPS_H
#define KD_EMULATE_COOPERATIVE_GROUPS_H

#include "cuda_runtime.h"

namespace cooperative_groups {

struct thread_block {
  static constexpr bool is_block = true;
  static void sync() { __syncthreads(); }
  static unsigned thread_rank() { return kd_emulate::thread_rank(); }
  static unsigned num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
  static unsigned size() { return num_threads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
};

struct grid_group {
  static void sync() { KD_REFUSE("a barrier across the grid"); }
  static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
  static unsigned long long size() { return num_threads(); }
  static dim3 block_index() { return blockIdx; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }
};

template <unsigned width, class Parent = void> struct thread_block_tile {
  static_assert(width <= warpSize, "kerndiff cannot emulate a tile larger than a warp");

  static constexpr bool is_block = false;
  unsigned parent_rank, parent_size;

  thread_block_tile(unsigned rank, unsigned threads) : parent_rank(rank), parent_size(threads) {}
  template <class Other>
  thread_block_tile(thread_block_tile<width, Other> other)
      : parent_rank(other.parent_rank), parent_size(other.parent_size) {}

  static unsigned first_lane() { return kd_emulate::lane() / width * width; }
  static unsigned mask() { return ~0u >> (warpSize - width) << first_lane(); }
  static constexpr unsigned num_threads() { return width; }
  static constexpr unsigned size() { return width; }
  static unsigned thread_rank() { return kd_emulate::lane() % width; }
  unsigned meta_group_rank() const { return parent_rank / width; }
  unsigned meta_group_size() const { return (parent_size + width - 1) / width; }
  static void sync() { __syncwarp(mask()); }
  static int any(int vote) { return __any_sync(mask(), vote); }
  static int all(int vote) { return __all_sync(mask(), vote); }
  static unsigned ballot(int vote) { return __ballot_sync(mask(), vote) >> first_lane(); }
  template <class T> static T shfl(T value, int source) {
    return __shfl_sync(mask(), value, source, width);
  }
  template <class T> static T shfl_up(T value, unsigned by) {
    return __shfl_up_sync(mask(), value, by, width);
  }
  template <class T> static T shfl_down(T value, unsigned by) {
    return __shfl_down_sync(mask(), value, by, width);
  }
  template <class T> static T shfl_xor(T value, int flip) {
    return __shfl_xor_sync(mask(), value, flip, width);
  }
};

/* Some lanes of a warp. */
struct coalesced_group {
  static constexpr bool is_block = false;
  unsigned lanes;

  unsigned num_threads() const { return __popc(lanes); }
  unsigned size() const { return num_threads(); }
  unsigned thread_rank() const { return __popc(lanes & ((1u << kd_emulate::lane()) - 1)); }
  void sync() const { __syncwarp(lanes); }
  int any(int vote) const { return __any_sync(lanes, vote); }
  int all(int vote) const { return __all_sync(lanes, vote); }
  template <class T> T shfl(T value, unsigned source) const {
    unsigned left = lanes;
    for (source %= size(); source > 0; source--) left &= left - 1;
    return __shfl_sync(lanes, value, __builtin_ctz(left));
  }
  template <class T> T shfl_up(T value, unsigned by) const {
    return shfl(value, thread_rank() - (by <= thread_rank() ? by : 0));
  }
  template <class T> T shfl_down(T value, unsigned by) const {
    return shfl(value, thread_rank() + (thread_rank() + by < size() ? by : 0));
  }
};

/* A block or a part of a warp, whose kind is known only when it runs. */
struct thread_group {
  static constexpr bool is_block = false;
  unsigned lanes; /* 0 for the block */

  thread_group(thread_block) : lanes(0) {}
  thread_group(coalesced_group group) : lanes(group.lanes) {}
  template <unsigned width, class Parent>
  thread_group(thread_block_tile<width, Parent> tile) : lanes(tile.mask()) {}
  unsigned num_threads() const { return lanes ? __popc(lanes) : thread_block::size(); }
  unsigned size() const { return num_threads(); }
  unsigned thread_rank() const {
    return lanes ? coalesced_group{lanes}.thread_rank() : thread_block::thread_rank();
  }
  void sync() const { lanes ? __syncwarp(lanes) : __syncthreads(); }
};

inline thread_group tiled_partition(thread_group, unsigned width) {
  return coalesced_group{~0u >> (warpSize - width) << kd_emulate::lane() / width * width};
}
inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
inline coalesced_group coalesced_threads(int line = __builtin_LINE()) {
  return {__activemask(line)};
}
inline thread_block_tile<1> this_thread() { return {0, 1}; }
template <unsigned width, class Parent>
thread_block_tile<width, Parent> tiled_partition(const Parent &parent) {
  return {parent.thread_rank(), parent.size()};
}
template <class Group> void sync(const Group &group) { group.sync(); }

} // namespace cooperative_groups

#endif
