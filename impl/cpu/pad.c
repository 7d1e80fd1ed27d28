/* Padding and its gradient, a line at a time along the axis that is innermost in the output. */
#include <inttypes.h>
#include <string.h>

#include "../answer.h"
#include "cpu.h"

/* A longer line is cut into parts, which threads share and whose sums fit on the stack. */
enum { PART_CELLS = 2048 };

typedef struct border_axis {
  int64_t size, before, padded;
  int64_t step, padded_step; /* in bytes: of x or dx, and of y or dy */
} border_axis;

typedef struct job {
  const cpu_kernels *kernels;
  kd_border_mode mode;
  bool gradient;
  char *plain, *padded;
  const char *value;
  int last;
  border_axis axis[KD_MAX_RANK]; /* outermost first */
} job;

/* Places of a padded axis that copy the cells `cell`, cell + direction... or the value, at -1. */
typedef struct stretch {
  int64_t cell, direction, length;
} stretch;

static int64_t modulo(int64_t a, int64_t b) { return a - cpu_divide_down(a, b) * b; }

/* The distance at which a border's pattern repeats, where it is neither constant nor the edge. */
static int64_t period_of(kd_border_mode mode, int64_t size) {
  return mode == KD_WRAP ? size : mode == KD_SYMMETRIC ? 2 * size : cpu_max(2 * size - 2, 1);
}

/* Where the mirror image of a cell lies in a period. It has none if that is below the size. */
static int64_t mirror_of(kd_border_mode mode, int64_t size, int64_t cell) {
  return period_of(mode, size) - cell - (mode == KD_SYMMETRIC);
}

/* The stretch that starts at a place. Its length may pass the end of the padded axis. */
static stretch stretch_at(kd_border_mode mode, const border_axis *axis, int64_t place) {
  const int64_t size = axis->size, cell = place - axis->before;
  if (cell >= 0 && cell < size) return (stretch){cell, 1, size - cell};
  if (mode == KD_CONSTANT || mode == KD_EDGE || size == 1)
    return (stretch){mode == KD_CONSTANT ? -1 : cpu_clamp(cell, 0, size - 1), 0,
                     cell < 0 ? -cell : axis->padded - place};
  const int64_t period = period_of(mode, size), phase = modulo(cell, period);
  if (phase < size) return (stretch){phase, 1, size - phase};
  return (stretch){mirror_of(mode, size, phase), -1, period - phase};
}

/* The first place from `place` on that copies a cell. It is past the padded axis if none does. */
static int64_t next_copy(kd_border_mode mode, const border_axis *axis, int64_t cell,
                         int64_t place) {
  const int64_t own = axis->before + cell;
  if (mode == KD_CONSTANT || mode == KD_EDGE) {
    const bool spreads = mode == KD_EDGE && (place < own ? cell == 0 : cell == axis->size - 1);
    return spreads ? place : place <= own ? own : axis->padded;
  }
  const int64_t period = period_of(mode, axis->size), straight = modulo(own - place, period);
  if (mode == KD_WRAP) return place + straight;
  return place + cpu_min(straight,
                         modulo(axis->before + mirror_of(mode, axis->size, cell) - place, period));
}

static inline void copy_each(char *to, int64_t to_step, const char *from, int64_t from_step,
                             int64_t count, size_t size) {
  for (int64_t i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, size);
}

static void copy_cells(char *to, int64_t to_step, const char *from, int64_t from_step,
                       int64_t count, int64_t size) {
  if (to_step == size && from_step == size) {
    memcpy(to, from, count * size);
    return;
  }
  switch (size) {
  case 1: copy_each(to, to_step, from, from_step, count, 1); break;
  case 2: copy_each(to, to_step, from, from_step, count, 2); break;
  case 4: copy_each(to, to_step, from, from_step, count, 4); break;
  default: copy_each(to, to_step, from, from_step, count, 8); break;
  }
}

