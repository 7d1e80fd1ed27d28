/* The distributions that a formula's inputs are filled with, a line at a time. */
#ifndef KD_GEN_FORMULA_LINES_H
#define KD_GEN_FORMULA_LINES_H

#include "case/feature.h"

/* What a line is for: one of the tiers, or being unremarkable beside an input that is not. */
enum { KD_PLAIN_LINE = KD_TIERS, KD_UNIFORM_LINE, KD_EXACT_LINE, KD_LONG_SUM, KD_LINE_USES };

typedef struct {
  kd_dtype dtype;
  int64_t length;
  int use;
  int64_t run; /* so many lines in a row have one distribution, with the same settings */
  bool alike;  /* and so have all runs */
  uint64_t settings, random; /* seeds: of a distribution's choices, and of its elements' */
} kd_lines;

/* Writes `count` lines, one after another, and moves the seeds on. */
void kd_draw_lines(kd_lines *lines, int64_t count, double *numbers);

/* In a line of that length: the ends, the sides of a tile's boundary, or anywhere. */
int64_t kd_telling_place(uint64_t *random, int64_t length);

#endif
