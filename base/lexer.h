/* Splits the text of a case file into words, forgiving the ways in which people type and paste. */
#ifndef KD_BASE_LEXER_H
#define KD_BASE_LEXER_H

#include "base/base.h"

enum { KD_WORD_SIZE = 128 };

/* A place in the text. A copy of it reads the same words again. */
typedef struct {
  const char *at;
  int line;
} kd_lexer;

typedef struct {
  char text[KD_WORD_SIZE]; /* empty at the end of the file; a longer word ends in "..." */
  bool is_key;             /* `=` followed it */
  int line;
} kd_word;

/* The text as UTF-8 with plain signs and line ends, for the caller to free. Gives NULL, and the
 * line, if it holds a NUL. */
char *kd_plain_text(const char *text, size_t length, int *bad_line);

/* Blanks, commas, brackets and comments only separate words. */
kd_word kd_next_word(kd_lexer *lexer);
/* The rest of the line without its comment, for the caller to free. */
char *kd_rest_of_line(kd_lexer *lexer);
/* The value of KEY in a line of KEY=VALUE pairs whose values kd_print_quoted wrote, for the caller
 * to free; or NULL. */
char *kd_quoted_value(const char *line, const char *key);

/* One such value, for the caller to free. */
char *kd_next_quoted(kd_lexer *lexer);

#endif
