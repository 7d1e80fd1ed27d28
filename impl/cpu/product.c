/* Cuts a product into blocks that fit the cache, or into lines. */
#include <stdlib.h>
#include <string.h>

#include "product.h"

/* Three blocks fit a second-level cache, and four vectors of each term of one the first level. */
enum { BLOCK_ROWS = 192, BLOCK_COLUMNS = 256, BLOCK_TERMS = 128, LONGEST_SIDE = 256 };

/* With fewer rows or columns than this, an element is used too seldom to pay for its packing. */
enum { LEAST_PACKED = 3 };

/* A thread takes about this many results of lines in a row. */
enum { PIECE_RESULTS = 4096 };

static int64_t size_of(const cpu_dimension index[DIMENSIONS]) {
  int64_t size = 1;
  for (int i = 0; i < DIMENSIONS; i++) size *= index[i].size;
  return size;
}

/* How far apart a dimension's elements lie in an operand; one of a single element is the farthest.
 */
static int64_t gap_of(const cpu_dimension *dimension, int operand) {
  return dimension->size > 1 ? llabs(dimension->step.in[operand]) : INT64_MAX;
}

/* Puts dimensions in the order of an operand's memory, outermost first. */
static void sort(cpu_dimension *dimensions, int count, int operand) {
  for (int i = 1; i < count; i++) {
    const cpu_dimension next = dimensions[i];
    int place = i;
    for (; place > 0 && gap_of(&dimensions[place - 1], operand) < gap_of(&next, operand); place--)
      dimensions[place] = dimensions[place - 1];
    dimensions[place] = next;
  }
}

static int64_t least_gap(const cpu_dimension index[DIMENSIONS], int operand) {
  return gap_of(&index[DIMENSIONS - 1], operand);
}

/* Counts through dimensions, the last one fastest. */
typedef struct counter {
  const cpu_dimension *dimensions;
  int count;
  int64_t digit[TERMS * DIMENSIONS];
  cpu_offsets at;
} counter;

static counter count_from(const cpu_dimension *dimensions, int count, int64_t number) {
  counter made = {.dimensions = dimensions, .count = count};
  for (int i = count - 1; i >= 0 && number > 0; i--) {
    made.digit[i] = number % dimensions[i].size;
    number /= dimensions[i].size;
    cpu_move(&made.at, &dimensions[i].step, made.digit[i]);
  }
  return made;
}

static void count_on(counter *place) {
  for (int i = place->count - 1; i >= 0; i--) {
    const cpu_dimension *dimension = &place->dimensions[i];
    const bool carry = ++place->digit[i] == dimension->size;
    cpu_move(&place->at, &dimension->step, carry ? 1 - dimension->size : 1);
    if (!carry) return;
    place->digit[i] = 0;
  }
}

static bool takes_piece(cpu_share *share) { return share->pieces++ % share->lots == share->lot; }

/* The values of one index that a block takes, as offsets in each operand. */
typedef struct side {
  int64_t count, in[OPERANDS][LONGEST_SIDE];
} side;

static void list_side(side *list, const cpu_dimension index[DIMENSIONS], int64_t first,
                      int64_t most) {
  list->count = cpu_min(size_of(index) - first, most);
  counter place = count_from(index, DIMENSIONS, first);
  for (int64_t i = 0; i < list->count; i++, count_on(&place))
    for (int operand = 0; operand < OPERANDS; operand++)
      list->in[operand][i] = place.at.in[operand];
}

/* A pitch of an odd number of cache lines spreads a block's rows over the cache's sets. */
static int64_t pitch_of(const cpu_kernels *kernels, int64_t columns) {
  const int64_t line = CACHE_LINE / kernels->lane_size;
  return (cpu_divide_up(columns, line) | 1) * line;
}

static cpu_block block_of(const cpu_share *share, int place, const side *rows, const side *columns,
                          int operand) {
  return (cpu_block){(char *)share->memory + place * (share->bytes / 3),
                     pitch_of(share->kernels, columns->count),
                     rows->count,
                     columns->count,
                     rows->in[operand],
                     columns->in[operand]};
}

static bool reserve_blocks(cpu_share *share, const cpu_product *product) {
  int64_t longest = 0;
  for (int index = ROWS; index <= TERMS; index++)
    longest = cpu_clamp(size_of(product->index[index]), longest, LONGEST_SIDE);
  const size_t bytes = 3 * longest * pitch_of(share->kernels, longest) * share->kernels->lane_size;
  if (bytes <= share->bytes) return true;
  free(share->memory);
  share->memory = aligned_alloc(CACHE_LINE, bytes);
  share->bytes = share->memory ? bytes : 0;
  return share->memory;
}

