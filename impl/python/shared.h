/* The memory that a worker shares with its Python process: a header, then one slot for each tensor
 * of a call, with a gap on both sides of every slot. It is sparse, so only what calls touch is ever
 * allocated. kerndiff/session.py reads the header by its offsets. */
#ifndef KD_PYTHON_SHARED_H
#define KD_PYTHON_SHARED_H

#include "kerndiff.h"

#include <stddef.h>

enum { KD_TENSORS = 5, KD_TEXT_SIZE = 16384 };

#define KD_SLOT_SIZE ((int64_t)1 << 30)
#define KD_GAP_SIZE ((int64_t)1 << 20)
#define KD_SLOT_OFFSET(slot) (2 * KD_GAP_SIZE + (slot) * (KD_SLOT_SIZE + KD_GAP_SIZE))
#define KD_SHARED_SIZE KD_SLOT_OFFSET(KD_TENSORS)

/* The byte that asks for something. The byte that answers is a kd_status. */
enum { KD_ASK_RUN = 'r', KD_ASK_SIZE = 's' };

typedef struct kd_shared {
  kd_call call;                 /* each tensor's `data` holds its offset in this memory */
  int64_t size[KD_MAX_SPATIAL]; /* the answer to KD_ASK_SIZE */
  int64_t fault;                /* the offset in a gap that Python died touching, or 0 */
  char text[KD_TEXT_SIZE];      /* first the target's description, later a status's reason */
} kd_shared;

_Static_assert(offsetof(kd_shared, size) == 880 && offsetof(kd_shared, text) == 912,
               "kerndiff/session.py has these offsets");

#endif
