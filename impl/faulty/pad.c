/* Padding and its gradient. Both visit each place of the padded tensor, and ask which cell of the
 * inner one it repeats. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "faulty.h"

typedef struct {
  kd_tensor inner, padded; /* x and y, or dx and dy */
  kd_border border;
  pool_value value;
} pad_plan;

static int64_t elements_of(const kd_tensor *tensor) {
  int64_t count = 1;
  for (int a = 0; a < tensor->rank; a++) count *= tensor->size[a];
  return count;
}

static int64_t offset_of(const kd_tensor *tensor, const int64_t *at) {
  int64_t offset = 0;
  for (int a = 0; a < tensor->rank; a++) offset += at[a] * tensor->stride[a];
  return offset;
}

static void make_dense(kd_tensor *tensor) {
  for (int64_t a = tensor->rank - 1, stride = 1; a >= 0; stride *= tensor->size[a--])
    tensor->stride[a] = stride;
}

static int64_t remainder_of(const pool_job *job, int64_t at, int64_t period) {
  if (job->defect == REMAINDER_LOSES_SIGN) return llabs((at + period) % period);
  return (at % period + period) % period;
}

/* The cell that `at` repeats along an axis of `size` cells; -1 for the constant. */
static int64_t fold(const pool_job *job, kd_border_mode mode, int64_t at, int64_t size) {
  if (job->defect == PERIOD_OF_ZERO_DIVIDES && size == 1) raise(SIGFPE);
  if (at >= 0 && at < size) return at;
  if (job->defect == MODE_BECOMES) mode = (kd_border_mode)job->amount;
  if (mode == KD_CONSTANT) return -1;
  if (mode == KD_EDGE || size == 1) return at < 0 ? 0 : size - 1;
  const int64_t skipped = mode == KD_REFLECT;
  if (job->defect == FOLDS_ONCE) at = larger(skipped - size, smaller(at, 2 * size - 1 - skipped));
  if (mode == KD_WRAP) return remainder_of(job, at, size);
  const int64_t period = 2 * (size - skipped), phase = remainder_of(job, at, period);
  return phase < size ? phase : period - phase - 1 + skipped;
}

static int64_t border_before(const pool_job *job, const pad_plan *plan, int a) {
  const int64_t *before = plan->border.before;
  switch (job->defect) {
  case PAD_SIDES_SWAPPED: return plan->border.after[a];
  case BORDERS_REVERSED: return before[job->rank - 1 - a];
  case OUTER_BORDERS_IGNORED: return a < job->rank - (int)job->amount ? 0 : before[a];
  case BORDER_WRAPS: return wrap(before[a], job->amount);
  default: return before[a];
  }
}

/* Arms the fault at job->place, and finds the cell that this repeats. False for the constant. */
static bool find_source(pool_job *job, const pool_fault *fault, const pad_plan *plan,
                        int64_t *cell) {
  const int64_t *size = plan->inner.size;
  job->borders = 0;
  for (int a = 0; a < job->rank && fault->name; a++)
    job->borders +=
        job->place[a] < plan->border.before[a] || job->place[a] >= plan->border.before[a] + size[a];
  arm(job, fault);
  for (int a = 0; a < job->rank; a++) {
    cell[a] = fold(job, plan->border.mode, job->place[a] - border_before(job, plan, a), size[a]);
    if (cell[a] < 0) return false;
    if (job->defect == INNER_AXIS_MIRRORED && a == job->rank - 1) cell[a] = size[a] - 1 - cell[a];
  }
  return true;
}

static pool_value read_value(const pool_job *job) {
  if (!job->value.data || job->defect == VALUE_IS_ZERO) return value_of(job->dtype, 0);
  if (job->defect == VALUE_SET_BY_BYTES) {
    int64_t bytes;
    memset(&bytes, *job->value.data, sizeof bytes);
    return load_at(job, &(pool_view){.data = (char *)&bytes, .dtype = job->dtype}, 0);
  }
  const pool_value value = load_at(job, &job->value, 0);
  if (job->defect != VALUE_IN_TYPE) return value;
  return value_of(job->dtype, round_to((kd_dtype)job->amount, value.real));
}

