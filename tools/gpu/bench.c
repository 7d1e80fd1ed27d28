/* gpu-bench WORKLOAD OURS.so PEER.so COPY.so
 *
 * Times each call of a workload through three plugins' `measure`, which on a GPU reads CUDA events,
 * and holds ours against the goals. It judges no answers: run `kerndiff conform --workload` first.
 */
#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "check/worker.h"
#include "corpus/corpus.h"

enum { OURS, PEER, COPY, PLUGINS };
enum { WARM_UPS = 4, RUNS = 21 };
enum { EXIT_USAGE = 2, EXIT_UNAVAILABLE = 77 };
/* A layer is large if it moves twice what an H100's 50 MB cache holds. */
static const double LARGE_BYTES = 100e6;

static _Noreturn void quit(int code, const char *subject, const char *cause) {
  fprintf(stderr, "gpu-bench: %s: %s\n", subject, cause);
  exit(code);
}

static const kd_target *load(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  const kd_target *(*entry)(const char *) = NULL;
  if (library) *(void **)&entry = dlsym(library, "kd_target_v1");
  if (!entry) quit(EXIT_USAGE, path, dlerror());
  const kd_target *target = entry("");
  if (target->unavailable) quit(EXIT_UNAVAILABLE, path, target->unavailable);
  if (target->abi < 2 || !target->measure) quit(EXIT_USAGE, path, "it has no `measure`");
  return target;
}

static int by_size(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_seconds(const kd_target *target, const kd_call *call) {
  double seconds[WARM_UPS + RUNS];
  if (target->measure(call, 1, WARM_UPS + RUNS, seconds) != KD_OK)
    quit(EXIT_FAILURE, target->name, call->message);
  qsort(seconds + WARM_UPS, RUNS, sizeof *seconds, by_size);
  return seconds[WARM_UPS + RUNS / 2];
}

/* Returns the bytes that the call's tensors hold. Their values are random and finite. */
static double time_layer(const kd_shape *shape, const kd_target *const targets[PLUGINS],
                         double seconds[PLUGINS]) {
  char message[KD_MESSAGE_SIZE];
  kd_call call = kd_call_of(shape, message);
  uint64_t seed = 1;
  double total = 0;
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    if (!kd_uses(shape->op, operand)) continue;
    const size_t bytes =
        kd_operand_extent(shape, operand) * kd_dtypes[kd_operand_dtype(shape, operand)].bytes;
    uint8_t *data = aligned_alloc(256, (bytes / 256 + 1) * 256);
    if (!data) quit(EXIT_FAILURE, "a tensor", strerror(errno));
    kd_random_bytes(&seed, data, bytes);
    for (size_t at = 0; at < bytes; at++) data[at] &= 0xbf; /* no exponent is all ones */
    kd_tensor_in(&call, operand)->data = data;
    total += (double)bytes;
  }
  for (int i = 0; i < PLUGINS; i++) seconds[i] = median_seconds(targets[i], &call);
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    free(kd_tensor_in(&call, operand)->data);
  return total;
}

static void print_goal(const char *what, double value, double goal) {
  printf("%s: %.2f (the goal of %.2f is %s)\n", what, value, goal,
         value >= goal ? "met" : "missed");
}

int main(int count, char **arguments) {
  if (count != 2 + PLUGINS) quit(EXIT_USAGE, "usage", "WORKLOAD OURS.so PEER.so COPY.so");
  kd_file file;
  kd_error error;
  if (!kd_read_cases(arguments[1], NULL, &file, &error)) quit(EXIT_USAGE, "workload", error.text);
  if (file.count == 0) quit(EXIT_USAGE, arguments[1], "it has no case");
  const kd_target *targets[PLUGINS];
  for (int i = 0; i < PLUGINS; i++) targets[i] = load(arguments[2 + i]);

  printf("Microseconds, the median of %d warm runs, for %s (%s)\n", RUNS, targets[OURS]->name,
         targets[OURS]->version ? targets[OURS]->version : "no version");
  printf("%10s %10s %10s %8s %8s\n", targets[OURS]->name, targets[PEER]->name, targets[COPY]->name,
         "speed-up", "of copy");
  double log_sum = 0, least_speed_up = INFINITY, least_share = INFINITY;
  for (int layer = 0; layer < file.count; layer++) {
    const kd_shape *shape = &kd_last_call(&file.entries[layer].sequence)->shape;
    double seconds[PLUGINS];
    const double bytes = time_layer(shape, targets, seconds);
    const double speed_up = seconds[PEER] / seconds[OURS], share = seconds[COPY] / seconds[OURS];
    printf("%10.1f %10.1f %10.1f %7.2fx %7.0f%%  ", 1e6 * seconds[OURS], 1e6 * seconds[PEER],
           1e6 * seconds[COPY], speed_up, 100 * share);
    kd_print_shape(stdout, shape);
    putchar('\n');
    log_sum += log(speed_up);
    least_speed_up = fmin(least_speed_up, speed_up);
    if (bytes >= LARGE_BYTES) least_share = fmin(least_share, share);
  }
  print_goal("Least speed-up", least_speed_up, 1);
  print_goal("Geometric mean", exp(log_sum / file.count), 1.3);
  if (isfinite(least_share))
    print_goal("Least share of the copy's bandwidth, on layers over 100 MB", least_share, 0.85);
  kd_file_free(&file);
  return EXIT_SUCCESS;
}
