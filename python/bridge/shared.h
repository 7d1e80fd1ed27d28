/* The memory that a worker shares with its Python process: a header, then one slot for each tensor
 * of a call and one for long answers, with a gap on both sides of every slot. It is sparse, so only
 * what calls touch is ever allocated. kerndiff/link.py reads the header by its offsets. */
#ifndef KD_PYTHON_SHARED_H
#define KD_PYTHON_SHARED_H

#include "kerndiff.h"

#include <stddef.h>

enum {
  KD_PROTOCOL = 5,   /* rises with any change that the Python package must follow */
  KD_TENSORS = 16,   /* the most that one call has */
  KD_VARIABLES = 24, /* likewise, of a formula's sizes and attributes */
  KD_SLOTS = KD_TENSORS + 1,
  KD_TEXT_SIZE = 16384,
  KD_NAME_SIZE = 64
};

#define KD_SLOT_SIZE ((int64_t)1 << 30)
#define KD_GAP_SIZE ((int64_t)1 << 20)
#define KD_SLOT_OFFSET(slot) (2 * KD_GAP_SIZE + (slot) * (KD_SLOT_SIZE + KD_GAP_SIZE))
#define KD_ANSWER_OFFSET KD_SLOT_OFFSET(KD_TENSORS)
#define KD_SHARED_SIZE KD_SLOT_OFFSET(KD_SLOTS)

/* The byte that asks for something. The byte that answers is a kd_status. KD_ASK_AGAIN runs the
 * call that has just run well, on other data. */
enum {
  KD_ASK_RUN = 'r',
  KD_ASK_AGAIN = 'a',
  KD_ASK_REFERENCE = 'f',
  KD_ASK_SIZE = 's',
  KD_ASK_TIMES = 't',
  KD_ASK_SCRIPT = 'p'
};

/* A call is made of 64-bit numbers and text, so it has no padding. What is not in use is zero. */

/* The constants are those of kerndiff.h. kerndiff/call.py says what each member means. A formula's
 * call has only a dtype and a layout. */
typedef struct kd_shared_arguments {
  int64_t op, dtype, layout, padding, ceil_mode, count_pad;
  int64_t groups, has_bias, depth, depth_stride, mode;
  int64_t x_rank, y_rank, w_rank, window_rank;
  int64_t shape[KD_MAX_RANK], output_shape[KD_MAX_RANK], weight_shape[KD_MAX_RANK];
  int64_t kernel[KD_MAX_SPATIAL], stride[KD_MAX_SPATIAL], dilation[KD_MAX_SPATIAL];
  int64_t pad_before[KD_MAX_SPATIAL], pad_after[KD_MAX_SPATIAL];
  int64_t before[KD_MAX_RANK], after[KD_MAX_RANK]; /* of x_rank, if there is a mode */
} kd_shared_arguments;

typedef struct kd_shared_tensor {
  char name[KD_NAME_SIZE];
  int64_t dtype, rank;
  int64_t offset; /* of its first element, from the start of the shared memory */
  int64_t shape[KD_MAX_RANK], strides[KD_MAX_RANK]; /* strides count bytes, as NumPy's do */
} kd_shared_tensor;

typedef struct kd_shared_formula {
  char name[KD_NAME_SIZE];
  int64_t count;
  struct {
    char name[KD_NAME_SIZE];
    double value;
  } variables[KD_VARIABLES];
} kd_shared_formula;

typedef struct kd_shared_call {
  kd_shared_arguments arguments;
  int64_t count; /* of tensors; those after them are left from earlier calls */
  kd_shared_tensor tensors[KD_TENSORS];
  kd_shared_formula formula; /* if `arguments` has no op */
} kd_shared_call;

typedef struct kd_shared {
  int64_t protocol;
  int64_t answer;         /* the offset of the slot for long answers */
  int64_t threads, count; /* for KD_ASK_TIMES */
  int64_t fault;          /* the offset in a gap that Python died touching, or 0 */
  int64_t thread;         /* the id of the one that answers */
  kd_shared_call call;
  char text[KD_TEXT_SIZE]; /* the target's description, a finding to script, a status's reason */
} kd_shared;

_Static_assert(offsetof(kd_shared, call) == 48 && offsetof(kd_shared, call.tensors) == 616 &&
                   offsetof(kd_shared, text) == 5872,
               "kerndiff/link.py has this layout");

#endif
