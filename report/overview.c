#include "report/overview.h"

#include <inttypes.h>

const char *const kd_state_words[KD_STATES] = {
    [KD_STATE_PASSED] = "passed",         [KD_STATE_FAILED] = "failed",
    [KD_STATE_KNOWN] = "known",           [KD_STATE_INCOMPLETE] = "incomplete",
    [KD_STATE_UNTESTED] = "untested",     [KD_STATE_NOT_OFFERED] = "not offered",
    [KD_STATE_UNCHECKED] = "not checked",
};

bool kd_overview_row(const kd_report *report, int number, kd_row *row) {
  kd_features offered = 0;
  for (int i = 0; i < report->count; i++) offered |= report->results[i].session.offered;
  const kd_features ops =
      kd_features_for_all(offered ? offered : KD_POOLING_OPS, true) & KD_ALL_OPS;
  KD_EACH_FEATURE(feature, ops | KD_ALL_DTYPES) {
    *row = (kd_row){kd_has(KD_ALL_OPS, feature) ? "operator" : "type", kd_feature_word(feature),
                    feature, -1};
    if (number-- == 0) return true;
  }
  for (int group = 0; group < KD_MAX_GROUPS; group++) {
    *row = (kd_row){.section = "group", .group = group};
    for (int i = 0; i < report->count; i++) {
      const kd_group_score *score = &report->results[i].scores.groups[group];
      if (kd_cases_in(score)) row->name = score->name;
    }
    if (row->name && number-- == 0) return true;
  }
  return false;
}

kd_state kd_result_state(const kd_result *result) {
  const kd_findings *findings = &result->session.findings;
  return result->unchecked                ? KD_STATE_UNCHECKED
         : kd_findings_new(findings)      ? KD_STATE_FAILED
         : result->session.gap            ? KD_STATE_INCOMPLETE
         : result->surveyed               ? KD_STATE_UNCHECKED
         : kd_findings_reported(findings) ? KD_STATE_KNOWN
                                          : KD_STATE_PASSED;
}

/* For a row in which calls were judged, and none was wrong. */
static kd_state clean_state(const kd_result *result) {
  return result->surveyed      ? KD_STATE_UNCHECKED
         : result->session.gap ? KD_STATE_INCOMPLETE
                               : KD_STATE_PASSED;
}

/* A fault of every type shrinks to f32, so a type is judged by the calls that failed too. */
static kd_state feature_state(const kd_result *result, kd_feature feature) {
  const kd_session *session = &result->session;
  bool known = false;
  for (int i = 0; i < session->findings.count; i++) {
    const kd_finding *finding = session->findings.all[i];
    const kd_shape *shape = &kd_last_call(&finding->sequence)->shape;
    const kd_features failed = KD_OP_BIT(shape->op) | KD_DTYPE_BIT(shape->dtype);
    if (finding->replaced || !kd_has(failed, feature)) continue;
    if (!finding->known) return KD_STATE_FAILED;
    known = true;
  }
  if (known) return KD_STATE_KNOWN;
  kd_features failed = session->findings.count ? session->tally.failed : 0;
  for (kd_op op = 1; op < KD_OPS; op++)
    if (session->known.dropped[op]) failed |= KD_OP_BIT(op) | session->known.dropped[op];
  if (kd_has(failed, feature)) return kd_result_state(result);
  if (kd_has(session->tally.tested, feature)) return clean_state(result);
  return kd_has(session->offered, feature) ? KD_STATE_UNTESTED : KD_STATE_NOT_OFFERED;
}

kd_cell kd_overview_cell(const kd_result *result, const kd_row *row) {
  if (result->unchecked) return (kd_cell){.state = KD_STATE_UNCHECKED};
  if (row->group < 0) return (kd_cell){.state = feature_state(result, row->feature)};
  const kd_group_score *s = &result->scores.groups[row->group];
  const kd_findings *findings = &result->session.findings;
  const bool known = kd_findings_reported(findings) && !kd_findings_new(findings);
  kd_cell cell = {.state = s->failed                   ? known ? KD_STATE_KNOWN : KD_STATE_FAILED
                           : s->avoided || s->unjudged ? KD_STATE_INCOMPLETE
                           : s->passed                 ? clean_state(result)
                           : s->not_offered && !s->skipped ? KD_STATE_NOT_OFFERED
                                                           : KD_STATE_UNTESTED};
  if (s->failed) kd_append(cell.counts, sizeof cell.counts, "%" PRId64 " of ", s->failed);
  if (s->failed || s->passed)
    kd_append(cell.counts, sizeof cell.counts, "%" PRId64, s->failed + s->passed);
  return cell;
}
