/* Cuts a slab into runs of windows that have one shape.
 *
 * Along an axis, the windows that lie wholly within the input form one segment, and each window
 * that the input's edge clips is a segment of its own. One segment of each axis, over the slab's
 * channels, is a box of like windows. Its runs lie along the side that vectorises best, which is
 * the only place where layouts differ. */
#include "cpu.h"

typedef struct segment {
  int64_t first, windows;
  int64_t cell;        /* of the first window's first tap on the input */
  int64_t taps;        /* on the input */
  int64_t padded_taps; /* on the input or its padding */
} segment;

typedef struct side {
  int64_t windows;
  cpu_place step;
} side;

/* The segment that begins at window `first`, cut to at most `limit` windows. */
static segment segment_at(const cpu_axis *axis, int64_t first, int64_t limit) {
  const int64_t start = first * axis->stride - axis->before;
  if (first >= axis->inner_begin && first < axis->inner_end)
    return (segment){first, cpu_min(axis->inner_end - first, limit), start, axis->kernel,
                     axis->kernel};
  const int64_t begin = cpu_max(cpu_divide_up(-start, axis->dilation), 0);
  const int64_t end = cpu_min(cpu_divide_up(axis->size - start, axis->dilation), axis->kernel);
  const int64_t padded_end = cpu_divide_up(axis->size + axis->after - start, axis->dilation);
  return (segment){first, 1, start + begin * axis->dilation, cpu_max(end - begin, 0),
                   cpu_min(padded_end, axis->kernel)};
}

static void advance(cpu_place *place, const cpu_place *step, int64_t times) {
  place->x += step->x * times;
  place->pooled += step->pooled * times;
  place->argmax += step->argmax * times;
  place->channel += step->channel * times;
  place->cell += step->cell * times;
}

/* A move along one axis, by some cells of the input and some windows of the output. */
static cpu_place move(const cpu_place *stride, int64_t cells, int64_t windows) {
  return (cpu_place){.x = stride->x * cells,
                     .cell = stride->cell * cells,
                     .pooled = stride->pooled * windows,
                     .argmax = stride->argmax * windows};
}

/* Where a window's rows follow one another without a gap, as in global pooling, they are one. */
static void join_rows(cpu_taps *taps) {
  for (int a = HEIGHT; a >= DEPTH; a--) {
    const int64_t length = taps->count[WIDTH];
    if (length == 1) {
      taps->x_step[WIDTH] = taps->x_step[a];
      taps->cell_step[WIDTH] = taps->cell_step[a];
    } else if (taps->x_step[a] != length * taps->x_step[WIDTH] ||
               taps->cell_step[a] != length * taps->cell_step[WIDTH]) {
      return;
    }
    taps->count[WIDTH] *= taps->count[a];
    taps->count[a] = 1;
  }
}

static cpu_taps taps_of(const cpu_plan *plan, const segment box[AXES]) {
  cpu_taps taps = {.total = 1, .divisor = 1};
  for (int a = 0; a < AXES; a++) {
    if (box[a].taps == 0) return (cpu_taps){.divisor = 1};
    const int64_t gap = box[a].taps > 1 ? plan->axis[a].dilation : 0;
    taps.count[a] = box[a].taps;
    taps.x_step[a] = plan->stride[a].x * gap;
    taps.cell_step[a] = plan->stride[a].cell * gap;
    taps.x_reach += (box[a].taps - 1) * taps.x_step[a];
    taps.cell_reach += (box[a].taps - 1) * taps.cell_step[a];
    taps.total *= box[a].taps;
    taps.divisor *= (double)(plan->count_pad ? box[a].padded_taps : box[a].taps);
  }
  join_rows(&taps);
  return taps;
}

/* A rough rank for filling vectors from `count` elements that lie `step` apart. */
static int64_t merit(int64_t count, int64_t step) {
  enum { TYPICAL_LANES = 8, LOAD_OVER_GATHER = 4 };
  return cpu_min(count, TYPICAL_LANES) * (step == 1 || step == 2 ? LOAD_OVER_GATHER : 1);
}

static side side_of(const cpu_plan *plan, const segment box[AXES], int a, bool has_taps) {
  const int64_t cells = has_taps && box[a].windows > 1 ? plan->axis[a].stride : 0;
  return (side){box[a].windows, move(&plan->stride[a], cells, 1)};
}

static void walk_box(const cpu_plan *plan, cpu_slab *slab, const segment box[AXES]) {
  cpu_run run = {.taps = taps_of(plan, box)};
  const bool has_taps = run.taps.total > 0;
  cpu_place corner = slab->origin;
  for (int a = 0; a < AXES; a++) {
    const cpu_place offset = move(&plan->stride[a], has_taps ? box[a].cell : 0, box[a].first);
    advance(&corner, &offset, 1);
  }
  if (!has_taps) corner.cell = -1;

  const side sides[] = {{slab->channels, plan->channel_stride},
                        side_of(plan, box, HEIGHT, has_taps),
                        side_of(plan, box, WIDTH, has_taps)};
  int along = 0;
  for (int s = 1; s < 3; s++)
    if (merit(sides[s].windows, sides[s].step.x) > merit(sides[along].windows, sides[along].step.x))
      along = s;
  run.windows = sides[along].windows;
  run.step = sides[along].step;
  /* Within a window, a vector must be folded at the end: that pays only for long rows of taps. */
  run.within =
      merit(run.taps.count[WIDTH] / 4, run.taps.x_step[WIDTH]) > merit(run.windows, run.step.x);

  const side *outer = &sides[along == 0 ? 1 : 0], *inner = &sides[along == 2 ? 1 : 2];
  for (int64_t i = 0; i < outer->windows; i++, advance(&corner, &outer->step, 1)) {
    run.at = corner;
    for (int64_t j = 0; j < inner->windows; j++, advance(&run.at, &inner->step, 1))
      plan->kernel(slab, &run);
  }
}

/* The inner segment goes first: it reads memory in order, and leaves the edges in the cache. */
static void walk_width(const cpu_plan *plan, cpu_slab *slab, segment box[AXES]) {
  const cpu_axis *axis = &plan->axis[WIDTH];
  for (int64_t done = 0; done < axis->windows; done += box[WIDTH].windows) {
    box[WIDTH] = segment_at(axis, (axis->inner_begin + done) % axis->windows, INT64_MAX);
    walk_box(plan, slab, box);
  }
}

void cpu_walk(const cpu_plan *plan, cpu_slab *slab) {
  segment box[AXES];
  for (int64_t d = 0; d < plan->axis[DEPTH].windows; d++) {
    box[DEPTH] = segment_at(&plan->axis[DEPTH], d, 1);
    for (int64_t h = 0; h < plan->axis[HEIGHT].windows; h += box[HEIGHT].windows) {
      box[HEIGHT] = segment_at(&plan->axis[HEIGHT], h, plan->by_rows ? 1 : INT64_MAX);
      walk_width(plan, slab, box);
    }
  }
}
