/* Works out a formula's nodes as intervals, for one block of a call: a range of each size. */
#ifndef KD_REF_FORMULA_EVALUATE_H
#define KD_REF_FORMULA_EVALUATE_H

#include "case/case.h"
#include "ref/formula/interval.h"

typedef struct {
  double first[KD_SIZES];
  double length[KD_VARIABLES]; /* the call's variables, with each size cut down to its range */
} kd_block;

typedef struct {
  kd_interval *first; /* NULL until it is worked out */
  int64_t size[KD_AXES], stride[KD_AXES];
} kd_view;

typedef struct kd_chunk kd_chunk;

/* It borrows the case. */
typedef struct {
  const kd_case *call;
  const kd_formula *formula;
  kd_arithmetic rules;
  kd_block block;
  kd_chunk *memory;
  int64_t held; /* intervals */
  kd_view views[];
} kd_evaluation;

kd_evaluation *kd_evaluation_new(const kd_case *call, kd_arithmetic rules);
void kd_evaluation_free(kd_evaluation *evaluation);

/* The block may cut only sizes that the node does not need whole. The view lasts until another
 * block is asked for. NULL if it would take too much memory. */
const kd_view *kd_evaluate(kd_evaluation *evaluation, const kd_block *block, int node);
/* The same, with its elements in row-major order. */
const kd_interval *kd_evaluate_in_order(kd_evaluation *evaluation, const kd_block *block, int node);

/* Goes through the rows of a box in row-major order, and follows them in several strided arrays. */
typedef struct {
  int rank; /* of the axes that it steps along */
  const int64_t *size, *stride[3];
  int64_t at[KD_AXES], offset[3];
} kd_walk;

/* False after the last. */
static inline bool kd_walk_on(kd_walk *walk) {
  for (int axis = walk->rank; axis-- > 0;) {
    const int64_t move = ++walk->at[axis] < walk->size[axis] ? 1 : 1 - walk->size[axis];
    for (int i = 0; i < 3 && walk->stride[i]; i++) walk->offset[i] += move * walk->stride[i][axis];
    if (walk->at[axis] < walk->size[axis]) return true;
    walk->at[axis] = 0;
  }
  return false;
}

/* Where a block lies in an operand: a walk over its rows, whose first offset is the element. */
typedef struct {
  int64_t size[KD_AXES], stride[KD_AXES];
  int64_t row; /* elements */
  kd_walk walk;
} kd_operand_walk;

void kd_start_operand_walk(const kd_shape *shape, kd_operand operand, const kd_block *block,
                           kd_operand_walk *rows);

/* Decodes an operand's part of a block in row-major order, some elements at a time. */
typedef struct {
  const kd_values *values;
  kd_operand_walk rows;
  int64_t done;  /* of the row */
  int64_t first; /* the element that the latest numbers start with */
} kd_reader;

void kd_start_reading(const kd_shape *shape, kd_operand operand, const kd_block *block,
                      const kd_values *values, kd_reader *reader);
/* Gives how many numbers it wrote: up to KD_DECODED_AT_ONCE, and 0 at the end. */
int64_t kd_read_on(kd_reader *reader, double *numbers);

#endif
