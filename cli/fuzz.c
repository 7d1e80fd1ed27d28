#include "fuzz/fuzz.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "check/first_cases.h"
#include "cli/cli.h"
#include "corpus/corpus.h"

enum { DEFAULT_SECONDS = 10 };

/* Replays this target's stored findings, and gives those that still fail. */
static kd_findings replay_stored(kd_run *run, kd_result *result) {
  kd_session *session = &result->session;
  kd_findings failing = {.exact = session->findings.exact};
  char **paths = kd_corpus_findings(kd_corpus_of(run->arguments));
  for (char **path = paths; *path && !kd_session_is_over(session); path++) {
    kd_file file;
    kd_error error;
    kd_outcome outcome;
    if (!kd_read_finding(*path, &file, NULL, &error)) {
      kd_fail_in(&error, "skipped");
      if (result == run->report.results && access(*path, F_OK) == 0) kd_complain(&error);
      continue;
    }
    if (kd_is_stored_for(result, &file)) {
      kd_finding *finding = kd_replay_file(result, *path, &file, 0, &outcome);
      if (finding && !kd_corpus_claim(*path)) {
        kd_finding_free(finding);
        finding = NULL;
      }
      if (finding) kd_findings_add(&failing, finding);
    }
    kd_file_free(&file);
  }
  kd_free_list(paths);
  session->tally = (kd_tally){0};
  return failing;
}

/* They join the list only now, so that they have no bearing on what a seed finds. */
static void add_stored(kd_session *session, kd_findings *stored) {
  for (int i = 0; i < stored->count; i++) {
    kd_finding *finding = stored->all[i];
    if (finding->replaced || kd_findings_cover(&session->findings, finding) ||
        kd_sequence_features(&finding->sequence) & session->known.dropped[finding->identity.op])
      kd_finding_free(finding);
    else
      kd_session_add_finding(session, finding);
  }
  free(stored->all);
}

/* Where a target's inputs are kept between runs. */
typedef struct {
  const kd_arguments *arguments;
  char *path;
} input_cache;

static void load_pool(const input_cache *cache, kd_pool *pool) {
  char *bytes;
  size_t length;
  kd_error error;
  if (kd_read_packed(cache->path, &bytes, &length, &error) && length == sizeof *pool)
    memcpy(pool, bytes, length);
  free(bytes);
}

/* A cache is no reason to make a corpus that nobody asked for, and losing it is no failure. */
static void save_pool(const kd_pool *pool, void *context) {
  const input_cache *cache = context;
  kd_error error;
  if (cache->arguments->corpus || kd_is_folder(kd_corpus_of(cache->arguments)))
    kd_write_packed(cache->path, pool, sizeof *pool, &error);
}

static void fuzz_target(kd_run *run, kd_result *result, void *context) {
  kd_session *session = &result->session;
  kd_fuzz_plan plan = *(const kd_fuzz_plan *)context;
  const char *corpus = kd_corpus_of(run->arguments);
  const double started = kd_now() - result->seconds;
  kd_findings stored = replay_stored(run, result);
  run->stored = &stored;
  if (plan.seconds > 0)
    session->shrink_seconds = fmin(session->shrink_seconds, fmax(4, plan.seconds / 10));
  const bool fails_already = stored.count && session->settings->fail_fast && !run->comparer;
  const kd_first_plan first = {plan.seed, plan.origins, plan.origin_count};
  kd_learner *learner = kd_allocate(1, sizeof *learner);
  if (!fails_already) kd_run_first_cases(session, first, learner);
  if (kd_interrupted) kd_session_lacks(session, "it was interrupted in its first cases");
  plan.learner = learner;
  if (plan.seconds > 0) plan.seconds = fmax(plan.seconds / 2, plan.seconds - (kd_now() - started));
  const int64_t sent = session->tally.cases + session->tally.skipped;
  const bool goes_on = !fails_already && (!plan.runs || plan.runs > sent);

  input_cache cache = {run->arguments, kd_corpus_cache_path(corpus, result->argument)};
  kd_pool *pool = kd_allocate(1, sizeof *pool);
  /* The cache would make a run differ from the last one with its seed. */
  if (kd_has_libfuzzer() && !(plan.runs && run->arguments->seed >= 0)) {
    load_pool(&cache, pool);
    plan.keep = save_pool;
    plan.context = &cache;
  }
  kd_error error;
  if (plan.runs) plan.runs -= sent;
  if (goes_on && !kd_fuzz(session, plan, pool, &error)) {
    kd_session_lacks(session, "%s", error.text);
    kd_run_trouble(run, &error);
  }
  if (!fails_already) kd_find_gaps(session, first);
  run->stored = NULL;
  add_stored(session, &stored);
  free(learner);
  free(pool);
  free(cache.path);
}

