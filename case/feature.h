/* What a case is like, as a set of features. The one table serves `offers`, learning what a target
 * takes, steering the generator, coverage, and telling findings apart. */
#ifndef KD_CASE_FEATURE_H
#define KD_CASE_FEATURE_H

#include "case/case.h"

enum { KD_FEATURED_SIZES = 12, KD_SHORT_SIZE = 8 };

typedef enum {
  /* Groups. A case has one of each; but for the type, only where they apply. */
  KD_FIRST_DTYPE,
  KD_FIRST_LAYOUT = KD_FIRST_DTYPE + KD_DTYPES - 1,
  KD_FIRST_RANK = KD_FIRST_LAYOUT + KD_LAYOUTS - 1,
  KD_HAS_EXCLUDE_PAD = KD_FIRST_RANK + KD_RANKS - 1,
  KD_HAS_COUNT_PAD,
  KD_FIRST_MODE,
  /* What `offers` must name. */
  KD_HAS_PADDING = KD_FIRST_MODE + KD_MODES - 1, /* a window has a pad above 0 */
  KD_HAS_ANY_PADDING, /* uneven, or more than half the span; or a border with laps */
  KD_HAS_RECTANGULAR,
  KD_HAS_DILATION,
  KD_HAS_CEIL,
  KD_HAS_EMPTY,
  KD_HAS_HUGE,
  KD_HAS_GROUPS, /* above 1 */
  KD_HAS_BIAS,
  KD_HAS_VIEWS, /* a formula's tensors have strides of their own */
  /* The rest of a shape. A target that gives `offers` is still sent all of these. */
  KD_HAS_EXPLICIT,
  KD_HAS_SAME_UPPER,
  KD_HAS_SAME_LOWER,
  KD_HAS_UNEVEN_PADS,
  KD_HAS_WIDE_PADS,     /* more than half the span */
  KD_HAS_SPREAD_TAPS,   /* dilation on an axis with more than one tap */
  KD_HAS_OVERHANG,      /* ceil mode adds a window */
  KD_HAS_DROPPED,       /* last_window matters */
  KD_HAS_EMPTY_TENSOR,  /* n or c is 0 */
  KD_HAS_NO_WINDOWS,    /* an axis is too short for one */
  KD_HAS_EMPTY_WINDOW,  /* a window holds only padding */
  KD_HAS_ONE_TAP,       /* the kernel is 1 on every axis */
  KD_HAS_LONG_KERNEL,   /* more than 3 taps on an axis */
  KD_HAS_MANY_TAPS,     /* more than 32 in all */
  KD_HAS_KERNEL_PAST,   /* the span exceeds the size */
  KD_HAS_STRIDE,        /* above 1 */
  KD_HAS_OVERLAP,       /* stride below span */
  KD_HAS_GAPS,          /* stride above span */
  KD_HAS_BATCH,         /* n above 1 */
  KD_HAS_CHANNELS,      /* c above 1 */
  KD_HAS_MANY_CHANNELS, /* c of 4 or more */
  KD_HAS_CHANNEL_TAIL,  /* c is no multiple of 4 */
  KD_HAS_OBLONG,        /* sizes differ between axes */
  KD_HAS_LONG_AXIS,     /* a size of 16 or more */
  KD_HAS_LARGE,         /* 2^15 elements or more, or an attribute as large; huge cases too */
  KD_HAS_OFFSET,        /* a tensor lies some elements off a page's start */
  KD_HAS_SHARED,        /* an input has a stride of 0 */
  KD_HAS_MIXING,        /* a group has more than one channel */
  KD_HAS_FILTERS,       /* a group has more than one filter */
  KD_HAS_MANY_FILTERS,  /* m of 4 or more */
  KD_HAS_FILTER_TAIL,   /* m is no multiple of 4 */
  KD_HAS_LAPS,          /* a border needs more cells than its axis has */
  KD_HAS_OUTER_PADS,    /* a border along n or c */
  KD_HAS_LOPSIDED,      /* the borders of an axis differ */
  KD_HAS_WINDOWS,       /* adaptive or depth pooling is not global */
  KD_HAS_RAGGED,        /* out does not divide the size */
  KD_HAS_UPSAMPLING,    /* out exceeds the size */
  KD_HAS_INVALID,
  /* A formula's own, each counted as it declares them. */
  KD_FIRST_SIZE,                                             /* above 1 */
  KD_FIRST_LONG_SIZE = KD_FIRST_SIZE + KD_FEATURED_SIZES,    /* above KD_SHORT_SIZE */
  KD_FIRST_OPERAND = KD_FIRST_LONG_SIZE + KD_FEATURED_SIZES, /* an optional one is there */
  KD_FIRST_SETTING = KD_FIRST_OPERAND + KD_OPERANDS,         /* an attribute is not its default */
  KD_HAS_SEQUENCE = KD_FIRST_SETTING + KD_NAMED_ATTRIBUTES,  /* repeat above 1, or more calls */
  KD_HAS_OPERATOR, /* every call has it, and it stands for the call's operator */
  /* The inputs' values. */
  KD_HAS_NAN,
  KD_HAS_INFINITY,
  KD_HAS_NEGATIVE_INFINITY,
  KD_HAS_EXTREME, /* a float past 2^127, or within a factor of 2 of its type's end; a wide integer
                     that f32 cannot hold; a signed type's lowest value; for a formula, any finite
                     value that is not ordinary */
  KD_HAS_SUBNORMAL,
  KD_HAS_NEGATIVE,
  KD_FEATURES
} kd_feature;

