/* The fast way through dense pooling: any window, in f32, f16, bf16 or 8 bits, a row at a time.
 *
 * Lanes are always channels, so an edge, a stride or a dilation is only an entry in a table of
 * taps. With channels first, a block of planes is transposed on its way in and out (staging.h).
 * Where windows overlap little, one pass joins all the taps of each. Otherwise a row takes two. The
 * first goes down, and joins the rows under it into one row of columns. The second goes across, and
 * joins the columns of each window. So a 7x7 window at stride 1 costs 14 taps, and not 49. The
 * gradient of an average is the same over dy. Where channels are few, one pass makes several
 * outputs abreast. choice.h picks the way.
 *
 * rows.c knows no element type: it lists each row's sources, and calls one of the kernels in
 * passes.c, which is compiled for each instruction set and type. */
#ifndef CPU_ROWS_ROW_H
#define CPU_ROWS_ROW_H

#include "../pool.h"
#include "prefetch.h"

typedef enum cpu_action {
  MAXIMUM,
  LOCATE, /* the maximum and its cell */
  NOTE,   /* that cell alone, in 32 bits, for a gradient */
  AVERAGE,
  SHARE, /* dy among all the cells of its window */
  ROUTE, /* dy to the cell that was noted */
  ACTIONS
} cpu_action;

/* The inputs of one output along an axis: a window's cells, or the windows over a cell of dx. */
typedef struct cpu_taps {
  int32_t first, count;
  int32_t reach; /* the end of those that this output and all before it take */
  /* Among so many outputs from this one on, those that are a period apart differ only in that the
   * later one starts a shift later. */
  int32_t alike;
} cpu_taps;

typedef struct cpu_tap_table {
  cpu_taps *taps;
  float *scales; /* for each window, 1 / this axis's part of an average's divisor */
  int64_t inputs, outputs, step;
  int64_t extent;        /* no output takes an input more than this before an earlier one's reach */
  int64_t period, shift; /* in outputs and in inputs: one is the stride, and the other 1 */
} cpu_tap_table;

/* A row of x or dy. */
typedef struct cpu_source {
  const void *values;
  const int32_t *winners; /* for ROUTE */
  int32_t cell;           /* of x: the row's first */
  float scale;            /* for SHARE: that of the depth and the height */
} cpu_source;

/* With fewer channels than lanes, a kernel reads and writes up to this much past a row's end. */
enum { ROW_SLACK = 2 * CACHE_LINE };

/* What a pass prefetches, in elements from where it reads. One pass asks for the same tap of some
 * later channels, which may be a later output's, or in the next row of outputs. */
typedef struct cpu_lead {
  int64_t down; /* for the first of two passes */
  int64_t taps; /* of a source, so many are new to each output: the last ones */
  int64_t elements;
  int64_t wrap, after_wrap; /* from this channel on, so many more */
  int64_t end, after_end;   /* likewise from this element of the row of outputs */
} cpu_lead;

/* Of an output that goes abreast with others. */
enum { MOST_LISTED_TAPS = 32 };

typedef struct cpu_row {
  const cpu_source *sources; /* in the order of memory */
  int64_t source_count, channels;
  cpu_tap_table width;
  float scale;  /* for AVERAGE: that of the depth and the height */
  int32_t cell; /* for ROUTE: the row's first */
  void *columns;
  int32_t *column_cells;
  int64_t first_held;     /* the element of the columns that those two start with */
  void *values, *indices; /* the outputs */
  bool stream, in_one_pass;
  bool abreast;    /* in one pass, outputs that are alike share a group of vectors */
  bool in_batches; /* the pass down takes a few sources at a time */
  cpu_lead lead;
  int64_t skipped; /* elements from the end of a source to its like for the next row of outputs */

  /* The passes take turns after this many outputs, so that memory is never idle for long. */
  int64_t turn;
  cpu_prefetcher *prefetcher; /* or NULL */
} cpu_row;

/* A block's dx, while it is scattered. An index that is no cell's goes to a spare one at the end.
 */
typedef struct cpu_sums {
  float *first;
  int64_t cells, pitch; /* the pitch is 0 if the call does not scatter */
} cpu_sums;

/* `from` has `rows` rows of `columns` elements. Pitches are in bytes. */
typedef struct cpu_transposition {
  char *to;
  const char *from;
  int64_t to_pitch, from_pitch, rows, columns;
} cpu_transposition;

typedef void cpu_transposer(cpu_transposition matrix);

/* What one compilation of passes.c provides. */
struct cpu_row_kernels {
  struct {
    void (*in_one_pass)(const cpu_row *row), (*in_two_passes)(const cpu_row *row);
    int64_t lanes;
  } of[ACTIONS];
  /* About so much of a channels-last row makes a turn, and so much of each plane a chunk. A block
   * of a maximum or an average has so many planes. */
  int64_t turn_bytes, chunk_bytes, planes;
  cpu_transposer *transpose_elements, *transpose_indices;
  void (*note_given)(int32_t *winners, const int64_t *argmax, int64_t count);
  void (*scatter_row)(const cpu_sums *sums, const cpu_source *source, int64_t windows,
                      int64_t channels);
  void (*write_sums)(const cpu_sums *sums, const cpu_row *row);
};

/* 8-bit sums have 16-bit lanes. */
enum { MOST_INTEGER_TAPS = 256 };

#endif
