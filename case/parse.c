/* The statements of a case file: `format`, `finding`, `formula`, `profile`, `then` and calls. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "case/keys.h"
#include "graph/registry.h"

enum { MAX_ENTRIES = 1 << 18 };

typedef struct {
  kd_lexer lexer;
  kd_word word; /* the next one to deal with */
  kd_file *file;
  const kd_profile *override;
  int line; /* the one to blame for an error */
  int finding_line;
  int64_t values_left, statements;
  kd_op formula; /* the latest that the file has brought, or 0 */
  kd_error *error;
} parser;

static void advance(parser *p) { p->word = kd_next_word(&p->lexer); }

static bool starts_statement(const kd_word *word) {
  if (word->is_key || (word->text[0] >= '+' && word->text[0] <= '9')) return false;
  return !word->text[0] || kd_op_named(word->text) ||
         kd_among(word->text, "then profile format finding formula");
}

static kd_op operator_named(parser *p, const char *name) {
  const kd_op op = kd_op_or_gradient(p->formula, name, p->error);
  return op ? op : kd_need_op(name, p->error);
}

/* If the previous key's last word starts this line, it was meant as an operator. */
static bool refuse_repeated_key(parser *p, const kd_key *previous) {
  kd_lexer lexer = previous->value;
  kd_word last = previous->name;
  int line_before = last.line;
  for (int64_t i = 0; i < previous->words; i++)
    line_before = last.line, last = kd_next_word(&lexer);
  if (last.line != line_before && last.line == p->word.line &&
      isalpha((unsigned char)last.text[0]) && !operator_named(p, last.text))
    return false;
  return kd_fail(p->error, "%s is given twice in one call; an operator's name starts another",
                 p->word.text);
}

static bool gather_keys(parser *p, kd_keys *keys) {
  while (p->word.is_key) {
    p->line = p->word.line;
    for (int i = 0; i < keys->count; i++)
      if (strcasecmp(p->word.text, keys->keys[i].name.text) == 0)
        return refuse_repeated_key(p, &keys->keys[keys->count - 1]);
    if (keys->count == KD_MAX_KEYS) return kd_fail(p->error, "too many keys for one call");
    kd_key *key = &keys->keys[keys->count++];
    *key = (kd_key){.name = p->word, .value = p->lexer};
    /* A tensor may have an operator's name, as `mean` has. */
    bool names_tensor = kd_among(key->name.text, "with without");
    for (advance(p);
         !p->word.is_key && p->word.text[0] && (names_tensor || !starts_statement(&p->word));
         advance(p), names_tensor = false)
      key->words++;
  }
  p->line = p->word.line;
  return starts_statement(&p->word) || kd_fail(p->error, "'%s' is not KEY=VALUE", p->word.text);
}

static bool all_used(kd_keys *keys, kd_op op) {
  for (const kd_key *key = keys->keys; key < keys->keys + keys->count; key++) {
    keys->line = key->name.line;
    if (!key->used)
      return kd_fail(keys->error, "%s has no key '%s'", kd_ops[op].name, key->name.text);
  }
  return true;
}

static bool parse_call(parser *p, kd_entry *entry) {
  if (p->word.is_key)
    return kd_fail(p->error, "a case starts with an operator, not with '%s='", p->word.text);
  const kd_op op = operator_named(p, p->word.text);
  if (!op) return false;
  if (entry->sequence.count == KD_MAX_CALLS)
    return kd_fail(p->error, "a sequence is limited to %d calls", KD_MAX_CALLS);
  kd_case *call = kd_sequence_add(&entry->sequence);
  entry->remarks = kd_reallocate(entry->remarks, entry->sequence.count, sizeof(kd_remarks));
  kd_remarks *remarks = &entry->remarks[entry->sequence.count - 1];
  *remarks = (kd_remarks){.line = p->word.line, .count = 1};

  kd_keys keys = {.call_line = p->word.line,
                  .line = p->word.line,
                  .values_left = &p->values_left,
                  .error = p->error};
  advance(p);
  if (!gather_keys(p, &keys)) return false;
  const kd_profile *profile = &p->file->profiles[entry->profile];
  const bool fine = kd_parse_shape(&keys, op, profile, &call->shape) &&
                    kd_parse_values(&keys, profile, call, remarks) &&
                    kd_parse_count(&keys, "count", 1, &remarks->count) && all_used(&keys, op);
  p->line = keys.line;
  return fine;
}

static bool parse_entry(parser *p) {
  kd_file *file = p->file;
  if ((file->count & (file->count - 1)) == 0)
    file->entries = kd_reallocate(file->entries, 2 * (size_t)file->count, sizeof(kd_entry));
  kd_entry *entry = &file->entries[file->count++];
  *entry = (kd_entry){.profile = file->profile_count - 1};
  return parse_call(p, entry);
}

static bool parse_then(parser *p) {
  if (p->file->count == 0) return kd_fail(p->error, "'then' needs a call before it");
  kd_entry *entry = &p->file->entries[p->file->count - 1];
  if (entry->profile != p->file->profile_count - 1)
    return kd_fail(p->error, "a profile line cannot stand inside a sequence");
  advance(p);
  return parse_call(p, entry);
}

