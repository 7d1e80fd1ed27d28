/* Runs a program with the recorder in each of its Python processes, or reads an ONNX model with it.
 * The processes write the workload themselves: see python/kerndiff/record/journal.py. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/cli.h"
#include "cli/journal.h"

#define RECORDER "/targets/python/kerndiff/record"

/* sitecustomize.py has given the package this name. The working folder leaves the module path. */
static const char READ_MODEL[] = "import sys\n"
                                 "sys.path = [path for path in sys.path if path]\n"
                                 "from _kerndiff_record.from_onnx import main\n"
                                 "sys.exit(main(*sys.argv[1:]))\n";

static const int relayed[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
static volatile sig_atomic_t program;

/* What the terminal sends has reached the program too. */
static void relay(int number, siginfo_t *signal, void *context) {
  (void)context;
  if (program && signal->si_code != SI_KERNEL) kill(program, number);
}

/* That of the active environment, or of the one in which pip installed this command. */
static void add_python(kd_command *command, const char *chosen) {
  const char *active = getenv("VIRTUAL_ENV");
  char *folder = kd_folder_of(kd_program()), *settings = kd_format("%s../pyvenv.cfg", folder);
  if (chosen)
    kd_command_add(command, "%s", chosen);
  else if (active && *active)
    kd_command_add(command, "%s/bin/python", active);
  else if (access(settings, F_OK) == 0)
    kd_command_add(command, "%spython", folder);
  else
    kd_command_add(command, "python3");
  free(settings);
  free(folder);
}

static bool is_same_file(const char *a, const char *b) {
  struct stat first, second;
  return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool make_command(const kd_arguments *arguments, bool is_model, kd_command *command,
                         kd_error *error) {
  if (!arguments->output) return kd_fail(error, "record needs -o FILE, the workload to write");
  if (arguments->dimensions && !is_model) return kd_fail(error, "--dim is for an ONNX model");
  if (is_model) {
    add_python(command, arguments->settings.loading.python);
    kd_command_add(command, "-c");
    kd_command_add(command, "%s", READ_MODEL);
  }
  for (char **word = arguments->words.words; *word; word++) {
    if (is_same_file(*word, arguments->output))
      return kd_fail(error, "-o: that would overwrite %s", *word);
    kd_command_add(command, "%s", *word);
  }
  if (arguments->dimensions) kd_command_add(command, "%s", arguments->dimensions);
  return true;
}

static bool find_recorder(char folder[PATH_MAX], kd_error *error) {
  char *path = kd_format("%s" RECORDER, kd_home());
  bool fine = realpath(path, folder) ||
              kd_fail_as(error, KD_OWN_FAILURE, "the recorder is not in %s; run make", path);
  if (fine && strchr(folder, ':'))
    fine = kd_fail_as(error, KD_OWN_FAILURE, "PYTHONPATH cannot name %s, for its ':'", folder);
  free(path);
  return fine;
}

/* Writes errno to `failure` if it cannot. */
static _Noreturn void become_program(char **words, const char *recorder, const kd_journal *journal,
                                     int failure) {
  const char *path = getenv("PYTHONPATH");
  setenv("PYTHONPATH", kd_format("%s%s%s", recorder, path && *path ? ":" : "", path ? path : ""),
         1);
  kd_journal_announce(journal);
  signal(SIGXFSZ, SIG_DFL);
  execvp(words[0], words);
  const int cause = errno;
  _exit(write(failure, &cause, sizeof cause) < 0);
}

static void wait_for(pid_t child, const sigset_t *mask, int *status) {
  program = child;
  for (int i = 0; i < KD_COUNT(relayed); i++)
    sigaction(relayed[i], &(struct sigaction){.sa_sigaction = relay, .sa_flags = SA_SIGINFO}, NULL);
  sigprocmask(SIG_SETMASK, mask, NULL);
  TEMP_FAILURE_RETRY(waitpid(child, status, 0));
  program = 0;
}

static bool run_program(char **words, const char *recorder, const kd_journal *journal, int *status,
                        kd_error *error) {
  int ends[2], cause = 0;
  if (pipe2(ends, O_CLOEXEC) != 0)
    return kd_fail_as(error, KD_OWN_FAILURE, "cannot start a process: %s", strerror(errno));
  sigset_t held, mask;
  sigemptyset(&held);
  for (int i = 0; i < KD_COUNT(relayed); i++) sigaddset(&held, relayed[i]);
  sigprocmask(SIG_BLOCK, &held, &mask);
  const pid_t parent = getpid(), child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(EXIT_FAILURE);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    become_program(words, recorder, journal, ends[1]);
  }
  if (child < 0) cause = errno;
  close(ends[1]);
  if (child > 0 && read(ends[0], &cause, sizeof cause) != sizeof cause) cause = 0;
  close(ends[0]);
  if (child > 0) wait_for(child, &mask, status);
  if (!cause) return true;
  const bool is_script = kd_ends_with(words[0], ".py");
  return kd_fail_as(error, child < 0 ? KD_OWN_FAILURE : KD_BAD_INPUT, "cannot run %s: %s%s",
                    words[0], strerror(cause), is_script ? "; put `python` before it" : "");
}

/* Ends as the program did, but leaves no core beside the program's. */
static int pass_on(int status) {
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  signal(WTERMSIG(status), SIG_DFL);
  raise(WTERMSIG(status));
  return 128 + WTERMSIG(status);
}

static int record(kd_arguments *arguments) {
  const bool is_model =
      arguments->words.count == 1 && kd_ends_with(arguments->words.words[0], ".onnx");
  char recorder[PATH_MAX];
  kd_command command = {0};
  kd_journal journal = {0};
  kd_error error;
  int status = 0;
  const bool ran = make_command(arguments, is_model, &command, &error) &&
                   find_recorder(recorder, &error) &&
                   kd_journal_open(&journal, arguments->output, &error) &&
                   run_program(command.words, recorder, &journal, &status, &error);
  const bool fine = ran && kd_journal_finish(&journal, status == 0, &error);
  kd_journal_close(&journal);
  kd_command_free(&command);
  const int own = fine ? KD_EXIT_CLEAN : kd_complain(&error);
  if (!ran || status == 0) return own;
  /* Reading a model is kerndiff's own work, and 1 would mean findings. */
  const bool own_crash = is_model && WIFEXITED(status) && WEXITSTATUS(status) == KD_EXIT_FINDINGS;
  return own_crash ? KD_EXIT_FAILURE : pass_on(status);
}

const kd_cli_command kd_record_command = {
    "record",
    "-o FILE (MODEL.onnx | -- PROGRAM [ARGUMENT...])",
    "write the calls that a model makes as a workload",
    "Runs a PyTorch or TensorFlow program as it is, or reads an ONNX model, and writes each "
    "distinct\n"
    "call with its count, for --workload. No tensor's data is stored. The program's output and "
    "exit\n"
    "code pass through, and the summary goes to the standard error.",
    "record -o model.case -- python train.py",
    KD_WRITES | KD_RECORDS,
    1,
    INT_MAX,
    record};
