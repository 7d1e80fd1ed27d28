/* Plain f32 kernels for `make pace`. Given a file's name as its options, the target also lists
 * there the sizes of each call. */
#include <inttypes.h>
#include <stdio.h>

#define kd_target_v1 example_target
#include "examples/maxpool_fixed.c" // NOLINT(bugprone-suspicious-include)
#undef kd_target_v1
#include "examples/softmax.c" // NOLINT(bugprone-suspicious-include)

static FILE *list;

static void matmul(float *restrict c, const float *a, const float *b, int64_t m, int64_t k,
                   int64_t n) {
  for (int64_t row = 0; row < m; row++, a += k, c += n) {
    for (int64_t j = 0; j < n; j++) c[j] = 0;
    for (int64_t i = 0; i < k; i++)
      for (int64_t j = 0; j < n; j++) c[j] += a[i] * b[i * n + j];
  }
}

static void note(const int64_t *numbers, int count) {
  for (int i = 0; i < count; i++) fprintf(list, "%" PRId64 "%c", numbers[i], " \n"[i + 1 == count]);
  fflush(list);
}

static kd_status run_and_list(const kd_call *call) {
  const int64_t *size = call->x.size;
  const kd_window *w = &call->window;
  const int64_t numbers[] = {size[0],      size[1],      size[2],         size[3],
                             w->kernel[0], w->stride[0], w->pad_before[0]};
  if (list) note(numbers, sizeof numbers / sizeof *numbers);
  return run(call);
}

static kd_status run_named(const kd_named_call *call) {
  int64_t size[4] = {0};
  if (strcmp(call->op, "softmax") == 0) {
    size[0] = kd_get_size(call, "rows"), size[1] = kd_get_size(call, "cols");
    if (list) note(size, 2);
    softmax(kd_get_data(call, "y"), kd_get_data(call, "x"), (int)size[0], (int)size[1]);
    return KD_OK;
  }
  size[0] = kd_get_size(call, "batch");
  const int64_t m = size[1] = kd_get_size(call, "m"), k = size[2] = kd_get_size(call, "k"),
                n = size[3] = kd_get_size(call, "n");
  if (list) note(size, 4);
  const float *a = kd_get_data(call, "a"), *b = kd_get_data(call, "b");
  float *c = kd_get_data(call, "c");
  for (int64_t i = 0; i < size[0]; i++)
    matmul(c + i * m * n, a + i * m * k, b + i * k * n, m, k, n);
  return KD_OK;
}

__attribute__((visibility("default"))) const kd_target *kd_target_v1(const char *options) {
  static kd_target target;
  target = *example_target("");
  target.offers = "maxpool softmax matmul f32 nchw 2d padding";
  target.run = run_and_list;
  target.run_named = run_named;
  if (*options && !(list = fopen(options, "a"))) target.bad_options = "give a file to write";
  return &target;
}
