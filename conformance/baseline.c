#include "conformance/baseline.h"

#include <stdlib.h>
#include <strings.h>

#include "conformance/report.h"
#include "core/lexer.h"

#define EXCUSABLE "excusable" /* written as one more feature */
/* A comment, so that the format stays the same. Then come the sample's hash, and a hex digit for
 * each four of its cases. */
#define WITNESSES "# passed "

static const char *next_line(const char *at) {
  at += strcspn(at, "\n");
  return at + (*at == '\n');
}

static bool starts_entry(const char *line) {
  line += strspn(line, " \t");
  return strncasecmp(line, "known", 5) == 0 && strchr(" \t\n", line[5]);
}

static kd_listed *append(kd_baseline *baseline) {
  baseline->all = kd_reallocate(baseline->all, baseline->count + 1, sizeof(kd_listed));
  baseline->all[baseline->count] = (kd_listed){0};
  return &baseline->all[baseline->count++];
}

/* Reads the words that follow a key, and leaves `word` at the next key. */
static bool parse_value(kd_lexer *lexer, kd_word *word, kd_listed *listed, kd_error *error) {
  const kd_word key = *word;
  kd_identity *identity = &listed->identity;
  if (kd_among(key.text, "target")) {
    free(listed->target);
    listed->target = kd_next_quoted(lexer);
    *word = kd_next_word(lexer);
    return true;
  }
  if (!kd_among(key.text, "op kind features"))
    return kd_fail(error, "`known` has no key '%s'; they are: target op kind features", key.text);
  for (*word = kd_next_word(lexer); word->text[0] && !word->is_key; *word = kd_next_word(lexer)) {
    bool named;
    if (kd_among(key.text, "op")) {
      named = !identity->op && (identity->op = kd_op_named(word->text));
    } else if (kd_among(key.text, "kind")) {
      named = identity->kind == KD_KINDS && !listed->any_kind &&
              ((identity->kind = kd_kind_named(word->text)) < KD_KINDS ||
               (listed->any_kind = kd_among(word->text, "any")));
    } else if (kd_among(word->text, EXCUSABLE)) {
      named = identity->excusable = true;
    } else {
      named = kd_feature_named(word->text) < KD_FEATURES;
      identity->features |= KD_BIT(kd_feature_named(word->text));
    }
    if (!named)
      return kd_fail(error, "%s=%s: it is unknown, or one value too many", key.text, word->text);
  }
  return true;
}

static bool parse_known_line(const char *line, kd_listed *listed, kd_error *error) {
  kd_lexer lexer = {line, 0};
  kd_next_word(&lexer);
  listed->identity.kind = KD_KINDS;
  for (kd_word word = kd_next_word(&lexer); word.text[0];) {
    if (!word.is_key) return kd_fail(error, "'%s' is not KEY=VALUE", word.text);
    if (!parse_value(&lexer, &word, listed, error)) return false;
  }
  return (listed->identity.op && (listed->identity.kind < KD_KINDS || listed->any_kind)) ||
         kd_fail(error, "`known` needs op=OPERATOR and kind=KIND");
}

/* Takes the lines up to the next entry, and counts them. Blank ones at the end are dropped. */
static char *take_lines(const char **at, bool is_entry, int *line) {
  const char *start = *at;
  for (; **at && ((is_entry && *at == start) || !starts_entry(*at)); ++*line) *at = next_line(*at);
  const char *end = *at;
  while (end > start && strchr(" \t\n", end[-1])) end--;
  return kd_format("%.*s\n", (int)(end - start), start);
}

/* Takes their line out of the text. One that has been altered stays there, as the comment it is. */
static void take_witnesses(kd_listed *listed) {
  enum { HASH_DIGITS = 16, DIGITS = KD_WITNESSES / 4 };
  static const char hex[] = "0123456789abcdef";
  for (char *line = listed->text; *line; line += next_line(line) - line) {
    const char *start = line + strspn(line, " \t");
    if (strncasecmp(start, WITNESSES, strlen(WITNESSES)) != 0) continue;
    const char *hash = start + strlen(WITNESSES), *bits = hash + HASH_DIGITS + 1;
    if (strspn(hash, hex) != HASH_DIGITS || hash[HASH_DIGITS] != ' ' || strspn(bits, hex) != DIGITS)
      continue;
    listed->witnesses.sample = strtoull(hash, NULL, 16);
    for (int i = 0; i < KD_WITNESSES; i++)
      listed->witnesses.passed[i] = (strchr(hex, bits[i / 4]) - hex) >> i % 4 & 1;
    memmove(line, next_line(line), strlen(next_line(line)) + 1);
    return;
  }
}

static void print_witnesses(FILE *out, const kd_witnesses *witnesses) {
  if (!witnesses->sample) return;
  fprintf(out, "  " WITNESSES "%016llx ", (unsigned long long)witnesses->sample);
  for (const bool *four = witnesses->passed; four < witnesses->passed + KD_WITNESSES; four += 4)
    fprintf(out, "%x", four[0] | four[1] << 1 | four[2] << 2 | four[3] << 3);
  fputc('\n', out);
}

static bool parse_entry(const char *name, int line, kd_listed *listed, int64_t *values_left,
                        kd_error *error) {
  char *first = kd_format("%.*s", (int)strcspn(listed->text, "\n"), listed->text);
  const bool fine = parse_known_line(first, listed, error);
  free(first);
  if (!fine) return kd_fail_in(error, "%s:%d", name, line);
  if (!kd_parse_part(name, (kd_lexer){next_line(listed->text), line + 1}, &(kd_profile){0},
                     values_left, &listed->cases, error))
    return false;
  take_witnesses(listed);
  return true;
}

