/* The reference: for each output element of a call, the answers that the rules allow. */
#ifndef KD_REF_REFERENCE_H
#define KD_REF_REFERENCE_H

#include "case/case.h"
#include "case/window/index.h"
#include "ref/formula/oracle.h"

/* The cells of one window that may get its index and its gradient. */
typedef struct {
  kd_frame frame;
  bool holds_nan;
  bool may_be_nan, may_be_number; /* its max */
  long double largest;            /* of its numbers; -inf if it has none */
  bool anything_wins;             /* NaN is ignored, and nothing exceeds -inf */
  bool tie_is_loose;              /* a concession ties the largest with a cell of another value */
  /* Cells, or -1. Each triple is the first and the last by rows, then the first by columns. */
  int64_t ties[3], nans[3], last_nan_by_columns, first_cell;
} kd_candidates;

/* Which cells a window's gradient goes to: one of them, given by its number, or one of these. */
enum { KD_TO_NONE = -1, KD_TO_ALL_TIES = -2, KD_TO_LOOSE_TIES = -3, KD_TO_NANS = -4, KD_OPEN = -5 };

typedef struct kd_memo kd_memo;

/* Some planes of an input: `count` of them, each `length` long and `step` planes from the next. */
typedef struct {
  int64_t first, step, count, length;
} kd_planes;

typedef struct {
  long double largest; /* of the finite values */
  bool nonfinite;      /* there are others */
} kd_magnitudes;

typedef struct {
  kd_planes planes;
  kd_magnitudes magnitudes;
} kd_known_magnitudes;

/* It borrows the case, whose shape must be sized by the rules' last_window. */
typedef struct {
  const kd_case *call;
  kd_rules rules;
  kd_oracle *oracle;     /* for a formula; of the rest only `unjudged` then holds */
  double resolution;     /* as in kd_verdict, once a formula's outputs have been judged right */
  bool seeks_resolution; /* without this, the screen may leave it 0 */
  kd_grid grid;
  /* Optional, for maxpool_grad: the target's own argmax for this x, already judged right. */
  const kd_values *own_argmax;
  /* Set once the rules have left a window's gradient more than one way to go. */
  bool met_open_route;
  /* Set once an answer was let through that the rules might not allow, or say nothing about. */
  bool unjudged;
  kd_memo *memo;
  /* Of each whole input, and of the planes that were last asked about. */
  kd_known_magnitudes whole[KD_WINDOW_OPERANDS], part[KD_WINDOW_OPERANDS];
} kd_reference;

kd_reference kd_reference_of(const kd_case *call, const kd_rules *rules);
void kd_reference_free(kd_reference *reference);

/* Each element is taken alone. kd_index_agrees and kd_find_routing tie elements together. */
void kd_allowed_for(kd_reference *reference, kd_operand output, int64_t element,
                    kd_allowed *allowed);
/* Whether the rules allow this index, exactly, where kd_allowed_for may abridge a long list. With
 * `y`, the index must also name a cell that gives that max. */
bool kd_index_agrees(kd_reference *reference, int64_t element, int64_t index, const long double *y);
/* Whether one choice of routes explains a whole plane of maxpool_grad's dx. If none does, gives the
 * window that the search could not get past. A search that runs out of `budget` says yes, and
 * sets `unjudged`. */
bool kd_find_routing(kd_reference *reference, const kd_values *dx, int64_t plane, int64_t *budget,
                     int64_t *window);

/* One term of a convolution or of one of its gradients: the product of these elements of two
 * inputs. */
typedef struct {
  kd_operand operand[2];
  int64_t element[2];
} kd_product;

/* Visits the terms of one output element, but for the bias and those over padding. */
void kd_each_product(const kd_reference *reference, int64_t element,
                     void (*visit)(void *context, const kd_product *product), void *context);

#endif
