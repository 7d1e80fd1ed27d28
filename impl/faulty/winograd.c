/* Winograd's F(2x2, 3x3): a tile of 2x2 outputs is Aᵀ [(G w Gᵀ) ⊙ (Bᵀ x B)] A, summed over the
 * channels inside the brackets. It errs in proportion to the whole tile, not to an output's terms.
 */
#include "faulty.h"

enum { TILE = 4, TAPS = 3, OUTPUTS = 2 };

typedef struct {
  double at[TILE][TILE];
} tile;

static const tile for_input = {{{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}}};
static const tile for_weights = {{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
static const tile for_output = {{{1, 1, 1, 0}, {0, 1, -1, -1}}};

bool suits_winograd(const pool_job *job) {
  for (int a = HEIGHT; a <= WIDTH; a++)
    if (job->axis[a].kernel != TAPS || job->axis[a].stride != 1 || job->axis[a].dilation != 1)
      return false;
  return job->rank == 2;
}

/* (matrix · values)ᵀ. Zero coefficients are not multiplied, as in a written-out transform. */
static tile multiply_and_turn(const pool_job *job, const tile *matrix, tile values) {
  tile result = {0};
  for (int row = 0; row < TILE; row++)
    for (int k = 0; k < TILE; k++)
      for (int column = 0; column < TILE && matrix->at[row][k] != 0; column++) {
        double *sum = &result.at[column][row];
        *sum = held(job, *sum + held(job, matrix->at[row][k] * values.at[k][column]));
        if (job->defect == TRANSFORM_IN_TYPE) *sum = round_to((kd_dtype)job->amount, *sum);
      }
  return result;
}

static tile transform(const pool_job *job, const tile *matrix, tile values) {
  return multiply_and_turn(job, matrix, multiply_and_turn(job, matrix, values));
}

static tile read_input(const pool_job *job, int64_t c, int64_t top, int64_t left) {
  const pool_axis *height = &job->axis[HEIGHT], *width = &job->axis[WIDTH];
  tile values = {0};
  for (int row = 0; row < TILE; row++)
    for (int column = 0; column < TILE; column++) {
      const int64_t at[AXES] = {0, top + row - height->before, left + column - width->before};
      if (at[HEIGHT] >= 0 && at[HEIGHT] < height->size && at[WIDTH] >= 0 && at[WIDTH] < width->size)
        values.at[row][column] = load_at(job, &job->x, offset_in(job, &job->x, job->n, c, at)).real;
    }
  return values;
}

static tile read_weights(const pool_job *job, int64_t c) {
  tile values = {0};
  for (int row = 0; row < TAPS; row++)
    for (int column = 0; column < TAPS; column++)
      values.at[row][column] = weight_at(job, job->c, c, (int64_t[]){0, row, column});
  return values;
}

static tile convolve_tile(const pool_job *job, int64_t top, int64_t left) {
  const int64_t first = first_channel(job, job->c);
  tile sum = {0};
  for (int64_t c = 0; c < job->channels / job->groups; c++) {
    const tile x = transform(job, &for_input, read_input(job, first + c, top, left));
    const tile w = transform(job, &for_weights, read_weights(job, c));
    for (int row = 0; row < TILE; row++)
      for (int column = 0; column < TILE; column++)
        sum.at[row][column] =
            held(job, sum.at[row][column] + held(job, x.at[row][column] * w.at[row][column]));
  }
  return transform(job, &for_output, sum);
}

void convolve_by_winograd(const pool_job *job) {
  const int64_t rows = job->axis[HEIGHT].windows;
  int64_t columns = job->axis[WIDTH].windows;
  if (job->defect == PARTIAL_TILES_UNWRITTEN) columns -= columns % OUTPUTS;
  for (int64_t top = 0; top < rows; top += OUTPUTS)
    for (int64_t left = 0; left < columns; left += OUTPUTS) {
      const tile y = convolve_tile(job, top, left);
      for (int row = 0; row < smaller(OUTPUTS, rows - top); row++)
        for (int column = 0; column < smaller(OUTPUTS, columns - left); column++)
          store(job, &job->y, (int64_t[]){0, top + row, left + column},
                (pool_value){.real = held(job, y.at[row][column] + bias_at(job, job->c))});
    }
}
