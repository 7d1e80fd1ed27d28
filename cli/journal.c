#include "cli/journal.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/files.h"
#include "case/text.h"
#include "corpus/corpus.h"

#define SKIPPED "# skipped " /* an operator of ours, and why a case cannot say that call */
#define OTHER "# other "     /* an operator that kerndiff does not check */
#define COUNT " count="

typedef enum { CALLS, SKIPS, OTHERS, PARTS } part;

typedef struct {
  char *text; /* without its prefix and its count */
  long long count;
} line;

/* The lines of one part of a journal. It owns them. */
typedef struct {
  line *all;
  int count;
  long long calls;
} lines;

/* The program may change its folder. */
static char *absolute(const char *path) {
  char folder[PATH_MAX];
  const bool relative = path[0] != '/' && getcwd(folder, sizeof folder);
  return kd_format("%s%s%s", relative ? folder : "", relative ? "/" : "", path);
}

bool kd_journal_open(kd_journal *journal, const char *output, kd_error *error) {
  if (kd_is_folder(output)) return kd_fail(error, "-o: %s is a folder", output);
  struct stat status;
  const unsigned long long token = kd_entropy();
  /* A link or a device is written through, and so only at the end. */
  const bool replaceable = lstat(output, &status) != 0 || S_ISREG(status.st_mode);
  const char *scratch = getenv("TMPDIR");
  char *place = absolute(replaceable ? output : scratch && *scratch ? scratch : "/tmp");
  const int folder = replaceable ? (int)(strrchr(place, '/') - place) : (int)strlen(place);
  *journal = (kd_journal){output, kd_format("%.*s/.%016llx" KD_DRAFT, folder, place, token),
                          replaceable ? kd_format("%s", place) : NULL,
                          kd_format("# unfinished recording %016llx\n", token)};
  free(place);
  if (kd_write_file(journal->draft, journal->first_line, strlen(journal->first_line), error))
    return true;
  const char *cause = strrchr(error->text, ':');
  char *text = kd_format("cannot write %s%s", output, cause ? cause : "");
  kd_fail_as(error, error->blame, "%s", text);
  free(text);
  return false;
}

void kd_journal_announce(const kd_journal *journal) {
  setenv("KERNDIFF_RECORD_DRAFT", journal->draft, 1);
  setenv("KERNDIFF_RECORD_OUTPUT", journal->destination ? journal->destination : "", 1);
  setenv("KERNDIFF_RECORD_MARK", journal->first_line, 1);
}

/* The parser alone knows each operator's types, limits and defaults, so it has the last word on a
 * call. Gives its line, for the caller to free, or NULL. A window operator's may hold values. */
static char *call_text(const char *text, kd_error *error) {
  kd_file file;
  if (!kd_parse_file("", text, strlen(text), &file, error)) return NULL;
  const kd_shape *shape = file.count ? &file.entries->sequence.calls->shape : NULL;
  char *own =
      shape && kd_is_formula(shape->op) ? KD_PRINTED(kd_print_shape, shape) : kd_format("%s", text);
  kd_file_free(&file);
  return own;
}

/* Takes over the text. Lines that differed only in their defaults become one. */
static void count_line(lines *some, char *text, long long calls) {
  some->calls += calls;
  for (int i = 0; i < some->count; i++) {
    if (strcmp(some->all[i].text, text) != 0) continue;
    some->all[i].count += calls;
    free(text);
    return;
  }
  some->all = kd_reallocate(some->all, some->count + 1, sizeof(line));
  some->all[some->count++] = (line){text, calls};
}

static bool take_prefix(char **text, const char *prefix) {
  const bool has = strncmp(*text, prefix, strlen(prefix)) == 0;
  if (has) *text += strlen(prefix);
  return has;
}

static void add_line(char *text, lines parts[PARTS]) {
  char *count = NULL;
  for (char *at = text; (at = strstr(at, COUNT)); at++) count = at;
  if (!count) return;
  const long long calls = strtoll(count + strlen(COUNT), NULL, 10);
  *count = '\0';
  const part place = take_prefix(&text, OTHER)     ? OTHERS
                     : take_prefix(&text, SKIPPED) ? SKIPS
                                                   : CALLS;
  kd_error error;
  char *own = place == CALLS ? call_text(text, &error) : kd_format("%s", text);
  const char *reason = own ? NULL : strchr(error.text, ' '); /* after the file and line */
  count_line(&parts[own ? place : SKIPS],
             own ? own : kd_format("%s:%s", text, reason ? reason : ""), calls);
}

