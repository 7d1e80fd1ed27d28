/* examples/maxpool_fixed.c, which also lists its calls in the file that its options name. */
#include <inttypes.h>
#include <stdio.h>

#define kd_target_v1 example_target
#include "examples/maxpool_fixed.c" // NOLINT(bugprone-suspicious-include)
#undef kd_target_v1

static FILE *list;

static kd_status run_and_list(const kd_call *call) {
  const kd_window *window = &call->window;
  for (int axis = 0; axis < call->x.rank; axis++) fprintf(list, "%" PRId64 " ", call->x.size[axis]);
  fprintf(list, "%" PRId64 " %" PRId64 " %" PRId64 "\n", window->kernel[0], window->stride[0],
          window->pad_before[0]);
  fflush(list);
  return run(call);
}

__attribute__((visibility("default"))) const kd_target *kd_target_v1(const char *options) {
  static kd_target target;
  target = *example_target("");
  target.run = run_and_list;
  if (!(list = fopen(options, "a"))) target.bad_options = "give a file to write";
  return &target;
}
