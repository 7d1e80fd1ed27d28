/* A libFuzzer harness for the formula language. An input is a formula, and after a line that starts
 * with "--where " a condition. Besides not crashing, an error must name its line and column, and on
 * a small call of the formula and of its gradient the oracle must allow some answer. */
#include "base/lexer.h"
#include "case/formula/usage.h"
#include "gen/formula/formula.h"
#include "graph/registry.h"
#include "graph/statement.h"
#include "ref/formula/oracle.h"
#include "tests/fuzz/harness.h"

enum { MOST_WORK = 1 << 14 };

#define WHERE "\n--where "

static void require_place(const char *message) {
  char *end;
  const bool has_line = strtol(message, &end, 10) > 0 && *end == ':';
  require(has_line && strtol(end + 1, &end, 10) > 0 && *end == ':', "an error has no place",
          message);
}

static bool go_on(void *context, kd_operand output, int64_t element) {
  (void)context, (void)output, (void)element;
  return true;
}

static void check_output(const kd_case *call, const kd_rules *rules, kd_operand output) {
  kd_oracle *oracle = kd_oracle_new(call, rules);
  kd_values exact;
  kd_allowed allowed = {0};
  kd_oracle_allow(oracle, output, kd_operand_count(&call->shape, output) - 1, &allowed);
  require(allowed.nan || allowed.count, "no answer is allowed",
          kd_operand_name(call->shape.op, output));
  if (kd_exact_values(call, rules, output, &exact)) {
    kd_oracle_scan(oracle, output, &exact, &(kd_scan){.suspect = go_on});
    kd_values_free(&exact);
  }
  kd_oracle_free(oracle);
}

static void check_call(kd_op op, uint64_t seed) {
  kd_draw draw = kd_draw_from_seed(seed);
  const kd_scope scope = {.ops = KD_OP(op), .allowed = ~(kd_features)0};
  kd_case call = {0};
  if (!kd_draw_formula_shape(&draw, op, scope, (kd_size_plan){KD_ALL_TINY, -1, 0}, &call.shape))
    return;
  require(kd_fits_usage(&call.shape), "a call breaks the condition", kd_ops[op].name);
  if (kd_shape_work(&call.shape) > MOST_WORK) return;
  kd_fill_formula_inputs(&draw, 0, &call);
  const kd_rules rules = kd_rules_for(&(kd_profile){0}, &call.shape);
  KD_EACH_BIT(output, call.shape.present & kd_ops[op].outputs) {
    check_output(&call, &rules, (kd_operand)output);
  }
  kd_case_free(&call);
}

static void check_operator(kd_op op, const char *where, uint64_t seed) {
  kd_formula *formula = kd_ops[op].formula;
  kd_error error;
  if (formula->mistake_count) free(kd_mistaken_formula(op, 1 + seed % formula->mistake_count));
  if (kd_restrict(formula, (kd_restriction){.where = where}, &error))
    check_call(op, seed);
  else
    require_place(error.text + strlen("--where:"));
}

static void check_text(char *text, uint64_t seed) {
  char *where = strstr(text, WHERE);
  if (where) *where = '\0', where += strlen(WHERE);
  kd_error error;
  const kd_op op = kd_add_formula(text, true, &error);
  if (!op) {
    require_place(error.text);
    return;
  }
  check_operator(op, where, seed);
  char *name = kd_format("%s_grad", kd_ops[op].name);
  const kd_op gradient = kd_op_or_gradient(op, name, &error);
  if (gradient) check_operator(gradient, where, seed);
  free(name);
}

/* A name or a number of the text, from this place on. */
static size_t find_word(const char *text, size_t *start) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789_";
  *start += strcspn(text + *start, letters);
  while (*start > 0 && strchr(letters, text[*start - 1])) --*start;
  return strspn(text + *start, letters);
}

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t most);

/* Changed bytes seldom parse. So this mostly puts a word into an expression, in which $ stands for
 * the word and # for any other. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed) {
  static const char forms[] =
      "#;0;1;2;-1;0.5;1e30;inf;($+#);($-#);($*#);($/#);($//2);($%#);($**#);($**-3);($@#);($<#);"
      "($&#);($<<#);(-$);(#?$:#);$.T;$[1:];$[:-1];$[#:];$[:#];$[#:#];$[::2];$[...,1::3];$[#];$[0];"
      "$[None];$[...,None];$[:,:1];abs($);sqrt($);rsqrt($);log($);exp($);sin($);erf($);relu($);"
      "softplus($);max($,#);min($,#);where(#,$,#);sum($,0);mean($,-1);var($,0);max($,-1);"
      "sum($,0,keepdims=False);softmax($,0);logsumexp($,-1);cumsum($,0);argmax($,0);arange($);"
      "reshape($,-1);reshape($,#,-1);repeat($,#,0);cat([$,#],0);take_along_axis($,#,0);";
  uint64_t random = seed;
  if (!size || kd_random_below(&random, 4) == 0) return LLVMFuzzerMutate(bytes, size, most);
  char *text = memcpy(kd_allocate(size + 1, 1), bytes, size), *changed;
  const int64_t places = (int64_t)strlen(text) + 1;
  size_t start = kd_random_below(&random, places), changed_size;
  const size_t length = find_word(text, &start);
  const char *form = forms + kd_random_below(&random, sizeof forms - 1);
  while (form > forms && form[-1] != ';') form--;
  FILE *out = kd_open_text(&changed, &changed_size);
  fwrite(text, 1, start, out);
  for (; *form != ';'; form++) {
    size_t other = *form == '#' ? (size_t)kd_random_below(&random, places) : start;
    const size_t other_length = find_word(text, &other);
    if (*form == '$' || *form == '#')
      fwrite(text + other, 1, other_length, out);
    else
      fputc(*form, out);
  }
  fputs(text + start + length, out);
  fclose(out);
  if (changed_size <= most) memcpy(bytes, changed, size = changed_size);
  free(changed);
  free(text);
  return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  int line;
  char *text = kd_plain_text((const char *)bytes, size, &line);
  if (text) check_text(text, kd_hash(0, bytes, size));
  free(text);
  forget_formulas();
  return 0;
}
