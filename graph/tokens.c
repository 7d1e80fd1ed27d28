#include "graph/tokens.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool continues_name(char c) { return isalnum((unsigned char)c) || c == '_'; }

static void take(kd_token *token, kd_token_kind kind, size_t length) {
  token->kind = kind;
  token->next = token->start + length;
  snprintf(token->text, sizeof token->text, "%.*s", (int)length, token->start);
}

static void wrong(kd_token *token, size_t length, const char *why) {
  take(token, KD_TOKEN_WRONG, length);
  snprintf(token->text, sizeof token->text, "'%.*s' %s", (int)kd_min((int64_t)length, 20),
           token->start, why);
}

static void take_number(kd_token *token) {
  char *end;
  const char *start = token->start;
  token->value = strtod(start, &end);
  const bool hexadecimal = tolower(start[1]) == 'x';
  token->is_integer = strcspn(start, hexadecimal ? ".pP" : ".eE") >= (size_t)(end - start);
  end += strspn(end, token->is_integer ? "uUlL" : "fF");
  if (continues_name(*end) || *end == '.')
    wrong(token, end + 1 - start, "is not a number");
  else
    take(token, KD_TOKEN_NUMBER, end - start);
}

static void take_string(kd_token *token) {
  const size_t length = strcspn(token->start + 1, "\"\n");
  if (token->start[length + 1] != '"' || length >= sizeof token->text) {
    wrong(token, length + 1, "needs a closing quote within 79 bytes");
    return;
  }
  take(token, KD_TOKEN_STRING, length + 2);
  snprintf(token->text, sizeof token->text, "%.*s", (int)length, token->start + 1);
}

static void take_sign(kd_token *token) {
  static const char *const long_signs[] = {
      "...", "**", "//", "->", "<=", ">=", "==", "!=", "&&", "||", "<<", ">>"};
  const char *at = token->start;
  size_t length = strchr("+-*/%@<>=!&|^~?:,.()[]", *at) ? 1 : 0;
  for (int i = KD_COUNT(long_signs) - 1; i >= 0; i--)
    if (strncmp(at, long_signs[i], strlen(long_signs[i])) == 0) length = strlen(long_signs[i]);
  if (length)
    take(token, KD_TOKEN_SIGN, length);
  else
    wrong(token, kd_max(1, kd_utf8_length(at)), "has no meaning here");
  token->depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
}

void kd_next_token(kd_token *token) {
  const char *at = token->next;
  for (;; at++) {
    if (*at == '#') at += strcspn(at, "\n");
    if (at[0] == '\\' && at[1] == '\n')
      at++;
    else if (!isspace((unsigned char)*at) || (*at == '\n' && token->depth <= 0))
      break;
  }
  token->start = at;
  size_t length = 0;
  while (continues_name(at[length])) length++;
  if (!*at || *at == '\n' || *at == ';')
    take(token, *at ? KD_TOKEN_NEWLINE : KD_TOKEN_END, *at != '\0');
  else if (isdigit((unsigned char)at[*at == '.']))
    take_number(token);
  else if (length >= KD_NAME_SIZE - sizeof "_stride")
    wrong(token, length, "starts a name of more than 31 letters");
  else if (length)
    take(token, KD_TOKEN_NAME, length);
  else
    (*at == '"' ? take_string : take_sign)(token);
}

kd_token kd_first_token(const char *text) {
  kd_token token = {.next = text};
  kd_next_token(&token);
  return token;
}

bool kd_token_is(const kd_token *token, const char *text) {
  return (token->kind == KD_TOKEN_SIGN || token->kind == KD_TOKEN_NAME) &&
         strcmp(token->text, text) == 0;
}

void kd_locate(const char *text, const char *at, int *line, int *column) {
  *line = *column = 1;
  for (; text < at; text++) {
    *line += *text == '\n';
    *column = *text == '\n' ? 1 : *column + ((*text & 0xc0) != 0x80);
  }
}
