#include "ref/formula/evaluate.h"

#include <stdlib.h>

#include "case/feature.h"
#include "ref/formula/lines.h"
#include "ref/formula/matmul.h"
#include "ref/formula/take.h"

enum { CHUNK = 1 << 15, MOST_SPARE_CHUNKS = 16, MOST_HELD = 1 << 25 };

struct kd_chunk {
  kd_chunk *next;
  int64_t used, capacity;
  kd_interval intervals[];
};

/* Chunks are used again, since beside a sanitized target malloc costs more than most calls. */
static kd_chunk *spare_chunks;
static int spare_count;

static kd_interval *reserve(kd_evaluation *e, int64_t count) {
  if (count > MOST_HELD || (e->held += count) > MOST_HELD) return NULL;
  if (!e->memory || e->memory->used + count > e->memory->capacity) {
    kd_chunk *chunk = count <= CHUNK ? spare_chunks : NULL;
    const int64_t capacity = kd_max(count, CHUNK);
    if (chunk) spare_chunks = chunk->next, spare_count--;
    if (!chunk) chunk = kd_reallocate(NULL, 1, sizeof *chunk + capacity * sizeof(kd_interval));
    *chunk = (kd_chunk){e->memory, 0, capacity};
    e->memory = chunk;
  }
  e->memory->used += count;
  return e->memory->intervals + e->memory->used - count;
}

static void forget(kd_evaluation *e) {
  for (kd_chunk *chunk; (chunk = e->memory);) {
    e->memory = chunk->next;
    if (chunk->capacity > CHUNK || spare_count == MOST_SPARE_CHUNKS) {
      free(chunk);
      continue;
    }
    chunk->next = spare_chunks;
    spare_chunks = chunk, spare_count++;
  }
  e->held = 0;
  for (int node = 0; node < e->formula->node_count; node++) e->views[node].first = NULL;
}

kd_evaluation *kd_evaluation_new(const kd_case *call, kd_arithmetic rules) {
  const kd_formula *formula = kd_ops[call->shape.op].formula;
  kd_evaluation *e = kd_reallocate(NULL, 1, sizeof *e + formula->node_count * sizeof(kd_view));
  *e = (kd_evaluation){.call = call, .formula = formula, .rules = rules};
  forget(e);
  e->rules.has_softmax = kd_needs_primitive(formula, KD_NODE_SOFTMAX);
  e->rules.has_padding = kd_needs_primitive(formula, KD_NODE_TAKE);
  e->rules.is_gradient = formula->is_gradient;
  /* On ordinary values, a NaN behind a mask is one that the mask is there to stop, as in x log x.
   */
  e->rules.masks_hold = !formula->is_gradient && kd_needs_primitive(formula, KD_NODE_WHERE) &&
                        kd_tier_of(kd_value_features(call)) == KD_ORDINARY;
  /* A backward pass has its own ways with a row that is wholly masked. */
  if (formula->is_gradient) e->rules.rules.of[KD_EMPTY_ROW] |= KD_ANY_EMPTY;
  return e;
}

void kd_evaluation_free(kd_evaluation *evaluation) {
  if (evaluation) forget(evaluation);
  free(evaluation);
}

static int64_t first_along(const kd_formula *formula, const kd_block *block, int axis) {
  const kd_node *node = &formula->nodes[axis];
  return node->primitive == KD_NODE_VARIABLE ? (int64_t)block->first[node->number] : 0;
}

void kd_start_operand_walk(const kd_shape *shape, kd_operand operand, const kd_block *block,
                           kd_operand_walk *rows) {
  const kd_formula *formula = kd_ops[shape->op].formula;
  const kd_operand_declaration *own = &formula->operands[operand];
  rows->walk = (kd_walk){.rank = own->rank - 1, .size = rows->size, .stride = {rows->stride}};
  for (int64_t axis = own->rank - 1, stride = 1; axis >= 0; axis--) {
    rows->size[axis] = kd_length_of(formula, own->shape[axis], block->length);
    rows->stride[axis] = stride;
    rows->walk.offset[0] += stride * first_along(formula, block, own->shape[axis]);
    stride *= kd_length_of(formula, own->shape[axis], shape->variable);
  }
  /* Rows that follow one another count as one. */
  rows->row = rows->size[own->rank - 1];
  while (rows->walk.rank > 0 && rows->stride[rows->walk.rank - 1] == rows->row)
    rows->row *= rows->size[--rows->walk.rank];
}

void kd_start_reading(const kd_shape *shape, kd_operand operand, const kd_block *block,
                      const kd_values *values, kd_reader *reader) {
  reader->values = values;
  reader->done = 0;
  kd_start_operand_walk(shape, operand, block, &reader->rows);
}

