/* How lines of channels come from memory and go to it, with channels last. */
#ifndef CPU_TUNED_TRAY_H
#define CPU_TUNED_TRAY_H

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

/* Outputs wait on a tray, and leave it in bursts. A load is held up by any recent store whose
 * address is the same within 4 KiB, and rows and tensors are often a multiple of that apart. */
enum { TRAY_LINES = 8, TRAY_PITCH = TRAY_LINES * LINE_VECTORS };

typedef struct tray {
  vector vectors[STREAMS * TRAY_PITCH];
  int64_t lines, count; /* in each row so far, and of rows */
  char *to;
  int64_t pitch; /* in bytes */
  bool stream;
} tray;

static void open_tray(tray *on, int64_t pitch, bool stream) {
  on->lines = on->count = 0;
  on->to = NULL;
  on->pitch = pitch;
  on->stream = stream;
}

/* Where the first row's next vectors go. Each further row's are TRAY_PITCH on. */
INLINE vector *room_on(tray *on) { return on->vectors + on->lines * LINE_VECTORS; }

SHARED void empty_tray(tray *on) {
  const int64_t lines = on->lines;
  char *to = on->to;
  for (int64_t row = 0; row < on->count; row++, to += on->pitch)
    for (int64_t line = 0; line < lines; line++)
      stream_bytes(to + line * CACHE_LINE, on->vectors + row * TRAY_PITCH + line * LINE_VECTORS,
                   CACHE_LINE);
  on->lines = 0;
}

/* Takes the next lines of `count` rows. Streamed lines follow one another through a band; others
 * may overlap or be partial, and leave at once. */
INLINE void add_to_tray(tray *on, void *to, int64_t count, int lines, const chosen *where) {
  if (on->stream) {
    if (on->lines == 0) on->to = to;
    on->count = count;
    on->lines += lines;
    if (on->lines == TRAY_LINES) empty_tray(on);
    return;
  }
  const int64_t pitch = on->pitch;
  for (int64_t row = 0; row < count; row++) {
    char *start = (char *)to + row * pitch;
    UNROLLED for (int v = 0; v < lines * LINE_VECTORS; v++) {
      if (v % LINE_VECTORS == 0) __builtin_prefetch(start + v * VECTOR_BYTES + STREAM_LEAD);
      store_channels(start + v * VECTOR_BYTES, where[v / LINE_VECTORS],
                     on->vectors[row * TRAY_PITCH + v]);
    }
  }
}

#endif
