/* A tensor's memory. */
#ifndef KD_EMULATE_TORCH_STORAGE_H
#define KD_EMULATE_TORCH_STORAGE_H

#include "kd/torch/tensor.h"

namespace at {

struct Storage {
  enum Kind { host, on_device, managed, borrowed } kind;
  void *data;
  size_t bytes;

  /* All but borrowed memory starts as junk. */
  Storage(Kind kind, size_t bytes, void *borrowed_data = nullptr);
  Storage(const Storage &) = delete;
  ~Storage();
};

} // namespace at

#endif
