#include "check/findings/draw.h"

#include <inttypes.h>
#include <stdlib.h>

#include "case/reshape.h"
#include "worker/judge.h"

enum { LABEL = 9, MOST_ALONG = 8, MOST_SLICES = 3, CELL_SIZE = 96 };

typedef struct drawing drawing;

/* The places from `first` up to `end` along each axis that is drawn. */
typedef struct {
  int64_t first[KD_MAX_SPATIAL], end[KD_MAX_SPATIAL];
  bool cut; /* there is more than it shows */
} box;

struct drawing {
  FILE *out;
  kd_reference reference;
  const kd_verdict *verdict;
  int first, last;         /* of the tensors' axes that are drawn; the last counts from the first */
  int64_t centre[KD_AXES]; /* the wrong element */
  kd_frame frame;          /* its window, if it has one */
  kd_operand input;        /* the one being drawn */
  int64_t terms;           /* so far */
  int least_width;         /* of a cell, so that what came stands over what was allowed */
};

typedef void cell_writer(drawing *d, const int64_t at[KD_MAX_SPATIAL], char text[CELL_SIZE]);

static void print_cells(drawing *d, const box *b, cell_writer *write, int *width, bool measuring) {
  const int last = d->last;
  int64_t size[KD_AXES] = {1, 1}, count = 1;
  for (int axis = 0; axis < KD_MAX_SPATIAL; axis++)
    count *= size[KD_SPATIAL + axis] = b->end[axis] - b->first[axis];
  for (int64_t place = 0; place < count; place++) {
    int64_t step[KD_AXES], at[KD_MAX_SPATIAL];
    char text[CELL_SIZE];
    kd_unravel(size, place, step);
    for (int axis = 0; axis < KD_MAX_SPATIAL; axis++)
      at[axis] = b->first[axis] + step[KD_SPATIAL + axis];
    write(d, at, text);
    *width = (int)kd_max(*width, (int64_t)strlen(text));
    if (measuring) continue;
    const bool new_row = place > 0 && step[KD_SPATIAL + last] == 0;
    const bool new_slice = new_row && last == 2 && step[KD_SPATIAL + 1] == 0;
    if (new_row) fprintf(d->out, "%s\n%*s", new_slice ? "\n" : "", LABEL, "");
    fprintf(d->out, "%s%*s", place > 0 && !new_row ? "  " : "", *width, text);
  }
}

static void print_grid(drawing *d, const char *label, const box *b, cell_writer *write) {
  int width = d->least_width;
  print_cells(d, b, write, &width, true);
  fprintf(d->out, "%-*s", LABEL, label);
  print_cells(d, b, write, &width, false);
  fputs(b->cut ? "  ...\n" : "\n", d->out);
}

static void number(const kd_values *values, int64_t element, char text[CELL_SIZE]) {
  kd_number_text(values->dtype, kd_bits(values, element), text);
}

static void write_tap(drawing *d, const int64_t at[KD_MAX_SPATIAL], char text[CELL_SIZE]) {
  const kd_tap tap = kd_tap_at(&d->frame, at);
  snprintf(text, CELL_SIZE, "pad");
  if (tap.valid) number(&d->reference.call->values[KD_X], d->frame.base + tap.cell, text);
}

static void write_index(drawing *d, const int64_t at[KD_MAX_SPATIAL], char text[CELL_SIZE]) {
  const kd_tap tap = kd_tap_at(&d->frame, at);
  snprintf(text, CELL_SIZE, "pad");
  if (tap.valid)
    snprintf(text, CELL_SIZE, "%" PRId64,
             kd_index_of_cell(&d->frame, d->reference.rules.of[KD_INDEX], tap.cell));
}

static int64_t most_along(const drawing *d, int axis) {
  return d->last == 2 && axis == 0 ? MOST_SLICES : MOST_ALONG;
}

