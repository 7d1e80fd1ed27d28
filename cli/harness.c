/* Links a C or C++ target with fuzz/harness/entry.c into a standard libFuzzer program. */
#include <stdlib.h>

#include "base/files.h"
#include "cli/cli.h"
#include "report/repro/c.h"

static void define_text(FILE *out, const char *name, const char *text) {
  fprintf(out, "const char kd_harness_%s[] = ", name);
  kd_print_c_string(out, text ? text : "");
  fputs(";\n", out);
}

/* Defines what fuzz/harness/settings.h declares, in a file of the cache. */
static bool write_settings(const kd_session *session, char **path, kd_error *error) {
  char *offers = kd_offers_text(session->allowed_ops, session->allowed & ~KD_BIT(KD_HAS_HUGE));
  const kd_loading *loading = &session->settings->loading;
  char *profile = kd_profile_text(&session->profile), *folder = kd_cache_folder(), *text;
  size_t length;
  FILE *out = kd_open_text(&text, &length);
  define_text(out, "options", session->plugin.options);
  define_text(out, "offers", offers);
  define_text(out, "profile", profile);
  define_text(out, "formula",
              kd_ops[loading->op].origin == KD_BUILT_IN ? NULL : kd_ops[loading->op].source);
  define_text(out, "call", loading->restriction.statement);
  define_text(out, "where", loading->restriction.where);
  define_text(out, "types", loading->restriction.types);
  fclose(out);
  *path = kd_format("%s/%016llx.c", folder, (unsigned long long)kd_hash(0, text, length));
  const bool written = kd_write_file(*path, text, length, error);
  free(text);
  free(folder);
  free(profile);
  free(offers);
  return written;
}

/* A fuzzer is linked as C++, which must not change the language of a .c file. */
static void add_word(kd_command *command, const char *word) {
  const bool is_c = word[0] != '-' && kd_ends_with(word, ".c");
  if (is_c) kd_command_add(command, "-xc");
  kd_command_add(command, "%s", word);
  if (is_c) kd_command_add(command, "-xnone");
}

/* OSS-Fuzz and ClusterFuzzLite choose the compiler, the sanitizer and the engine. */
static void add_compiler(kd_command *command) {
  const char *engine = getenv("LIB_FUZZING_ENGINE"), *compiler = getenv("CXX");
  kd_command_add_split(command, engine && compiler && *compiler ? compiler : "clang++");
  kd_command_add_split(command,
                       engine ? getenv("CXXFLAGS") : "-O1 -g " KD_CHECKS " -fno-sanitize=function");
  kd_command_add_split(command, engine ? engine : "-fsanitize=fuzzer");
  kd_command_add(command, "-I%s/include", kd_home());
}

static bool link_fuzzer(const kd_session *session, const char *settings, const char *path,
                        kd_error *error) {
  kd_command command = {0}, words = {0};
  const char *source = session->plugin.wrapper ? session->plugin.wrapper : session->plugin.stem;
  if (session->plugin.wrapper) kd_command_add(&words, "-Dmain=users_main");
  kd_command_add(&words, "%s", settings);
  kd_command_add(&words, "%s%s", strchr("-@", source[0]) ? "./" : "", source);
  kd_command_add_split(&words, session->settings->loading.cflags);
  add_compiler(&command);
  for (int i = 0; i < words.count; i++) add_word(&command, words.words[i]);
  kd_command_add(&command, "%s/harness.o", kd_home());
  kd_command_add(&command, "%s/libkerndiff.a", kd_home());
  kd_command_add_split(&command, "-lm -ldl -lpthread -o");
  kd_command_add(&command, "%s", path);
  char *output;
  const bool fine =
      kd_command_run(&command, &output) || kd_fail(error, "it does not link:\n%s", output);
  free(output);
  kd_command_free(&words);
  kd_command_free(&command);
  return fine;
}

static void build(kd_run *run, const kd_result *result) {
  const kd_session *session = &result->session;
  const char *ending = strrchr(session->plugin.stem, '.');
  char *settings = NULL;
  kd_error error;
  kd_fail(&error, "%s: harness takes a .c or .cc file", result->argument);
  if (ending && kd_among(ending, ".c .cc .cpp .cxx") &&
      (session->allowed_ops && session->allowed & KD_ALL_DTYPES
           ? write_settings(session, &settings, &error)
           : kd_fail(&error, "%s offers none of the calls that were asked for",
                     result->argument)) &&
      link_fuzzer(session, settings, run->arguments->output, &error)) {
    char *profile = kd_result_profile(result);
    kd_clear_progress();
    printf("Wrote %s, which holds the target to: %s\n", run->arguments->output, profile);
    free(profile);
  } else {
    kd_run_trouble(run, &error);
  }
  free(settings);
}

static int harness(kd_arguments *arguments) {
  kd_error error;
  kd_fail(&error, "harness needs -o FILE, the program to write");
  if (!arguments->output) return kd_complain(&error);
  kd_run run;
  if (kd_run_open(&run, arguments, 1, false)) {
    kd_result *result = run.report.results;
    if (result->ready) {
      kd_probe(&result->session, KD_TAKE_BEST);
      build(&run, result);
    } else {
      kd_print_result(stderr, &run.report, result);
    }
  }
  return kd_run_finish(&run);
}

const kd_cli_command kd_harness_command = {
    "harness",
    "TARGET -o FILE [FLAG...]",
    "build a standard libFuzzer program for a C or C++ target",
    "Probes the target, and links it with the generator and the checker into a program for\n"
    "ClusterFuzzLite, OSS-Fuzz or libFuzzer alone. Its crash files are case files. Where\n"
    "LIB_FUZZING_ENGINE is set, it builds with that, CXX and CXXFLAGS.",
    "harness mine.c -o mine_fuzzer",
    KD_LOADS | KD_JUDGES | KD_WRITES,
    1,
    1,
    harness};
