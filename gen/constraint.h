/* The numbers that some calls of one family have in common. Many kernels are written for one
 * window, or for whole vectors of channels, and chance seldom gives them a call that they take. */
#ifndef KD_GEN_CONSTRAINT_H
#define KD_GEN_CONSTRAINT_H

#include "case/shape.h"

/* n, c and m; then for each axis its size, its `out` and its attributes. A formula's are its sizes. */
enum { KD_MEASURES = 3 + KD_MAX_SPATIAL * (2 + KD_ATTRIBUTES) };

/* A zeroed one has seen no call, and binds nothing. */
typedef struct {
  kd_op op; /* the first call's, which stands for its family */
  int rank;
  uint32_t bound, exact;     /* a bit for each measure */
  int64_t step[KD_MEASURES]; /* a bound measure is this if it is exact, and otherwise a multiple */
} kd_constraint;

/* Lets go of as little as it must for the shape to fit. */
void kd_constraint_admit(kd_constraint *constraint, const kd_shape *shape);
bool kd_constraint_fits(const kd_constraint *constraint, const kd_shape *shape);
/* The least length, from this one up, that it lets a formula's size have; or the only one. */
int64_t kd_constrained_size(const kd_constraint *constraint, kd_op op, int size, int64_t length);
/* Lets go of one thing, such as the kernel on every axis, that the number picks. */
void kd_constraint_loosen(kd_constraint *constraint, uint64_t number);

#endif
