/* The frame of a C program that shows a finding, and its checks. */
#include "report/repro/c.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/files.h"
#include "case/reshape.h"
#include "case/text.h"
#include "worker/worker.h"

/* An output of more elements is checked only around the wrong one. */
enum { MOST_CHECKS = 32, LONGEST_QUOTED_CASE = 600, REPEATS = 1000, HANG_SECONDS = 10 };

static const char includes[] = "#define _DEFAULT_SOURCE\n"
                               "#include <math.h>\n"
                               "#include <stdint.h>\n"
                               "#include <stdio.h>\n"
                               "#include <stdlib.h>\n"
                               "#include <string.h>\n"
                               "#include <sys/mman.h>\n"
                               "#include <unistd.h>\n";

static const char expect_helper[] =
    "static int wrong;\n"
    "#define EXPECT(name, value, condition, expected) do { \\\n"
    "    const long double came = (value), v = came; \\\n"
    "    printf(\"%s = %.17Lg, expected %s%s\\n\", name, v, expected, (condition) ? \"\" : \"  <-- "
    "WRONG\"); \\\n"
    "    wrong |= !(condition); \\\n"
    "  } while (0)\n";

static const char allocate_helper[] =
    "/* Memory with that many spare bytes around it, and beyond those none that may be touched. "
    "*/\n"
    "static void *allocate(size_t before, size_t bytes, size_t after, int fill) {\n"
    "  const size_t guard = (size_t)1 << 32, size = before + bytes + after;\n"
    "  char *map = mmap(0, size + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | "
    "MAP_NORESERVE, -1, 0);\n"
    "  if (map == MAP_FAILED || mprotect(map + guard, size, PROT_READ | PROT_WRITE)) "
    "perror(\"mmap\"), exit(2);\n"
    "  if (fill) memset(map + guard, fill, size);\n"
    "  return map + guard + before;\n"
    "}\n";

static const char *const decode_helpers[KD_DTYPES] = {
    [KD_F16] =
        "static float f16(uint16_t bits) {\n"
        "  const int exponent = bits >> 10 & 31, fraction = bits & 1023;\n"
        "  const float size = exponent == 31 ? (fraction ? NAN : INFINITY)\n"
        "      : exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);\n"
        "  return bits >> 15 ? -size : size;\n"
        "}\n",
    [KD_BF16] = "static float bf16(uint16_t bits) {\n"
                "  return (union { uint32_t bits; float value; }){(uint32_t)bits << 16}.value;\n"
                "}\n"};

static const char differing_helper[] =
    "/* How many elements, of `size` bytes each, differ between two stretches of memory. */\n"
    "static long differing(const void *a, const void *b, size_t bytes, size_t size) {\n"
    "  long count = 0;\n"
    "  for (size_t i = 0; i < bytes; i += size) count += !!memcmp((char *)a + i, (char *)b + i, "
    "size);\n"
    "  return count;\n"
    "}\n";

/* Text from anywhere, as whole lines that nothing in it can turn into code. */
static void print_comment(FILE *out, const char *indent, const char *text) {
  while (*text) {
    fprintf(out, " * %s", indent);
    for (; *text && *text != '\n'; text++) {
      const bool joins = (text[0] == '*' && text[1] == '/') || (text[0] == '/' && text[1] == '*') ||
                         (text[0] == '?' && text[1] == '?');
      fprintf(out, joins ? "%c " : "%c", (unsigned char)*text < ' ' ? ' ' : *text);
    }
    fputc('\n', out);
    text += *text == '\n';
  }
}

/* With no dialect, the file is compiled twice: for a statement's target, and for the program. */
static void print_heading(FILE *out, const kd_emission *emission, const kd_c_dialect *dialect) {
  const kd_description *target = &emission->session->description;
  char *title = kd_format("%s%s%s: %s", target->name, target->version[0] ? " " : "",
                          target->version, emission->finding->message);
  char *text = kd_sequence_text(&emission->finding->sequence);
  fputs("/*\n", out);
  print_comment(out, "", title);
  fputs(" *\n", out);
  if (strlen(text) > LONGEST_QUOTED_CASE) text[strcspn(text, "\n")] = '\0';
  print_comment(out, "    ", text);
  const char *stem = emission->session->plugin.stem;
  fputs(" *\n * This program exits with 0 once the defect is gone.\n", out);
  const char *cflags = emission->session->settings->loading.cflags;
  if (cflags) {
    fputs(" * The kernel was checked with these flags too:\n", out);
    print_comment(out, "    ", cflags);
  }
  if (!dialect)
    fprintf(out,
            " *     %s -c repro.c -DTARGET -Dmain=users_main -I KERNDIFF/include -o target.o\n",
            kd_ends_with(stem, ".cu")  ? "nvcc -x cu"
            : kd_ends_with(stem, ".c") ? "cc"
                                       : "c++ -x c++");
  fprintf(out, " *     cc repro.c %s%s -lm -o repro && ./repro\n */\n",
          dialect ? dialect->libraries : "-I KERNDIFF/include target.o -lstdc++",
          !dialect && kd_ends_with(stem, ".cu") ? " -lcudart" : "");
  free(title);
  free(text);
}

