/* Prefetches parts that a kernel will need next, such as some rows of each plane in a block, a few
 * at each of its steps. The processor's own prefetcher cannot foresee them, and all at once would
 * stall it. */
#ifndef CPU_ROWS_PREFETCH_H
#define CPU_ROWS_PREFETCH_H

#include "../cpu.h"

typedef struct cpu_parts {
  uintptr_t next;
  int64_t pitch, bytes, left;
  int64_t pace, steps; /* parts for each step, and steps since they were named */
} cpu_parts;

enum { OF_POOLED, OF_ARGMAX, OF_DX, OF_X, TENSORS };

/* Several depths of x are read side by side. Up to this many have parts of their own. */
enum { DEPTHS_AHEAD = 4 };

typedef struct cpu_prefetcher {
  cpu_parts of[OF_X + DEPTHS_AHEAD];
  int64_t count;
} cpu_prefetcher;

static inline void cpu_prefetch_parts(cpu_parts *parts, int64_t count) {
  parts->left -= count;
  for (; count > 0; count--, parts->next += parts->pitch)
    for (uintptr_t at = parts->next & -CACHE_LINE, end = parts->next + parts->bytes; at < end;
         at += CACHE_LINE)
      __builtin_prefetch((const void *)at, 0, 2); // NOLINT(performance-no-int-to-ptr): never read
}

/* They are taken to have as many steps as the last ones had. */
static inline void cpu_name_parts(cpu_parts *parts, uintptr_t first, int64_t pitch, int64_t bytes,
                                  int64_t count) {
  *parts = (cpu_parts){first, pitch, bytes, count, count / (parts->steps + 1) + 1, 0};
}

static inline void cpu_step_prefetcher(cpu_prefetcher *prefetcher) {
  for (cpu_parts *parts = prefetcher->of; parts < prefetcher->of + prefetcher->count; parts++) {
    parts->steps++;
    if (parts->left) cpu_prefetch_parts(parts, cpu_min(parts->pace, parts->left));
  }
}

#endif
