/* Turns preprocessed CUDA source into C++ that calls the emulator's kd/launch.h.
 *
 *   __global__ void k(A a) { B }   void k(A a) { stage("k", launch_bounds(), [=] { B }); }
 *   k<<<grid, block>>>(a)          k(a), launch(grid, block)
 *   __shared__ T s[4];             a static reference s to the emulator's shared memory
 *   asm("..." : ...)               calls of kd/ptx.h, as ptx.h describes
 *
 * A kernel stays an ordinary function, so overloads, template deduction and conversions of its
 * arguments work as under nvcc. Working after the preprocessor takes in macros and included files.
 * Every token stays on its line, but for those of an asm or between <<< and >>>. */
#ifndef KD_EMULATE_REWRITE_CUDA_SOURCE_H
#define KD_EMULATE_REWRITE_CUDA_SOURCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum { KD_CUDA_ERROR_SIZE = 1024 };

/* Writes the rewritten source to out. For what is malformed or cannot be emulated it writes
 * nothing and returns false, with "file:line: cause" in error. */
bool kd_rewrite_cuda(const char *source, FILE *out, char *error, size_t error_size);

/* The second rewrite, of the LLVM IR that clang makes from the first with these flags. It writes
 * the IR with the alignment of each struct copy checked, and with divisions that do not trap. If no
 * other file will be linked with it, what the target does not reach is left to be dropped. */
#define KD_CUDA_IR_FLAGS "-S -emit-llvm -Xclang -disable-llvm-passes"
void kd_rewrite_cuda_ir(const char *ir, bool is_alone, FILE *out);

#endif
