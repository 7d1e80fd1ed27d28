/* What the files of the window operators' reference offer one another. */
#ifndef KD_REF_WINDOW_ANSWERS_H
#define KD_REF_WINDOW_ANSWERS_H

#include "ref/reference.h"

void kd_allow_max(kd_reference *reference, int64_t element, kd_allowed *allowed);
void kd_allow_argmax(kd_reference *reference, int64_t element, kd_allowed *allowed);
void kd_allow_max_gradient(kd_reference *reference, int64_t element, kd_allowed *allowed);
void kd_allow_indexed_gradient(kd_reference *reference, int64_t element, kd_allowed *allowed);
void kd_allow_average(kd_reference *reference, int64_t element, kd_allowed *allowed);
void kd_allow_average_gradient(kd_reference *reference, int64_t element, kd_allowed *allowed);

void kd_allow_convolution(kd_reference *reference, int64_t element, kd_allowed *allowed);
void kd_allow_padded(kd_reference *reference, int64_t element, kd_allowed *allowed);
void kd_allow_padding_gradient(kd_reference *reference, int64_t element, kd_allowed *allowed);

kd_magnitudes kd_magnitudes_of(kd_reference *reference, kd_operand input);
kd_magnitudes kd_magnitudes_in(kd_reference *reference, kd_operand input, kd_planes planes);

void kd_find_candidates(const kd_reference *reference, int64_t element, kd_candidates *candidates);
/* Whether a cell of the window may be its one winner, under these values of `ties`. */
bool kd_may_win(const kd_reference *reference, const kd_candidates *candidates, uint32_t ties,
                int64_t cell);
/* Whether a value counts as equal to the window's largest, concessions included. */
bool kd_ties_loosely(const kd_reference *reference, const kd_candidates *candidates,
                     long double value);

#endif