int64_t kd_read_on(kd_reader *reader, double *numbers) {
  if (reader->done == reader->rows.row) {
    if (!kd_walk_on(&reader->rows.walk)) return 0;
    reader->done = 0;
  }
  const int64_t count = kd_min(reader->rows.row - reader->done, KD_DECODED_AT_ONCE);
  reader->first = reader->rows.walk.offset[0] + reader->done;
  reader->done += count;
  kd_decode_values(reader->values, reader->first, count, numbers);
  return count;
}

/* Gives a view strides in row-major order, and counts its elements. */
static int64_t put_in_order(kd_view *view, int rank) {
  int64_t count = 1;
  for (int axis = rank - 1; axis >= 0; axis--) {
    view->stride[axis] = count;
    count = kd_times(count, view->size[axis]);
  }
  return count;
}

static kd_interval *allocate(kd_evaluation *e, kd_view *view, int rank) {
  return view->first = reserve(e, put_in_order(view, rank));
}

/* One value in every place. */
static void spread(kd_evaluation *e, kd_interval value, kd_view *view) {
  memset(view->stride, 0, sizeof view->stride);
  if ((view->first = reserve(e, 1))) *view->first = value;
}

static void load(kd_evaluation *e, const kd_node *node, kd_view *view) {
  const kd_operand operand = node->number;
  if (!kd_carries(&e->call->shape, operand)) {
    spread(e, kd_constant_interval(&e->rules, e->formula->operands[operand].absent), view);
    return;
  }
  kd_interval *to = allocate(e, view, node->rank);
  if (!to) return;
  kd_reader reader;
  kd_start_reading(&e->call->shape, operand, &e->block, &e->call->values[operand], &reader);
  const kd_arithmetic rules = e->rules;
  double numbers[KD_DECODED_AT_ONCE];
  for (int64_t count; (count = kd_read_on(&reader, numbers));)
    for (int64_t i = 0; i < count; i++) kd_put(to++, kd_given(&rules, numbers[i]));
}

static const kd_view *view_of(kd_evaluation *e, int at);

static kd_element_step step_for(const kd_evaluation *e, const kd_node *node) {
  const kd_shape *shape = &e->call->shape;
  kd_element_step step = {&e->rules, node->input[0] == node->input[1], .value = node->value};
  for (int i = 0; i < 2; i++) {
    const kd_node *input = &e->formula->nodes[node->input[i]];
    step.shared[i] = input->primitive == KD_NODE_BROADCAST;
    step.number[i] = step.shared[i] && e->formula->nodes[input->input[0]].is_number;
  }
  if (node->primitive == KD_NODE_SAVED && kd_carries(shape, node->number))
    step.saved = kd_operand_dtype(shape, node->number);
  if (node->primitive == KD_NODE_STORED && e->rules.u > 0) step.saved = node->number;
  return step;
}

/* Writes, in row-major order, what the rule makes of the elements of three views of one size. */
static void map(kd_element_rule *rule, const kd_element_step *step, const kd_view *const in[3],
                const int64_t *size, int rank, kd_interval *to) {
  int last = rank - 1;
  while (last > 0 && size[last] == 1) last--;
  const int64_t length = rank ? size[last] : 1;
  int64_t steps[3];
  for (int i = 0; i < 3; i++) steps[i] = rank ? in[i]->stride[last] : 0;
  kd_walk walk = {last, size, {in[0]->stride, in[1]->stride, in[2]->stride}, {0}, {0}};
  do {
    const kd_interval *a = in[0]->first + walk.offset[0], *b = in[1]->first + walk.offset[1],
                      *c = in[2]->first + walk.offset[2];
    for (int64_t i = 0; i < length; i++)
      kd_put(to++, rule(step, a + i * steps[0], b + i * steps[1], c + i * steps[2]));
  } while (kd_walk_on(&walk));
}

static kd_interval copied(const kd_element_step *step, const kd_interval *a, const kd_interval *b,
                          const kd_interval *c) {
  (void)step, (void)b, (void)c;
  return *a;
}

static kd_interval *in_order(kd_evaluation *e, const kd_view *from, int rank) {
  kd_view dense = *from;
  put_in_order(&dense, rank);
  bool ordered = true;
  for (int axis = 0; axis < rank; axis++)
    ordered &= from->size[axis] == 1 || from->stride[axis] == dense.stride[axis];
  if (ordered) return from->first;
  if (allocate(e, &dense, rank))
    map(copied, NULL, (const kd_view *[]){from, from, from}, from->size, rank, dense.first);
  return dense.first;
}

