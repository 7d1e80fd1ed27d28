/* The loops over planes and windows. A gradient is summed one plane at a time in a scratch buffer,
 * and then rounded into dx. */
#include <stdlib.h>
#include <string.h>

#include "faulty.h"

static void (*const operators[])(const pool_job *, const pool_window *) = {
    [KD_MAXPOOL] = max_forward,
    [KD_MAXPOOL_ARGMAX] = max_forward,
    [KD_MAXPOOL_GRAD] = max_backward,
    [KD_MAXPOOL_GRAD_ARGMAX] = max_backward_by_index,
    [KD_AVGPOOL] = average_forward,
    [KD_AVGPOOL_GRAD] = average_backward,
    [KD_DEPTH_MAXPOOL] = max_across_channels,
};

static kd_status run_plane(pool_job *job, const pool_fault *fault) {
  if (family_of(job->op) == CONVOLUTION) {
    (job->y.data ? convolve : job->dx.data ? convolve_backward : correlate)(job, fault);
    return KD_OK;
  }
  const pool_axis *axis = job->axis;
  int64_t *at = job->at;
  bool backwards = job->style.order == BACKWARDS;
  for (at[DEPTH] = 0; at[DEPTH] < axis[DEPTH].windows; at[DEPTH]++)
    for (at[HEIGHT] = 0; at[HEIGHT] < axis[HEIGHT].windows; at[HEIGHT]++)
      for (int64_t column = 0; column < axis[WIDTH].windows; column++) {
        at[WIDTH] = backwards ? axis[WIDTH].windows - 1 - column : column;
        arm(job, fault);
        if (job->defect == WINDOW_SKIPPED) continue;
        pool_window window = locate_window(job);
        if (window.cells == 0 && job->style.empty == EMPTY_UNSUPPORTED) return KD_UNSUPPORTED;
        if (window.cells == 0 && job->style.empty == EMPTY_INVALID) return KD_INVALID;
        operators[job->op](job, &window);
      }
  return KD_OK;
}

static void write_gradient(const pool_job *job) {
  const double *sum = job->gradient;
  int64_t at[AXES];
  for (at[DEPTH] = 0; at[DEPTH] < job->axis[DEPTH].size; at[DEPTH]++)
    for (at[HEIGHT] = 0; at[HEIGHT] < job->axis[HEIGHT].size; at[HEIGHT]++)
      for (at[WIDTH] = 0; at[WIDTH] < job->axis[WIDTH].size; at[WIDTH]++) {
        pool_value value = {.real = *sum++};
        if (job->defect == DX_ZEROS_UNWRITTEN && value.real == 0) continue;
        if (job->defect == DX_NOT_CLEARED) value.real += load(job, &job->dx, at).real;
        store(job, &job->dx, at, value);
      }
  if (job->defect != SCRATCH_NOT_CLEARED)
    memset(job->gradient, 0, plane_size(job) * sizeof *job->gradient);
}

kd_status run_kernel(pool_job *job, const pool_fault *fault) {
  /* The planes are those of the output. */
  const int64_t batches = job->dw.data ? job->filters : job->batches;
  const int64_t channels = job->dw.data         ? job->channels / job->groups
                           : job->op == KD_CONV ? job->filters
                                                : job->channels;
  if (batches == 0 || channels == 0) return KD_OK;
  if (job->w.data) pack_weights(job);
  if (job->dx.data) {
    job->gradient = calloc(plane_size(job), sizeof *job->gradient);
    if (!job->gradient) return KD_UNSUPPORTED;
  }
  kd_status status = KD_OK;
  for (job->n = 0; job->n < batches && status == KD_OK; job->n++)
    for (job->c = 0; job->c < channels && status == KD_OK; job->c++) {
      status = run_plane(job, fault);
      if (job->gradient) write_gradient(job);
    }
  free(job->gradient);
  job->gradient = NULL;
  job->n = job->c = job->at[DEPTH] = job->at[HEIGHT] = job->at[WIDTH] = 0;
  return status;
}
