/* A shape being drawn, and the steps that recipes are made of. Private to gen/. */
#ifndef KD_GEN_DRAFT_H
#define KD_GEN_DRAFT_H

#include "gen/shapes.h"

typedef struct {
  kd_draw *draw;
  kd_scope scope;
  int64_t focus;
  kd_shape shape; /* a recipe gets it with its operator, type, layout and rank */
  kd_recipe recipe;
  bool square;     /* every axis has the same window */
  bool other_rank; /* a padded tensor is to have KD_OTHER_RANK */
  int64_t extent;  /* above 0: what one strided tensor is to span */
} kd_draft;

static inline bool kd_may_draw(const kd_draft *draft, kd_feature feature) {
  return kd_has(draft->scope.allowed, feature);
}
static inline bool kd_wants(const kd_draft *draft, kd_feature feature) {
  return kd_has(draft->scope.wanted, feature);
}
/* Whether to give the shape a feature: once in `odds` where the scope leaves it open. */
static inline bool kd_opts_for(kd_draft *draft, kd_feature feature, int odds) {
  const bool drawn = kd_one_in(draft->draw, odds);
  return kd_may_draw(draft, feature) && (drawn || kd_wants(draft, feature));
}
static inline bool kd_is_large(const kd_draft *draft) { return draft->recipe >= KD_PAST_16_BITS; }
static inline int kd_last_axis(const kd_draft *draft) { return draft->shape.window.rank - 1; }

/* window.c. Taps come first, then padding, then sizes. */
/* Kernel, stride and dilation; with `usual`, of a kind that has a fast path. Decides `square`. */
void kd_draw_taps(kd_draft *draft, bool usual);
/* Sets an attribute on one axis, or on all of a square window. */
void kd_set_attribute(kd_draft *draft, kd_attribute attribute, int axis, int64_t value);
/* The pads, ceil mode and the divisor. */
void kd_draw_padding(kd_draft *draft);
/* Sizes an axis for about that many windows, of which the last often just fits or just misses. */
void kd_fit_windows(kd_draft *draft, int axis, int64_t windows);
/* Gives every axis 1 to `most` windows. */
void kd_fit_few_windows(kd_draft *draft, int64_t most);
/* Makes the input as large as the kernel, and no larger. */
void kd_make_global(kd_draft *draft);

/* constraint.c. Changes a resolved shape as little as it must to fit the scope's constraint. */
void kd_apply_constraint(kd_draft *draft);

/* storage.c */
void kd_draw_storage(kd_draft *draft);
/* Moves a strided tensor's slices apart until it spans `extent` elements. */
void kd_stretch_storage(kd_draft *draft, int64_t extent);
void kd_stretch_operand(kd_shape *shape, kd_operand operand, int64_t extent);

/* The recipes: small.c, layer.c and large.c. Each draws a pooling window, and leaves storage to its
 * caller. */
void kd_draw_tiny(kd_draft *draft);
void kd_draw_channel_edge(kd_draft *draft);
void kd_draw_size_edge(kd_draft *draft);
void kd_draw_batch_edge(kd_draft *draft);
void kd_draw_big_window(kd_draft *draft);
void kd_draw_far_taps(kd_draft *draft);
void kd_draw_tiles(kd_draft *draft);
void kd_draw_nothing(kd_draft *draft);
/* One of stride, dilation and pad is `length` or a little more. */
void kd_draw_long_attribute(kd_draft *draft, int64_t length);

void kd_draw_layer(kd_draft *draft);
void kd_draw_full_layer(kd_draft *draft);

/* The least number whose `degree`th power is at least `product`. */
int64_t kd_root_above(int64_t product, int degree);
void kd_draw_past_16_bits(kd_draft *draft);
void kd_draw_past_24_bits(kd_draft *draft);
void kd_draw_large_attribute(kd_draft *draft);
void kd_draw_large_window(kd_draft *draft);
void kd_draw_many_windows(kd_draft *draft);
void kd_draw_million_windows(kd_draft *draft);
void kd_draw_past_31_bits(kd_draft *draft);
void kd_draw_past_32_bits(kd_draft *draft);
void kd_draw_dense_past_31_bits(kd_draft *draft);
void kd_draw_full_grid(kd_draft *draft);

/* What a family other than pooling adds to the generator. Each is one file. */
typedef struct {
  /* Turns the pooling shape that a recipe drew into one of its own, with the same kind of edge. */
  void (*adapt)(kd_draft *draft);
  /* Changes one of its own attributes. The shape may come out invalid. */
  void (*vary)(kd_draft *draft);
  bool has_window;
  int more_work; /* than a recipe allows, in bits */
} kd_family_draws;

extern const kd_family_draws kd_conv_draws, kd_pad_draws, kd_adaptive_draws, kd_depth_draws;

static inline const kd_family_draws *kd_draws_for(kd_op op) {
  static const kd_family_draws pooling = {.has_window = true};
  static const kd_family_draws *const draws[KD_FAMILIES] = {&pooling, &kd_conv_draws, &kd_pad_draws,
                                                            &kd_adaptive_draws, &kd_depth_draws};
  return draws[kd_ops[op].family];
}

/* Gives each spatial axis's number of windows, at least 1, and puts the window back to one tap. */
void kd_take_window(kd_draft *draft, int64_t windows[KD_MAX_SPATIAL]);

#endif
