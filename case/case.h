/* A case is one call: a shape and its inputs. A sequence is calls made one after another in one
 * process. Both own their memory, and a zeroed one may be freed. */
#ifndef KD_CASE_CASE_H
#define KD_CASE_CASE_H

#include "case/shape.h"
#include "case/values.h"

typedef struct {
  kd_shape shape;
  /* An input's values. An argmax holds cells, whatever the target's `index`: each lies in its
   * window, or is -1 if that has none. For an output, what `want.` gave, if anything. */
  kd_values values[KD_OPERANDS];
} kd_case;

typedef struct {
  kd_case *calls;
  int count;
} kd_sequence;

/* Gives a checked shape inputs of all zeros, with each argmax on its window's first cell. An argmax
 * is always dense, so such a shape must have no more than KD_MAX_STORED windows. */
void kd_case_init(kd_case *call, const kd_shape *shape);
/* The same for the shape that it has. */
void kd_case_clear(kd_case *call);
void kd_case_copy(kd_case *to, const kd_case *from);
void kd_case_free(kd_case *call);
/* Where an input has a stride of 0, gives the elements that share memory the value of the first.
 * Call it after setting values. Such an input must be dense. Returns whether anything changed. */
bool kd_case_share(kd_case *call);

/* Replace one input with `ramp` or `random:SEED`, as in a case file. Stored cases rely on both. */
void kd_fill_ramp(kd_case *call, kd_operand operand);
void kd_fill_random(kd_case *call, kd_operand operand, uint64_t seed);

/* Adds a zeroed case, which stays where it is until the next one is added. */
kd_case *kd_sequence_add(kd_sequence *sequence);
void kd_sequence_copy(kd_sequence *to, const kd_sequence *from);
/* Adds copies of another sequence's calls, from this one on. */
void kd_sequence_append(kd_sequence *to, const kd_sequence *from, int first);
void kd_sequence_remove(kd_sequence *sequence, int first, int count);
/* Removes the calls after this one. */
void kd_sequence_cut(kd_sequence *sequence, int last);
void kd_sequence_free(kd_sequence *sequence);
static inline kd_case *kd_last_call(const kd_sequence *sequence) {
  return &sequence->calls[sequence->count - 1];
}

#endif
