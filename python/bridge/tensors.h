/* The tensors of a call, and their copies in the memory that is shared with Python. */
#ifndef KD_PYTHON_TENSORS_H
#define KD_PYTHON_TENSORS_H

#include "shared.h"

#include <stdbool.h>

/* An operand and its gradient have one shape. */
typedef enum { KD_LIKE_X, KD_LIKE_Y, KD_LIKE_W, KD_SHAPES, KD_OTHER_SHAPE = KD_SHAPES } kd_like;

typedef struct kd_copy {
  const kd_tensor *tensor;
  const char *name; /* Python's name for it, of at most KD_NAME_SIZE bytes */
  int64_t element_size, offset, bytes;
  bool is_overwritten; /* an output without gaps, whose junk need not travel */
} kd_copy;

/* It points into the call that it was made for. */
typedef struct kd_copies {
  int count;
  kd_copy of[KD_TENSORS];
  const kd_tensor *shapes[KD_SHAPES]; /* of rank 0 where a window operator's call has none */
  bool has_views;                     /* among a formula's tensors */
} kd_copies;

/* Gives each tensor of the call a place. Returns false if one does not fit. */
bool kd_place_tensors(kd_copies *copies, const kd_call *call);
bool kd_place_named_tensors(kd_copies *copies, const kd_named_call *call);

void kd_send_tensors(const kd_copies *copies, kd_shared *shared);
/* The first byte of each output, for Python to fill the tensors that it allocates. None is empty.
 */
void kd_send_junk(const kd_copies *copies, kd_shared *shared);

/* Inputs come back too, so that the checker sees a function that changed one. */
void kd_fetch_tensors(const kd_copies *copies, kd_shared *shared, bool has_outputs);

/* Repeats a stray access on the original tensor, where the checker's guard page names it. */
void kd_repeat_fault(const kd_copies *copies, int64_t offset);

#endif