/* `outer` is the operand whose rows are the result's, and `inner` the other factor. */
static void multiply_block(const cpu_product *product, const cpu_share *share, cpu_offsets at,
                           const side *rows, const side *columns, int outer, bool turned) {
  const cpu_kernels *kernels = share->kernels;
  const int inner = LEFT + RIGHT - outer;
  char *data[OPERANDS] = {0};
  for (int operand = 0; operand < OPERANDS; operand++)
    if (product->data[operand])
      data[operand] = (char *)product->data[operand] + at.in[operand] * kernels->element_size;
  const cpu_block sums = block_of(share, 0, rows, columns, RESULT);
  const cpu_block bias = block_of(share, 0, rows, columns, BIAS);
  if (data[BIAS])
    kernels->pack(&bias, data[BIAS]);
  else
    memset(sums.lanes, 0, sums.rows * sums.pitch * kernels->lane_size);
  for (int64_t first = 0; first < size_of(product->index[TERMS]); first += BLOCK_TERMS) {
    side terms;
    list_side(&terms, product->index[TERMS], first, BLOCK_TERMS);
    const cpu_block left =
        turned ? block_of(share, 1, &terms, rows, outer) : block_of(share, 1, rows, &terms, outer);
    const cpu_block right = block_of(share, 2, &terms, columns, inner);
    kernels->pack(&left, data[outer]);
    kernels->pack(&right, data[inner]);
    kernels->multiply(&sums, &left, turned, &right);
  }
  kernels->unpack(&sums, data[RESULT]);
}

/* Whether to work out the transposed product, so that vectors lie along the rows. They should be
 * full, and otherwise lie along the memory of the factor that they are packed from. */
static bool transposes(const cpu_product *product, const cpu_kernels *kernels) {
  const int64_t rows = size_of(product->index[ROWS]), columns = size_of(product->index[COLUMNS]);
  if (cpu_min(rows, columns) < kernels->lanes) return rows > columns;
  return least_gap(product->index[ROWS], RESULT) < least_gap(product->index[COLUMNS], RESULT) &&
         least_gap(product->index[ROWS], LEFT) <= least_gap(product->index[COLUMNS], RIGHT);
}

static bool multiply_blocks(const cpu_product *product, cpu_share *share) {
  if (!reserve_blocks(share, product)) return false;
  const bool transposed = transposes(product, share->kernels);
  const int outer = transposed ? RIGHT : LEFT;
  const cpu_dimension *down = product->index[transposed ? COLUMNS : ROWS];
  const cpu_dimension *across = product->index[transposed ? ROWS : COLUMNS];
  const bool turned = least_gap(down, outer) < least_gap(product->index[TERMS], outer);
  counter group = count_from(product->index[GROUPS], DIMENSIONS, 0);
  group.at = product->origin;
  for (int64_t left = size_of(product->index[GROUPS]); left > 0; left--, count_on(&group))
    for (int64_t row = 0; row < size_of(down); row += BLOCK_ROWS)
      for (int64_t column = 0; column < size_of(across); column += BLOCK_COLUMNS) {
        if (!takes_piece(share)) continue;
        side rows, columns;
        list_side(&rows, down, row, BLOCK_ROWS);
        list_side(&columns, across, column, BLOCK_COLUMNS);
        multiply_block(product, share, group.at, &rows, &columns, outer, turned);
      }
  return true;
}

/* How many lanes a vector along this dimension fills, discounted where it must gather them. */
static int64_t merit_of(const cpu_dimension *dimension, const cpu_kernels *kernels) {
  int64_t gathers = 0;
  for (int operand = LEFT; operand <= RESULT; operand++) gathers += gap_of(dimension, operand) > 1;
  return cpu_min(dimension->size, kernels->lanes) * (gathers ? 4 - gathers : 16);
}

static void multiply_lines(cpu_product *product, cpu_share *share) {
  cpu_dimension *best = product->index[GROUPS];
  cpu_line line = {.product = product};
  const int indices = size_of(product->index[TERMS]) > 0 ? INDICES : TERMS;
  for (int index = 0; index < indices; index++)
    for (cpu_dimension *next = product->index[index]; next < product->index[index] + DIMENSIONS;
         next++)
      if (merit_of(next, share->kernels) > merit_of(best, share->kernels)) {
        best = next;
        line.summed = index == TERMS;
      }
  line.along = *best;
  best->size = 1;
  sort(product->index[TERMS], DIMENSIONS, LEFT);

  cpu_dimension others[TERMS * DIMENSIONS];
  int count = 0;
  int64_t lines = 1;
  for (int index = 0; index < TERMS; index++) {
    lines *= size_of(product->index[index]);
    for (int i = 0; i < DIMENSIONS; i++)
      if (product->index[index][i].size > 1) others[count++] = product->index[index][i];
  }
  sort(others, count, RESULT);
  const int64_t piece =
      cpu_clamp(lines / share->lots, 1, cpu_divide_up(PIECE_RESULTS, line.along.size));
  for (int64_t first = 0; first < lines; first += piece) {
    if (!takes_piece(share)) continue;
    counter place = count_from(others, count, first);
    cpu_move(&place.at, &product->origin, 1);
    for (int64_t i = first; i < cpu_min(first + piece, lines); i++, count_on(&place)) {
      line.at = place.at;
      share->kernels->multiply_along(&line);
    }
  }
}

bool cpu_multiply(cpu_product product, cpu_share *share) {
  const int64_t rows = size_of(product.index[ROWS]), columns = size_of(product.index[COLUMNS]);
  if (rows == 0 || columns == 0) return true;
  sort(product.index[ROWS], DIMENSIONS, LEFT);
  sort(product.index[COLUMNS], DIMENSIONS, RIGHT);
  sort(product.index[TERMS], DIMENSIONS, rows < columns ? RIGHT : LEFT);
  if (cpu_min(rows, columns) >= LEAST_PACKED && size_of(product.index[TERMS]) > 0)
    return multiply_blocks(&product, share);
  multiply_lines(&product, share);
  return true;
}
