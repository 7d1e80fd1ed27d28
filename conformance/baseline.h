/* A baseline lists the findings that are known, as text. docs/ci.md gives the format. */
#ifndef KD_CONFORMANCE_BASELINE_H
#define KD_CONFORMANCE_BASELINE_H

#include "case/text.h"
#include "conformance/witnesses.h"

enum { KD_MOST_LISTED = 4096 };

/* One `known` line and what follows it. */
typedef struct {
  char *target; /* NULL if it is for any */
  kd_identity identity;
  bool any_kind;  /* every call with its features fails, in one way or another */
  char *text;     /* its lines as they were written, comments included, but for the witnesses */
  kd_file cases;  /* that show it; there may be none */
  kd_shape shape; /* of the first one's last call; its operator is 0 if there is none */
  char *rules;    /* that they were judged by, and broke; or NULL */
  kd_command witnesses;
  kd_sample_marks marks;
} kd_listed;

static inline kd_witnesses kd_witnesses_of(kd_listed *listed) {
  return (kd_witnesses){listed->identity, listed->rules, &listed->witnesses, &listed->marks};
}

typedef struct {
  char *preamble; /* the lines before the first `known` */
  kd_listed *all;
  int count;
} kd_baseline;

/* `name` is for messages. Whatever the result, the caller frees the baseline. */
bool kd_parse_baseline(const char *name, const char *text, size_t length, kd_baseline *baseline,
                       kd_error *error);
void kd_baseline_free(kd_baseline *baseline);

/* Lists an identity, with the finding's case to show it. */
void kd_baseline_add(kd_baseline *baseline, const char *target, kd_identity identity, bool any_kind,
                     const kd_finding *finding);
void kd_baseline_remove(kd_baseline *baseline, int number);
/* For the caller to free. */
char *kd_baseline_text(const kd_baseline *baseline);

/* Whether a shrunk failure is the listed fault. */
bool kd_listed_explains(const kd_listed *listed, const kd_finding *finding);

#endif