static void print_condition(FILE *out, kd_dtype dtype, const kd_allowed *allowed) {
  for (int i = 0; i < allowed->count; i++) {
    const kd_range *range = &allowed->ranges[i];
    fprintf(out, "%s%s", i ? " || " : "", range->low == range->high ? "v == " : "(v >= ");
    kd_c_print_number(out, dtype, range->low);
    if (range->low == range->high) continue;
    fputs(" && v <= ", out);
    kd_c_print_number(out, dtype, range->high);
    fputc(')', out);
  }
  if (allowed->nan) fprintf(out, "%sisnan(v)", allowed->count ? " || " : "");
  if (!allowed->nan && !allowed->count) fputc('0', out);
}

static void print_check(FILE *out, const kd_shape *shape, kd_operand operand, int64_t element,
                        const kd_allowed *allowed) {
  const kd_dtype dtype = kd_operand_dtype(shape, operand);
  const char *decode = decode_helpers[dtype] ? kd_dtypes[dtype].name : NULL;
  char name[128];
  kd_element_text(shape, operand, element, name, sizeof name);
  fprintf(out, "  EXPECT(\"%s\", %s%s%s[%" PRId64 "]%s, ", name, decode ? decode : "",
          decode ? "(" : "", kd_c_name(kd_operand_name(shape->op, operand)),
          kd_c_offset(shape, operand, element), decode ? ")" : "");
  print_condition(out, dtype, allowed);
  fputs(", \"", out);
  kd_print_allowed(out, dtype, allowed);
  fputs("\");\n", out);
}

/* The verdict knows its own element best: there, other outputs may have narrowed the choice. */
static void print_output_checks(FILE *out, const kd_c_call *call, kd_operand operand) {
  const kd_verdict *verdict = &call->emission->finding->verdict;
  const kd_shape *shape = &call->call->shape;
  const int64_t count = kd_operand_count(shape, operand);
  const int64_t blamed = verdict->located && verdict->operand == operand ? verdict->element : -1;
  const int64_t checks = count > MOST_CHECKS ? MOST_CHECKS / 4 : count;
  const int64_t first = kd_max(kd_min(blamed - checks / 2, count - checks), 0);
  kd_reference reference = kd_reference_of(call->call, &call->rules);
  for (int64_t element = first; element < first + checks; element++) {
    kd_allowed allowed;
    kd_allowed_for(&reference, operand, element, &allowed);
    print_check(out, shape, operand, element, element == blamed ? &verdict->allowed : &allowed);
  }
  kd_reference_free(&reference);
}

static bool watches_memory(const kd_verdict *verdict) {
  return verdict->kind == KD_OUT_OF_BOUNDS || verdict->kind == KD_INPUT_MODIFIED;
}

/* Before the call, copies a tensor with the spare bytes around it; after it, compares the two. */
static void print_watch(FILE *out, const kd_c_call *call, kd_operand operand, bool after) {
  const kd_shape *shape = &call->call->shape;
  const kd_c_memory memory = kd_c_memory_of(call, operand);
  const char *name = kd_c_name(kd_operand_name(shape->op, operand));
  const int64_t bytes = memory.before + memory.extent + memory.after;
  const int64_t most = kd_writes(shape->op, operand) ? kd_operand_count(shape, operand) : 0;
  if (!after)
    fprintf(out,
            "  void *old_%s = memcpy(malloc(%" PRId64 "), (char *)%s - %" PRId64 ", %" PRId64
            ");\n",
            name, bytes, name, memory.before, bytes);
  else
    fprintf(
        out,
        "  EXPECT(\"elements changed in and around %s\", differing(old_%s, (char *)%s - %" PRId64
        ", %" PRId64 ", sizeof *%s), v <= %" PRId64 ", \"at most %" PRId64 "\");\n",
        name, name, name, memory.before, bytes, name, most, most);
}

/* Where no element is to blame, the outputs are each allowed and differ from run to run. */
static void print_same_as_first(FILE *out, const kd_c_call *call, kd_operand operand) {
  const char *name = kd_c_name(kd_operand_name(call->call->shape.op, operand));
  const int64_t bytes = kd_c_memory_of(call, operand).extent;
  fprintf(out,
          "  static void *first_%s;\n  if (!first_%s) first_%s = memcpy(malloc(%" PRId64
          "), %s, %" PRId64 ");\n",
          name, name, name, bytes, name, bytes);
  fprintf(out,
          "  EXPECT(\"elements of %s unlike the first run's\", differing(first_%s, %s, %" PRId64
          ", sizeof *%s), v == 0, \"0\");\n",
          name, name, name, bytes, name);
}

static bool compares_runs(const kd_verdict *verdict) {
  return verdict->kind == KD_NONDETERMINISTIC && !verdict->located;
}

