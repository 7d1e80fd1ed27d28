/* The distributions of values that inputs are filled with. */
#ifndef KD_GEN_DISTRIBUTIONS_H
#define KD_GEN_DISTRIBUTIONS_H

#include "case/case.h"
#include "gen/draw.h"

/* What a distribution is good for. Each has one or more of these. */
typedef enum {
  KD_PLAIN = 1,      /* ordinary numbers, which show a wrong cell */
  KD_BELOW_ZERO = 2, /* these show a wrong starting value */
  KD_TYING = 4,
  KD_WITH_NAN = 8,
  KD_EXTREME = 16,     /* infinities, the ends of the type, subnormals */
  KD_SUMMING = 32,     /* these strain an accumulator */
  KD_IDENTIFYING = 64, /* as dy: a sum tells which terms went into it */
  KD_FACTORS = 128 /* all different, of full precision, and too small for a product to overflow */
} kd_theme;

enum { KD_ANY_THEME = 63, KD_ALL_THEMES = 2 * KD_FACTORS - 1 };

/* Fills `values`, which must be dense, from distributions that have one of `themes` and suit its
 * type. `plane` is how many elements in a row belong to one channel. */
void kd_fill_values(kd_draw *draw, unsigned themes, int64_t plane, kd_values *values);

/* Gives a call, of which only the shape need be set, all of its inputs. `themes` are those of its
 * main input: x, or else dy. */
void kd_fill_inputs(kd_draw *draw, unsigned themes, kd_case *call);

#endif
