/* `minimize --emit python`. Only a Python target knows the lines that make a call in its library,
 * so a child process loads the plugin again and has it write the script: see
 * python/bridge/bridge.c.
 */
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case/reshape.h"
#include "report/repro/emit.h"
#include "worker/worker.h"

enum { MOST_SHOWN = 64 }; /* elements of an output that is worth printing whole */

/* It is given one of the two calls. */
typedef const char *script_writer(const kd_call *call, const kd_named_call *named,
                                  const char *finding);

static const char NOT_PYTHON[] = "it is for FILE.py and the frameworks; try --emit c";

static void print_line(FILE *out, const char *text) {
  for (; *text; text++) fputc((unsigned char)*text < ' ' ? ' ' : *text, out);
  fputc('\n', out);
}

/* Seventeen digits give a double back, and nineteen any integer. */
static void print_ranges(FILE *out, const kd_allowed *allowed, bool integers) {
  const int digits = integers ? 19 : 17;
  for (int i = 0; i < allowed->count; i++)
    fprintf(out, "%.*Lg:%.*Lg ", digits, allowed->ranges[i].low, digits, allowed->ranges[i].high);
  fputs(allowed->nan ? "nan:nan\n" : "\n", out);
}

/* No ranges are given for an element that is wrong only together with others. */
static void print_wrong_element(FILE *out, const kd_verdict *verdict, const kd_case *call,
                                const kd_rules *rules) {
  const kd_dtype dtype = kd_operand_dtype(&call->shape, verdict->operand);
  fprintf(out, "%s\n%" PRId64 "\n", kd_operand_name(call->shape.op, verdict->operand),
          verdict->element);
  if (kd_allows(&verdict->allowed, kd_decode(dtype, verdict->got)))
    fputc('\n', out);
  else
    print_ranges(out, &verdict->allowed, !kd_is_float(dtype));

  const int64_t count = kd_operand_count(&call->shape, verdict->operand);
  kd_reference reference = kd_reference_of(call, rules);
  for (int64_t element = 0; element < count && count <= MOST_SHOWN; element++) {
    kd_allowed allowed;
    kd_allowed_for(&reference, verdict->operand, element, &allowed);
    kd_print_allowed(out, dtype, &allowed);
    fputc('\n', out);
  }
  kd_reference_free(&reference);
}

/* The text that kerndiff/script.py reads, for the caller to free. */
static char *describe(const kd_finding *finding, const kd_case *call, const kd_rules *rules) {
  char *text;
  size_t length;
  FILE *out = kd_open_text(&text, &length);
  print_line(out, kd_kind_names[finding->verdict.kind]);
  print_line(out, finding->verdict.message);
  if (finding->verdict.located) print_wrong_element(out, &finding->verdict, call, rules);
  fclose(out);
  return text;
}

/* With no finding, the call is one that comes before the wrong one. */
static const char *send_call(script_writer *writer, const kd_case *given, const kd_profile *profile,
                             const kd_finding *finding, char message[KD_MESSAGE_SIZE]) {
  const kd_rules rules = kd_rules_for(profile, &given->shape);
  kd_case spare = {0};
  const kd_case *call = kd_sized_for(given, &rules, &spare);
  if (!call || !(call = kd_with_saved(call, &rules, &spare))) {
    kd_case_free(&spare);
    return NULL;
  }
  const kd_shape *shape = &call->shape;
  const bool by_name = kd_is_formula(shape->op);
  kd_call arguments = by_name ? (kd_call){0} : kd_call_of(shape, message);
  kd_named_arguments named;
  if (by_name) kd_name_arguments(shape, message, &named);
  kd_named_tensor *next = named.tensors;
  kd_buffer buffers[KD_OPERANDS] = {0};
  kd_values indexes = {0};
  const kd_sample whole = {0};
  KD_EACH_OPERAND(operand, kd_placed(shape)) {
    const kd_operand source = kd_filled_from(shape->op, operand);
    const kd_values *input = source >= 0 ? &call->values[source] : NULL;
    if (operand == KD_ARGMAX && kd_reads_argmax(shape->op)) {
      kd_indexes_for(call, &rules, &indexes);
      input = &indexes;
    }
    kd_buffer_open(&buffers[operand], shape, operand, &rules, shape->junk, input, &whole);
    (by_name ? &next++->tensor : kd_tensor_in(&arguments, operand))->data = buffers[operand].data;
  }
  char *text = finding ? describe(finding, call, &rules) : NULL;
  const char *script =
      writer(by_name ? NULL : &arguments, by_name ? &named.call : NULL, text ? text : "");
  free(text);
  KD_EACH_OPERAND(operand, kd_placed(shape)) kd_buffer_close(&buffers[operand]);
  kd_values_free(&indexes);
  kd_case_free(&spare);
  return script;
}

static _Noreturn void finish(int parent, const char *text, int status) {
  _exit(kd_write_all(parent, text, strlen(text)) ? status : EXIT_FAILURE);
}

/* Writes the script, or else the reason why there is none. */
static _Noreturn void become_writer(const kd_emission *emission, int parent) {
  const kd_plugin *plugin = &emission->session->plugin;
  const kd_sequence *sequence = &emission->finding->sequence;
  dup2(STDERR_FILENO, STDOUT_FILENO);
  for (int i = 0; i < plugin->environment.count; i++) putenv(plugin->environment.words[i]);
  void *library = kd_runtime_for(plugin->path) ? NULL : dlopen(plugin->path, RTLD_NOW);
  script_writer *writer = NULL;
  const kd_target *(*entry)(const char *options) = NULL;
  if (!library || !(*(void **)&writer = dlsym(library, "kd_python_script")) ||
      !(*(void **)&entry = dlsym(library, "kd_target_v1")))
    finish(parent, NOT_PYTHON, EXIT_FAILURE);
  const kd_target *target = entry(plugin->options);
  if (target->unavailable || target->bad_options)
    finish(parent, target->unavailable ? target->unavailable : target->bad_options, EXIT_FAILURE);

  const char *script = "";
  char message[KD_MESSAGE_SIZE] = "the call is too large";
  for (int i = 0; i < sequence->count && script; i++)
    script = send_call(writer, &sequence->calls[i], &emission->session->profile,
                       i == sequence->count - 1 ? emission->finding : NULL, message);
  finish(parent, script ? script : message, script ? EXIT_SUCCESS : EXIT_FAILURE);
}

bool kd_emit_python(FILE *out, const kd_emission *emission, kd_error *error) {
  int ends[2], status = 0;
  fflush(NULL);
  const pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
  if (child < 0) return kd_fail_as(error, KD_OWN_FAILURE, "cannot start a process");
  if (child == 0) become_writer(emission, ends[1]);
  close(ends[1]);

  char *text, chunk[4096];
  size_t length;
  FILE *answer = kd_open_text(&text, &length);
  for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(ends[0], chunk, sizeof chunk))) > 0;)
    fwrite(chunk, 1, (size_t)got, answer);
  fclose(answer);
  close(ends[0]);
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (status == 0)
    fputs(text, out);
  else
    kd_fail(error, "--emit python: %s", length ? text : "Python died while it wrote the script");
  free(text);
  return status == 0;
}
