/* A finding as a C program. c.c writes the frame and the checks, c_tensors.c the data, and a
 * dialect the call itself, in the API of the code under test. */
#ifndef KD_REPORT_REPRO_C_H
#define KD_REPORT_REPRO_C_H

#include "base/escape.h"
#include "report/repro/emit.h"

/* One call of the program. Its tensors are variables with the operands' names. */
typedef struct {
  const kd_emission *emission;
  const kd_case *call; /* sized by the rules' last_window */
  kd_rules rules;
  bool blamed; /* the others only lead up to it, and are not checked */
} kd_c_call;

typedef struct {
  const char *target;    /* the TARGET that it serves, or NULL for any plugin */
  const char *libraries; /* what follows the program's name in the command that builds it */
  const char *preamble;  /* includes and helpers */
  /* Either may be NULL. The first comes after the preamble, and the second starts main. */
  void (*print_definitions)(FILE *out, const kd_emission *emission);
  void (*print_start)(FILE *out, const kd_emission *emission);
  void (*print_call)(FILE *out, const kd_c_call *call);
} kd_c_dialect;

bool kd_emit_c(FILE *out, const kd_emission *emission, kd_error *error);

extern const kd_c_dialect kd_c_plugin, kd_c_statement, kd_c_onednn, kd_c_xnnpack;

/* For after a user's file, which may have any of the program's own names. */
#define KD_C_PRIVATE_NAMES                                                                         \
  "\n#define wrong kd_wrong\n#define allocate kd_allocate\n#define differing kd_differing\n"       \
  "#undef f16\n#undef bf16\n#define f16 kd_f16\n#define bf16 kd_bf16\n"

/* What the checker put around a tensor, in bytes. */
typedef struct {
  int64_t before, extent, after;
  bool zeroed; /* it starts as zeros, not as junk */
} kd_c_memory;

kd_c_memory kd_c_memory_of(const kd_c_call *call, kd_operand operand);
/* Declares a tensor and fills it. */
void kd_c_print_tensor(FILE *out, const kd_c_call *call, kd_operand operand);
/* Elements from a tensor's start in memory. */
int64_t kd_c_offset(const kd_shape *shape, kd_operand operand, int64_t element);
/* A constant with exactly this value, which is one of the type's and no NaN. */
void kd_c_print_number(FILE *out, kd_dtype dtype, long double value);
/* "{1, 2}" */
void kd_c_print_list(FILE *out, const int64_t *values, int count);

#endif
