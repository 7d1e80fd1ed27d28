/* Where the bytes come from: libFuzzer if the build found it, and otherwise a seeded stream. */
#include <stdlib.h>

#include "fuzz/campaign.h"

#ifndef KD_LIBFUZZER

bool kd_has_libfuzzer(void) { return false; }

void kd_run_engine(kd_campaign *campaign, void (*step)(const uint8_t *bytes)) {
  for (uint8_t bytes[KD_GEN_BYTES];; step(bytes))
    kd_random_bytes(&campaign->random, bytes, sizeof bytes);
}

#else

int LLVMFuzzerRunDriver(int *count, char ***arguments, int (*test)(const uint8_t *, size_t));
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

static kd_campaign *current;
static void (*take)(const uint8_t *bytes);
static int resumed; /* slots of the pool that this worker has fed back to libFuzzer */

bool kd_has_libfuzzer(void) { return true; }

static bool resume(uint8_t *data) {
  static const uint8_t empty[KD_GEN_BYTES];
  while (resumed < KD_POOL_INPUTS) {
    const uint8_t *input = current->pool.inputs[resumed++];
    if (memcmp(input, empty, KD_GEN_BYTES) != 0) return memcpy(data, input, KD_GEN_BYTES);
  }
  return false;
}

/* libFuzzer takes long to choose from its corpus, so one choice serves several mutations in a row.
 * It then hands back the latest result, and this puts the choice in its place. It is also how the
 * pool learns of the corpus. */
static void take_choice(uint8_t *data, const uint8_t *latest) {
  static uint8_t choice[KD_GEN_BYTES];
  if (memcmp(data, latest, KD_GEN_BYTES) == 0) {
    memcpy(data, choice, KD_GEN_BYTES);
    return;
  }
  memcpy(choice, data, KD_GEN_BYTES);
  if (resumed == KD_POOL_INPUTS)
    memcpy(current->pool.inputs[kd_hash(0, data, KD_GEN_BYTES) % KD_POOL_INPUTS], data,
           KD_GEN_BYTES);
}

/* Most of what it returns is fresh, since small mutations reach new shapes only slowly. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
  enum { FRESH = 10, PARTLY_FRESH = 12, RESUMED = 14, ALL = 16 };
  static uint8_t latest[KD_GEN_BYTES];
  uint64_t random = seed ^ kd_random(&current->random);
  if (most < KD_GEN_BYTES) return size;
  if (size == KD_GEN_BYTES) take_choice(data, latest);

  const int64_t roll = size == KD_GEN_BYTES ? kd_random_below(&random, ALL) : 0;
  if (roll < FRESH) {
    kd_random_bytes(&random, data, KD_GEN_BYTES);
  } else if (roll < PARTLY_FRESH) {
    const int64_t first = kd_random_below(&random, KD_GEN_BYTES);
    kd_random_bytes(&random, data, first / 4);
    kd_random_bytes(&random, data + first, kd_random_below(&random, KD_GEN_BYTES - first) / 4);
  } else if (roll >= RESUMED || !resume(data)) {
    for (int i = 0; i < 4; i++) LLVMFuzzerMutate(data, KD_GEN_BYTES, KD_GEN_BYTES);
  }
  memcpy(latest, data, KD_GEN_BYTES);
  return KD_GEN_BYTES;
}

/* libFuzzer's own versions of these two end the process, as it no longer supports them. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-non-const-parameter)
KD_EXPORTED void __sanitizer_cov_trace_pc(void) {
  kd_cover_edge((uintptr_t)__builtin_return_address(0));
}
KD_EXPORTED void __sanitizer_cov_trace_pc_guard(uint32_t *guard) {
  kd_cover_edge((uintptr_t)guard / sizeof *guard);
}
KD_EXPORTED void __sanitizer_cov_trace_pc_guard_init(uint32_t *start, uint32_t *stop) {
  (void)start, (void)stop;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-non-const-parameter)

static int test(const uint8_t *data, size_t size) {
  kd_cover_something();
  if (size == KD_GEN_BYTES) take(data);
  return 0;
}

void kd_run_engine(kd_campaign *campaign, void (*step)(const uint8_t *bytes)) {
  current = campaign;
  take = step;
  kd_cover_news_only();
  /* Limits and signals are the command's to watch. Comparisons would bring in addresses, which
   * differ from run to run. */
  kd_command flags = {0};
  kd_command_add_split(&flags,
                       "kerndiff -verbosity=0 -len_control=0 -mutate_depth=8 -reduce_inputs=0 "
                       "-use_cmp=0 -use_memmem=0 -entropic=0 -timeout=0 -report_slow_units=1000000 "
                       "-rss_limit_mb=0 -malloc_limit_mb=0 -detect_leaks=0 -print_funcs=0 "
                       "-purge_allocator_interval=-1 -exact_artifact_path=/dev/null "
                       "-handle_segv=0 -handle_bus=0 -handle_abrt=0 -handle_ill=0 -handle_fpe=0 "
                       "-handle_int=0 -handle_term=0 -handle_xfsz=0 -handle_usr1=0 -handle_usr2=0");
  kd_command_add(&flags, "-max_len=%d", KD_GEN_BYTES);
  kd_command_add(&flags, "-seed=%d", 1 + (int)kd_random_below(&campaign->random, INT32_MAX - 1));
  LLVMFuzzerRunDriver(&flags.count, &flags.words, test);
  abort();
}

#endif