static void print_workload(FILE *out, const lines parts[PARTS]) {
  fprintf(out, "# Recorded by kerndiff " KD_VERSION ".\nformat %d\n", KD_FORMAT);
  for (int i = 0; i < parts[CALLS].count; i++)
    fprintf(out, "%s" COUNT "%lld\n", parts[CALLS].all[i].text, parts[CALLS].all[i].count);
  for (int i = 0; i < parts[SKIPS].count; i++)
    fprintf(out, SKIPPED "%s (%lld)\n", parts[SKIPS].all[i].text, parts[SKIPS].all[i].count);
}

static const char *plural(long long count) { return count == 1 ? "" : "s"; }

static int most_first(const void *a, const void *b) {
  const line *first = a, *second = b;
  if (first->count != second->count) return first->count < second->count ? 1 : -1;
  return strcmp(first->text, second->text);
}

static void print_skipped(lines *some, const char *why, const char *first, const char *between) {
  enum { MOST_SHOWN = 12 };
  if (!some->count) return;
  qsort(some->all, some->count, sizeof(line), most_first);
  fprintf(stderr, "  %lld call%s %s:", some->calls, plural(some->calls), why);
  for (int i = 0; i < some->count && i < MOST_SHOWN; i++) {
    fputs(i ? between : first, stderr);
    kd_print_plain(stderr, some->all[i].text, 0);
    fprintf(stderr, " (%lld)", some->all[i].count);
  }
  if (some->count > MOST_SHOWN) fprintf(stderr, "%sand %d more", between, some->count - MOST_SHOWN);
  fputc('\n', stderr);
}

static void print_summary(const char *output, lines parts[PARTS]) {
  const lines *recorded = &parts[CALLS];
  const long long skipped = parts[SKIPS].calls + parts[OTHERS].calls;
  fprintf(stderr, "kerndiff: recorded %lld call%s with %d signature%s in ", recorded->calls,
          plural(recorded->calls), recorded->count, plural(recorded->count));
  kd_print_plain(stderr, output, 0);
  fprintf(stderr, ", and skipped %lld\n", skipped);
  print_skipped(&parts[OTHERS], "to operators that it does not check", " ", ", ");
  print_skipped(&parts[SKIPS], "that a case cannot express", "\n    ", "\n    ");
  if (!skipped && !recorded->calls)
    fputs(
        "  No operator was seen. Python's -E, -I and -S turn the recorder off, as does replacing\n"
        "  PYTHONPATH.\n",
        stderr);
}

bool kd_journal_finish(const kd_journal *journal, bool succeeded, kd_error *error) {
  const bool moved = journal->destination && access(journal->draft, F_OK) != 0;
  char *text;
  size_t length;
  if (!kd_read_packed(moved ? journal->destination : journal->draft, &text, &length, error))
    return false;
  if (strncmp(text, journal->first_line, strlen(journal->first_line)) != 0) {
    free(text);
    return kd_fail(error, "something else wrote %s during the recording", journal->output);
  }
  lines parts[PARTS] = {0};
  for (char *rest = text; rest;) add_line(strsep(&rest, "\n"), parts);
  bool fine = true;
  if (succeeded || moved || parts[CALLS].count) {
    char *workload = KD_PRINTED(print_workload, parts);
    fine = kd_write_file(journal->output, workload, strlen(workload), error);
    if (fine) print_summary(journal->output, parts);
    free(workload);
  } else {
    fputs("kerndiff: no call was recorded, so ", stderr);
    kd_print_plain(stderr, journal->output, 0);
    fputs(" was not written\n", stderr);
  }
  for (lines *some = parts; some < parts + PARTS; some++) {
    for (int i = 0; i < some->count; i++) free(some->all[i].text);
    free(some->all);
  }
  free(text);
  return fine;
}

void kd_journal_close(kd_journal *journal) {
  if (journal->draft) unlink(journal->draft);
  free(journal->draft);
  free(journal->destination);
  free(journal->first_line);
  *journal = (kd_journal){0};
}
