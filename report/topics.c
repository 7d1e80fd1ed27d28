#include "report/topics.h"

#include <stdlib.h>

#include "case/feature.h"
#include "case/profile.h"
#include "graph/functions.h"
#include "loader/builtin_options.h"
#include "loader/plugin.h"
#include "worker/verdict.h"

static void print_row(FILE *out, const char *name, const char *meaning) {
  fprintf(out, "  %-22s  %s\n", name, meaning);
}

static void print_options(FILE *out, kd_option first, kd_option end) {
  for (const kd_option_info *option = kd_options + first; option < kd_options + end; option++) {
    char form[256] = "";
    kd_append(form, sizeof form, "%s=%s", option->name, option->choices[0] ? "" : "NUMBER");
    for (int i = 0; option->choices[i]; i++)
      kd_append(form, sizeof form, "%s%s", i ? "|" : "", option->choices[i]);
    print_row(out, form, option->meaning);
  }
}

static void print_profiles(FILE *out) {
  fputs("Conventions, and what each decides:\n", out);
  print_options(out, 0, KD_CONVENTIONS);
  fputs("\nConcessions, and what each allows:\n", out);
  print_options(out, KD_CONVENTIONS, KD_VALIDATES);
  fputs("\nA further check:\n", out);
  print_options(out, KD_VALIDATES, KD_OPTIONS);
  fputs("\nPresets, and their settings:\n", out);
  for (const kd_preset *preset = kd_presets; preset->name; preset++)
    print_row(out, preset->name, preset->text);
}

static void print_kinds(FILE *out) {
  fputs("A finding has the first kind that applies:\n", out);
  for (kd_kind kind = 0; kind < KD_KINDS; kind++)
    print_row(out, kd_kind_names[kind], kd_kind_meanings[kind]);
}

static void print_offers(FILE *out) {
  const struct {
    const char *name;
    kd_features features;
  } groups[] = {{"types", KD_ALL_DTYPES},
                {"layouts", KD_ALL_LAYOUTS},
                {"ranks", KD_ALL_RANKS},
                {"divisors", KD_ALL_DIVISORS},
                {"modes", KD_ALL_MODES}};
  fputs("`offers` names operators, and words of these groups. To name none of a group means all:\n",
        out);
  for (int i = 0; i < KD_COUNT(groups); i++) {
    char *words = KD_PRINTED(kd_print_features, 0, groups[i].features);
    print_row(out, groups[i].name, words);
    free(words);
  }
  fputs("\nThese are sent only if they are named:\n", out);
  KD_EACH_FEATURE(feature, KD_OPTIONAL)
  print_row(out, kd_feature_word(0, feature), kd_feature_allows(feature));
}

static void print_functions(FILE *out) {
  fputs("The functions of formulas, with their other names. a, b and c are the arguments:\n", out);
  const kd_function *function;
  for (int i = 0; (function = kd_nth_function(i)); i++) {
    char text[256] = "";
    kd_append(text, sizeof text, "%d", function->least);
    if (function->most > function->least) kd_append(text, sizeof text, " to %d", function->most);
    kd_append(text, sizeof text, " argument%s", function->most > 1 ? "s" : "");
    if (function->definition) kd_append(text, sizeof text, ": `%s`", function->definition);
    print_row(out, function->names, text);
  }
}

static void print_libraries(FILE *out) {
  fputs("The targets that come with kerndiff:\n", out);
  for (const kd_builtin *builtin = kd_builtins; builtin->name; builtin++) {
    char *text = kd_format("%s; built with %s", builtin->summary, builtin->needs);
    print_row(out, builtin->name, strcmp(builtin->needs, "Python") ? text : builtin->summary);
    free(text);
  }
  fputs("\nTheir options, as in cpu:isa=avx2,threads=2. A first value is the default:\n", out);
  for (const kd_builtin_option *option = kd_builtin_options; option->form; option++) {
    char *text = kd_format("(%s) %s", option->targets, option->meaning);
    print_row(out, option->form, text);
    free(text);
  }
}

static const struct {
  const char *name;
  void (*print)(FILE *out);
} topics[] = {{"functions", print_functions},
              {"profiles", print_profiles},
              {"kinds", print_kinds},
              {"offers", print_offers},
              {"libraries", print_libraries}};

bool kd_print_topic(FILE *out, const char *name) {
  for (int i = 0; i < KD_COUNT(topics); i++) {
    if (strcmp(name, topics[i].name) != 0) continue;
    topics[i].print(out);
    return true;
  }
  return false;
}

void kd_list_topics(FILE *out) {
  for (int i = 0; i < KD_COUNT(topics); i++) fprintf(out, " %s", topics[i].name);
}
