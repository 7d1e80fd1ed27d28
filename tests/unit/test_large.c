/* Large sizes meet every attribute, in a short run of `fuzz` and in the suite. */
#include <setjmp.h>
#include <stdarg.h>

#include "conformance/suite.h"
#include "gen/shapes.h"

#include <cmocka.h>

#define HAS(name) KD_BIT(KD_HAS_##name)

static const char *const size_names[] = {
    "n", "c", "a row", "an outer axis", "an H x W plane", "windows", "2^24 elements"};
enum { SIZES = KD_COUNT(size_names) };

typedef struct {
  kd_features features[SIZES];
  unsigned padded[SIZES]; /* a bit for each axis of a volume, from the innermost */
} pairs;

static void note(pairs *met, const kd_shape *shape) {
  const int axes = kd_axes_of(shape), last = axes - 1, large = 1 << 15;
  const int64_t *size = shape->size;
  if (kd_rank_of(shape) == KD_OTHER_RANK) return;
  const bool has[SIZES] = {size[KD_N] >= large,
                           kd_max(size[KD_C], shape->filters) >= large,
                           size[last] >= large,
                           last > KD_SPATIAL && size[KD_SPATIAL] >= large,
                           last > KD_SPATIAL && size[last] * size[last - 1] >= 2 * large,
                           kd_operand_count(shape, KD_Y) >= 2 * large,
                           kd_operand_count(shape, KD_X) >= 1 << 24};
  for (int i = 0; i < SIZES; i++) {
    met->features[i] |= has[i] ? kd_shape_features(shape) : 0;
    for (int axis = KD_SPATIAL; has[i] && axes == KD_WINDOWED_AXES && axis < axes; axis++)
      if (shape->border.before[axis] || shape->window.pad_before[axis - KD_SPATIAL])
        met->padded[i] |= 1U << (last - axis);
  }
}

static int count_missing(const pairs *met, kd_op op) {
  const kd_features attributes =
      kd_features_for(op) &
      (HAS(PADDING) | HAS(SPREAD_TAPS) | HAS(OVERHANG) | HAS(STRIDE) | HAS(SAME_UPPER) |
       HAS(GROUPS) | HAS(BIAS) | HAS(OUTER_PADS) | KD_ALL_DIVISORS) &
      ~(op == KD_PAD || op == KD_PAD_GRAD ? HAS(PADDING) : 0);
  /* The other operators write all of so many elements, which a short run cannot afford. */
  const int sizes = kd_has_op(KD_SKIMMING_OPS, op) ? SIZES : SIZES - 1;
  int missing = 0;
  for (int i = 0; i < sizes; i++) {
    KD_EACH_FEATURE(feature, attributes & ~met->features[i]) {
      print_message("%s: large %s with %s\n", kd_ops[op].name, size_names[i],
                    kd_feature_word(op, feature));
      missing++;
    }
    if (met->padded[i] == 7) continue;
    print_message("%s: large %s with pads on each axis\n", kd_ops[op].name, size_names[i]);
    missing++;
  }
  return missing;
}

static const kd_op ops[] = {KD_MAXPOOL, KD_AVGPOOL_GRAD, KD_CONV, KD_PAD};

#define OFFERED ((KD_ALL_FEATURES & ~KD_ALL_DTYPES & ~HAS(HUGE)) | KD_DTYPE_BIT(KD_F32))

static void a_short_run_has_every_pair(void **state) {
  enum { TURNS = 400 };
  (void)state;
  int missing = 0;
  for (uint64_t seed = 0; seed < 3; seed++) {
    for (int i = 0; i < KD_COUNT(ops); i++) {
      pairs met = {0};
      for (int turn = 0; turn < TURNS; turn++) {
        kd_draw draw = kd_draw_from_seed(seed * TURNS + turn);
        kd_shape shape;
        if (kd_draw_large_shape(&draw, (kd_scope){KD_OP(ops[i]), OFFERED, .wanted = HAS(LARGE)},
                                turn, &shape))
          note(&met, &shape);
      }
      missing += count_missing(&met, ops[i]);
    }
  }
  assert_int_equal(missing, 0);
}

/* It wants no case, and so costs no values. */
static bool note_case(void *context, int group, const kd_shape *shape) {
  (void)group;
  if (shape->dtype == KD_F32) note((pairs *)context + shape->op, shape);
  return false;
}

static void the_suite_has_every_pair(void **state) {
  (void)state;
  static pairs met[KD_OPS];
  kd_suite_walk(KD_SUITE_LARGE,
                &(kd_suite_visitor){met, note_case, NULL, KD_WINDOW_OPS, KD_ALL_FEATURES, 0});
  int missing = 0;
  for (int i = 0; i < KD_COUNT(ops); i++) missing += count_missing(&met[ops[i]], ops[i]);
  assert_int_equal(missing, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_short_run_has_every_pair),
      cmocka_unit_test(the_suite_has_every_pair),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