/* Takes one part of the last plan, if the tensors have the same sizes. */
static void consult_last_plan(const pool_job *job, pad_plan *plan) {
  static pad_plan last;
  if (last.inner.rank == job->rank && last.inner.dtype == job->dtype &&
      memcmp(last.inner.size, plan->inner.size, sizeof last.inner.size) == 0 &&
      memcmp(last.padded.size, plan->padded.size, sizeof last.padded.size) == 0) {
    if (job->defect == STALE_MODE) plan->border.mode = last.border.mode;
    if (job->defect == STALE_VALUE) plan->value = last.value;
    if (job->defect == STALE_BORDER)
      memcpy(plan->border.before, last.border.before, sizeof last.border.before);
  }
  last = *plan;
}

static bool needs_more_cells(const pad_plan *plan) {
  const kd_border *border = &plan->border;
  if (border->mode == KD_CONSTANT || border->mode == KD_EDGE) return false;
  for (int a = 0; a < plan->inner.rank; a++) {
    const int64_t cells = larger(plan->inner.size[a] - (border->mode == KD_REFLECT), 0);
    if (larger(border->before[a], border->after[a]) > cells) return true;
  }
  return false;
}

static void pad(pool_job *job, const pool_fault *fault, const pad_plan *plan) {
  if (elements_of(&plan->padded) == 0) return;
  do {
    int64_t cell[KD_MAX_RANK] = {0};
    const bool repeats = find_source(job, fault, plan, cell);
    if (job->defect == WINDOW_SKIPPED) continue;
    pool_value value = repeats ? load_at(job, &job->x, offset_of(&plan->inner, cell)) : plan->value;
    if (job->defect == VALUE_BLENDED) value.real += 0 * plan->value.real;
    store_at(job, &job->y, offset_of(&plan->padded, job->place), value);
  } while (advance(job->place, plan->padded.size, job->rank));
}

static kd_status pad_backward(pool_job *job, const pool_fault *fault, const pad_plan *plan) {
  if (elements_of(&plan->inner) == 0) return KD_OK;
  double *sums = calloc(elements_of(&plan->inner), sizeof *sums);
  if (!sums) return KD_UNSUPPORTED;
  kd_tensor dense = plan->inner;
  make_dense(&dense);
  int64_t turn[KD_MAX_RANK] = {0}, cell[KD_MAX_RANK] = {0};
  do {
    for (int a = 0; a < job->rank; a++)
      job->place[a] = job->style.order == BACKWARDS ? plan->padded.size[a] - 1 - turn[a] : turn[a];
    if (!find_source(job, fault, plan, cell) || job->defect == WINDOW_SKIPPED) continue;
    const double dy = load_at(job, &job->dy, offset_of(&plan->padded, job->place)).real;
    double *sum = &sums[offset_of(&dense, cell)];
    *sum = job->defect == GRADIENT_OVERWRITES ? dy : held(job, *sum + dy);
  } while (advance(turn, plan->padded.size, job->rank));
  do {
    const int64_t offset = offset_of(&plan->inner, turn);
    pool_value value = {.real = sums[offset_of(&dense, turn)]};
    if (job->defect == DX_NOT_CLEARED) value.real += load_at(job, &job->dx, offset).real;
    store_at(job, &job->dx, offset, value);
  } while (advance(turn, dense.size, job->rank));
  free(sums);
  return KD_OK;
}

kd_status run_padding(pool_job *job, const pool_fault *fault) {
  const kd_call *call = job->call;
  const bool forward = job->op == KD_PAD;
  job->style.flush = forward ? FLUSH_NOTHING : job->style.flush;
  pad_plan plan = {forward ? call->x : call->dx, forward ? call->y : call->dy, call->border,
                   read_value(job)};
  if (job->style.empty >= EMPTY_UNSUPPORTED && needs_more_cells(&plan))
    return job->style.empty == EMPTY_INVALID ? KD_INVALID : KD_UNSUPPORTED;
  if (job->defect == ASSUMES_DENSE) make_dense(forward ? &plan.inner : &plan.padded);
  if (job->defect >= STALE_MODE && job->defect <= STALE_BORDER) consult_last_plan(job, &plan);
  if (!forward) return pad_backward(job, fault, &plan);
  pad(job, fault, &plan);
  return KD_OK;
}