bool kd_parse_baseline(const char *name, const char *text, size_t length, kd_baseline *baseline,
                       kd_error *error) {
  *baseline = (kd_baseline){0};
  int line = 1;
  int64_t values_left = KD_MAX_FILE_VALUES;
  char *plain = kd_plain_text(text, length, &line);
  if (!plain) return kd_fail(error, "%s:%d: a NUL byte: this is not a text file", name, line);
  const char *at = plain;
  baseline->preamble = take_lines(&at, false, &line);
  kd_file head;
  bool fine = kd_parse_part(name, (kd_lexer){baseline->preamble, 1}, &(kd_profile){0}, &values_left,
                            &head, error);
  if (fine && head.count)
    fine = kd_fail(error, "%s:%d: in a baseline, a case follows a `known` line", name,
                   head.entries->remarks->line);
  kd_file_free(&head);
  while (fine && *at) {
    const int first = line;
    kd_listed *listed = append(baseline);
    listed->text = take_lines(&at, true, &line);
    fine = baseline->count <= KD_MOST_LISTED
               ? parse_entry(name, first, listed, &values_left, error)
               : kd_fail(error, "%s:%d: a baseline is limited to %d findings", name, first,
                         KD_MOST_LISTED);
  }
  free(plain);
  return fine;
}

void kd_baseline_remove(kd_baseline *baseline, int number) {
  kd_listed *listed = &baseline->all[number];
  free(listed->target);
  free(listed->text);
  kd_file_free(&listed->cases);
  memmove(listed, listed + 1, (--baseline->count - number) * sizeof *listed);
}

void kd_baseline_free(kd_baseline *baseline) {
  while (baseline->count) kd_baseline_remove(baseline, baseline->count - 1);
  free(baseline->all);
  free(baseline->preamble);
  *baseline = (kd_baseline){0};
}

void kd_baseline_add(kd_baseline *baseline, const char *target, kd_identity identity, bool any_kind,
                     const kd_finding *finding) {
  kd_listed *listed = append(baseline);
  *listed = (kd_listed){kd_format("%s", target), identity, .any_kind = any_kind};
  size_t length;
  FILE *out = kd_open_text(&listed->text, &length);
  fputs("known target=", out);
  kd_print_quoted(out, target);
  fprintf(out, " op=%s kind=%s", kd_ops[identity.op].name,
          any_kind ? "any" : kd_kind_names[identity.kind]);
  const char *before = " features=";
  KD_EACH_FEATURE(feature, identity.features) {
    fprintf(out, "%s%s", before, kd_feature_word(feature));
    before = ",";
  }
  if (identity.excusable) fprintf(out, "%s" EXCUSABLE, before);
  char *message = kd_format("%.*s", (int)strcspn(finding->message, "\n"), finding->message);
  char *sequence = kd_sequence_text(&finding->sequence);
  fputs("\n  # ", out);
  kd_print_plain(out, message, 0);
  fputs("\n  ", out);
  kd_print_plain(out, sequence, 2);
  fputc('\n', out);
  fclose(out);
  free(sequence);
  free(message);
}

char *kd_baseline_text(const kd_baseline *baseline) {
  char *text;
  size_t length;
  FILE *out = kd_open_text(&text, &length);
  if (baseline->preamble && baseline->preamble[1])
    fputs(baseline->preamble, out);
  else
    fprintf(out,
            "# Findings that `kerndiff --baseline` lets pass, each with a case that shows it.\n"
            "# --update-baseline adds the new ones, removes those that are gone, and keeps "
            "comments.\nformat %d\n",
            KD_FORMAT);
  for (int i = 0; i < baseline->count; i++) {
    fprintf(out, "\n%s", baseline->all[i].text);
    print_witnesses(out, &baseline->all[i].witnesses);
  }
  fclose(out);
  return text;
}

/* Shrinking ends where no single step helps, so it may keep features that the fault can do without.
 * Those may be missing, if more of the others agree. */
static bool nearly_within(kd_features listed, kd_features found) {
  kd_features incidental = KD_RANK_BIT(2) | KD_BIT(KD_HAS_LONG_KERNEL) | KD_BIT(KD_HAS_LONG_AXIS) |
                           KD_BIT(KD_HAS_STRIDE) | KD_BIT(KD_HAS_BATCH) |
                           KD_BIT(KD_HAS_MANY_CHANNELS) | KD_BIT(KD_HAS_NEGATIVE);
  if (kd_has(listed, KD_HAS_EMPTY_WINDOW)) /* these are two ways to one */
    incidental |= KD_BIT(KD_HAS_ANY_PADDING) | KD_BIT(KD_HAS_DILATION);
  const kd_features missing = listed & ~found;
  return !missing || (kd_within(missing, incidental) &&
                      kd_count_features(missing) < kd_count_features(listed & ~incidental));
}

bool kd_listed_explains(const kd_listed *listed, kd_identity found, const kd_sequence *sequence) {
  const kd_identity *own = &listed->identity;
  if (own->op != found.op) return false;
  if (listed->any_kind) return kd_within(own->features, kd_sequence_features(sequence));
  return own->kind == found.kind && own->excusable <= found.excusable &&
         nearly_within(own->features, found.features);
}
