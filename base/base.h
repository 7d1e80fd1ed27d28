/* What every part needs: errors, memory, seeded random numbers and hashing. */
#ifndef KD_BASE_BASE_H
#define KD_BASE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define KD_VERSION "0.1.0"

#define KD_COUNT(array) ((int)(sizeof(array) / sizeof(array)[0]))
#define KD_PRINTF(text, first) __attribute__((format(printf, text, first)))
/* For a plugin or a sanitizer to call. */
#define KD_EXPORTED __attribute__((visibility("default")))
#define KD_INLINE __attribute__((always_inline)) static inline
/* A static function whose loops are worth the processor's widest vectors. All of its builds give
 * the same results, since the command is compiled with no fused multiply-add. */
#if defined __x86_64__ && defined __clang__
/* DQ multiplies 64-bit integers, as kd_random does. GCC cannot choose a clone by it. */
#define KD_VECTORISED __attribute__((target_clones("avx512dq", "avx2", "default"))) static
#elif defined __x86_64__
#define KD_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default"))) static
#else
#define KD_VECTORISED static
#endif

/* Whose fault an error is. It decides the exit code. */
typedef enum { KD_BAD_INPUT = 1, KD_OWN_FAILURE, KD_UNAVAILABLE } kd_blame;

typedef struct {
  kd_blame blame;
  char text[4096];
} kd_error;

/* Both fill in the error and return false, so that a caller can `return kd_fail(...)`. */
bool kd_fail(kd_error *error, const char *format, ...) KD_PRINTF(2, 3);
bool kd_fail_as(kd_error *error, kd_blame blame, const char *format, ...) KD_PRINTF(3, 4);
/* Puts "PLACE: " before an error's text, and returns false. */
bool kd_fail_in(kd_error *error, const char *format, ...) KD_PRINTF(2, 3);

/* These never return NULL. They call kd_on_no_memory instead, which must not return. */
extern void (*kd_on_no_memory)(void);
void *kd_allocate(size_t count, size_t size); /* zeroed */
void *kd_reallocate(void *memory, size_t count, size_t size);
char *kd_format(const char *format, ...) KD_PRINTF(1, 2);
/* A stream whose text is in *text, for the caller to free, once the stream is closed. */
FILE *kd_open_text(char **text, size_t *length);
/* What print(stream, ...) writes, as a text for the caller to free. */
#define KD_PRINTED(print, ...)                                                                     \
  __extension__({                                                                                  \
    char *printed;                                                                                 \
    size_t printed_length;                                                                         \
    FILE *printed_to = kd_open_text(&printed, &printed_length);                                    \
    (print)(printed_to, __VA_ARGS__);                                                              \
    fclose(printed_to);                                                                            \
    printed;                                                                                       \
  })

/* Adds to the text in a buffer of `size` bytes, as far as it fits. */
void kd_append(char *text, size_t size, const char *format, ...) KD_PRINTF(3, 4);
/* Whether `word` is one of the space-separated `words`, in any letter case. */
bool kd_among(const char *word, const char *words);

/* The bytes of the character at `text`, or 0 if they are not valid UTF-8. */
int kd_utf8_length(const char *text);

static inline int64_t kd_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t kd_max(int64_t a, int64_t b) { return a > b ? a : b; }
/* For a positive divisor, and a dividend of either sign. */
static inline int64_t kd_floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }
static inline int64_t kd_ceil_divide(int64_t a, int64_t b) { return a / b + (a % b > 0); }
static inline int64_t kd_common_divisor(int64_t a, int64_t b) {
  while (b) {
    const int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}
/* For factors of at least 0. Stops at INT64_MAX. */
static inline int64_t kd_times(int64_t a, int64_t b) {
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

/* SplitMix64. Any state is a good seed. `random:SEED` in stored cases depends on this stream. */
static inline uint64_t kd_random(uint64_t *state) {
  uint64_t z = *state += 0x9e3779b97f4a7c15U;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31);
}
static inline int64_t kd_random_below(uint64_t *state, int64_t limit) {
  return (int64_t)(kd_random(state) % (uint64_t)limit);
}
/* A number that differs from call to call, and from process to process. */
uint64_t kd_entropy(void);
void kd_random_bytes(uint64_t *state, uint8_t *bytes, size_t length);

/* Into rising order. */
void kd_sort(int64_t *numbers, int64_t count);

/* Continues `hash` over more bytes; start from 0. It names files, and resists no attacker. */
uint64_t kd_hash(uint64_t hash, const void *bytes, size_t length);

/* Seconds on a clock that every process shares and that never goes back. */
double kd_now(void);

#endif