/* Writes the line of y that `index` names, from its place index[last] up to `end`. */
static void pad_part(const job *work, const int64_t *index, int64_t end) {
  const border_axis *inner = &work->axis[work->last];
  const char *from = work->plain;
  char *to = work->padded;
  bool outside = false;
  for (int i = 0; i < work->last; i++) {
    const int64_t cell = stretch_at(work->mode, &work->axis[i], index[i]).cell;
    outside |= cell < 0;
    from += cpu_max(cell, 0) * work->axis[i].step;
    to += index[i] * work->axis[i].padded_step;
  }
  for (int64_t place = index[work->last]; place < end;) {
    const stretch part = outside ? (stretch){-1, 0, end} : stretch_at(work->mode, inner, place);
    const int64_t count = cpu_min(part.length, end - place);
    copy_cells(to + place * inner->padded_step, inner->padded_step,
               part.cell < 0 ? work->value : from + part.cell * inner->step,
               part.direction * inner->step, count, work->kernels->element_size);
    place += count;
  }
}

/* Adds a line of dy to the sums of the cells from `first` up to `end`. */
static void fold_line(const job *work, const char *dy, int64_t first, int64_t end, char *sums) {
  const cpu_kernels *kernels = work->kernels;
  const border_axis *inner = &work->axis[work->last];
  const int64_t step = inner->padded_step / kernels->element_size;
  for (int64_t place = 0, count; place < inner->padded; place += count) {
    const stretch part = stretch_at(work->mode, inner, place);
    count = cpu_min(part.length, inner->padded - place);
    const int64_t far = part.cell + (count - 1) * part.direction;
    const int64_t low = cpu_max(cpu_min(part.cell, far), first);
    const int64_t cells = cpu_min(cpu_max(part.cell, far) + 1, end) - low;
    if (cells <= 0) continue;
    const char *from = dy + (place + (low - part.cell) * part.direction) * inner->padded_step;
    for (int64_t copy = 0; copy < (part.direction ? 1 : count); copy++)
      kernels->add_line(sums + (low - first) * kernels->lane_size, from + copy * inner->padded_step,
                        part.direction * step, cells);
  }
}

/* Does so for every line that copies the one at `index`, along the axes from i on. */
static void fold_copies(const job *work, const int64_t *index, int i, const char *dy, int64_t end,
                        char *sums) {
  if (i == work->last) {
    fold_line(work, dy, index[i], end, sums);
    return;
  }
  const border_axis *axis = &work->axis[i];
  for (int64_t place = 0; (place = next_copy(work->mode, axis, index[i], place)) < axis->padded;
       place++)
    fold_copies(work, index, i + 1, dy + place * axis->padded_step, end, sums);
}

/* Writes the line of dx that `index` names, from its cell index[last] up to `end`. */
static void unpad_part(const job *work, const int64_t *index, int64_t end) {
  const cpu_kernels *kernels = work->kernels;
  const int64_t count = end - index[work->last];
  double sums[PART_CELLS];
  memset(sums, 0, count * kernels->lane_size);
  fold_copies(work, index, 0, work->padded, end, (char *)sums);
  char *dx = work->plain;
  for (int i = 0; i <= work->last; i++) dx += index[i] * work->axis[i].step;
  kernels->store_line(dx, work->axis[work->last].step / kernels->element_size, sums, count);
}

static int64_t output_length(const job *work, int i) {
  return work->gradient ? work->axis[i].size : work->axis[i].padded;
}

static bool pad_lot(const void *context, int lot, int lots) {
  const job *work = context;
  const int last = work->last;
  const int64_t length = output_length(work, last), per_line = cpu_divide_up(length, PART_CELLS);
  int64_t index[KD_MAX_RANK] = {0}, parts = per_line;
  for (int i = 0; i < last; i++) parts *= output_length(work, i);
  const int64_t first = parts * lot / lots;
  index[last] = first % per_line * PART_CELLS;
  for (int64_t i = last - 1, line = first / per_line; i >= 0; line /= output_length(work, i--))
    index[i] = line % output_length(work, i);
  for (int64_t part = first; part < parts * (lot + 1) / lots; part++) {
    const int64_t end = cpu_min(index[last] + PART_CELLS, length);
    (work->gradient ? unpad_part : pad_part)(work, index, end);
    index[last] = end;
    for (int i = last; i > 0 && index[i] == output_length(work, i); i--) {
      index[i] = 0;
      index[i - 1]++;
    }
  }
  return true;
}

