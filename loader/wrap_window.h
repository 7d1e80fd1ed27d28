/* The names that a --call statement has for a window operator. */
#ifndef KD_LOADER_WRAP_WINDOW_H
#define KD_LOADER_WRAP_WINDOW_H

#include "loader/wrap.h"

typedef struct {
  int count;
  kd_parameter numbers[KD_MOST_PARAMETERS]; /* that the statement or --where names */
  char offers[128];
  char takes[4096]; /* a condition in C on `call`: what is not named has its default */
} kd_window_usage;

void kd_window_usage_of(const kd_wrapping *wrapping, kd_window_usage *usage);
/* As kd_print_names. */
void kd_print_window_names(FILE *out, kd_op op);

#endif