static void print_call(FILE *out, const kd_c_call *call, const kd_c_dialect *dialect) {
  const kd_shape *shape = &call->call->shape;
  const kd_verdict *verdict = &call->emission->finding->verdict;
  const bool watches = call->blamed && watches_memory(verdict);
  KD_EACH_OPERAND(operand, kd_placed(shape)) {
    kd_c_print_tensor(out, call, operand);
    if (watches) print_watch(out, call, operand, false);
  }
  fputc('\n', out);
  dialect->print_call(out, call);
  if (!call->blamed || shape->invalid.present) return;
  fputc('\n', out);
  KD_EACH_OPERAND(operand, kd_placed(shape)) {
    if (watches) print_watch(out, call, operand, true);
    if (!kd_writes(shape->op, operand)) continue;
    print_output_checks(out, call, operand);
    if (compares_runs(verdict)) print_same_as_first(out, call, operand);
  }
}

static void print_call_function(FILE *out, const kd_emission *emission, int number,
                                const kd_c_dialect *dialect) {
  kd_c_call call = {emission, &emission->finding->sequence.calls[number],
                    .blamed = number == emission->finding->sequence.count - 1};
  call.rules = kd_rules_for(&emission->session->profile, &call.call->shape);
  kd_case resized = {0};
  const kd_case *sized = kd_sized_for(call.call, &call.rules, &resized);
  if (sized) sized = kd_with_saved(sized, &call.rules, &resized);
  if (sized) call.call = sized;
  fprintf(out, "\nstatic void call_%d(void) {\n", number + 1);
  print_call(out, &call, dialect);
  fputs("}\n", out);
  kd_case_free(&resized);
}

static void print_main(FILE *out, const kd_emission *emission, const kd_c_dialect *dialect) {
  const kd_verdict *verdict = &emission->finding->verdict;
  fputs("\nint main(void) {\n  setvbuf(stdout, NULL, _IOLBF, 0);\n", out);
  if (verdict->kind == KD_HANG) fprintf(out, "  alarm(%d); /* ends a hang */\n", HANG_SECONDS);
  if (dialect->print_start) dialect->print_start(out, emission);
  for (int number = 0; number < emission->finding->sequence.count; number++) {
    int repeats = emission->finding->sequence.calls[number].shape.repeat;
    if (number == emission->finding->sequence.count - 1 && verdict->kind == KD_NONDETERMINISTIC)
      repeats += REPEATS;
    if (repeats > 1) fprintf(out, "  for (int i = 0; i < %d && !wrong; i++)", repeats);
    fprintf(out, "%scall_%d();\n", repeats > 1 ? " " : "  ", number + 1);
  }
  fputs("  return wrong;\n}\n", out);
}

static const kd_c_dialect *dialect_for(const kd_plugin *plugin, const kd_sequence *sequence) {
  const kd_c_dialect *const libraries[] = {&kd_c_onednn, &kd_c_xnnpack};
  bool has_formula = false;
  for (int i = 0; i < sequence->count; i++)
    has_formula |= kd_is_formula(sequence->calls[i].shape.op);
  for (int i = 0; i < KD_COUNT(libraries) && !has_formula; i++)
    if (strcmp(plugin->stem, libraries[i]->target) == 0) return libraries[i];
  return kd_is_formula(plugin->wrapping.op) && kd_ends_with(plugin->stem, ".c") ? &kd_c_statement
                                                                                : &kd_c_plugin;
}

bool kd_emit_c(FILE *out, const kd_emission *emission, kd_error *error) {
  const kd_c_dialect *dialect =
      dialect_for(&emission->session->plugin, &emission->finding->sequence);
  const kd_verdict *verdict = &emission->finding->verdict;
  const kd_shape *shape = &kd_last_call(&emission->finding->sequence)->shape;
  const kd_plugin *plugin = &emission->session->plugin;
  const bool has_two_parts = plugin->wrapping.op && dialect == &kd_c_plugin;
  unsigned decoded = 0;
  KD_EACH_OPERAND(operand, shape->invalid.present ? 0 : kd_ops[shape->op].outputs) {
    if (kd_operand_count(shape, operand) > 0) decoded |= 1U << kd_operand_dtype(shape, operand);
  }
  print_heading(out, emission, has_two_parts ? NULL : dialect);
  if (has_two_parts) {
    fputs("#ifdef TARGET\n", out);
    if (!kd_print_wrapper(out, &plugin->wrapping, error)) return false;
    fputs("#else\n", out);
  }
  fprintf(out, "%s%s", includes, dialect->preamble);
  if (dialect->print_definitions) dialect->print_definitions(out, emission);
  fprintf(out, "\nenum { JUNK = 0x%02x };\n%s\n%s", shape->junk, expect_helper, allocate_helper);
  KD_EACH_BIT(dtype, decoded) {
    if (decode_helpers[dtype]) fprintf(out, "\n%s", decode_helpers[dtype]);
  }
  if (watches_memory(verdict) || compares_runs(verdict)) fprintf(out, "\n%s", differing_helper);
  for (int number = 0; number < emission->finding->sequence.count; number++)
    print_call_function(out, emission, number, dialect);
  print_main(out, emission, dialect);
  if (has_two_parts) fputs("#endif\n", out);
  return true;
}