static void draw_window(drawing *d) {
  const kd_shape *shape = &d->reference.call->shape;
  const kd_verdict *verdict = d->verdict;
  const kd_dtype dtype = kd_operand_dtype(shape, verdict->operand);
  d->frame = kd_frame_of(&d->reference.grid, verdict->element);
  if (shape->depth) d->last = 0;
  box taps = {0};
  for (int axis = 0; axis < KD_MAX_SPATIAL; axis++) {
    const int64_t kernel = kd_taps_along(&d->frame, axis), most = most_along(d, axis);
    taps.first[axis] = kd_max(0, kd_min(d->frame.reach[axis].first - 1, kernel - most));
    taps.end[axis] = kd_min(kernel, taps.first[axis] + most);
    taps.cut |= kernel > most;
  }
  print_grid(d, "window", &taps, write_tap);
  if (verdict->operand == KD_ARGMAX) print_grid(d, "indexes", &taps, write_index);
  char text[KD_NUMBER_SIZE];
  fprintf(d->out, "%-*s%s\n%-*s", LABEL, "came", kd_number_text(dtype, verdict->got, text), LABEL,
          "allowed");
  kd_print_allowed(d->out, dtype, &verdict->allowed);
  fputc('\n', d->out);
}

/* The place in a tensor that answers to the wrong element's. */
static int64_t centre_of(const drawing *d, kd_operand operand, int axis) {
  const kd_grid *grid = &d->reference.grid;
  const kd_shape *shape = grid->shape;
  const int64_t place = d->centre[axis];
  if (kd_like_y(operand) == kd_like_y(d->verdict->operand)) return place;
  if (shape->padded_axes && kd_like_y(operand)) return place + shape->border.before[axis];
  if (shape->padded_axes)
    return kd_max(0, kd_min(place - shape->border.before[axis], shape->size[axis] - 1));
  const int spatial = axis - KD_SPATIAL;
  if (spatial < 0 || spatial >= shape->window.rank) return place;
  if (shape->out[spatial]) return place * shape->out[spatial] / shape->size[axis];
  return kd_min(grid->pooled[axis] - 1,
                (place + shape->window.pad_before[spatial]) / shape->window.stride[spatial]);
}

static int64_t element_at(const drawing *d, kd_operand operand, const int64_t at[KD_MAX_SPATIAL]) {
  int64_t size[KD_AXES], place[KD_AXES];
  for (int axis = 0; axis < KD_AXES; axis++) place[axis] = centre_of(d, operand, axis);
  memcpy(place + d->first, at, KD_MAX_SPATIAL * sizeof *at);
  kd_operand_sizes(&d->reference.call->shape, operand, size);
  return kd_ravel(size, place);
}

static void write_input(drawing *d, const int64_t at[KD_MAX_SPATIAL], char text[CELL_SIZE]) {
  number(&d->reference.call->values[d->input], element_at(d, d->input, at), text);
}

static void bracket(const drawing *d, const int64_t at[KD_MAX_SPATIAL], const char *value,
                    char text[CELL_SIZE]) {
  const bool wrong = element_at(d, d->verdict->operand, at) == d->verdict->element;
  snprintf(text, CELL_SIZE, "%s%.*s%s", wrong ? "[" : "", CELL_SIZE - 3, value, wrong ? "]" : "");
}

static void write_came(drawing *d, const int64_t at[KD_MAX_SPATIAL], char text[CELL_SIZE]) {
  const int64_t *centre = d->centre + d->first;
  const uint64_t bits = d->verdict->near[at[0] - centre[0] + KD_NEAR][at[1] - centre[1] + KD_NEAR]
                                        [at[2] - centre[2] + KD_NEAR];
  char value[KD_NUMBER_SIZE];
  bracket(
      d, at,
      kd_number_text(kd_operand_dtype(&d->reference.call->shape, d->verdict->operand), bits, value),
      text);
}

static void write_allowed(drawing *d, const int64_t at[KD_MAX_SPATIAL], char text[CELL_SIZE]) {
  const int64_t element = element_at(d, d->verdict->operand, at);
  kd_allowed allowed = d->verdict->allowed;
  if (element != d->verdict->element)
    kd_allowed_for(&d->reference, d->verdict->operand, element, &allowed);
  char *value;
  size_t length;
  FILE *out = kd_open_text(&value, &length);
  kd_print_briefly(out, kd_operand_dtype(&d->reference.call->shape, d->verdict->operand), &allowed);
  fclose(out);
  bracket(d, at, value, text);
  free(value);
}

