/* Gives the kernels rows whose channels are innermost: a tensor's own where it has such, and
 * otherwise copies, which are made or written back a chunk of rows at a time. */
#ifndef CPU_ROWS_STAGING_H
#define CPU_ROWS_STAGING_H

#include <string.h>

#include "../access.h"
#include "row.h"

/* Recent chunks. Those that one row of outputs needs never share a slot. */
typedef struct ring {
  char *slots;
  int64_t *held; /* by each slot: its chunk's number in the whole call, or -1 */
  int64_t slot_bytes, depths, chunks;
} ring;

/* One tensor, as one thread sees it. A block is an image, or with channels first some planes. */
typedef struct stage {
  char *data;
  int64_t element_size, depth, height, width, chunk_rows;
  int64_t depth_step; /* from one that is read to the next in its place */
  bool copied;
  cpu_transposer *transpose; /* or NULL */
  bool streamed;             /* an output, whose copies bypass the cache */
  cpu_parts *ahead;          /* or NULL */
  ring recent;

  int64_t block, channels;
  char *start;                /* of the block */
  int64_t first_row, waiting; /* the rows of an output that are not yet written back */
} stage;

static inline int64_t power_of_two_from(int64_t least) {
  int64_t power = 1;
  while (power < least) power *= 2;
  return power;
}

/* A row of outputs takes inputs within `depths` and `rows`. Where the next depth takes some of the
 * same, the ring keeps them all. */
static inline ring ring_for(const stage *tensor, int64_t channels, int64_t depths, int64_t rows,
                            bool depths_overlap) {
  const int64_t all = cpu_divide_up(tensor->height, tensor->chunk_rows);
  const int64_t some = cpu_divide_up(rows - 1, tensor->chunk_rows) + 1;
  const int64_t bytes = tensor->chunk_rows * tensor->width * channels * tensor->element_size;
  return (ring){.slot_bytes = cpu_divide_up(bytes + ROW_SLACK, CACHE_LINE) * CACHE_LINE,
                .depths = power_of_two_from(depths),
                .chunks = power_of_two_from(depths_overlap ? all : cpu_min(some, all))};
}

static inline int64_t cells_of(const stage *tensor) {
  return tensor->depth * tensor->height * tensor->width;
}

static inline int64_t row_bytes(const stage *tensor) {
  return tensor->width * tensor->channels * tensor->element_size;
}

/* Finds a chunk's slot, and says whether the caller must fill it. */
static inline bool claim_slot(stage *tensor, int64_t d, int64_t chunk, char **slot) {
  const ring *recent = &tensor->recent;
  const int64_t place =
      (d & (recent->depths - 1)) * recent->chunks + (chunk & (recent->chunks - 1));
  const int64_t number = (tensor->block * tensor->depth + d) * tensor->height + chunk;
  *slot = recent->slots + place * recent->slot_bytes;
  if (recent->held[place] == number) return false;
  recent->held[place] = number;
  return true;
}

/* Only whole lines gain by bypassing the cache. */
static inline void stream_copy(char *to, const char *from, int64_t bytes) {
  int64_t at = cpu_min((int64_t)(-(uintptr_t)to % CACHE_LINE), bytes);
  __builtin_prefetch(to + bytes, 1);
  memcpy(to, from, at);
  for (; at + CACHE_LINE <= bytes; at += CACHE_LINE) stream_bytes(to + at, from + at, CACHE_LINE);
  memcpy(to + at, from + at, bytes - at);
}

/* Copies rows of the block to a slot or from it, and starts to prefetch the next. */
static void copy_rows(const stage *tensor, char *slot, bool inward, int64_t first, int64_t rows) {
  if (!tensor->transpose) {
    char *own = tensor->start + first * row_bytes(tensor);
    if (tensor->streamed)
      stream_copy(own, slot, rows * row_bytes(tensor));
    else
      memcpy(inward ? slot : own, inward ? own : slot, rows * row_bytes(tensor));
    return;
  }
  const int64_t size = tensor->element_size, line = tensor->width * size;
  const int64_t plane = cells_of(tensor) * size, channels = tensor->channels;
  const int64_t cells = rows * tensor->width;
  char *own = tensor->start + first * line;
  tensor->transpose(inward
                        ? (cpu_transposition){slot, own, channels * size, plane, channels, cells}
                        : (cpu_transposition){own, slot, plane, channels * size, cells, channels});
  if (!tensor->ahead) return;
  const int64_t step = tensor->depth_step, place = first / tensor->height % step;
  int64_t next = first + rows;
  if (next % tensor->height == 0) next += (step - 1) * tensor->height;
  const int64_t offset =
      next * line < plane ? next * line : channels * plane + place * tensor->height * line;
  cpu_name_parts(tensor->ahead + place % DEPTHS_AHEAD, (uintptr_t)tensor->start + offset, plane,
                 tensor->chunk_rows * line, channels);
}

static inline const void *input_row(stage *tensor, int64_t d, int64_t h) {
  if (!tensor->copied) return tensor->start + (d * tensor->height + h) * row_bytes(tensor);
  const int64_t chunk = cpu_divide_down(h, tensor->chunk_rows), top = chunk * tensor->chunk_rows;
  char *slot;
  if (claim_slot(tensor, d, chunk, &slot)) {
    const int64_t first = d * tensor->height + top;
    const int64_t rows = cpu_min(tensor->chunk_rows, tensor->height - top);
    copy_rows(tensor, slot, true, first, rows);
  }
  return slot + (h - top) * row_bytes(tensor);
}

static inline void write_back(stage *tensor) {
  if (!tensor->waiting) return;
  copy_rows(tensor, tensor->recent.slots, false, tensor->first_row, tensor->waiting);
  tensor->waiting = 0;
}

/* Rows must be asked for in order, and the block's last be followed by write_back(). */
static inline void *output_row(stage *tensor, int64_t row) {
  if (!tensor->copied) return tensor->start + row * row_bytes(tensor);
  if (tensor->waiting == tensor->chunk_rows) write_back(tensor);
  if (!tensor->waiting) tensor->first_row = row;
  return tensor->recent.slots + tensor->waiting++ * row_bytes(tensor);
}

#endif
