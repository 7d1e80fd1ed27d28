/* The command line: its flags, its commands, and what the commands that check targets share. */
#ifndef KD_CLI_CLI_H
#define KD_CLI_CLI_H

#include "report/report.h"

enum { KD_EXIT_CLEAN, KD_EXIT_FINDINGS, KD_EXIT_USAGE, KD_EXIT_FAILURE, KD_EXIT_UNCHECKED = 77 };

/* Which commands take a flag: each names the sets that it takes. */
enum {
  KD_LOADS = 1 << 0,   /* a target */
  KD_JUDGES = 1 << 1,  /* by a profile */
  KD_REPORTS = 1 << 2, /* on targets */
  KD_STORES = 1 << 3,  /* findings */
  KD_FUZZES = 1 << 4,
  KD_CONFORMS = 1 << 5,
  KD_WORKLOADS = 1 << 6,
  KD_EMITS = 1 << 7,
  KD_TIMES = 1 << 8,
  KD_WRITES = 1 << 9, /* a file */
  KD_RECORDS = 1 << 10,
  KD_READS_CASES = 1 << 11, /* which may bring their operator, so it settles that itself */
};

/* A text or a number that was not given is NULL or -1. */
typedef struct {
  const char *program, *command;
  bool has_folder;  /* among the targets */
  kd_command words; /* those that are not flags */
  kd_command replay_flags;
  kd_command listed_ops; /* the values of --ops, as they were typed */
  kd_settings settings;
  const char *op;
  const char *corpus, *json, *workload, *size, *emit, *output;
  const char *html, *markdown, *junit, *baseline, *dimensions;
  bool update_baseline;
  kd_layout layout; /* for a workload's calls, or 0 */
  double time;
  int64_t runs, seed, jobs, divide_channels, threads;
} kd_arguments;

typedef struct {
  const char *name;
  const char *usage, *summary, *details, *example;
  unsigned flags;
  int least_words, most_words;
  int (*run)(kd_arguments *arguments); /* gives the exit code */
} kd_cli_command;

extern const kd_cli_command kd_fuzz_command, kd_conform_command, kd_replay_command,
    kd_minimize_command, kd_eval_command, kd_probe_command, kd_corpus_command, kd_init_command,
    kd_harness_command, kd_targets_command, kd_bench_command, kd_record_command, kd_ops_command;

/* `words` are those after the command's name, up to a NULL. */
bool kd_parse_arguments(const kd_cli_command *command, char **words, kd_arguments *arguments,
                        kd_error *error);
void kd_print_flags(FILE *out, unsigned flags);

/* An operator's name, or the path of a formula. 0 comes with an error. */
kd_op kd_read_operator(const char *given, kd_error *error);
/* Applies --op, --call, --where and --dtypes to the settings and to the operator. `in_cases` are
 * the operators of the cases that the command is about, if it has read any. */
bool kd_settle_operator(kd_arguments *arguments, kd_op_set in_cases, kd_error *error);
static inline kd_op_set kd_operators_in(const kd_file *file) {
  kd_op_set ops = 0;
  for (int i = 0; i < file->count; i++)
    ops |= KD_OP(kd_last_call(&file->entries[i].sequence)->shape.op);
  return ops;
}

/* Prints the error, and gives its exit code. */
int kd_complain(const kd_error *error);
/* Of two exit codes, the one that applies first. */
int kd_first_code(int a, int b);

typedef struct kd_comparer kd_comparer;

/* One run of a command over its targets. */
typedef struct {
  const kd_arguments *arguments;
  kd_report report;
  bool stores;           /* findings go to the corpus */
  bool quiet;            /* the standard output is for something other than the terminal's report */
  int code;              /* of the errors so far */
  kd_comparer *comparer; /* NULL without --baseline */
  const kd_findings *stored; /* from the corpus, that the target at hand still fails; or NULL */
} kd_run;

/* Loads the first `count` words as targets. False, with run->code set, if any is wrong. */
bool kd_run_open(kd_run *run, const kd_arguments *arguments, int count, bool stores);
/* Probes each target that is ready, hands it to `check` and prints its result. */
void kd_run_each(kd_run *run, kd_probing probing, void (*check)(kd_run *, kd_result *, void *),
                 void *context);
/* For a command that drives its targets itself: notes how one ended, once it is done with it. */
void kd_run_settle(kd_run *run, kd_result *result);
void kd_store_findings(kd_run *run, kd_session *session); /* whenever they change */
/* Notes an error that does not stop the run. */
void kd_run_trouble(kd_run *run, const kd_error *error);
/* Writes the reports, frees the run and gives the exit code. */
int kd_run_finish(kd_run *run);

/* A run's dealings with --baseline, in their order. Each does nothing if there is none. */
bool kd_read_baseline(kd_run *run, kd_error *error);
void kd_try_baseline(kd_run *run, kd_result *result); /* runs its cases and its witnesses */
bool kd_is_listed(const kd_run *run, const kd_result *result, const kd_finding *finding);
void kd_mark_known(kd_run *run, kd_result *result);      /* whenever the findings change */
void kd_settle_baseline(kd_run *run, kd_result *result); /* tells what those runs showed */
void kd_finish_baseline(kd_run *run);                    /* rewrites it if that was asked for */

const char *kd_corpus_of(const kd_arguments *arguments);
/* Reads --workload, if it was given, and applies --divide-channels and --layout. */
bool kd_read_workload(const kd_arguments *arguments, kd_file *workload, kd_error *error);
/* Runs one stored or typed case in a worker, and gives a finding, not shrunk, if it fails. `rules`
 * are those that it was stored with, or NULL. */
kd_finding *kd_replay_entry(kd_session *session, const kd_entry *entry, const char *rules,
                            bool fresh, kd_outcome *outcome);
/* Whether a stored finding is of this very target, with the same options or --call. */
bool kd_is_stored_for(const kd_result *result, const kd_file *file);
/* A stored finding's rules if it is this target's, or else NULL. Another keeps its own conventions.
 */
const char *kd_rules_of(const kd_result *result, const kd_file *file);
/* Whether a case that passes does so only because its rules have been declared away. */
bool kd_still_breaks(kd_session *session, const kd_entry *entry, const char *rules);
/* Replays one of a file's cases, and notes in the result what has become of its own findings. */
kd_finding *kd_replay_file(kd_result *result, const char *path, const kd_file *file, int entry,
                           kd_outcome *outcome);

/* One line on a terminal that is redrawn a few times a second; nothing in a pipe. */
void kd_show_progress(kd_session *session, const char *doing);
void kd_clear_progress(void);

#endif
