/* Turns an inline asm into C++ that calls the emulator's kd/ptx.h.
 *
 *   asm("ex2.approx.f32 %0, %1;" : "=f"(y) : "f"(x))
 *
 * becomes a statement that puts the operands in an array of registers, runs each instruction on
 * those, and assigns the outputs. */
#ifndef KD_EMULATE_REWRITE_PTX_H
#define KD_EMULATE_REWRITE_PTX_H

#include "emulate/rewrite/cuda_tokens.h"

/* The tokens are those between the asm's parentheses. For what it does not know, it writes a
 * statement that fails the build with the cause, but only if the target can reach it. */
void kd_write_ptx(const kd_cuda_token *first, const kd_cuda_token *end, FILE *out);

enum { KD_PTX_OPERANDS = 32, KD_PTX_TEXT_SIZE = 96 };

/* An instruction, with each operand as a C++ expression and its vectors flattened. */
typedef struct {
  char opcode[KD_PTX_TEXT_SIZE];
  char operands[KD_PTX_OPERANDS][KD_PTX_TEXT_SIZE];
  int count;
} kd_ptx_instruction;

/* false if it is not one of those that are emulated; a part may have been written by then. */
bool kd_write_ptx_instruction(const kd_ptx_instruction *instruction, FILE *out);

#endif