static box box_around(const drawing *d, kd_operand operand, int64_t reach) {
  const kd_shape *shape = &d->reference.call->shape;
  int64_t size[KD_AXES];
  kd_operand_sizes(shape, operand, size);
  box b = {0};
  for (int axis = 0; axis < KD_MAX_SPATIAL; axis++) {
    const int64_t length = size[d->first + axis], near = kd_min(reach, most_along(d, axis) / 2);
    const int64_t centre = centre_of(d, operand, d->first + axis);
    b.first[axis] = kd_max(0, centre - near);
    b.end[axis] = kd_min(length, centre + near + 1);
    b.cut |= b.end[axis] - b.first[axis] < length;
  }
  return b;
}

static void draw_term(void *context, const kd_product *product) {
  drawing *d = context;
  const kd_case *call = d->reference.call;
  char names[2][CELL_SIZE], values[2][CELL_SIZE];
  const long double term = kd_value(&call->values[product->operand[0]], product->element[0]) *
                           kd_value(&call->values[product->operand[1]], product->element[1]);
  if (term == 0 || d->terms++ >= MOST_ALONG) return;
  for (int i = 0; i < 2; i++) {
    kd_element_text(&call->shape, product->operand[i], product->element[i], names[i], CELL_SIZE);
    number(&call->values[product->operand[i]], product->element[i], values[i]);
  }
  fprintf(d->out, "%-*s%s * %s = %s * %s\n", LABEL, d->terms == 1 ? "terms" : "", names[0],
          names[1], values[0], values[1]);
}

/* Those that are not zero. */
static void draw_terms(drawing *d) {
  const kd_case *call = d->reference.call;
  kd_each_product(&d->reference, d->verdict->element, draw_term, d);
  if (d->terms == 0) fprintf(d->out, "%-*sall zero\n", LABEL, "terms");
  if (d->terms > MOST_ALONG)
    fprintf(d->out, "%*sand %" PRId64 " more\n", LABEL, "", d->terms - MOST_ALONG);
  if (!call->shape.has_bias) return;
  char text[CELL_SIZE];
  number(&call->values[KD_BIAS], d->centre[KD_C], text);
  fprintf(d->out, "%-*s%s\n", LABEL, "bias", text);
}

static void draw_inputs(drawing *d) {
  const kd_case *call = d->reference.call;
  for (d->input = 0; d->input < KD_OPERANDS; d->input++) {
    if (!kd_reads(call->shape.op, d->input) || call->values[d->input].count == 0 ||
        kd_is_vector(d->input))
      continue;
    const box near = box_around(d, d->input, KD_NEAR);
    print_grid(d, kd_window_operands[d->input].name, &near, write_input);
  }
}

static void draw_output(drawing *d) {
  const box near = box_around(d, d->verdict->operand, d->verdict->has_near ? KD_NEAR : 0);
  print_cells(d, &near, write_came, &d->least_width, true);
  print_cells(d, &near, write_allowed, &d->least_width, true);
  print_grid(d, "came", &near, write_came);
  print_grid(d, "allowed", &near, write_allowed);
}

char *kd_draw_failure(const kd_case *call, const kd_rules *rules, const kd_verdict *verdict) {
  kd_case resized = {0};
  if (!verdict->located || !(call = kd_sized_for(call, rules, &resized))) return NULL;
  char *text;
  size_t length;
  drawing d = {.out = kd_open_text(&text, &length),
               .reference = kd_reference_of(call, rules),
               .verdict = verdict};
  int64_t size[KD_AXES];
  kd_operand_sizes(&call->shape, verdict->operand, size);
  kd_unravel(size, verdict->element, d.centre);
  d.first = kd_first_drawn_axis(&call->shape, verdict->operand);
  d.last = kd_operand_axes(&call->shape, verdict->operand) - 1 - d.first;
  const kd_method method = kd_ops[call->shape.op].method;
  if (method == KD_BY_FORMULA) {
    draw_output(&d);
  } else if (kd_like_y(verdict->operand) && (method == KD_MAXIMUM || method == KD_MEAN)) {
    draw_window(&d);
  } else {
    (method == KD_PRODUCTS ? draw_terms : draw_inputs)(&d);
    draw_output(&d);
  }
  fclose(d.out);
  kd_reference_free(&d.reference);
  kd_case_free(&resized);
  return text;
}
