/* How lines of channels come from memory and go to it, with channels last. */
#ifndef CPU_TUNED_STORE_BUFFER_H
#define CPU_TUNED_STORE_BUFFER_H

#include "masked.h"

/* A band has at most STREAMS rows of dx, or FORWARD_STREAMS of x. Each is a stream of its own, and
 * is prefetched STREAM_LEAD bytes ahead. The numbers suit Xeons with AVX-512, and Zen 3 without. */
enum {
  STREAMS = 8,
  FORWARD_STREAMS = VECTOR_BYTES == 64 ? 8 : 4,
  STREAM_LEAD = VECTOR_BYTES == 64 ? 1024 : 384
};

/* Fewer channels than a line holds are taken only where masks cost nothing. */
enum { FEWEST_CHANNELS = HAS_PARTIAL_MOVES ? 1 : LINE_LANES };

INLINE vector load_channels(const void *from, chosen where) {
  return HAS_PARTIAL_MOVES ? load_chosen(from, where) : load(from);
}

INLINE void store_channels(void *to, chosen where, vector values) {
  if (HAS_PARTIAL_MOVES)
    store_chosen(to, where, values);
  else
    write_vector(to, 1, LANES, values, false);
}

/* Outputs wait in a buffer, and leave it in bursts. A load is held up by any recent store whose
 * address is the same within 4 KiB, and rows and tensors are often a multiple of that apart. */
enum { BUFFER_LINES = 8, BUFFER_PITCH = BUFFER_LINES * LINE_VECTORS };

typedef struct store_buffer {
  vector vectors[STREAMS * BUFFER_PITCH];
  int64_t lines, count; /* in each row so far, and of rows */
  char *to;
  int64_t pitch; /* in bytes */
  bool stream;
} store_buffer;

static void open_store_buffer(store_buffer *buffer, int64_t pitch, bool stream) {
  buffer->lines = buffer->count = 0;
  buffer->to = NULL;
  buffer->pitch = pitch;
  buffer->stream = stream;
}

/* Where the first row's next vectors go. Each further row's are BUFFER_PITCH on. */
INLINE vector *room_in(store_buffer *buffer) {
  return buffer->vectors + buffer->lines * LINE_VECTORS;
}

SHARED void flush_store_buffer(store_buffer *buffer) {
  const int64_t lines = buffer->lines;
  char *to = buffer->to;
  for (int64_t row = 0; row < buffer->count; row++, to += buffer->pitch)
    for (int64_t line = 0; line < lines; line++)
      stream_bytes(to + line * CACHE_LINE,
                   buffer->vectors + row * BUFFER_PITCH + line * LINE_VECTORS, CACHE_LINE);
  buffer->lines = 0;
}

/* Takes the next lines of `count` rows. Streamed lines follow one another through a band; others
 * may overlap or be partial, and leave at once. */
INLINE void add_to_store_buffer(store_buffer *buffer, void *to, int64_t count, int lines,
                                const chosen *where) {
  if (buffer->stream) {
    if (buffer->lines == 0) buffer->to = to;
    buffer->count = count;
    buffer->lines += lines;
    if (buffer->lines == BUFFER_LINES) flush_store_buffer(buffer);
    return;
  }
  const int64_t pitch = buffer->pitch;
  for (int64_t row = 0; row < count; row++) {
    char *start = (char *)to + row * pitch;
    UNROLLED for (int v = 0; v < lines * LINE_VECTORS; v++) {
      if (v % LINE_VECTORS == 0) __builtin_prefetch(start + v * VECTOR_BYTES + STREAM_LEAD);
      store_channels(start + v * VECTOR_BYTES, where[v / LINE_VECTORS],
                     buffer->vectors[row * BUFFER_PITCH + v]);
    }
  }
}

#endif
