/* A u8 max over 2x2 windows at stride 1 or 2. It is the one path here that is quick enough for a
 * dense call of 2^31 elements. */
#include "faulty.h"

bool suits_fast_path(const pool_job *job) {
  for (int a = HEIGHT; a <= WIDTH; a++) {
    const pool_axis *axis = &job->axis[a];
    if (axis->kernel != 2 || axis->stride > 2 || axis->dilation != 1 ||
        axis->before + axis->after > 0)
      return false;
  }
  return job->op == KD_MAXPOOL && job->dtype == KD_U8 && job->rank == 2 && !job->ceil_mode;
}

static void pool_row(const pool_job *job, int64_t n, int64_t c, int64_t row) {
  const pool_axis *width = &job->axis[WIDTH];
  int64_t offset = offset_in(job, &job->x, n, c, (int64_t[]){0, row * job->axis[HEIGHT].stride, 0});
  if (job->defect == FAST_PATH_OFFSET_WRAPS) offset = wrap(offset, job->amount);
  const int64_t right = job->x.stride[WIDTH], step = right * width->stride,
                apart = job->y.stride[WIDTH];
  const uint8_t *top = (uint8_t *)job->x.data + offset, *bottom = top + job->x.stride[HEIGHT];
  uint8_t *y = (uint8_t *)job->y.data + offset_in(job, &job->y, n, c, (int64_t[]){0, row, 0});
  for (int64_t left = width->windows; left > 0; left--, top += step, bottom += step, y += apart)
    *y = (uint8_t)larger(larger(top[0], top[right]), larger(bottom[0], bottom[right]));
}

void run_fast_path(const pool_job *job) {
  for (int64_t n = 0; n < job->batches; n++)
    for (int64_t row = 0; row < job->axis[HEIGHT].windows; row++)
      for (int64_t c = 0; c < job->channels; c++) pool_row(job, n, c, row);
}