__extension__ typedef unsigned __int128 kd_features;
_Static_assert(KD_FEATURES < 128, "each feature is a bit");

#define KD_BIT(feature) ((kd_features)1 << (feature))
#define KD_BITS(first, end) (KD_BIT(end) - KD_BIT(first))
#define KD_DTYPE_BIT(dtype) KD_BIT(KD_FIRST_DTYPE + (dtype)-1)
#define KD_LAYOUT_BIT(layout) KD_BIT(KD_FIRST_LAYOUT + (layout)-1)
#define KD_RANK_BIT(rank) KD_BIT(KD_FIRST_RANK + (rank)-1)

#define KD_MODE_BIT(mode) KD_BIT(KD_FIRST_MODE + (mode)-1)

#define KD_ALL_FEATURES KD_BITS(0, KD_FEATURES)
#define KD_ALL_DTYPES KD_BITS(KD_FIRST_DTYPE, KD_FIRST_LAYOUT)
#define KD_ALL_LAYOUTS KD_BITS(KD_FIRST_LAYOUT, KD_FIRST_RANK)
#define KD_ALL_RANKS KD_BITS(KD_FIRST_RANK, KD_HAS_EXCLUDE_PAD)
#define KD_ALL_DIVISORS KD_BITS(KD_HAS_EXCLUDE_PAD, KD_FIRST_MODE)
#define KD_ALL_MODES KD_BITS(KD_FIRST_MODE, KD_HAS_PADDING)
#define KD_FLOATS KD_BITS(KD_FIRST_DTYPE, KD_FIRST_DTYPE + KD_BF16)
#define KD_OWN_FEATURES KD_BITS(KD_FIRST_SIZE, KD_HAS_SEQUENCE)
#define KD_LONG_SIZES KD_BITS(KD_FIRST_LONG_SIZE, KD_FIRST_OPERAND)
#define KD_GROUPED KD_BITS(0, KD_HAS_PADDING)
#define KD_OPTIONAL KD_BITS(KD_HAS_PADDING, KD_HAS_EXPLICIT)
#define KD_OFFERABLE (KD_GROUPED | KD_OPTIONAL)
/* A target may answer a call with one of these before it looks at the rest, which it may not take.
 */
#define KD_TRIVIAL                                                                                 \
  (KD_BIT(KD_HAS_INVALID) | KD_BIT(KD_HAS_EMPTY_TENSOR) | KD_BIT(KD_HAS_NO_WINDOWS))
#define KD_VALUE_FEATURES KD_BITS(KD_HAS_NAN, KD_FEATURES)

#define KD_ODD_VALUES KD_BITS(KD_HAS_NAN, KD_HAS_NEGATIVE)
#define KD_NONFINITE KD_BITS(KD_HAS_NAN, KD_HAS_EXTREME)

