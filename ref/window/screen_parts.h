/* What the files of the screen share. */
#ifndef KD_REF_WINDOW_SCREEN_PARTS_H
#define KD_REF_WINDOW_SCREEN_PARTS_H

#include "ref/sum.h"
#include "ref/window/screen.h"

/* The taps of one window that are input cells. Its axes end with the innermost, whatever the rank.
 */
typedef struct {
  int32_t cell, weight; /* of the first, in a plane and in a kernel */
  int32_t taps[KD_MAX_SPATIAL];
  double divisor; /* of a mean */
} kd_patch;

typedef struct {
  double total, magnitude;
  double terms; /* that are not zero; NaN leaves the element to the reference */
} kd_quick_sum;

typedef struct {
  const kd_reference *reference;
  int64_t first_plane, planes; /* of y, in pooling: the slice that the arrays below hold */
  const double *values[KD_WINDOW_OPERANDS]; /* of inputs and outputs, decoded */
  bool *cleared[KD_WINDOW_OPERANDS];
  kd_patch *patches; /* one for each window of a plane */
  int32_t cell_step[KD_MAX_SPATIAL], weight_step[KD_MAX_SPATIAL];
  kd_quick_sum *sums; /* one for each element of the output, if the operator sums */
} kd_screener;

/* Most windows are too narrow to repay an unrolled loop's set-up. */
#define KD_NOT_UNROLLED _Pragma("GCC unroll 1")

/* Gives the body `cell` and `weight`. */
// clang-format off
#define KD_EACH_TAP(s, patch)                                                                      \
  for (int32_t i = 0; i < (patch)->taps[0]; i++)                                                   \
    for (int32_t j = 0; j < (patch)->taps[1]; j++)                                                 \
      KD_NOT_UNROLLED                                                                              \
      for (int32_t left = (patch)->taps[2],                                                        \
                   cell = (patch)->cell + i * (s)->cell_step[0] + j * (s)->cell_step[1],           \
                   weight = (patch)->weight + i * (s)->weight_step[0] + j * (s)->weight_step[1];   \
           left > 0; left--, cell += (s)->cell_step[2], weight++)
// clang-format on

static inline void kd_quick_add(kd_quick_sum *sum, double term) {
  sum->total += term;
  sum->magnitude += fabs(term);
  sum->terms += term != 0;
}

/* Each either clears elements itself, or fills in `sums`. */
void kd_screen_maxima(kd_screener *s);
void kd_screen_means(kd_screener *s);
void kd_screen_products(kd_screener *s);
void kd_screen_copies(kd_screener *s);

#endif