/* 90 * 0.7 comes out just under 63. */
static int64_t number_at(const kd_evaluation *e, int node) {
  return llround(kd_number_of(e->formula, node, e->call->shape.variable));
}

static void embed(kd_evaluation *e, const kd_node *node, const kd_view *from, kd_view *view) {
  if (!allocate(e, view, node->rank)) return;
  for (int64_t i = 0; i < view->stride[0] * view->size[0]; i++)
    view->first[i] = kd_given(&e->rules, 0);
  int64_t stride[KD_AXES];
  memcpy(stride, view->stride, sizeof stride);
  stride[node->axis] *= number_at(e, node->input[2]);
  kd_interval *first = view->first + number_at(e, node->input[1]) * view->stride[node->axis];
  kd_walk walk = {node->rank, from->size, {from->stride, stride}, {0}, {0}};
  do first[walk.offset[1]] = from->first[walk.offset[0]];
  while (kd_walk_on(&walk));
}

static int64_t count_between(const kd_view *view, int first, int end) {
  int64_t count = 1;
  for (int axis = first; axis < end; axis++) count = kd_times(count, view->size[axis]);
  return count;
}

static void by_index(kd_evaluation *e, const kd_node *node, const kd_view *const in[3],
                     kd_view *view) {
  const bool takes = node->primitive == KD_NODE_TAKE;
  const int rank = e->formula->nodes[node->input[0]].rank;
  const int index_rank = e->formula->nodes[node->input[1]].rank;
  const kd_view *with_axis = takes ? in[0] : view;
  const kd_interval *from = in_order(e, in[0], rank);
  const kd_taking taking = {count_between(view, 0, node->axis), with_axis->size[node->axis],
                            count_between(in[1], 0, index_rank),
                            count_between(with_axis, node->axis + 1, takes ? rank : node->rank),
                            in_order(e, in[1], index_rank)};
  if (!from || !taking.index || !allocate(e, view, node->rank)) return;
  if (takes)
    kd_take(&e->rules, taking, from, *in[2]->first, view->first);
  else
    kd_add_at(&e->rules, taking, from, view->first);
}

static void rearrange(kd_evaluation *e, const kd_node *node, const kd_view *from, kd_view *view) {
  const int rank = e->formula->nodes[node->input[0]].rank, added = node->rank - rank;
  memcpy(view->stride, from->stride, sizeof view->stride);
  view->first = from->first;
  switch (node->primitive) {
  case KD_NODE_RESHAPE:
    /* The parser compared the two counts for some sizes only. */
    view->first = put_in_order(view, node->rank) == count_between(from, 0, rank)
                      ? in_order(e, from, rank)
                      : NULL;
    return;
  case KD_NODE_TRANSPOSE:
    view->stride[node->axis] = from->stride[node->number];
    view->stride[node->number] = from->stride[node->axis];
    return;
  case KD_NODE_BROADCAST:
    for (int axis = 0; axis < node->rank; axis++)
      view->stride[axis] =
          axis < added || from->size[axis - added] == 1 ? 0 : from->stride[axis - added];
    return;
  case KD_NODE_SLICE:
    view->first += number_at(e, node->input[1]) * from->stride[node->axis];
    view->stride[node->axis] *= number_at(e, node->input[2]);
    return;
  default: embed(e, node, from, view);
  }
}

static kd_line backwards(kd_line line) {
  return (kd_line){kd_along_line(line, line.count - 1), -line.step, line.count};
}

static bool is_output(const kd_formula *formula, const kd_node *node) {
  KD_EACH_BIT(operand, formula->outputs | formula->saved) {
    if (&formula->nodes[formula->operands[operand].node] == node) return true;
  }
  return false;
}

static void along_axis(kd_evaluation *e, const kd_node *node, const kd_view *from, kd_view *view) {
  const int axis = node->axis;
  const bool stores_exponentials =
      node->primitive == KD_NODE_SOFTMAX && e->rules.storage && is_output(e->formula, node);
  int64_t size[KD_AXES];
  memcpy(size, view->size, sizeof size);
  size[axis] = 1;
  kd_walk walk = {node->rank, size, {from->stride, view->stride}, {0}, {0}};
  for (bool more = allocate(e, view, node->rank); more; more = kd_walk_on(&walk)) {
    const kd_line in = {from->first + walk.offset[0], from->stride[axis], from->size[axis]};
    const kd_line out = {view->first + walk.offset[1], view->stride[axis], view->size[axis]};
    kd_line_rules[node->primitive](&e->rules, node->number ? backwards(in) : in,
                                   node->number ? backwards(out) : out);
    if (stores_exponentials) kd_allow_stored_exponentials(&e->rules, out);
  }
}

