/* Splits a formula, or a condition, into names, numbers and signs. Private to graph/. */
#ifndef KD_GRAPH_TOKENS_H
#define KD_GRAPH_TOKENS_H

#include "graph/formula.h"

typedef enum {
  KD_TOKEN_END,
  KD_TOKEN_NEWLINE, /* outside brackets; `;` is one too */
  KD_TOKEN_NAME,
  KD_TOKEN_NUMBER,
  KD_TOKEN_SIGN,
  KD_TOKEN_STRING,
  KD_TOKEN_WRONG /* its text says why */
} kd_token_kind;

/* One token and the place after it. A copy of it reads the same tokens again. */
typedef struct {
  kd_token_kind kind;
  char text[2 * KD_NAME_SIZE];
  double value;
  bool is_integer;
  const char *start, *next;
  int depth; /* of brackets */
} kd_token;

/* The text is as kd_plain_text gives it. */
kd_token kd_first_token(const char *text);
void kd_next_token(kd_token *token);
bool kd_token_is(const kd_token *token, const char *text);
/* Both count from 1. */
void kd_locate(const char *text, const char *at, int *line, int *column);

#endif
