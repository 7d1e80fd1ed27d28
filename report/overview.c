#include "report/overview.h"

#include <inttypes.h>

const char *const kd_state_words[KD_STATES] = {
    [KD_STATE_PASSED] = "passed",         [KD_STATE_FAILED] = "failed",
    [KD_STATE_KNOWN] = "known",           [KD_STATE_INCOMPLETE] = "incomplete",
    [KD_STATE_UNTESTED] = "untested",     [KD_STATE_NOT_OFFERED] = "not offered",
    [KD_STATE_UNCHECKED] = "not checked",
};

static const kd_group_score *score_in(const kd_result *result, const char *name) {
  static const kd_group_score none;
  for (int group = 0; group < result->scores.count; group++)
    if (strcmp(result->scores.groups[group].name, name) == 0) return &result->scores.groups[group];
  return &none;
}

bool kd_overview_row(const kd_report *report, int number, kd_row *row) {
  kd_op_set offered = 0;
  for (int i = 0; i < report->count; i++) offered |= report->results[i].session.offered_ops;
  KD_EACH_OP(op, kd_with_kindred(offered ? offered : KD_POOLING_OPS)) {
    *row = (kd_row){"operator", kd_ops[op].name, op, 0};
    if (number-- == 0) return true;
  }
  for (kd_dtype dtype = 1; dtype < KD_DTYPES; dtype++) {
    *row = (kd_row){"type", kd_dtypes[dtype].name, 0, dtype};
    if (number-- == 0) return true;
  }
  /* Targets number the groups of their formulas in different ways. */
  for (int group = 0; group < KD_MAX_GROUPS; group++)
    for (int i = 0; i < report->count; i++) {
      const kd_group_score *score = &report->results[i].scores.groups[group];
      bool is_first = kd_cases_in(score);
      for (int earlier = 0; earlier < i && is_first; earlier++)
        is_first = !kd_cases_in(score_in(&report->results[earlier], score->name));
      *row = (kd_row){"group", score->name, 0, 0};
      if (is_first && number-- == 0) return true;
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
static kd_state state_in(const kd_result *result, const kd_row *row) {
  const kd_session *session = &result->session;
  const kd_op_set op = row->op ? KD_OP(row->op) : 0;
  const kd_features dtype = row->dtype ? KD_DTYPE_BIT(row->dtype) : 0;
  bool known = false;
  for (int i = 0; i < session->findings.count; i++) {
    const kd_finding *finding = session->findings.all[i];
    const kd_shape *shape = &kd_last_call(&finding->sequence)->shape;
    if (finding->replaced || (shape->op != row->op && shape->dtype != row->dtype)) continue;
    if (!finding->known) return KD_STATE_FAILED;
    known = true;
  }
  if (known) return KD_STATE_KNOWN;
  bool failed =
      session->findings.count && (session->tally.failed_ops & op || session->tally.failed & dtype);
  KD_EACH_OP(each, KD_EVERY_OP)
  failed |= (session->known.dropped[each] & (each == row->op ? KD_ALL_FEATURES : dtype)) != 0;
  if (failed) return kd_result_state(result);
  if (session->tally.tested_ops & op || session->tally.tested & dtype) return clean_state(result);
  return session->offered_ops & op || session->offered & dtype ? KD_STATE_UNTESTED
                                                               : KD_STATE_NOT_OFFERED;
}

static kd_cell operator_or_type_cell(const kd_result *result, const kd_row *row) {
  kd_cell cell = {.state = state_in(result, row)};
  const bool wrong = cell.state == KD_STATE_FAILED || cell.state == KD_STATE_KNOWN;
  int64_t cases = 0;
  KD_EACH_OP(op, row->op ? KD_OP(row->op) : KD_EVERY_OP) {
    for (kd_dtype dtype = 1; dtype < KD_DTYPES; dtype++)
      for (kd_tier tier = 0; tier < KD_TIERS && (row->op || dtype == row->dtype); tier++) {
        const kd_judged *judged = &result->session.tally.judged[op][dtype][tier];
        cases += judged->passed + judged->failed;
      }
  }
  if (cases)
    kd_append(cell.counts, sizeof cell.counts, "(%s%" PRId64 " case%s)", wrong ? "among " : "",
              cases, cases > 1 ? "s" : "");
  return cell;
}

kd_cell kd_overview_cell(const kd_result *result, const kd_row *row) {
  if (result->unchecked) return (kd_cell){.state = KD_STATE_UNCHECKED};
  if (row->op || row->dtype) return operator_or_type_cell(result, row);
  const kd_group_score *s = score_in(result, row->name);
  const kd_findings *findings = &result->session.findings;
  const bool known = kd_findings_reported(findings) && !kd_findings_new(findings);
  const bool has_gaps = s->avoided || s->unjudged > s->unbounded || s->unbounded > s->passed / 4;
  kd_cell cell = {.state = s->failed   ? known ? KD_STATE_KNOWN : KD_STATE_FAILED
                           : has_gaps  ? KD_STATE_INCOMPLETE
                           : s->passed ? clean_state(result)
                           : s->not_offered && !s->skipped ? KD_STATE_NOT_OFFERED
                                                           : KD_STATE_UNTESTED};
  const int64_t cases = s->failed + s->passed;
  if (cases) kd_append(cell.counts, sizeof cell.counts, "(");
  if (s->failed) kd_append(cell.counts, sizeof cell.counts, "%" PRId64 " of ", s->failed);
  if (cases)
    kd_append(cell.counts, sizeof cell.counts, "%" PRId64 " case%s)", cases, cases > 1 ? "s" : "");
  return cell;
}
