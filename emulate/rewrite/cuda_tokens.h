/* Splits preprocessed C++ into tokens, as coarsely as the CUDA rewriter can bear. */
#ifndef KD_EMULATE_REWRITE_CUDA_TOKENS_H
#define KD_EMULATE_REWRITE_CUDA_TOKENS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

typedef enum kd_cuda_token_kind {
  KD_TOKEN_WORD,    /* an identifier or keyword */
  KD_TOKEN_LITERAL, /* a number, string or character */
  KD_TOKEN_MARK,    /* one character of punctuation: `<<` is two tokens */
  KD_TOKEN_END
} kd_cuda_token_kind;

typedef struct kd_cuda_token {
  kd_cuda_token_kind kind;
  const char *space; /* the white space, comments and directives before it, up to text */
  const char *text;
  int length;
  /* Where the user wrote it, by the preprocessor's line markers. */
  const char *file;
  int file_length, line;
  bool in_system_header;
} kd_cuda_token;

/* The tokens point into source, and the last is KD_TOKEN_END. The caller frees the array.
 * NULL when out of memory. */
kd_cuda_token *kd_tokenize(const char *source, size_t *count);

bool kd_cuda_token_is(const kd_cuda_token *token, const char *text);

/* Writes the tokens up to `end`, with a space for any white space between them. */
void kd_write_on_one_line(const kd_cuda_token *first, const kd_cuda_token *end, FILE *out);

#endif
