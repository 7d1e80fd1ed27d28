#include "check/findings/extent.h"

#include "case/formula/usage.h"
#include "check/findings/trials.h"

enum { MOST_FINDINGS = 8, MAP_SECONDS = 1, SWEEP_SECONDS = 2, MOST_WORK = 1 << 22 };

static uint64_t sizes_of(const kd_shape *shape) {
  if (!kd_is_formula(shape->op)) return ((uint64_t)1 << kd_axes_of(shape)) - 1;
  return kd_free_variables(kd_formula_of(shape)) & kd_size_bits(kd_formula_of(shape));
}

static void name_size(const kd_shape *shape, int size, char name[KD_NAME_SIZE]) {
  static const char *const from_last[] = {"width", "height", "depth"};
  if (kd_is_formula(shape->op))
    snprintf(name, KD_NAME_SIZE, "%s", kd_formula_of(shape)->variables[size].name);
  else if (shape->padded_axes)
    snprintf(name, KD_NAME_SIZE, "axis %d", size);
  else
    snprintf(name, KD_NAME_SIZE, "%s",
             size == KD_N   ? "n"
             : size == KD_C ? "c"
                            : from_last[kd_axes_of(shape) - 1 - size]);
}

/* A shrunk case has too few elements to show a pattern. This lengthens the sizes behind the last
 * two axes of the wrong output, by powers of two, which keep what is left over from a tile. */
static kd_shape enlarged(const kd_shape *own, kd_operand output) {
  const int last = kd_operand_axes(own, output) - 1;
  const int64_t across = kd_is_formula(own->op) ? 64 : 16, down = 8;
  kd_shape shape = *own;
  KD_EACH_BIT(size, last >= 0 ? sizes_of(own) : 0) {
    int64_t before[KD_AXES], after[KD_AXES];
    const int64_t length = kd_length_in(own, (int)size);
    kd_shape wide = shape, tall = shape;
    if (!kd_set_length(&wide, (int)size, length + across)) continue;
    kd_operand_sizes(&shape, output, before);
    kd_operand_sizes(&wide, output, after);
    const bool widens = after[last] > before[last];
    if (widens && before[last] < across && kd_shape_work(&wide) <= MOST_WORK) shape = wide;
    if (!widens && last > 0 && after[last - 1] > before[last - 1] && before[last - 1] < down &&
        kd_set_length(&tall, (int)size, length + down) && kd_shape_work(&tall) <= MOST_WORK)
      shape = tall;
  }
  return shape;
}

/* Takes the map of the latest trial, if that failed as the finding does. */
static bool take_map(const kd_trials *trials, kd_outcome outcome, const kd_shape *shape,
                     kd_extent *extent) {
  const kd_error_map *map = &trials->session->runner.channel->map;
  if (outcome != KD_FOUND || trials->kind != trials->finding->identity.kind || !map->wrong_count ||
      map->operand != trials->finding->verdict.operand)
    return false;
  if (!extent->has_map || map->wrong_count > extent->map.wrong_count) extent->map = *map;
  extent->shape = *shape;
  return extent->has_map = true;
}

static void map_errors(kd_trials *trials, kd_extent *extent) {
  enum { FRESH = 4 };
  const kd_shape shape = enlarged(&trials->call->shape, trials->finding->verdict.operand);
  const kd_tier tier = kd_tier_of(trials->finding->identity.features);
  kd_case own;
  trials->session->runner.channel->maps = true;
  for (int seed = 0; seed < FRESH; seed++)
    take_map(trials, kd_try_fresh(trials, &shape, tier, seed), &shape, extent);
  if (!extent->has_map && !take_map(trials, kd_try_resized(trials, &shape), &shape, extent)) {
    kd_case_copy(&own, trials->call);
    take_map(trials, kd_try(trials, &own), &trials->call->shape, extent);
  }
  trials->session->runner.channel->maps = false;
}

static void try_length(kd_trials *trials, int size, int64_t length, kd_sweep *sweep) {
  int place = 0;
  while (place < sweep->count && sweep->tried[place].length < length) place++;
  if (length < 1 || sweep->count == KD_MOST_LENGTHS ||
      (place < sweep->count && sweep->tried[place].length == length))
    return;
  const kd_outcome outcome = kd_try_length(trials, size, length);
  if (outcome != KD_PASSED && outcome != KD_FOUND) return;
  memmove(sweep->tried + place + 1, sweep->tried + place,
          (sweep->count++ - place) * sizeof sweep->tried[0]);
  sweep->tried[place].length = length;
  sweep->tried[place].failure = outcome == KD_FOUND ? trials->kind : KD_KINDS;
}

/* The most telling lengths come first, since the time may run out. */
static void sweep_size(kd_trials *trials, int size, kd_sweep *sweep) {
  enum { NEAR = 3, SHORT = 12, LONGEST = 1024 };
  const int64_t own = kd_length_in(&trials->call->shape, size);
  name_size(&trials->call->shape, size, sweep->name);
  for (int by = 0; by <= NEAR; by++) {
    try_length(trials, size, own - by, sweep);
    try_length(trials, size, own + by, sweep);
  }
  for (int64_t power = 4; power <= LONGEST; power *= 2)
    for (int by = -1; by <= 1; by++) try_length(trials, size, power + by, sweep);
  for (int length = 1; length <= SHORT; length++) try_length(trials, size, length, sweep);
}

static kd_extent *extent_of(kd_session *session, const kd_finding *finding) {
  kd_extent *extent = kd_allocate(1, sizeof *extent);
  kd_trials trials = kd_trials_of(session, finding, NULL, MAP_SECONDS);
  if (finding->verdict.located) map_errors(&trials, extent);
  const uint64_t sizes = sizes_of(&trials.call->shape);
  KD_EACH_BIT(size, sizes) {
    trials.deadline = kd_now() + (double)SWEEP_SECONDS / __builtin_popcountll(sizes);
    trials.work_left = MOST_WORK;
    kd_sweep *sweep = &extent->sweeps[extent->sweep_count];
    *sweep = (kd_sweep){0};
    sweep_size(&trials, (int)size, sweep);
    extent->sweep_count += sweep->count > 1;
  }
  return extent;
}

/* A failure that takes luck or earlier calls says nothing of sizes, and a hang costs too much. */
static bool can_be_measured(const kd_finding *finding) {
  const kd_identity *identity = &finding->identity;
  return identity->kind != KD_HANG && identity->kind != KD_NONDETERMINISTIC &&
         !(identity->features & (KD_BIT(KD_HAS_SEQUENCE) | KD_TRIVIAL));
}

void kd_measure_extents(kd_session *session) {
  const kd_findings *findings = &session->findings;
  session->runner.patience = KD_HASTY;
  for (int i = 0, measured = 0; i < findings->count && measured < MOST_FINDINGS; i++) {
    kd_finding *finding = findings->all[i];
    if (!kd_is_reported(finding) || finding->known || !can_be_measured(finding) || kd_interrupted ||
        session->host.broken)
      continue;
    finding->extent = extent_of(session, finding);
    measured++;
  }
}