static void matmul(kd_evaluation *e, const kd_node *node, const kd_view *const in[3],
                   kd_view *view) {
  const int row = node->rank - 2, column = node->rank - 1;
  const kd_view *a = in[0], *b = in[1];
  const kd_node *nodes = e->formula->nodes;
  kd_walk walk = {row, view->size, {a->stride, b->stride, view->stride}, {0}, {0}};
  for (bool more = allocate(e, view, node->rank); more; more = kd_walk_on(&walk))
    kd_multiply_matrices(&e->rules,
                         (kd_factor){a->first + walk.offset[0], a->size[row], a->stride[row],
                                     a->stride[column], nodes[node->input[0]].is_given},
                         (kd_factor){b->first + walk.offset[1], b->size[column], b->stride[column],
                                     b->stride[row], nodes[node->input[1]].is_given},
                         a->size[column], view->first + walk.offset[2]);
}

/* The input that a node only passes on in this call, or -1. */
static int passed_on(const kd_evaluation *e, const kd_node *node) {
  if (node->primitive == KD_NODE_WHERE && e->formula->nodes[node->input[0]].is_number)
    return node
        ->input[kd_number_of(e->formula, node->input[0], e->call->shape.variable) != 0 ? 1 : 2];
  const kd_usage *usage = &e->formula->usage;
  const bool idle =
      (node->primitive == KD_NODE_EITHER && node->number &&
       (!usage->by_statement || usage->named & 1)) ||
      (node->primitive == KD_NODE_STORED && !e->rules.storage && !node->number) ||
      (node->primitive == KD_NODE_SAVED && !kd_carries(&e->call->shape, node->number));
  return idle ? node->input[0] : -1;
}

static void combine(kd_evaluation *e, const kd_node *node, kd_view *view) {
  const kd_view *in[3];
  for (int i = 0; i < 3; i++)
    if (!(in[i] = view_of(e, node->input[i]))) return;
  if (node->primitive == KD_NODE_MATMUL) {
    matmul(e, node, in, view);
  } else if (node->primitive >= KD_NODE_SUM) {
    along_axis(e, node, in[0], view);
  } else if (node->primitive >= KD_NODE_TAKE) {
    by_index(e, node, in, view);
  } else if (node->primitive >= KD_NODE_RESHAPE) {
    rearrange(e, node, in[0], view);
  } else if (allocate(e, view, node->rank)) {
    const kd_element_step step = step_for(e, node);
    map(kd_element_rules[node->primitive], &step, in, view->size, node->rank, view->first);
  }
}

static const kd_view *view_of(kd_evaluation *e, int at) {
  const kd_formula *formula = e->formula;
  const kd_node *node = &formula->nodes[at];
  kd_view *view = &e->views[at];
  if (view->first) return view;
  const int input = node->is_number ? -1 : passed_on(e, node);
  if (input >= 0) return view_of(e, input);
  for (int axis = 0; axis < node->rank; axis++)
    view->size[axis] = kd_length_of(formula, node->shape[axis], e->block.length);
  if (node->is_number) {
    spread(e, kd_constant_interval(&e->rules, kd_number_of(formula, at, e->call->shape.variable)),
           view);
  } else if (node->primitive == KD_NODE_INPUT) {
    load(e, node, view);
  } else if (node->primitive != KD_NODE_ARANGE) {
    combine(e, node, view);
  } else if (allocate(e, view, 1)) {
    for (int64_t i = 0; i < view->size[0]; i++)
      view->first[i] =
          kd_given(&e->rules, (double)(i + first_along(formula, &e->block, node->shape[0])));
  }
  return view->first ? view : NULL;
}

const kd_view *kd_evaluate(kd_evaluation *evaluation, const kd_block *block, int node) {
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): equal numbers here have equal bits
  if (memcmp(block, &evaluation->block, sizeof *block) != 0) forget(evaluation);
  evaluation->block = *block;
  return view_of(evaluation, node);
}

const kd_interval *kd_evaluate_in_order(kd_evaluation *evaluation, const kd_block *block,
                                        int node) {
  const kd_view *view = kd_evaluate(evaluation, block, node);
  const int rank = evaluation->formula->nodes[node].rank;
  if (!view) return NULL;
  kd_view ordered = *view;
  ordered.first = in_order(evaluation, view, rank);
  put_in_order(&ordered, rank);
  return (evaluation->views[node] = ordered).first;
}
