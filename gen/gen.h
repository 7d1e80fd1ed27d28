/* From bytes to a case. Every byte string gives a valid one, and a shorter string a simpler one.
 *
 * Released baselines name their passed calls by a hash. So the shapes and values that a seed gives
 * a window operator must not change. */
#ifndef KD_GEN_GEN_H
#define KD_GEN_GEN_H

#include "case/feature.h"
#include "gen/constraint.h"

enum { KD_GEN_BYTES = 128 }; /* the generator reads no more than this */

/* A large shape is kept plain for its cost, unless it is to have all attributes at once, with ceil
 * mode or with SAME, or about half of them. */
typedef enum {
  KD_PLAIN_SHAPE,
  KD_ALL_WITH_CEIL,
  KD_ALL_WITH_SAME,
  KD_SOME_ATTRIBUTES
} kd_variety_wanted;

typedef struct {
  kd_op_set ops;
  /* Calls keep their shape's features within these wherever the generator can see to it, which for
   * those that `offers` names is nearly always. Its caller drops the rest. */
  kd_features allowed;
  /* Features that every call should have, as far as they go together. Only when it is wanted is a
   * case large (in earnest: one may reach 2^15 elements by chance) or huge. */
  kd_features wanted;
  unsigned tiers; /* of a formula's values; 0 for all */
  kd_variety_wanted varied;
  /* The target refuses nearly every call, so they are to look like layers, or to fit the
   * constraint. */
  bool picky;
  bool slow; /* it pays for each row or block, so a formula's short sizes are mostly 1 */
  kd_constraint constraint;
} kd_scope;

/* Adds one call to an empty sequence, or a few that belong together: the same shape with other
 * values, or shapes that differ in one attribute. The same arguments give the same calls. It adds
 * none if no operator, type, layout and rank are allowed together. Shapes have keep_last unset, and
 * an argmax is never an input where a window is empty. */
void kd_generate(const uint8_t *bytes, size_t length, kd_scope scope, kd_sequence *sequence);

/* Makes KD_GEN_BYTES bytes give, when a large case is wanted, the one with this place in a tour of
 * the thresholds, axes and operators. A run should count its large cases up from 0. */
void kd_set_turn(uint8_t *bytes, int64_t turn);
/* With no more operators than this, a third of the tour has many attributes; else a tenth. */
enum { KD_FEW_OPS = 2 };
/* A case's cost: its taps, and the elements that have to be written or compared. */
int64_t kd_effort_of(const kd_shape *shape);

/* Replaces a call's inputs with a value family that the seed picks. It serves to run several sets
 * of values on a shape that is costly for the target. */
void kd_generate_values(kd_case *call, unsigned tiers, uint64_t seed);

/* The bound on a long sum of products is too wide to show a wrong term. This zeroes most of one
 * factor's values, at random, where sums are that long. */
void kd_thin_sums(kd_case *call, uint64_t random);

#endif