static bool parse_profile(parser *p, const char *line) {
  kd_file *file = p->file;
  const int count = file->profile_count;
  const bool unused =
      count > 1 && (!file->count || file->entries[file->count - 1].profile < count - 1);
  if (!unused && (count & (count - 1)) == 0)
    file->profiles = kd_reallocate(file->profiles, 2 * (size_t)count, sizeof(kd_profile));
  file->profile_count += !unused;
  kd_profile *profile = &file->profiles[file->profile_count - 1];
  profile->count = 0;
  return kd_profile_parse(profile, line, p->error) &&
         kd_profile_merge(profile, p->override, p->error);
}

static bool parse_format(parser *p, const char *line) {
  kd_lexer lexer = {line, 0};
  int64_t format;
  if (!kd_parse_integer(kd_next_word(&lexer).text, &format) || format < 1 ||
      kd_next_word(&lexer).text[0])
    return kd_fail(p->error, "'format' takes a version number and nothing else");
  if (format <= KD_FORMAT) return true;
  p->file->newer = true;
  return kd_fail(p->error, "format %lld is newer than this kerndiff, which reads up to format %d",
                 (long long)format, KD_FORMAT);
}

static bool parse_finding(parser *p, const char *line) {
  free(p->file->kind);
  free(p->file->target);
  free(p->file->rules);
  free(p->file->call);
  p->file->call = kd_quoted_value(line, "call");
  p->file->kind = kd_quoted_value(line, "kind");
  p->file->target = kd_quoted_value(line, "target");
  p->file->rules = kd_quoted_value(line, "rules");
  p->finding_line = p->line;
  return (p->file->kind && p->file->target) ||
         kd_fail(p->error, "'finding' takes kind=KIND and target=TARGET");
}

/* A formula is all of the `formula` lines that come together. */
static bool parse_formula(parser *p) {
  char *text;
  size_t length;
  FILE *out = kd_open_text(&text, &length);
  for (; kd_among(p->word.text, "formula") && !p->word.is_key; advance(p)) {
    char *line = kd_rest_of_line(&p->lexer);
    fprintf(out, "%s\n", line);
    free(line);
  }
  fclose(out);
  p->formula = kd_add_formula(text, false, p->error);
  free(text);
  return p->formula || kd_fail_in(p->error, "in the formula that starts here");
}

static bool parse_statement(parser *p) {
  static const struct {
    const char *word;
    bool (*parse)(parser *, const char *);
  } lines[] = {{"profile", parse_profile}, {"format", parse_format}, {"finding", parse_finding}};

  p->line = p->word.line;
  if (++p->statements > MAX_ENTRIES)
    return kd_fail(p->error, "a file is limited to %d calls", MAX_ENTRIES);
  for (int i = 0; i < KD_COUNT(lines) && !p->word.is_key; i++) {
    if (strcasecmp(p->word.text, lines[i].word) != 0) continue;
    char *line = kd_rest_of_line(&p->lexer);
    const bool fine = lines[i].parse(p, line);
    free(line);
    advance(p);
    return fine;
  }
  if (kd_among(p->word.text, "formula") && !p->word.is_key) return parse_formula(p);
  return strcasecmp(p->word.text, "then") == 0 ? parse_then(p) : parse_entry(p);
}

bool kd_parse_file(const char *name, const char *text, size_t length, kd_file *file,
                   kd_error *error) {
  return kd_parse_file_under(&(kd_profile){0}, name, text, length, file, error);
}

bool kd_parse_file_under(const kd_profile *override, const char *name, const char *text,
                         size_t length, kd_file *file, kd_error *error) {
  *file = (kd_file){0};
  if (length > KD_MAX_TEXT)
    return kd_fail(error, "%s: a case file is limited to %d MiB", name, KD_MAX_TEXT >> 20);
  int line;
  char *plain = kd_plain_text(text, length, &line);
  if (!plain) return kd_fail(error, "%s:%d: a NUL byte: this is not a text file", name, line);
  int64_t values_left = KD_MAX_FILE_VALUES;
  const bool fine = kd_parse_part(name, (kd_lexer){plain, 1}, override, &values_left, file, error);
  free(plain);
  return fine;
}

bool kd_parse_part(const char *name, kd_lexer part, const kd_profile *override,
                   int64_t *values_left, kd_file *file, kd_error *error) {
  parser p = {part, .file = file, .override = override, .values_left = *values_left,
              .error = error};
  *file = (kd_file){.profiles = kd_allocate(1, sizeof(kd_profile)), .profile_count = 1};
  file->profiles[0] = *override;
  bool fine = true;
  for (advance(&p); fine && p.word.text[0];) fine = parse_statement(&p);
  /* They may name a formula that the file has only now brought. */
  if (fine && file->rules && !(fine = kd_profile_parse(&(kd_profile){0}, file->rules, error)))
    p.line = p.finding_line;
  *values_left = p.values_left;
  if (fine) return true;
  const bool newer = file->newer;
  kd_file_free(file);
  file->newer = newer;
  return kd_fail_in(error, "%s:%d", name, p.line);
}

void kd_file_free(kd_file *file) {
  for (int i = 0; i < file->count; i++) {
    kd_sequence_free(&file->entries[i].sequence);
    free(file->entries[i].remarks);
  }
  free(file->entries);
  free(file->profiles);
  free(file->kind);
  free(file->target);
  free(file->rules);
  free(file->call);
  *file = (kd_file){0};
}
