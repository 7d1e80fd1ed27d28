/* The functions that a formula may call. */
#ifndef KD_GRAPH_FUNCTIONS_H
#define KD_GRAPH_FUNCTIONS_H

#include "graph/build.h"

enum { KD_MOST_ARGUMENTS = KD_MAX_RANK + 1 };

/* A list in brackets counts as its items. */
typedef struct {
  int count;
  int nodes[KD_MOST_ARGUMENTS];
  bool drops_axis;     /* keepdims=False */
  int axis_at, eps_at; /* the places, from 1, of the arguments with these keywords; or 0 */
} kd_function_call;

typedef struct kd_function kd_function;

/* It has either `build`, or a `definition` in the language itself, of the names a, b and c. */
struct kd_function {
  const char *names;
  int least, most; /* arguments */
  int (*build)(kd_builder *b, const kd_function *function, const kd_function_call *call);
  kd_primitive primitive;
  const char *definition;
};

/* NULL if there is none of that name. */
const kd_function *kd_function_named(const char *name);
/* NULL after the last. */
const kd_function *kd_nth_function(int n);
/* Appends their first names. */
void kd_list_functions(char *text, size_t size);

int kd_power(kd_builder *b, int base, int exponent);

#endif