static void compare(kd_report *report, kd_result *first, kd_result *second) {
  for (kd_option option = 0; option < KD_OVERREAD && !first->unchecked && !second->unchecked;
       option++) {
    kd_difference difference;
    bool swapped;
    if (!kd_find_difference(&first->session, &second->session, option, &difference, &swapped))
      continue;
    report->comparisons =
        kd_reallocate(report->comparisons, report->comparison_count + 1, sizeof(kd_comparison));
    report->comparisons[report->comparison_count++] =
        (kd_comparison){swapped ? second : first, swapped ? first : second, difference};
  }
}

/* The shapes of --workload, for the caller to free. */
static bool read_origins(const kd_arguments *arguments, kd_shape **origins, int *count,
                         kd_error *error) {
  kd_file workload;
  if (!kd_read_workload(arguments, &workload, error)) return false;
  for (const kd_entry *entry = workload.entries; entry && entry < workload.entries + workload.count;
       entry++)
    for (int i = 0; i < entry->sequence.count && *count <= KD_MOST_ORIGINS; i++) {
      *origins = kd_reallocate(*origins, *count + 1, sizeof **origins);
      (*origins)[(*count)++] = entry->sequence.calls[i].shape;
    }
  kd_file_free(&workload);
  if (arguments->workload && *count == 0)
    return kd_fail(error, "%s holds no calls", arguments->workload);
  return *count <= KD_MOST_ORIGINS ||
         kd_fail(error, "%s: fuzz is limited to a workload of %d calls", arguments->workload,
                 KD_MOST_ORIGINS);
}

/* With --like, a folder stands for the solutions in it. */
static bool expand_folders(kd_arguments *arguments, kd_error *error) {
  kd_command given = arguments->words;
  bool fine = true;
  arguments->words = (kd_command){0};
  for (int i = 0; i < given.count; i++) {
    const bool is_folder = arguments->settings.loading.like && kd_is_folder(given.words[i]);
    char **files = is_folder ? kd_list_folder(given.words[i], ".py") : NULL;
    if (!files) kd_command_add(&arguments->words, "%s", given.words[i]);
    if (files && !*files) fine = kd_fail(error, "%s has no .py file", given.words[i]);
    for (char **file = files; file && *file; file++) kd_command_add(&arguments->words, "%s", *file);
    if (files) kd_free_list(files);
    arguments->has_folder |= is_folder;
  }
  kd_command_free(&given);
  return fine;
}

static int fuzz(kd_arguments *arguments) {
  kd_fuzz_plan plan = {
      .seconds = arguments->time >= 0  ? arguments->time
                 : arguments->runs > 0 ? 0
                                       : DEFAULT_SECONDS,
      .runs = kd_max(0, arguments->runs),
      .seed = arguments->seed >= 0 ? (uint64_t)arguments->seed : kd_entropy() % 1000000000,
      .jobs = (int)(arguments->jobs > 0 ? arguments->jobs
                                        : arguments->runs > 0 || arguments->seed >= 0)};
  kd_shape *origins = NULL;
  kd_error error;
  if (!expand_folders(arguments, &error) ||
      !read_origins(arguments, &origins, &plan.origin_count, &error)) {
    free(origins);
    return kd_complain(&error);
  }
  plan.origins = origins;
  kd_run run;
  if (kd_run_open(&run, arguments, arguments->words.count, true)) {
    kd_report *report = &run.report;
    report->has_seed = true;
    report->seed = plan.seed;
    report->engine = kd_has_libfuzzer() ? "libFuzzer" : "random";
    if (!kd_has_libfuzzer() && !run.quiet)
      puts("This build has no libFuzzer, so the generator gets seeded random bytes.");
    kd_run_each(&run, KD_REPORT_CONFLICTS, fuzz_target, &plan);
    for (int i = 1; i < report->count && !arguments->has_folder; i++)
      for (int earlier = 0; earlier < i; earlier++)
        compare(report, &report->results[earlier], &report->results[i]);
  }
  free(origins);
  return kd_run_finish(&run);
}

const kd_cli_command kd_fuzz_command = {
    "fuzz",
    "TARGET... [FLAG...]",
    "search for inputs that break a kernel, shrink them and store them",
    "Fuzzes each target, shrinks what fails and stores it. A TARGET is a .c, .cc, .cu, .so or .py\n"
    "file, or one that `kerndiff targets` lists; options may follow a colon. With two or more, it\n"
    "also shows where they differ although each is within its own profile.",
    "fuzz mine.c --time 30",
    KD_LOADS | KD_JUDGES | KD_REPORTS | KD_STORES | KD_FUZZES | KD_WORKLOADS,
    1,
    INT_MAX,
    fuzz};
