#include "conformance/witnesses.h"

#include <stdlib.h>

#include "case/text.h"
#include "gen/gen.h"

#define B(name) KD_BIT(KD_HAS_##name)

enum { MOST_WORK = 2000, ATTEMPTS = 16, CONFIRMATIONS = 3 };
/* A slow target gets through less of a new sample. */
enum { LEAST_TRIED = 64, TAKING_SECONDS = 2, MOST_DEATHS = 64 };

/* Each case is one call, or none where the generator kept missing. */
typedef struct {
  kd_sequence cases[KD_WITNESSES];
  uint64_t hash;
} sample;

static void draw_case(kd_scope scope, uint64_t *random, kd_sequence *sequence) {
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    uint8_t bytes[KD_GEN_BYTES];
    kd_random_bytes(random, bytes, sizeof bytes);
    kd_generate(bytes, sizeof bytes, scope, sequence);
    if (!sequence->count) return;
    kd_sequence_cut(sequence, 0);
    const kd_shape *shape = &sequence->calls->shape;
    if (kd_within(kd_shape_features(shape), scope.allowed) && kd_effort_of(shape) <= MOST_WORK)
      return;
    kd_sequence_free(sequence);
  }
}

/* Every other case has the known fault's features, since that is where it hides others. Marks rely
 * on these draws. */
static sample *draw_sample(kd_features offered, kd_identity known) {
  const kd_features allowed = offered & ~B(LARGE) & ~B(HUGE) & ~B(SEQUENCE) & ~B(INVALID);
  sample *drawn = kd_allocate(1, sizeof *drawn);
  uint64_t random = 0;
  for (int i = 0; i < KD_WITNESSES; i++) {
    draw_case((kd_scope){KD_OP(known.op), .allowed = allowed,
                         .wanted = i % 2 ? known.features & allowed : 0},
              &random, &drawn->cases[i]);
    if (!drawn->cases[i].count) continue;
    char *text = kd_sequence_text(&drawn->cases[i]);
    drawn->hash = kd_hash(drawn->hash, text, strlen(text));
    free(text);
  }
  return drawn;
}

static void free_sample(sample *drawn) {
  for (int i = 0; i < KD_WITNESSES; i++) kd_sequence_free(&drawn->cases[i]);
  free(drawn);
}

/* Leaves the first few values that are not ordinary, among ones, which a line holds as runs. */
static void keep_odd_values(kd_case *call) {
  enum { MOST_KEPT = 4 };
  int kept = 0;
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    kd_values *values = &call->values[operand];
    for (int64_t i = 0; kd_reads_numbers(call->shape.op, operand) && i < values->count; i++)
      if (!(kd_number_features(call->shape.op, values->dtype, kd_bits(values, i)) &
            KD_ODD_VALUES) ||
          kept++ >= MOST_KEPT)
        kd_set_value(values, i, 1);
  }
  kd_case_share(call);
}

/* A larger case gets values that take few words. */
static char *line_of(kd_sequence *sequence, int number) {
  enum { MOST_LISTED = 16 };
  kd_case *call = sequence->calls;
  const kd_op op = call->shape.op;
  int64_t count = 0;
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    count += call->values[operand].count;
  const bool odd = kd_case_features(call) & KD_ODD_VALUES && !kd_reads_argmax(op);
  if (count > MOST_LISTED && !odd) {
    char *shape = KD_PRINTED(kd_print_shape, &call->shape);
    const char *input = kd_operand_name(op, kd_reads(op, KD_X) ? KD_X : KD_DY);
    char *line = number / 2 % 2 ? kd_format("%s %s=ramp", shape, input)
                                : kd_format("%s %s=random:%d", shape, input, number);
    free(shape);
    return line;
  }
  if (count > MOST_LISTED) keep_odd_values(call);
  char *line = KD_PRINTED(kd_print_calls, sequence), *end = line;
  for (const char *at = line; at[1]; at++)
    if (!strchr(" \n", *at) || !strchr(" \n", at[1])) *end++ = *at == '\n' ? ' ' : *at;
  *end = '\0';
  return line;
}

static bool has_line(const kd_command *lines, const char *line) {
  for (int i = 0; i < lines->count; i++)
    if (strcmp(lines->words[i], line) == 0) return true;
  return false;
}

void kd_draw_witnesses(const kd_session *session, kd_witnesses witnesses, bool general,
                       kd_command *drawn) {
  sample *all = draw_sample(session->offered, witnesses.known);
  for (int i = !general; i < KD_WITNESSES; i += 1 + !general) {
    char *line = all->cases[i].count ? line_of(&all->cases[i], i) : NULL;
    if (line && !has_line(drawn, line)) kd_command_add(drawn, "%s", line);
    free(line);
  }
  free_sample(all);
}

static kd_sequence case_of(const char *line) {
  kd_sequence sequence = {0};
  kd_file file;
  kd_error error;
  if (kd_parse_file("", line, strlen(line), &file, &error)) kd_entry_fill(file.entries, &sequence);
  kd_file_free(&file);
  return sequence;
}

/* KD_GAVE_UP if the session's flags leave it out. */
static kd_outcome run(kd_session *session, const kd_sequence *sequence, const kd_profile *profile,
                      kd_verdict *verdict) {
  if (!sequence->count || kd_session_is_over(session) || !kd_session_allows(session, sequence))
    return KD_GAVE_UP;
  kd_session_progress(session, "comparing with the baseline");
  kd_session_run(session, sequence, profile, verdict);
  return verdict->outcome;
}

