/* Writes the target for a --call statement: the user's file, and after it the statement. */
#ifndef KD_LOADER_WRAP_H
#define KD_LOADER_WRAP_H

#include "graph/statement.h"

typedef struct {
  const char *file; /* as the user gave it */
  kd_op op;
  kd_restriction restriction;
  unsigned dtypes; /* a bit for each */
  /* In C, which has two usual ways to hold a 16-bit float and an index, take the second. */
  bool other_types;
} kd_wrapping;

/* The statement's parameters, and how a target gets each from its call. */
typedef struct {
  char name[2 * KD_NAME_SIZE], type[24], value[256];
} kd_parameter;

enum { KD_MOST_PARAMETERS = 64 };

int kd_list_parameters(const kd_wrapping *wrapping, kd_dtype dtype, kd_parameter *parameters);
/* A name as C can have it: `do` becomes `do_`. The text lasts until the next call. */
const char *kd_c_name(const char *name);
/* The line that includes the user's file. False if no such line can name it. */
bool kd_print_inclusion(FILE *out, const kd_wrapping *wrapping, kd_error *error);
/* A function kd_call_TYPE of those parameters, whose body is the statement. */
void kd_print_statement(FILE *out, const kd_wrapping *wrapping, kd_dtype dtype);
/* A whole source file. */
bool kd_print_wrapper(FILE *out, const kd_wrapping *wrapping, kd_error *error);

/* Whether the statement names what a call needs. */
bool kd_check_statement(const kd_wrapping *wrapping, kd_error *error);
/* Ends an error with the names that a statement may use. Returns false. */
bool kd_list_names(const kd_wrapping *wrapping, kd_error *error);

#endif
