/* Stands in for the plugin in $RECORDED, and writes the dx of its last call to dx.txt. The checker
 * itself accepts any answer that the rules allow, and so cannot show which one came. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "kerndiff.h"

static const kd_target *recorded;

static kd_status run(const kd_call *call) {
  const kd_status status = recorded->run(call);
  FILE *out = fopen("dx.txt", "w");
  for (int64_t cell = 0; cell < call->dx.size[2] * call->dx.size[3]; cell++)
    fprintf(out, "%g\n", ((const float *)call->dx.data)[cell]);
  fclose(out);
  return status;
}

KD_TARGET(target, options) {
  const kd_target *(*entry)(const char *);
  *(void **)&entry = dlsym(dlopen(getenv("RECORDED"), RTLD_NOW), "kd_target_v1");
  recorded = entry(options);
  *target = *recorded;
  target->offers = "maxpool_grad maxpool_grad_argmax f32 nhwc 2d";
  target->run = run;
}
