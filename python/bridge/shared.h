/* The memory that a worker shares with its Python process: a header, then one slot for each tensor
 * of a call and one for long answers, with a gap on both sides of every slot. It is sparse, so only
 * what calls touch is ever allocated. kerndiff/link.py reads the header by its offsets. */
#ifndef KD_PYTHON_SHARED_H
#define KD_PYTHON_SHARED_H

#include "kerndiff.h"

#include <stddef.h>

enum {
  KD_PROTOCOL = 2, /* rises with any change that the Python package must follow */
  KD_TENSORS = 4,  /* the most that one call has */
  KD_SLOTS = KD_TENSORS + 1,
  KD_TEXT_SIZE = 16384,
  KD_CALL_SIZE = 4096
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
  KD_ASK_SIZE = 's',
  KD_ASK_TIMES = 't',
  KD_ASK_SCRIPT = 'p'
};

typedef struct kd_shared {
  int64_t protocol;
  int64_t answer;          /* the offset of the slot for long answers */
  int64_t threads, count;  /* for KD_ASK_TIMES */
  int64_t fault;           /* the offset in a gap that Python died touching, or 0 */
  int64_t thread;          /* the id of the one that answers */
  char call[KD_CALL_SIZE]; /* as kd_pickle_call writes it */
  char text[KD_TEXT_SIZE]; /* the target's description, a finding to script, a status's reason */
} kd_shared;

_Static_assert(offsetof(kd_shared, call) == 48 && offsetof(kd_shared, text) == 48 + KD_CALL_SIZE,
               "kerndiff/link.py has these offsets");

#endif
