#include <limits.h>
#include <stdlib.h>

#include "base/files.h"
#include "cli/cli.h"
#include "corpus/corpus.h"

typedef struct {
  kd_command paths;
  kd_file *files;
  int damaged; /* stored findings that could not be read */
} reading;

static void replay_target(kd_run *run, kd_result *result, void *context) {
  const reading *r = context;
  kd_session *session = &result->session;
  for (int i = 0; i < r->paths.count; i++) {
    const kd_file *file = &r->files[i];
    for (int at = 0; at < file->count && !kd_session_is_over(session); at++) {
      kd_outcome outcome;
      kd_finding *finding = kd_replay_file(result, r->paths.words[i], file, at, &outcome);
      if (outcome == KD_GAVE_UP && !kd_interrupted)
        kd_session_lacks(session, "a case of %s could not be judged", r->paths.words[i]);
      if (!finding) continue;
      finding->stands_alone = true;
      if (!file->kind)
        kd_finding_say(finding, "%s:%d: %s", finding->file,
                       file->entries[at].remarks[finding->sequence.count - 1].line,
                       finding->message);
      kd_session_add_finding(session, finding);
    }
  }
  if (r->damaged)
    kd_session_lacks(session, "%d of the stored findings could not be read", r->damaged);
  if (r->damaged && !kd_findings_new(&session->findings))
    run->code = kd_first_code(run->code, KD_EXIT_USAGE);
  if (result->declined.count)
    kd_session_lacks(session, "it declines a call that it took before, and got wrong; leave such "
                              "calls out of `offers`, or remove the finding");
}

static bool read_file(reading *r, const char *path, kd_error *error) {
  r->files = kd_reallocate(r->files, r->paths.count + 1, sizeof(kd_file));
  if (!kd_read_cases(path, NULL, &r->files[r->paths.count], error)) return false;
  kd_command_add(&r->paths, "%s", path);
  return true;
}

/* A damaged finding is named, and the others are replayed all the same. */
static bool read_list(reading *r, char **paths, bool stored, kd_error *error) {
  bool fine = true;
  for (char **path = paths; *path && fine; path++) {
    if (read_file(r, *path, error)) continue;
    fine = stored && !r->files[r->paths.count].newer;
    if (!fine) continue;
    r->damaged++;
    kd_fail_in(error, "skipped");
    kd_complain(error);
  }
  kd_free_list(paths);
  return fine;
}

static bool read_path(reading *r, const char *path, kd_error *error) {
  if (!kd_is_folder(path)) return read_file(r, path, error);
  const int before = r->paths.count;
  return read_list(r, kd_corpus_findings(path), true, error) &&
         read_list(r, kd_list_folder(path, ".case.gz"), true, error) &&
         read_list(r, kd_list_folder(path, ".case"), false, error) &&
         (r->paths.count > before ||
          kd_fail(error, "%s holds no finding and no .case file to replay", path));
}

static int replay(kd_arguments *arguments) {
  reading r = {0};
  kd_error error;
  bool fine = true;
  for (int i = 1; i < arguments->words.count && fine; i++)
    fine = read_path(&r, arguments->words.words[i], &error);
  kd_op_set ops = 0;
  for (int i = 0; i < r.paths.count; i++) ops |= kd_operators_in(&r.files[i]);
  fine = fine && kd_settle_operator(arguments, ops, &error);
  kd_run run;
  if (fine && kd_run_open(&run, arguments, 1, false))
    kd_run_each(&run, KD_TAKE_BEST, replay_target, &r);
  for (int i = 0; i < r.paths.count; i++) kd_file_free(&r.files[i]);
  free(r.files);
  kd_command_free(&r.paths);
  return fine ? kd_run_finish(&run) : kd_complain(&error);
}

const kd_cli_command kd_replay_command = {"replay",
                                          "TARGET PATH... [FLAG...]",
                                          "run case files, stored findings or a whole corpus",
                                          "Runs each case as it stands, and reports each that "
                                          "fails. A PATH is a case file, packed or not,\n"
                                          "a corpus, or a folder of .case files.",
                                          "replay mine.c kerndiff-corpus",
                                          KD_LOADS | KD_JUDGES | KD_REPORTS | KD_STORES |
                                              KD_READS_CASES,
                                          2,
                                          INT_MAX,
                                          replay};
