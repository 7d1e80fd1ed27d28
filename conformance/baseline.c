#include "conformance/baseline.h"

#include <stdlib.h>
#include <strings.h>

#include "base/escape.h"
#include "base/lexer.h"
#include "graph/registry.h"

#define EXCUSABLE "excusable" /* written as one more feature */
/* Comments, so that the format stays the same. After the first comes a case; or a sample's hash,
 * and a hex digit for each four of its cases. */
#define PASSED "# passed "
#define RULES "# judged by "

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
      const kd_op shown = listed->shape.op; /* whose formula its case may have brought */
      named = !identity->op && (identity->op = shown && kd_among(word->text, kd_ops[shown].name)
                                                   ? shown
                                                   : kd_op_named(word->text));
    } else if (kd_among(key.text, "kind")) {
      named = identity->kind == KD_KINDS && !listed->any_kind &&
              ((identity->kind = kd_kind_named(word->text)) < KD_KINDS ||
               (listed->any_kind = kd_among(word->text, "any")));
    } else if (kd_among(word->text, EXCUSABLE)) {
      named = identity->excusable = true;
    } else {
      const kd_op op = identity->op ? identity->op : listed->shape.op;
      named = kd_feature_named(op, word->text) < KD_FEATURES;
      identity->features |= KD_BIT(kd_feature_named(op, word->text));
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

/* What follows the start of a line, for the caller to free; or NULL if it starts otherwise. */
static char *after(const char *start, const char *line) {
  line += strspn(line, " \t");
  if (strncasecmp(line, start, strlen(start)) != 0) return NULL;
  line += strlen(start);
  return kd_format("%.*s", (int)strcspn(line, "\n"), line);
}

static bool read_marks(const char *text, kd_sample_marks *marks) {
  enum { HASH_DIGITS = 16, DIGITS = KD_WITNESSES / 4 };
  static const char hex[] = "0123456789abcdef";
  if (strspn(text, hex) != HASH_DIGITS || text[HASH_DIGITS] != ' ') return false;
  const char *bits = text + HASH_DIGITS + 1;
  const bool whole = strspn(bits, hex) == DIGITS;
  /* Marks that have been cut short fit no sample. */
  marks->hash = whole ? strtoull(text, NULL, 16) : 1;
  for (int i = 0; whole && i < KD_WITNESSES; i++)
    marks->passed[i] = (strchr(hex, bits[i / 4]) - hex) >> i % 4 & 1;
  return true;
}

/* "# passed maxpool review" is a person's comment. */
static bool starts_case(const char *text) {
  kd_lexer lexer = {text, 0};
  return kd_op_named(kd_next_word(&lexer).text) && kd_next_word(&lexer).is_key;
}

/* Reads the comments that are ours, and takes the witnesses out of the entry's text. */
static bool take_comments(const char *name, int number, kd_listed *listed, int64_t *values_left,
                          kd_error *error) {
  bool fine = true;
  char *kept = listed->text;
  for (const char *line = listed->text, *next; *line && fine; line = next, number++) {
    char *passed = after(PASSED, line), *rules = after(RULES, line);
    const bool is_case = passed && starts_case(passed);
    next = next_line(line);
    if (is_case) {
      kd_file file;
      fine = kd_parse_part(name, (kd_lexer){passed, number}, &(kd_profile){0}, values_left, &file,
                           error);
      kd_file_free(&file);
      kd_command_add(&listed->witnesses, "%s", passed);
    } else if (!passed || !read_marks(passed, &listed->marks)) {
      kept = (char *)memmove(kept, line, next - line) + (next - line);
    }
    if (rules && strchr(rules, '=') && !listed->rules) {
      fine = kd_profile_parse(&(kd_profile){0}, rules, error) ||
             kd_fail_in(error, "%s:%d", name, number);
      listed->rules = kd_format("%s", rules);
    }
    free(passed);
    free(rules);
  }
  *kept = '\0';
  return fine;
}

static void print_witnesses(FILE *out, const kd_listed *listed) {
  const kd_sample_marks *marks = &listed->marks;
  for (int i = 0; i < listed->witnesses.count; i++)
    fprintf(out, "  " PASSED "%s\n", listed->witnesses.words[i]);
  if (!marks->hash) return;
  fprintf(out, "  " PASSED "%016llx ", (unsigned long long)marks->hash);
  for (const bool *four = marks->passed; four < marks->passed + KD_WITNESSES; four += 4)
    fprintf(out, "%x", four[0] | four[1] << 1 | four[2] << 2 | four[3] << 3);
  fputc('\n', out);
}

static bool parse_entry(const char *name, int line, kd_listed *listed, int64_t *values_left,
                        kd_error *error) {
  if (!kd_parse_part(name, (kd_lexer){next_line(listed->text), line + 1}, &(kd_profile){0},
                     values_left, &listed->cases, error))
    return false;
  if (listed->cases.count) listed->shape = kd_last_call(&listed->cases.entries->sequence)->shape;
  char *first = kd_format("%.*s", (int)strcspn(listed->text, "\n"), listed->text);
  const bool fine = parse_known_line(first, listed, error);
  free(first);
  if (!fine) return kd_fail_in(error, "%s:%d", name, line);
  return take_comments(name, line, listed, values_left, error);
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
  free(listed->rules);
  kd_command_free(&listed->witnesses);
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
  *listed = (kd_listed){kd_format("%s", target), identity, .any_kind = any_kind,
                        .shape = kd_last_call(&finding->sequence)->shape};
  if (finding->rules) listed->rules = kd_format("%s", finding->rules);
  size_t length;
  FILE *out = kd_open_text(&listed->text, &length);
  fputs("known target=", out);
  kd_print_quoted(out, target);
  fprintf(out, " op=%s kind=%s", kd_ops[identity.op].name,
          any_kind ? "any" : kd_kind_names[identity.kind]);
  const char *before = " features=";
  KD_EACH_FEATURE(feature, identity.features) {
    fprintf(out, "%s%s", before, kd_feature_word(identity.op, feature));
    before = ",";
  }
  if (identity.excusable) fprintf(out, "%s" EXCUSABLE, before);
  char *message = kd_format("%.*s", (int)strcspn(finding->message, "\n"), finding->message);
  char *sequence = kd_sequence_text(&finding->sequence);
  fputs("\n  # ", out);
  kd_print_plain(out, message, 0);
  if (finding->rules) fprintf(out, "\n  " RULES "%s", finding->rules);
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
    print_witnesses(out, &baseline->all[i]);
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
  const kd_features ways_to_a_size =
      incidental | KD_RANK_BIT(3) | KD_BIT(KD_HAS_DILATION) | KD_BIT(KD_HAS_CHANNELS);
  if (kd_has(listed & found, KD_HAS_LARGE)) return kd_within(missing, ways_to_a_size);
  return !missing || (kd_within(missing, incidental) &&
                      kd_count_features(missing) < kd_count_features(listed & ~incidental));
}

bool kd_listed_explains(const kd_listed *listed, const kd_finding *finding) {
  const kd_identity *own = &listed->identity, *found = &finding->identity;
  if (own->op != found->op) return false;
  if (listed->any_kind) return kd_within(own->features, kd_sequence_features(&finding->sequence));
  /* A formula's fault shows as any kind of wrong answer, and shrinks to one of many cases. The
   * witnesses tell a new one apart. */
  if (kd_is_formula(own->op))
    return (own->kind == found->kind ||
            (own->kind >= KD_UNWRITTEN && found->kind >= KD_UNWRITTEN)) &&
           own->excusable <= found->excusable &&
           kd_tier_of(own->features) <= kd_tier_of(found->features) &&
           kd_within(own->features & ~KD_VALUE_FEATURES &
                         ~KD_BITS(KD_FIRST_SIZE, KD_FIRST_LONG_SIZE),
                     found->features);
  /* An entry that was written with no case stands for whatever has its features. */
  return own->kind == found->kind && own->excusable <= found->excusable &&
         nearly_within(own->features, found->features) &&
         (!listed->shape.op || kd_needs_no_more(finding, &listed->shape));
}
