#include "base/base.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

void (*kd_on_no_memory)(void) = abort;

static void set_error(kd_error *error, kd_blame blame, const char *format, va_list arguments) {
  error->blame = blame;
  vsnprintf(error->text, sizeof error->text, format, arguments);
}

bool kd_fail(kd_error *error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  set_error(error, KD_BAD_INPUT, format, arguments);
  va_end(arguments);
  return false;
}

bool kd_fail_as(kd_error *error, kd_blame blame, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  set_error(error, blame, format, arguments);
  va_end(arguments);
  return false;
}

bool kd_fail_in(kd_error *error, const char *format, ...) {
  const kd_error cause = *error;
  va_list arguments;
  va_start(arguments, format);
  set_error(error, cause.blame, format, arguments);
  va_end(arguments);
  kd_append(error->text, sizeof error->text, ": %s", cause.text);
  return false;
}

static void *need(void *memory) {
  if (memory) return memory;
  kd_on_no_memory();
  abort();
}

void *kd_allocate(size_t count, size_t size) { return need(calloc(count ? count : 1, size)); }

void *kd_reallocate(void *memory, size_t count, size_t size) {
  return need(reallocarray(memory, count ? count : 1, size));
}

char *kd_format(const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  const int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  return need(length < 0 ? NULL : text);
}

FILE *kd_open_text(char **text, size_t *length) { return need(open_memstream(text, length)); }

void kd_append(char *text, size_t size, const char *format, ...) {
  const size_t used = strlen(text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text + used, size - used, format, arguments);
  va_end(arguments);
}

bool kd_among(const char *word, const char *words) {
  const size_t length = strlen(word);
  while (*words) {
    const size_t span = strcspn(words, " ");
    if (span == length && strncasecmp(word, words, length) == 0) return true;
    words += span + (words[span] == ' ');
  }
  return false;
}

int kd_utf8_length(const char *text) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  const unsigned char *bytes = (const unsigned char *)text;
  if (bytes[0] < 0x80) return 1;
  if (bytes[0] < 0xc0 || bytes[0] >= 0xf8) return 0;
  const int length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
  uint32_t point = bytes[0] & 0x7fU >> length;
  for (int i = 1; i < length; i++) {
    if ((bytes[i] & 0xc0) != 0x80) return 0;
    point = point << 6 | (bytes[i] & 0x3fU);
  }
  return point < least[length] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000) ? 0
                                                                                          : length;
}

void kd_random_bytes(uint64_t *state, uint8_t *bytes, size_t length) {
  uint64_t word;
  for (; length >= sizeof word; length -= sizeof word, bytes += sizeof word) {
    word = kd_random(state);
    memcpy(bytes, &word, sizeof word);
  }
  if (length) memcpy(bytes, &(uint64_t){kd_random(state)}, length);
}

uint64_t kd_hash(uint64_t hash, const void *bytes, size_t length) {
  for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    /* A copy of a constant length is one load, and the other a call. */
    if (length - at >= sizeof word)
      memcpy(&word, (const char *)bytes + at, sizeof word);
    else
      memcpy(&word, (const char *)bytes + at, length - at);
    hash ^= word;
    hash = kd_random(&hash);
  }
  hash ^= length;
  return kd_random(&hash);
}

double kd_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static int compare_numbers(const void *a, const void *b) {
  const int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
  return (first > second) - (first < second);
}

void kd_sort(int64_t *numbers, int64_t count) {
  if (count > 0) qsort(numbers, count, sizeof *numbers, compare_numbers);
}

uint64_t kd_entropy(void) {
  uint64_t state = (uint64_t)(kd_now() * 1e9) ^ (uint64_t)getpid() << 40;
  return kd_random(&state);
}
