/* Holds outputs against the reference. */
#ifndef KD_CHECK_JUDGE_H
#define KD_CHECK_JUDGE_H

#include "check/verdict.h"
#include "ref/ref.h"

/* The elements of an output that are judged, in rising order. With no list, all are. */
typedef struct {
  int64_t *elements;
  int64_t count;
} kd_sample;

/* An output is sampled when it is far larger than the data that the case holds. The caller frees
 * the list. */
kd_sample kd_sample_of(const kd_case *call, kd_operand output);
/* The same, but any output of more than `whole` elements is sampled. */
kd_sample kd_sample_beyond(const kd_case *call, kd_operand output, int64_t whole);

/* Judges each output that has values. If `samples` is NULL, it judges every element. An element
 * that still holds the `junk` byte is the first to be blamed. Returns whether all is allowed, and
 * leaves the verdict alone if so. */
bool kd_judge(kd_reference *reference, const kd_values outputs[KD_OPERANDS],
              const kd_sample samples[KD_OPERANDS], uint8_t junk, kd_verdict *verdict);

/* "y[0,2,1]" */
void kd_element_text(const kd_shape *shape, kd_operand operand, int64_t element, char *text,
                     size_t size);

#endif
