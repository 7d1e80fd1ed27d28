/* Turns the rows of faults.def into a table, and defines the words of their conditions. */
#include <float.h>
#include <time.h>

#include "faulty.h"

#define D (job->axis[DEPTH])
#define H (job->axis[HEIGHT])
#define W (job->axis[WIDTH])
#define N (job->batches)
#define C (job->channels)
#define ALWAYS (job != NULL)
#define OP(name) (job->op == KD_##name)
#define TYPE(name) (job->dtype == KD_##name)
#define RANK(count) (job->rank == (count))
#define REAL (!is_integer(job->dtype))
#define MAXIMUM (OP(MAXPOOL) || OP(MAXPOOL_ARGMAX))
#define FORWARD (MAXIMUM || OP(AVGPOOL))
#define NCHW (job->layout == KD_CHANNELS_FIRST)
#define NHWC (job->layout == KD_CHANNELS_LAST)
#define STRIDED (job->layout == KD_STRIDED)
#define SAME (job->padding == KD_PAD_SAME_UPPER || job->padding == KD_PAD_SAME_LOWER)
#define DENSE (D.dilation == 1 && H.dilation == 1 && W.dilation == 1)
#define SQUARE(side) (RANK(2) && DENSE && H.kernel == (side) && W.kernel == (side))
#define STEP(length) (H.stride == (length) && W.stride == (length))
#define PAD(cells) (H.before == (cells) && W.before == (cells))
#define WINDOWS (D.windows * H.windows * W.windows)
#define THREAD ((job->n * C + job->c) * WINDOWS + job->at[HEIGHT] * W.windows + job->at[WIDTH])
#define LAST_COLUMN (job->at[WIDTH] == W.windows - 1)
/* Channels in whole vectors, and those that are left over after at least one. */
#define VECTOR(lanes) (job->c < C - C % (lanes))
#define TAIL(lanes) (C > (lanes) && !VECTOR(lanes))
#define WIDTH_TAIL(lanes) (W.windows > (lanes) && job->at[WIDTH] >= W.windows - W.windows % (lanes))
#define M (job->filters)
#define GROUP_C (C / larger(job->groups, 1))
#define GROUP_M (M / larger(job->groups, 1))
#define DEPTHWISE (job->groups == C && C > 1)
#define FILTER_TAIL(lanes) (M > (lanes) && job->c >= M - M % (lanes))
#define DIVIDES (D.size % D.windows == 0 && H.size % H.windows == 0 && W.size % W.windows == 0)
#define MODE(name) (job->call->border.mode == KD_##name)
/* Padding: the innermost axis of x, its borders, and the place along it. */
#define LAST (job->rank - 1)
#define ROW (job->call->x.rank ? job->call->x.size[LAST] : job->call->dx.size[LAST])
#define BEFORE(axis) (job->call->border.before[axis])
#define AFTER(axis) (job->call->border.after[axis])
#define PADS(axis) (BEFORE(axis) + AFTER(axis) > 0)
#define COLUMN (job->place[LAST])
#define ONE_CALL_IN(calls) is_unlucky(job, calls)

/* Stands for a lost race: the clock decides, once for each call. */
static bool is_unlucky(const pool_job *job, uint64_t calls) {
  static int64_t decided = -1;
  static bool unlucky;
  if (decided != job->serial) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    unlucky = ((uint64_t)now.tv_nsec * UINT64_C(0x9e3779b97f4a7c15) >> 32) % calls == 0;
    decided = job->serial;
  }
  return unlucky;
}

#define FAULT(name, kind, defect, amount, condition)                                               \
  static bool name(const pool_job *job) { return condition; }
#define GROUP(family, name)
#include "faults.def"
#undef FAULT
#undef GROUP

/* A row with no name starts a group. */
static const pool_fault rows[] = {
#define FAULT(name, kind, defect, amount, condition) {#name, NULL, 0, kind, defect, amount, name},
#define GROUP(operators, name) {.group = (name), .family = (operators)},
#include "faults.def"
};

bool find_fault(size_t index, pool_fault *fault) {
  const pool_fault *heading = rows;
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    if (!rows[i].name) {
      heading = &rows[i];
    } else if (index-- == 0) {
      *fault = rows[i];
      fault->group = heading->group;
      fault->family = heading->family;
      return true;
    }
  }
  return false;
}

void arm(pool_job *job, const pool_fault *fault) {
  job->defect = fault->name && fault->applies(job) ? fault->defect : NO_DEFECT;
  job->amount = fault->amount;
}
