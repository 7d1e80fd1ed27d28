#include "emulate/rewrite/cuda_tokens.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool kd_cuda_token_is(const kd_cuda_token *token, const char *text) {
  return strncmp(token->text, text, token->length) == 0 && text[token->length] == '\0';
}

void kd_write_on_one_line(const kd_cuda_token *first, const kd_cuda_token *end, FILE *out) {
  for (const kd_cuda_token *token = first; token < end; token++) {
    if (token > first && token->space < token->text) fputc(' ', out);
    fwrite(token->text, 1, token->length, out);
  }
}

static bool is_word_character(char c) {
  return isalnum((unsigned char)c) || c == '_' || c == '$' || (c & 0x80);
}

static const char *end_of_line(const char *at) { return at + strcspn(at, "\n"); }

static const char *skip_quoted(const char *at) {
  const char quote = *at++;
  while (*at && *at != quote && *at != '\n') at += at[0] == '\\' && at[1] ? 2 : 1;
  return *at == quote ? at + 1 : at;
}

/* at is the quote of R"tag( ... )tag". */
static const char *skip_raw_string(const char *at) {
  const char *tag = at + 1;
  const size_t length = strcspn(tag, "(");
  for (at = tag + length; *at; at++)
    if (*at == ')' && strncmp(at + 1, tag, length) == 0 && at[1 + length] == '"')
      return at + length + 2;
  return at;
}

/* Follows a line marker, `# 12 "file" 1 3`, in which the flag 3 means a system header. */
static void read_directive(const char *at, kd_cuda_token *place) {
  char *after;
  const long line = strtol(at + 1, &after, 10);
  if (after == at + 1 || after >= end_of_line(at) || strncmp(after, " \"", 2) != 0) return;
  const char *flags = skip_quoted(after + 1);
  place->file = after + 2;
  place->file_length = flags > place->file ? (int)(flags - 1 - place->file) : 0;
  place->line = (int)line - 1;
  place->in_system_header = memchr(flags, '3', end_of_line(flags) - flags) != NULL;
}

static void count_lines(const char *from, const char *to, kd_cuda_token *place) {
  for (; from < to; from++) place->line += *from == '\n';
}

/* After the preprocessor, a # can only begin a directive. */
static const char *skip_space(const char *at, kd_cuda_token *place) {
  for (;;) {
    const char *end;
    if (isspace((unsigned char)*at)) {
      end = at + 1;
    } else if (*at == '#' || strncmp(at, "//", 2) == 0) {
      if (*at == '#') read_directive(at, place);
      end = end_of_line(at);
    } else if (strncmp(at, "/*", 2) == 0) {
      end = strstr(at + 2, "*/");
      end = end ? end + 2 : at + strlen(at);
    } else {
      return at;
    }
    count_lines(at, end, place);
    at = end;
  }
}

static const char *skip_token(const char *at, kd_cuda_token_kind *kind) {
  *kind = KD_TOKEN_LITERAL;
  if (*at == '"' || *at == '\'') return skip_quoted(at);
  if (isdigit((unsigned char)*at)) {
    while (is_word_character(*at) || *at == '.' || (*at == '\'' && is_word_character(at[1]))) at++;
    return at;
  }
  if (is_word_character(*at)) {
    const char *start = at;
    while (is_word_character(*at)) at++;
    const bool raw = *at == '"' && at[-1] == 'R' && start + strspn(start, "uUL8") == at - 1;
    if (raw) return skip_raw_string(at);
    *kind = KD_TOKEN_WORD;
    return at;
  }
  *kind = *at ? KD_TOKEN_MARK : KD_TOKEN_END;
  return *at ? at + 1 : at;
}

kd_cuda_token *kd_tokenize(const char *source, size_t *count) {
  kd_cuda_token *tokens = NULL;
  size_t capacity = 0;
  kd_cuda_token token = {.file = "<source>", .file_length = (int)strlen("<source>"), .line = 1};
  *count = 0;
  do {
    token.space = source;
    token.text = skip_space(source, &token);
    source = skip_token(token.text, &token.kind);
    token.length = (int)(source - token.text);
    if (*count == capacity) {
      capacity = capacity ? 2 * capacity : 1024;
      kd_cuda_token *grown = realloc(tokens, capacity * sizeof *tokens);
      if (!grown) {
        free(tokens);
        return NULL;
      }
      tokens = grown;
    }
    tokens[(*count)++] = token;
    count_lines(token.text, source, &token);
  } while (token.kind != KD_TOKEN_END);
  return tokens;
}