/* How hard a case's values are. A set of them has a bit for each. */
typedef enum { KD_ORDINARY, KD_EXTREME_TIER, KD_NONFINITE_TIER, KD_TIERS } kd_tier;

extern const char *const kd_tier_names[KD_TIERS];

/* A formula's ordinary values are 0, or between these in magnitude. */
#define KD_LEAST_ORDINARY 0x1p-12
#define KD_MOST_ORDINARY 16

static inline kd_tier kd_tier_of(kd_features features) {
  return features & KD_NONFINITE    ? KD_NONFINITE_TIER
         : features & KD_ODD_VALUES ? KD_EXTREME_TIER
                                    : KD_ORDINARY;
}

static inline bool kd_has(kd_features features, kd_feature feature) {
  return features >> feature & 1;
}
static inline kd_features kd_bit_if(bool condition, kd_feature feature) {
  return condition ? KD_BIT(feature) : 0;
}
static inline bool kd_within(kd_features some, kd_features all) { return (some & ~all) == 0; }
static inline int kd_count_features(kd_features features) {
  return __builtin_popcountll((uint64_t)features) +
         __builtin_popcountll((uint64_t)(features >> 64));
}
/* What a call with these features shows a target to take. */
static inline kd_features kd_shown_by(kd_features features) {
  return features & KD_TRIVIAL ? features & (KD_TRIVIAL | KD_BIT(KD_HAS_EMPTY)) : features;
}
/* The lowest feature of a set that is not empty. */
static inline kd_feature kd_first_feature(kd_features features) {
  return (kd_feature)kd_count_features((features & -features) - 1);
}
/* The bit of one feature of a set, counting from 0. */
static inline kd_features kd_nth_feature(kd_features features, int64_t n) {
  while (n-- > 0) features &= features - 1;
  return features & -features;
}
#define KD_EACH_FEATURE(feature, features)                                                         \
  for (kd_features feature##s_left = (features), feature;                                          \
       feature##s_left && ((feature) = kd_first_feature(feature##s_left), true);                   \
       feature##s_left &= feature##s_left - 1)

/* The group that a feature is in, or nothing. */
kd_features kd_group_of(kd_feature feature);

/* What a call needs besides, in order for an offered feature to make any difference. */
kd_features kd_evidence_for(kd_feature feature);

/* The features that a call of this operator can have. */
kd_features kd_features_for(kd_op op);
kd_features kd_features_for_all(kd_op_set ops);

/* They are the same under either last_window: a window that `keep` adds is the target's choice. */
kd_features kd_shape_features(const kd_shape *shape);
kd_features kd_number_features(kd_op op, kd_dtype dtype, uint64_t bits);
kd_features kd_value_features(const kd_case *call);
kd_features kd_case_features(const kd_case *call);
kd_features kd_sequence_features(const kd_sequence *sequence);

/* One word, as in `offers`; and words that follow "every call with". The operator names its own
 * features, and may be 0 for the others. The text lasts until the next call. */
const char *kd_feature_word(kd_op op, kd_feature feature);
const char *kd_feature_phrase(kd_op op, kd_feature feature);
/* What a target takes if its `offers` names one of KD_OPTIONAL. */
const char *kd_feature_allows(kd_feature feature);
/* KD_FEATURES if there is none of that name. */
kd_feature kd_feature_named(kd_op op, const char *word);
/* Writes the words, with spaces between them. */
void kd_print_features(FILE *out, kd_op op, kd_features features);

/* A call is offered if its operator is, and all of its features. */
typedef struct {
  kd_op_set named, promised; /* the second are those with no "?" after them */
  kd_features features;
} kd_offers;

bool kd_parse_offers(const char *text, kd_offers *offers, kd_error *error);
/* The words of `offers` for these calls. */
void kd_print_offers(FILE *out, kd_op_set ops, kd_features features);

/* Whether a target may answer this valid call with KD_INVALID. */
bool kd_may_be_refused(const kd_shape *shape);
/* A huge call that reads or writes much of its tensors, and so takes any kernel many seconds. */
bool kd_is_huge_and_dense(const kd_shape *shape);

#endif
