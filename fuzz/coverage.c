/* Semantic coverage: what the calls were like, told to libFuzzer as if it were code that they had
 * reached. It guides the search even in a target with no instrumentation. */
#include "fuzz/campaign.h"

/* libFuzzer clears and scans every counter for each input, and tells eight ranges of counts apart.
 * So eight points share a counter, and the first to come gets it. */
enum { POINTS = 1 << 13, RANGES = 8, COUNTERS = POINTS / RANGES + 8 };

__attribute__((section("__libfuzzer_extra_counters"), used,
               aligned(8))) static uint8_t counters[COUNTERS];

static bool news_only;

void kd_cover_news_only(void) { news_only = true; }

static void cover(uint64_t topic, int64_t a, int64_t b, int64_t c) {
  static const uint8_t count_in_range[RANGES] = {1, 2, 3, 4, 8, 16, 32, 128};
  static bool told[POINTS];
  uint64_t key = topic << 56 ^ (uint64_t)a << 40 ^ (uint64_t)b << 20 ^ (uint64_t)c;
  const uint64_t point = kd_random(&key) % POINTS;
  if (told[point] || counters[point / RANGES]) return;
  told[point] = news_only;
  counters[point / RANGES] = count_in_range[point % RANGES];
}

void kd_cover_something(void) { counters[COUNTERS - 1] = 1; }

void kd_cover_edge(uintptr_t address) {
  enum { PAGE_BITS = 0xfff }; /* the part of an address that is the same in every run */
  cover(0, 0, 0, (int64_t)(address & PAGE_BITS));
}

/* Each size up to 32 is its own class; past that, only the remainder and the scale count. */
static int64_t size_class(int64_t size) {
  return size <= 32 ? size : 32 + size % 4 + (int64_t)4 * (64 - __builtin_clzll(size));
}

void kd_cover_call(const kd_case *call, kd_features features) {
  const kd_shape *shape = &call->shape;
  const kd_window *window = &shape->window;
  const int64_t path = shape->op * KD_LAYOUTS + shape->layout;
  KD_EACH_FEATURE(feature, features & ~KD_ALL_LAYOUTS) cover(1, path, 0, feature);
  cover(2, path, shape->dtype, kd_axes_of(shape));
  if (kd_is_formula(shape->op)) {
    for (int size = 0; size < kd_ops[shape->op].formula->sizes; size++)
      cover(3, path, size, size_class((int64_t)shape->variable[size]));
    return;
  }
  int64_t output[KD_AXES];
  kd_operand_sizes(shape, KD_Y, output);
  cover(3, path, 0, size_class(shape->size[KD_C]));
  cover(4, path, 0, size_class(output[kd_axes_of(shape) - 1]));
  if (output[KD_C] != shape->size[KD_C]) cover(6, path, 0, size_class(output[KD_C]));
  const int last = (int)kd_max(0, window->rank - 1);
  cover(5, shape->op, kd_min(window->kernel[last], 9), kd_min(window->stride[last], 4));
}
