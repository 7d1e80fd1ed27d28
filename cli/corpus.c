#include "corpus/corpus.h"

#include <limits.h>
#include <stdlib.h>

#include "base/files.h"
#include "cli/cli.h"

typedef struct walk walk;
typedef bool visitor(walk *w, const char *path, const kd_file *file, const char *text,
                     kd_error *error);

struct walk {
  visitor *visit;
  const char *into; /* for merge */
  int whole, damaged, added, code;
};

static bool list_one(walk *w, const char *path, const kd_file *file, const char *text,
                     kd_error *error) {
  (void)w, (void)text, (void)error;
  char *line = kd_format("%s  %s  %s  ", path, file->kind, file->target);
  kd_print_plain(stdout, line, 0);
  kd_print_shape(stdout, &kd_last_call(&file->entries->sequence)->shape);
  putchar('\n');
  free(line);
  return true;
}

static bool show_one(walk *w, const char *path, const kd_file *file, const char *text,
                     kd_error *error) {
  (void)file, (void)error;
  fputs(w->whole ? "\n# " : "# ", stdout);
  kd_print_quoted(stdout, path);
  putchar('\n');
  kd_print_plain(stdout, text, 0);
  putchar('\n');
  return true;
}

static bool merge_one(walk *w, const char *path, const kd_file *file, const char *text,
                      kd_error *error) {
  (void)path, (void)file;
  char *stored;
  int64_t stamp;
  const bool fine = kd_corpus_store(w->into, text, &stored, &stamp, error);
  w->added += stamp != 0;
  free(stored);
  return fine;
}

/* `strict` is for a file that the user named. */
static void walk_file(walk *w, const char *path, bool strict) {
  kd_file file;
  kd_error error;
  char *text;
  if (!kd_read_finding(path, &file, &text, &error)) {
    const int code = kd_complain(&error);
    if (strict || file.newer) w->code = kd_first_code(w->code, code);
    w->damaged++;
    return;
  }
  if (w->visit && !w->visit(w, path, &file, text, &error))
    w->code = kd_first_code(w->code, kd_complain(&error));
  w->whole++;
  kd_file_free(&file);
  free(text);
}

/* A word is a corpus, a stored file, or the start of the name of one in the default corpus. */
static void walk_word(walk *w, const char *word, const char *corpus) {
  const bool folder = kd_is_folder(word),
             named = !folder && word[0] && !word[strspn(word, "0123456789abcdef")];
  char **paths = kd_corpus_findings(folder ? word : corpus);
  bool met = folder;
  for (char **path = paths; *path && (folder || named); path++) {
    if (named && strncmp(strrchr(*path, '/') + 1, word, strlen(word)) != 0) continue;
    walk_file(w, *path, named);
    met = true;
  }
  if (!met) walk_file(w, word, true);
  kd_free_list(paths);
}

static int walk_words(walk *w, const kd_arguments *arguments, int first) {
  const char *corpus = kd_corpus_of(arguments);
  if (arguments->words.count <= first) walk_word(w, corpus, corpus);
  for (int i = first; i < arguments->words.count; i++)
    walk_word(w, arguments->words.words[i], corpus);
  return w->code;
}

static int list(const kd_arguments *arguments) {
  return walk_words(&(walk){.visit = list_one}, arguments, 1);
}
static int show(const kd_arguments *arguments) {
  return walk_words(&(walk){.visit = show_one}, arguments, 1);
}

static int verify(const kd_arguments *arguments) {
  walk w = {0};
  walk_words(&w, arguments, 1);
  printf("%d whole, %d unreadable\n", w.whole, w.damaged);
  return kd_first_code(w.code, w.damaged ? KD_EXIT_FINDINGS : KD_EXIT_CLEAN);
}

static int merge(const kd_arguments *arguments) {
  kd_error error;
  if (arguments->words.count < 3) {
    kd_fail(&error, "too few arguments; usage: kerndiff corpus merge INTO FROM...");
    return kd_complain(&error);
  }
  walk w = {.visit = merge_one, .into = arguments->words.words[1]};
  if (walk_words(&w, arguments, 2) == KD_EXIT_CLEAN && !kd_make_folder(w.into, &error))
    return kd_complain(&error);
  printf("%d added, %d already there, %d skipped\n", w.added, w.whole - w.added, w.damaged);
  return w.code;
}

static int prune(const kd_arguments *arguments) {
  int total = 0, removed;
  kd_error error;
  for (int i = 1; i == 1 || i < arguments->words.count; i++, total += removed) {
    const char *corpus =
        i < arguments->words.count ? arguments->words.words[i] : kd_corpus_of(arguments);
    if (!kd_is_folder(corpus))
      kd_fail(&error, "%s is not a corpus: there is no such folder", corpus);
    if (!kd_is_folder(corpus) || !kd_corpus_prune(corpus, &removed, &error))
      return kd_complain(&error);
  }
  printf("%d files of cached inputs and drafts removed; every finding is kept\n", total);
  return KD_EXIT_CLEAN;
}

static int corpus(kd_arguments *arguments) {
  static const struct {
    const char *name;
    int (*run)(const kd_arguments *);
  } verbs[] = {
      {"list", list}, {"show", show}, {"verify", verify}, {"merge", merge}, {"prune", prune}};
  for (int i = 0; i < KD_COUNT(verbs); i++)
    if (strcmp(arguments->words.words[0], verbs[i].name) == 0) return verbs[i].run(arguments);
  kd_error error;
  kd_fail(&error, "corpus has no verb '%s'; they are:", arguments->words.words[0]);
  for (int i = 0; i < KD_COUNT(verbs); i++)
    kd_append(error.text, sizeof error.text, " %s", verbs[i].name);
  return kd_complain(&error);
}

const kd_cli_command kd_corpus_command = {
    "corpus",
    "list|show|verify|merge|prune [PATH...]",
    "list, show, verify, merge or prune stored findings",
    "  list [DIR]              one line for each finding\n"
    "  show [DIR|FILE|HASH]    the cases themselves\n"
    "  verify [DIR]            names each damaged file, and then exits with 1\n"
    "  merge INTO FROM...      adds to INTO the findings that it lacks\n"
    "  prune [DIR]             removes cached inputs and abandoned drafts, and no finding",
    "corpus merge kerndiff-corpus nightly-corpus",
    KD_STORES,
    1,
    INT_MAX,
    corpus};
