/* Holds outputs against the reference. */
#ifndef KD_WORKER_JUDGE_H
#define KD_WORKER_JUDGE_H

#include "ref/error_map.h"
#include "ref/reference.h"
#include "worker/verdict.h"

/* The elements of an output that are judged, in rising order. With no list, all are. */
typedef struct {
  int64_t *elements;
  int64_t count;
  bool mostly_zero; /* it is a gradient, of data that leaves nearly all of it zero */
  int64_t spare;    /* how many more elements there is time for, if they look wrong */
} kd_sample;

static inline uint64_t kd_junk_bits(uint8_t junk) { return junk * 0x0101010101010101U; }

/* An output is sampled when it is far larger than the data that the case holds, or a costly
 * convolution. The caller frees the list. */
kd_sample kd_sample_of(const kd_case *call, kd_operand output);
/* The same, but any output of more than `whole` elements is sampled. */
kd_sample kd_sample_beyond(const kd_case *call, kd_operand output, int64_t whole);

/* Judges each output that has values. If `samples` is NULL, it judges every element. An element
 * that still holds the `junk` byte is the first to be blamed. Returns whether nothing was found
 * wrong, and leaves the verdict alone if so. That is a pass unless the reference is `unjudged`. */
bool kd_judge(kd_reference *reference, const kd_values outputs[KD_OPERANDS],
              const kd_sample samples[KD_OPERANDS], uint8_t junk, kd_verdict *verdict);

/* Judges every element of one output. It leaves the map empty if that would take long. */
void kd_map_errors(kd_reference *reference, const kd_values outputs[KD_OPERANDS], kd_operand output,
                   kd_error_map *map);

/* As in kd_verdict, from a few elements of a window operator's output. */
double kd_window_resolution(kd_reference *reference);

/* "y[0,2,1]" */
void kd_element_text(const kd_shape *shape, kd_operand operand, int64_t element, char *text,
                     size_t size);

#endif