static kd_status padded_sizes(const kd_call *call, int64_t *size) {
  const kd_tensor *plain = cpu_input_of(call);
  const kd_border *border = &call->border;
  if (border->mode < KD_CONSTANT || border->mode > KD_WRAP)
    return impl_refuse(call, KD_INVALID, "there is no border mode %d", border->mode);
  for (int i = 0; i < plain->rank; i++) {
    if (border->before[i] < 0 || border->after[i] < 0)
      return impl_refuse(call, KD_INVALID, "axis %d has a negative border", i);
    size[i] = border->before[i] + plain->size[i] + border->after[i];
    if (plain->size[i] == 0 && size[i] > 0 && border->mode != KD_CONSTANT)
      return impl_refuse(call, KD_INVALID, "axis %d has no cell for its border to copy", i);
  }
  return KD_OK;
}

static int64_t output_step(const job *work, const border_axis *axis) {
  return work->gradient ? axis->step : axis->padded_step;
}

/* Leaves out axes of one cell, and puts the others in the order of the output's memory. */
static void add_axis(job *work, border_axis axis) {
  if (axis.size == 1 && axis.padded == 1) return;
  int place = ++work->last;
  for (; place > 0 && output_step(work, &work->axis[place - 1]) < output_step(work, &axis); place--)
    work->axis[place] = work->axis[place - 1];
  work->axis[place] = axis;
}

/* An innermost axis without a border joins the next, where that makes no difference. */
static void lengthen_lines(job *work) {
  for (; work->last > 0; work->last--) {
    const border_axis *inner = &work->axis[work->last];
    border_axis *outer = &work->axis[work->last - 1];
    const bool mirrors =
        work->mode != KD_CONSTANT && work->mode != KD_WRAP && outer->padded != outer->size;
    if (mirrors || inner->padded != inner->size || outer->step != inner->step * inner->size ||
        outer->padded_step != inner->padded_step * inner->size)
      return;
    *outer = (border_axis){outer->size * inner->size, outer->before * inner->size,
                           outer->padded * inner->size, inner->step, inner->padded_step};
  }
}

static kd_status pad(const kd_call *call, const cpu_kernels *kernels, cpu_settings settings) {
  const kd_tensor *plain = cpu_input_of(call), *padded = cpu_result_of(call);
  const int64_t bytes = kernels->element_size;
  int64_t size[KD_MAX_RANK] = {0};
  const kd_status status = padded_sizes(call, size);
  if (status != KD_OK) return status;
  job work = {kernels,
              call->border.mode,
              call->op == KD_PAD_GRAD,
              plain->data,
              padded->data,
              call->value.data,
              .last = -1,
              .axis[0] = {1, 0, 1, bytes, bytes}};
  for (int i = 0; i < plain->rank; i++) {
    if (padded->size[i] != size[i])
      return impl_refuse(call, KD_INVALID,
                         "axis %d is padded to %" PRId64 ", but y or dy holds %" PRId64, i, size[i],
                         padded->size[i]);
    add_axis(&work, (border_axis){plain->size[i], call->border.before[i], size[i],
                                  plain->stride[i] * bytes, padded->stride[i] * bytes});
  }
  if (cpu_elements_of(work.gradient ? plain : padded) == 0) return KD_OK;
  work.last = (int)cpu_max(work.last, 0);
  lengthen_lines(&work);
  cpu_in_parallel(pad_lot, &work, settings.threads);
  return KD_OK;
}

const cpu_family cpu_padding = {pad, padded_sizes};
