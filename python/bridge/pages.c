#include "pages.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BATCH = 2048 };

/* Sets the lowest bit for each page in use. Returns false if the system does not tell. */
typedef bool census(char *first, int64_t pages, unsigned char used[BATCH]);

/* mincore would take a page that is swapped out for one of zeros. */
static bool private_census(char *first, int64_t pages, unsigned char used[BATCH]) {
  enum { SWAPPED_BIT = 62 }; /* the one above it says "present" */
  uint64_t entries[BATCH];
  const ssize_t size = (ssize_t)(pages * sizeof *entries);
  const off_t start = (off_t)((uintptr_t)first / getpagesize() * sizeof *entries);
  const int file = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool is_read = pread(file, entries, size, start) == size;
  close(file);
  for (int64_t page = 0; is_read && page < pages; page++)
    used[page] = entries[page] >> SWAPPED_BIT != 0;
  return is_read;
}

static bool shared_census(char *first, int64_t pages, unsigned char used[BATCH]) {
  return mincore(first, pages * getpagesize(), used) == 0;
}

/* `counted` is the original or the copy. */
static void move_used(char *original, char *shared, int64_t bytes, kd_transfer *how, char *counted,
                      census *count) {
  const int64_t page = getpagesize();
  unsigned char used[BATCH];
  for (int64_t at = -(int64_t)((uintptr_t)counted % page); at < bytes;) {
    const int64_t left = (bytes - at + page - 1) / page, pages = left < BATCH ? left : BATCH;
    if (!count(counted + at, pages, used)) memset(used, 1, sizeof used);
    for (int64_t i = 0; i < pages; i++, at += page) {
      const int64_t from = at < 0 ? 0 : at, to = at + page < bytes ? at + page : bytes;
      if (used[i] & 1) how(original + from, shared + from, to - from);
    }
  }
}

void kd_send_pages(char *original, char *shared, int64_t bytes, kd_transfer *how) {
  const int64_t before = (int64_t)((uintptr_t)shared % getpagesize());
  if (madvise(shared - before, before + bytes, MADV_REMOVE) == 0)
    move_used(original, shared, bytes, how, original, private_census);
  else
    how(original, shared, bytes);
}

/* Spares the original the fault that comparing with an untouched page would cost. */
static void fetch_unless_zero(char *original, char *shared, int64_t bytes) {
  if (*shared || memcmp(shared, shared + 1, bytes - 1) != 0) memcpy(original, shared, bytes);
}

void kd_fetch_pages(char *original, char *shared, int64_t bytes, kd_transfer *how) {
  move_used(original, shared, bytes, how, original, private_census);
  move_used(original, shared, bytes, fetch_unless_zero, shared, shared_census);
}
