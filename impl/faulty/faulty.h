/* One plain pooling kernel that can be run in many correct styles, or with one planted fault. It
 * measures kerndiff: every fault must be found, and no style may be accused.
 *
 * A fault is a defect (what goes wrong) and a condition (where). The kernel tests job->defect at
 * the spot where a real kernel would have that defect; with NO_DEFECT it is correct. */
#ifndef FAULTY_H
#define FAULTY_H

#include <stdbool.h>
#include <stddef.h>

#include "defects.h"
#include "kerndiff.h"
#include "styles.h"

/* Every call is widened to three spatial axes by outer axes of one cell. */
enum { DEPTH, HEIGHT, WIDTH, AXES };

typedef struct {
  int64_t size, kernel, stride, dilation, before, after;
  int64_t windows;
} pool_axis;

typedef struct {
  char *data; /* NULL for a tensor that the operator does not use */
  kd_dtype dtype;
  int64_t batch_stride, channel_stride, stride[AXES];
} pool_view;

/* A call in progress. */
typedef struct {
  kd_op op;
  kd_dtype dtype;
  kd_layout layout;
  kd_padding padding;
  int rank;
  bool ceil_mode, count_pad;
  int64_t batches, channels;
  pool_axis axis[AXES];
  pool_view x, y, argmax, dy, dx;
  pool_style style;
  int64_t serial;         /* how many calls this process has run before */
  int64_t n, c, at[AXES]; /* the window being worked on; zeros before the first */
  double *gradient;       /* the plane of dx being summed */
  pool_defect defect;     /* in force at this window */
  double amount;          /* the defect's parameter */
} pool_job;

/* What a window covers along one axis. */
typedef struct {
  int64_t origin;       /* where its first tap lies, perhaps in the padding */
  int64_t first, count; /* its first input cell, and how many there are */
  int64_t step;
  int64_t padded; /* how many taps lie within the padded input */
} pool_reach;

typedef struct {
  pool_reach reach[AXES];
  int64_t cells;
} pool_window;

typedef struct {
  int64_t at[AXES];
} pool_cell;

/* An element of any type. `whole` is exact for integers, which `real` is not, and 0 otherwise. */
typedef struct {
  double real;
  int64_t whole;
} pool_value;

typedef struct {
  const char *name, *family;
  const char *kind; /* a kind of finding that it must cause */
  pool_defect defect;
  double amount;
  bool (*applies)(const pool_job *job);
} pool_fault;

/* faults.c */
bool find_fault(size_t index, pool_fault *fault); /* false past the last */
/* Sets job->defect and job->amount for the job's current window. A fault with no name is none. */
void arm(pool_job *job, const pool_fault *fault);

/* elements.c */
bool is_integer(kd_dtype dtype);
int64_t element_size(kd_dtype dtype);
double lowest_finite(kd_dtype dtype);
double round_to(kd_dtype dtype, double real);
double flush_subnormal(kd_dtype dtype, double real);
pool_value value_of(kd_dtype dtype, double real);
/* Both address the plane (job->n, job->c) of `view`. */
pool_value load(const pool_job *job, const pool_view *view, const int64_t at[AXES]);
void store(const pool_job *job, const pool_view *view, const int64_t at[AXES], pool_value value);

/* windows.c */
int64_t plane_size(const pool_job *job);
int64_t taps(const pool_job *job);
int64_t count_windows(const pool_job *job, const pool_axis *axis);
pool_window locate_window(const pool_job *job);
/* The window's input cells are numbered from 0, by rows or by columns. */
pool_cell cell_by_rows(const pool_window *window, int64_t number);
pool_cell cell_by_columns(const pool_window *window, int64_t number);
int64_t place_of(const pool_job *job, pool_cell cell);
pool_cell cell_of(const pool_job *job, int64_t place);
int64_t encode_index(const pool_job *job, const pool_window *window, pool_cell cell);
pool_cell decode_index(const pool_job *job, const pool_window *window, int64_t index);

/* maximum.c and average.c: one window of each operator. */
void max_forward(const pool_job *job, const pool_window *window);
void max_backward(const pool_job *job, const pool_window *window);
void max_backward_by_index(const pool_job *job, const pool_window *window);
void average_forward(const pool_job *job, const pool_window *window);
void average_backward(const pool_job *job, const pool_window *window);
/* Adds `term` to the plane's gradient, as precisely as the style's accumulator allows. */
void add_gradient(const pool_job *job, pool_cell cell, double term);

/* kernel.c */
kd_status run_kernel(pool_job *job, const pool_fault *fault);

/* mishaps.c: defects of a whole call. */
void misplan(pool_job *job);
/* Runs before the kernel. May crash or never return; any status but KD_OK ends the call. */
kd_status misbehave(const pool_job *job);
void touch_stray_memory(const pool_job *job);

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

/* `number` after a trip through an integer of |bits| bits, signed if `bits` is negative. */
static inline int64_t wrap(int64_t number, double bits) {
  int spare = 64 - (int)(bits < 0 ? -bits : bits);
  uint64_t shifted = (uint64_t)number << spare;
  return bits < 0 ? (int64_t)shifted >> spare : (int64_t)(shifted >> spare);
}

#endif
