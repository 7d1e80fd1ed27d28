/* PyTorch's C++ API, as far as the host side of a custom kernel uses it. It needs no PyTorch to
 * compile, and takes a second where the real headers take a minute. */
#ifndef KD_EMULATE_TORCH_EXTENSION_H
#define KD_EMULATE_TORCH_EXTENSION_H

// PyTorch's headers bring these in, and sources rely on it.
#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <iostream>
#include <limits>

#include "../kd/torch/binding.h"
#include "../kd/torch/macros.h"
#include "../kd/torch/operators.h"

#endif