static kd_outcome run_line(kd_session *session, const char *line, const kd_profile *profile,
                           int *deaths) {
  kd_sequence sequence = case_of(line);
  kd_verdict verdict;
  const kd_outcome outcome = run(session, &sequence, profile, &verdict);
  *deaths += outcome == KD_FOUND && kd_is_fatal(verdict.kind);
  kd_sequence_free(&sequence);
  return outcome;
}

void kd_keep_witnesses(kd_session *session, kd_witnesses witnesses, const kd_command *drawn) {
  const kd_profile profile = kd_profile_for_stored(session, witnesses.rules, false);
  const kd_command *old = witnesses.lines;
  const double deadline = kd_now() + TAKING_SECONDS;
  kd_command kept = {0};
  int deaths = 0;
  for (int i = 0; i < drawn->count + old->count; i++) {
    const char *line = i < drawn->count ? drawn->words[i] : old->words[i - drawn->count];
    const bool was_kept = has_line(old, line);
    const bool costly = deaths >= MOST_DEATHS || (i >= LEAST_TRIED && kd_now() > deadline);
    if ((costly && !was_kept) || (i >= drawn->count && has_line(drawn, line))) continue;
    const kd_outcome outcome = run_line(session, line, &profile, &deaths);
    if (outcome == KD_PASSED || (outcome == KD_GAVE_UP && was_kept))
      kd_command_add(&kept, "%s", line);
  }
  /* Again in a new worker, and in the opposite order. */
  kd_runner_stop(&session->runner);
  for (int i = kept.count - 1; i >= 0 && kept.count; i--)
    if (run_line(session, kept.words[i], &profile, &deaths) == KD_FOUND) kd_command_free(&kept);
  kd_runner_stop(&session->runner);
  kd_command_free(witnesses.lines);
  *witnesses.lines = kept;
}

static kd_finding *confirm(kd_session *session, kd_sequence *sequence, const kd_profile *profile) {
  kd_verdict verdict = {.outcome = KD_FOUND};
  session->runner.channel->explains = true;
  session->runner.patience = KD_PATIENT;
  for (int i = 0; i < CONFIRMATIONS && verdict.outcome == KD_FOUND; i++) {
    kd_runner_stop(&session->runner);
    kd_session_run(session, sequence, profile, &verdict);
  }
  session->runner.channel->explains = false;
  if (verdict.outcome != KD_FOUND) return NULL;
  kd_finding *finding = kd_finding_new(sequence, &verdict);
  kd_explain(session, finding, &finding->sequence, profile);
  kd_finding_say(finding, "this case passed when the baseline was written: %s", finding->message);
  finding->stands_alone = true;
  return finding;
}

/* Takes over the sequence. */
static void question(kd_session *session, kd_sequence sequence, const kd_profile *profile,
                     kd_finding **smallest) {
  kd_verdict verdict;
  const bool smaller = !*smallest || (sequence.count && (*smallest)->identity.kind != KD_HANG &&
                                      kd_effort_of(&sequence.calls->shape) <
                                          kd_effort_of(&(*smallest)->sequence.calls->shape));
  kd_finding *finding = smaller && run(session, &sequence, profile, &verdict) == KD_FOUND
                            ? confirm(session, &sequence, profile)
                            : NULL;
  if (finding && *smallest) kd_finding_free(*smallest);
  if (finding) *smallest = finding;
  kd_sequence_free(&sequence);
}

/* Under the offers of this run, or else under the target's own. NULL if neither gives the hash. */
static sample *find_sample(const kd_session *session, kd_witnesses witnesses) {
  kd_offers own = {.features = KD_ALL_FEATURES};
  kd_error error;
  if (session->description.has_offers) kd_parse_offers(session->description.offers, &own, &error);
  const kd_features choices[] = {
      session->offered,
      own.features & kd_features_for_all(kd_with_kindred(own.named ? own.named : KD_WINDOW_OPS))};
  for (int i = 0; i < KD_COUNT(choices); i++) {
    sample *drawn = draw_sample(choices[i], witnesses.known);
    if (drawn->hash == witnesses.marks->hash) return drawn;
    free_sample(drawn);
  }
  return NULL;
}

kd_finding *kd_question_witnesses(kd_session *session, kd_witnesses witnesses, bool *lost) {
  const kd_profile profile = kd_profile_for_stored(session, witnesses.rules, false);
  kd_finding *smallest = NULL;
  session->runner.patience = KD_WATCHFUL;
  for (int i = 0; i < witnesses.lines->count; i++)
    question(session, case_of(witnesses.lines->words[i]), &profile, &smallest);
  sample *drawn = witnesses.marks->hash ? find_sample(session, witnesses) : NULL;
  *lost = witnesses.marks->hash && !drawn;
  for (int i = 0; drawn && i < KD_WITNESSES; i++) {
    if (!witnesses.marks->passed[i]) continue;
    question(session, drawn->cases[i], &profile, &smallest);
    drawn->cases[i] = (kd_sequence){0};
  }
  if (drawn) free_sample(drawn);
  return smallest;
}
