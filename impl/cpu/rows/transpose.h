#ifndef CPU_ROWS_TRANSPOSE_H
#define CPU_ROWS_TRANSPOSE_H

#include <stdint.h>

/* `from` has `rows` rows of `columns` elements of 1, 2, 4 or 8 bytes. Pitches are in bytes. */
typedef struct cpu_transposition {
  char *to;
  const char *from;
  int64_t to_pitch, from_pitch, rows, columns;
} cpu_transposition;

/* It needs AVX2. */
void cpu_transpose(cpu_transposition matrix, int64_t element_size);

#endif
