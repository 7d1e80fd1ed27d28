/* Keeps the corpus in step with a run's findings. Each is stored as it comes, so that the run may
 * be killed at any time. */
#include <stdlib.h>

#include "cli/cli.h"
#include "corpus/corpus.h"

const char *kd_corpus_of(const kd_arguments *arguments) {
  return arguments->corpus ? arguments->corpus : KD_DEFAULT_CORPUS;
}

/* Each seed may shrink a fault to another case. This many of one are enough. */
enum { MOST_ALIKE = 4 };

static const kd_finding *stored_instead(const kd_findings *stored, const kd_finding *finding) {
  const kd_identity *own = &finding->identity;
  const kd_finding *smallest = NULL;
  int alike = 0;
  for (int i = 0; stored && i < stored->count; i++) {
    const kd_finding *other = stored->all[i];
    if (!kd_explains(&other->identity, own->op, own->kind, own->features) ||
        other->identity.excusable > own->excusable)
      continue;
    alike++;
    if (!smallest || kd_finding_elements(other) < kd_finding_elements(smallest)) smallest = other;
  }
  return alike >= MOST_ALIKE ? smallest : NULL;
}

static bool store(kd_run *run, const kd_session *session, kd_finding *finding) {
  const kd_finding *instead = stored_instead(run->stored, finding);
  if (instead) return (finding->file = kd_format("%s", instead->file));
  kd_error error;
  char *text = kd_finding_text(kd_kind_names[finding->identity.kind], session->plugin.argument,
                               session->settings->loading.restriction.statement, finding->rules,
                               &finding->sequence);
  const bool stored =
      kd_corpus_store(kd_corpus_of(run->arguments), text, &finding->file, &finding->stamp, &error);
  free(text);
  if (!stored) kd_run_trouble(run, &error);
  return stored;
}

/* One that this run stored and then bettered is taken out again, after its better is in. */
void kd_store_findings(kd_run *run, kd_session *session) {
  const kd_findings *findings = &session->findings;
  for (int i = 0; i < findings->count && run->stores; i++)
    if (kd_is_reported(findings->all[i]) && !findings->all[i]->file)
      run->stores = store(run, session, findings->all[i]);
  for (int i = 0; i < findings->count && run->stores; i++) {
    kd_finding *finding = findings->all[i];
    if (kd_is_reported(finding) || !finding->stamp) continue;
    bool shared = false;
    for (int other = 0; other < findings->count; other++)
      shared |= kd_is_reported(findings->all[other]) &&
                strcmp(findings->all[other]->file, finding->file) == 0;
    if (!shared) kd_corpus_withdraw(finding->file, finding->stamp);
    free(finding->file);
    finding->file = NULL;
    finding->stamp = 0;
  }
}
