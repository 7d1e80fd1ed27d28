/* Keeps memory busy beside a kernel that works within the cache.
 *
 * One core reads a single stream at about two thirds of the rate at which it reads several, because
 * the processor's prefetcher runs only so far ahead in each page. And a store that bypasses the
 * cache saves reading the line first, but must fill that line whole. */
#ifndef CPU_TUNED_STREAMING_H
#define CPU_TUNED_STREAMING_H

#include "../access.h"

enum { PAGE = 4096, PAGES_ABREAST = 4, PREFETCH_LEAD = PAGE * PAGES_ABREAST };

/* Prefetches a tensor in blocks of several pages, a line of each page in turn. */
typedef struct prefetcher {
  uintptr_t fetched, wanted; /* addresses, as if the order were that of memory */
  int64_t pace;
} prefetcher;

/* The kernel is about to read `bytes` from `next` on, the share `per_step` of them at each step. */
INLINE void aim_prefetcher(prefetcher *in, const void *next, int64_t bytes, float per_step) {
  in->wanted = (uintptr_t)next + bytes + PREFETCH_LEAD;
  if (!in->fetched) in->fetched = in->wanted / PREFETCH_LEAD * PREFETCH_LEAD;
  in->pace = (int64_t)((float)bytes * per_step);
}

INLINE void step_prefetcher(prefetcher *in) {
  const uintptr_t wanted = in->wanted += in->pace;
  uintptr_t at = in->fetched;
  for (; at < wanted; at += CACHE_LINE * PAGES_ABREAST) {
    const uintptr_t within = at % PREFETCH_LEAD;
    const char *line =
        (const char *)(at - within + within / PAGES_ABREAST); // NOLINT(performance-no-int-to-ptr)
    UNROLLED for (int page = 0; page < PAGES_ABREAST; page++)
        __builtin_prefetch(line + page * PAGE);
  }
  in->fetched = at;
}

/* Collects consecutive bytes of an output in one buffer, while the other is streamed out. */
typedef struct writer {
  char *filling, *draining; /* each starts with a whole line of the output */
  char *start, *end;        /* of what was collected so far, in the output */
  const char *from;
  char *to;
  int64_t lines, pace; /* left to drain, and in each step */
} writer;

INLINE int64_t place_in_line(const void *address) {
  return (int64_t)((uintptr_t)address % CACHE_LINE);
}

/* Where to put the bytes that belong at `next`. */
INLINE void *open_writer(writer *out, void *next) {
  if (!out->start) out->start = out->end = next;
  return out->filling + place_in_line(next);
}

INLINE void drain(writer *out, int64_t lines) {
  const char *from = out->from;
  char *to = out->to;
  for (int64_t i = 0; i < lines; i++)
    stream_bytes(to + i * CACHE_LINE, from + i * CACHE_LINE, CACHE_LINE);
  out->from += lines * CACHE_LINE;
  out->to += lines * CACHE_LINE;
  out->lines -= lines;
}

INLINE void step_writer(writer *out) { drain(out, cpu_min(out->pace, out->lines)); }

/* Takes `bytes` more. Their last, partial line is carried over to the next buffer. */
INLINE void turn_writer(writer *out, int64_t bytes, float per_step) {
  drain(out, out->lines);
  char *full = out->filling;
  const int64_t skipped = place_in_line(out->end);
  out->from = full;
  out->to = out->end - skipped;
  out->lines = (skipped + bytes) / CACHE_LINE;
  out->pace = (int64_t)((float)out->lines * per_step) + 1;
  out->end += bytes;
  out->filling = memcpy(out->draining, full + out->lines * CACHE_LINE, CACHE_LINE);
  out->draining = full;
  if (out->to >= out->start || out->lines == 0) return;
  memcpy(out->start, full + place_in_line(out->start), CACHE_LINE - place_in_line(out->start));
  out->from += CACHE_LINE;
  out->to += CACHE_LINE;
  out->lines--;
}

static void close_writer(writer *out) {
  if (!out->start) return;
  drain(out, out->lines);
  const int64_t rest = cpu_min(place_in_line(out->end), out->end - out->start);
  memcpy(out->end - rest, out->filling + place_in_line(out->end) - rest, rest);
}

#endif
