/* libFuzzer's standard entry points, around a target that is linked in.
 *
 * An input is a case file, so that `kerndiff replay` reads a crash file as it is, whatever release
 * made it. Its first line is a comment with the bytes that the generator made it from, and those
 * are what the mutator changes. */
#include <stdlib.h>

#include "case/formula/usage.h"
#include "case/text.h"
#include "fuzz/campaign.h"
#include "fuzz/harness/settings.h"
#include "graph/registry.h"
#include "graph/statement.h"

#define BYTES_MARK "# bytes "

enum { MOST_WORK = 1 << 20, MOST_DRAWS = 64, USUAL_VALUE_BYTES = 8 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

static kd_channel channel;
static kd_worker worker = {.channel = &channel};
static kd_scope scope;

/* The user's formula comes first, so that the other texts can name it. */
static bool take_settings(kd_error *error) {
  kd_offers offers;
  if ((kd_harness_formula[0] && !kd_add_formula(kd_harness_formula, true, error)) ||
      !kd_parse_offers(kd_harness_offers, &offers, error))
    return false;
  scope = (kd_scope){offers.named, .allowed = offers.features};
  const kd_restriction restriction = {kd_harness_call[0] ? kd_harness_call : NULL,
                                      kd_harness_where[0] ? kd_harness_where : NULL,
                                      kd_harness_types};
  KD_EACH_OP(op, scope.ops & ~KD_WINDOW_OPS) {
    if (!kd_restrict(kd_ops[op].formula, restriction, error)) return false;
  }
  return kd_profile_parse(&channel.profile, kd_harness_profile, error);
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
  (void)count, (void)arguments;
  extern void kd_prepare_v1(const char *options) __attribute__((weak));
  kd_error error;
  if (!take_settings(&error)) abort();
  if (!kd_profile_settles(&channel.profile, KD_VALIDATES)) scope.allowed &= ~KD_BIT(KD_HAS_INVALID);
  channel.may_ask_argmax = scope.allowed;
  channel.argmax_ops = scope.ops;
  worker.own_mode = kd_swap_float_mode(NULL);
  if (kd_prepare_v1) kd_prepare_v1(kd_harness_options);
  const kd_target *target = kd_target_v1(kd_harness_options);
  memcpy(&worker.target, target, kd_min(target->struct_size, sizeof *target));
  worker.target_mode = kd_swap_float_mode(&worker.own_mode);
  if (!worker.target.unavailable) return 0;
  fprintf(stderr, "kerndiff: not checked: %s\n", worker.target.unavailable);
  exit(77);
}

static bool may_run(const kd_sequence *sequence) {
  int64_t work = 0;
  for (int i = 0; i < sequence->count; i++) {
    const kd_shape *shape = &sequence->calls[i].shape;
    work += kd_min(MOST_WORK + 1, kd_times(kd_shape_work(shape), kd_max(1, shape->repeat)));
    if (work > MOST_WORK || !kd_has_op(scope.ops, shape->op) ||
        !kd_within(kd_shape_features(shape), scope.allowed) || !kd_fits_usage(shape))
      return false;
  }
  return sequence->count > 0;
}

static void cover(const kd_case *call, kd_features features, kd_outcome outcome) {
  if (outcome != KD_REFUSED) kd_cover_call(call, features);
}

static void check(const kd_entry *entry) {
  const kd_verdict *verdict = &channel.verdict;
  kd_sequence sequence;
  kd_entry_fill(entry, &sequence);
  kd_run_sequence(&worker, &sequence, cover);
  if (verdict->outcome == KD_FOUND) {
    fprintf(stderr, "kerndiff: %s in %s: %s\n", kd_kind_names[verdict->kind],
            kd_ops[sequence.calls[verdict->call].shape.op].name, verdict->message);
    abort();
  }
  kd_sequence_free(&sequence);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  kd_file file;
  kd_error error;
  kd_cover_something();
  if (!kd_parse_file("input", (const char *)data, size, &file, &error)) return 0;
  for (int i = 0; i < file.count; i++)
    if (may_run(&file.entries[i].sequence)) check(&file.entries[i]);
  kd_file_free(&file);
  return 0;
}

static bool read_bytes(const uint8_t *data, size_t size, uint8_t bytes[KD_GEN_BYTES]) {
  const size_t mark = strlen(BYTES_MARK);
  if (size < mark + 2 * KD_GEN_BYTES || memcmp(data, BYTES_MARK, mark) != 0) return false;
  for (int i = 0; i < KD_GEN_BYTES; i++) {
    const char digits[] = {(char)data[mark + 2 * i], (char)data[mark + 2 * i + 1], '\0'};
    bytes[i] = (uint8_t)strtol(digits, NULL, 16);
  }
  return true;
}

static size_t values_in(const kd_sequence *sequence) {
  size_t count = 0;
  for (int i = 0; i < sequence->count; i++)
    for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
      count += sequence->calls[i].values[operand].stored;
  return count;
}

/* Gives the length of the case's text, or 0 if it is not one to run or does not fit. */
static size_t write_case(const uint8_t bytes[KD_GEN_BYTES], uint8_t *data, size_t most) {
  kd_sequence sequence = {0};
  char *text = NULL;
  size_t length = 0;
  kd_generate(bytes, KD_GEN_BYTES, scope, &sequence);
  if (may_run(&sequence) && values_in(&sequence) * USUAL_VALUE_BYTES <= most) {
    FILE *out = kd_open_text(&text, &length);
    fputs(BYTES_MARK, out);
    for (int i = 0; i < KD_GEN_BYTES; i++) fprintf(out, "%02x", bytes[i]);
    fputc('\n', out);
    kd_print_sequence(out, &sequence);
    fclose(out);
    if (length <= most) memcpy(data, text, length);
  }
  free(text);
  kd_sequence_free(&sequence);
  return length <= most ? length : 0;
}

/* Half of what it gives is fresh, since small mutations reach new shapes only slowly. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
  uint64_t random = seed;
  uint8_t bytes[KD_GEN_BYTES];
  for (int draw = 0; draw < MOST_DRAWS; draw++) {
    if (kd_random_below(&random, 2) && read_bytes(data, size, bytes))
      for (int i = 0; i < 4; i++) LLVMFuzzerMutate(bytes, sizeof bytes, sizeof bytes);
    else
      kd_random_bytes(&random, bytes, sizeof bytes);
    const size_t length = write_case(bytes, data, most);
    if (length) return length;
  }
  return kd_min(size, most);
}
