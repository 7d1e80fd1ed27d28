/* What a session does before it fuzzes a formula. */
#ifndef KD_CHECK_FORMULAS_H
#define KD_CHECK_FORMULAS_H

#include "check/first_cases.h"

/* Works out each formula's conventions apart, once the window operators' are settled. */
void kd_probe_formulas(kd_session *session);
/* Some shapes, each with values of every tier. */
void kd_run_first_formula_cases(kd_session *session, kd_op op, kd_first_plan plan,
                                kd_learner *learner);

#endif
