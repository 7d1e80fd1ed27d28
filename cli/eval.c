#include <limits.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "corpus/corpus.h"
#include "worker/judge.h"

enum { MOST_PRINTED = 4096, MOST_TERMS = 1 << 24, WHOLE_ELEMENTS = 1 << 22 };

typedef struct {
  int checked, wrong, unjudged;
} score;

static void print_output(kd_reference *reference, kd_operand operand) {
  enum { PER_LINE = 16 };
  const kd_shape *shape = &reference->call->shape;
  const int64_t count = kd_operand_count(shape, operand);
  const int64_t terms = kd_shape_terms(shape) / kd_max(1, count) + 1;
  const int64_t most = shape->groups ? kd_min(MOST_PRINTED, MOST_TERMS / terms + 1) : MOST_PRINTED;
  int64_t size[KD_AXES];
  kd_operand_sizes(shape, operand, size);
  const int64_t row = size[kd_operand_axes(shape, operand) - 1];
  printf("  %s=", kd_operand_name(shape->op, operand));
  for (int64_t element = 0, on_line = 0; element < kd_min(count, most); element++, on_line++) {
    const bool new_row = element % row == 0, new_line = new_row && on_line >= PER_LINE;
    if (element) fputs(new_line ? ",\n    " : new_row && row > 1 ? ", " : ",", stdout);
    if (new_line) on_line = 0;
    kd_allowed allowed;
    kd_allowed_for(reference, operand, element, &allowed);
    kd_print_briefly(stdout, kd_operand_dtype(shape, operand), &allowed);
  }
  if (count > most) printf(", and %lld more", (long long)(count - most));
  putchar('\n');
}

static void tell(score *total, const char *path, int line, const char *name, const char *trouble) {
  total->checked++;
  total->wrong += trouble != NULL;
  if (!trouble) {
    printf("  want.%s holds\n", name);
    return;
  }
  fputs("  ", stdout);
  kd_print_plain(stdout, path, 0);
  printf(":%d: want.%s does not hold: %s\n", line, name, trouble);
}

/* A wanted index is judged beside the wanted max, unless that is itself wrong. */
static void check_wants(kd_reference *reference, const char *path, int line, score *total) {
  const kd_case *call = reference->call;
  kd_values wanted[KD_OPERANDS] = {0};
  kd_sample samples[KD_OPERANDS] = {0};
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    if (!kd_writes(call->shape.op, operand) || !call->values[operand].dtype) continue;
    kd_verdict verdict;
    wanted[operand] = call->values[operand];
    if (wanted[operand].count > WHOLE_ELEMENTS) samples[operand] = kd_sample_of(call, operand);
    const bool holds = kd_judge(reference, wanted, samples, KD_DEFAULT_JUNK, &verdict);
    if (holds && reference->unjudged) {
      printf("  want.%s could not be judged\n", kd_operand_name(call->shape.op, operand));
      total->unjudged++;
      continue;
    }
    tell(total, path, line, kd_operand_name(call->shape.op, operand),
         holds ? NULL : verdict.message);
    if (!holds) wanted[operand] = (kd_values){0};
  }
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) free(samples[operand].elements);
}

static void evaluate(const kd_case *call, const kd_remarks *remarks, const kd_profile *profile,
                     const char *path, score *total) {
  const kd_shape *shape = &call->shape;
  const kd_rules rules = kd_rules_for(profile, shape);
  kd_reference reference = kd_reference_of(call, &rules);
  const int first = kd_first_sized_axis(shape), axes = kd_axes_of(shape) - first;
  const int64_t *size = reference.grid.pooled + first;
  const kd_method method = kd_ops[shape->op].method;
  kd_print_shape(stdout, shape);
  if (method != KD_BY_FORMULA) {
    printf("\n  %s size ", method == KD_MAXIMUM || method == KD_MEAN ? "pooled" : "output");
    kd_print_axes(stdout, size, axes);
  }
  putchar('\n');
  if (shape->invalid.present) puts("  the call is invalid, and must be refused");
  for (kd_operand operand = 0; operand < KD_OPERANDS && !shape->invalid.present; operand++)
    if (kd_writes(shape->op, operand) && kd_carries(shape, operand))
      print_output(&reference, operand);
  const bool same_size = memcmp(size, remarks->want_size, axes * sizeof *size) == 0;
  if (remarks->wants_size)
    tell(total, path, remarks->line, "size", same_size ? NULL : "the size is the one above");
  check_wants(&reference, path, remarks->line, total);
  kd_reference_free(&reference);
}

static int eval(kd_arguments *arguments) {
  score total = {0};
  int code = KD_EXIT_CLEAN;
  for (char **path = arguments->words.words; *path; path++) {
    kd_file file;
    kd_error error;
    if (!kd_read_cases(*path, &arguments->settings.profile, &file, &error))
      code = kd_complain(&error);
    for (const kd_entry *entry = file.entries; entry && entry < file.entries + file.count;
         entry++) {
      kd_sequence sequence;
      kd_entry_fill(entry, &sequence);
      for (int i = 0; i < sequence.count; i++)
        evaluate(&sequence.calls[i], &entry->remarks[i], &file.profiles[entry->profile], *path,
                 &total);
      kd_sequence_free(&sequence);
    }
    kd_file_free(&file);
  }
  if (total.checked)
    printf("%d of %d wanted answers hold\n", total.checked - total.wrong, total.checked);
  if (total.unjudged) code = kd_first_code(code, KD_EXIT_UNCHECKED);
  return kd_first_code(code, total.wrong ? KD_EXIT_FINDINGS : KD_EXIT_CLEAN);
}

const kd_cli_command kd_eval_command = {
    "eval",
    "FILE... [--profile TEXT]",
    "print the reference's answers, and check each `want.`",
    "Prints what the reference allows for each case, and checks each `want.` value. A|B means "
    "either,\n"
    "and ~A a range around A. A FILE of - is the standard input.",
    "eval corpus/cases/tensorflow.case",
    KD_JUDGES,
    1,
    INT_MAX,
    eval};
