/* Plain kernels that can be run in many correct styles, or with one planted fault. They
 * measure kerndiff: every fault must be found, and no style may be accused.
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
  int64_t divisions; /* what adaptive pooling cuts the axis into; otherwise 0 */
  int64_t windows;
} pool_axis;

typedef struct {
  char *data; /* NULL for a tensor that the operator does not use */
  kd_dtype dtype;
  int64_t batch_stride, channel_stride, stride[AXES];
  int64_t extent; /* the bytes from its first element to just past its last; 0 if it is empty */
} pool_view;

/* A call in progress. */
typedef struct {
  const kd_call *call;
  kd_op op; /* for adaptive pooling, the plain operator that has the same operands */
  kd_dtype dtype;
  kd_layout layout;
  kd_padding padding;
  int rank; /* the spatial axes; for padding, all of them */
  bool ceil_mode, count_pad;
  int64_t batches, channels; /* of x, but depth pooling counts the channels of y */
  int64_t filters, groups, depth;
  pool_axis axis[AXES];
  pool_view x, y, argmax, dy, dx, w, bias, dw, value;
  pool_style style;
  int64_t serial;             /* how many calls this process has run before */
  int64_t n, c, at[AXES];     /* the window, or a convolution's output, at hand; at first zeros */
  int64_t place[KD_MAX_RANK]; /* the same in a padded tensor */
  int borders;                /* along how many axes that place lies outside x */
  double *gradient;           /* the plane of dx being summed */
  pool_defect defect;         /* in force at this window */
  double amount;              /* the defect's parameter */
} pool_job;

/* What a window covers along one axis. */
typedef struct {
  int64_t origin;       /* where its first tap lies, perhaps in the padding */
  int64_t first, count; /* its first input cell, and how many there are */
  int64_t step, taps;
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

/* A family of operators, which is what one kernel offers. */
typedef enum { POOLING, CONVOLUTION, PADDING, ADAPTIVE, DEPTH_POOLING, FAMILIES } pool_family;

typedef struct {
  const char *name, *group;
  pool_family family;
  const char *kind; /* a kind of finding that it must cause */
  pool_defect defect;
  double amount;
  bool (*applies)(const pool_job *job);
} pool_fault;

typedef enum { VALID, INVALID, INVALID_UNNOTICED } pool_validity;

/* job.c */
pool_family family_of(kd_op op);
pool_job make_job(const kd_call *call, const pool_style *style);
pool_validity validate(const pool_job *job);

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
double round_to_tf32(double real, bool truncates);
/* Offsets count elements. */
pool_value load_at(const pool_job *job, const pool_view *view, int64_t offset);
void store_at(const pool_job *job, const pool_view *view, int64_t offset, pool_value value);
int64_t offset_in(const pool_job *job, const pool_view *view, int64_t n, int64_t c,
                  const int64_t at[AXES]);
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
void max_across_channels(const pool_job *job, const pool_window *window);
void average_forward(const pool_job *job, const pool_window *window);
void average_backward(const pool_job *job, const pool_window *window);
/* `real` as the accumulator holds it. */
double held(const pool_job *job, double real);
/* Adds `term` to the plane's gradient, as precisely as the style's accumulator allows. */
void add_gradient(const pool_job *job, pool_cell cell, double term);

/* products.c: one sum of products at a time, in the style's order and precision. */
void add_product(const pool_job *job, double a, double b);
/* Ends the sum. `bias` is 0 where there is none. */
double total_of_products(const pool_job *job, double bias);

/* conv.c. Filter m reads the input channels from first_channel(job, m) on. */
int64_t first_channel(const pool_job *job, int64_t m);
double weight_at(const pool_job *job, int64_t m, int64_t c, const int64_t tap[AXES]);
double bias_at(const pool_job *job, int64_t m);
/* One output channel of one image, one plane of dx, and one kernel of dw. */
void convolve(pool_job *job, const pool_fault *fault);
void convolve_backward(pool_job *job, const pool_fault *fault);
void correlate(pool_job *job, const pool_fault *fault);
/* Called before each convolution. */
void pack_weights(pool_job *job);

/* winograd.c */
bool suits_winograd(const pool_job *job);
void convolve_by_winograd(const pool_job *job);

/* pad.c */
kd_status run_padding(pool_job *job, const pool_fault *fault);

/* fast_path.c */
bool suits_fast_path(const pool_job *job);
void run_fast_path(const pool_job *job);

/* kernel.c */
kd_status run_kernel(pool_job *job, const pool_fault *fault);

/* mishaps.c: defects of a whole call. */
void misplan(pool_job *job);
/* Runs before the kernel. May crash or never return; any status but KD_OK ends the call. */
kd_status misbehave(const pool_job *job);
void touch_stray_memory(const pool_job *job);

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

/* Moves to the next place within `sizes`, by rows. After the last it gives false, and zeros. */
static inline bool advance(int64_t *at, const int64_t *sizes, int axes) {
  for (int a = axes - 1; a >= 0; a--) {
    if (++at[a] < sizes[a]) return true;
    at[a] = 0;
  }
  return false;
}

/* `number` after a trip through an integer of |bits| bits, signed if `bits` is negative. */
static inline int64_t wrap(int64_t number, double bits) {
  int spare = 64 - (int)(bits < 0 ? -bits : bits);
  uint64_t shifted = (uint64_t)number << spare;
  return bits < 0 ? (int64_t)shifted >> spare : (int64_t)(shifted >> spare);
}

#endif
