#include "base/lexer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SEPARATORS " \t\n\v\f,;()[]{}"

static const struct {
  const char *typed, *meant;
} spellings[] = {
    {"\r\n", "\n"},  {"\r", "\n"},    {"\ufeff", ""},  {"\u200b", ""},    {"\u00a0", " "},
    {"\u202f", " "}, {"\u00d7", "x"}, {"\u2212", "-"}, {"\u221e", "inf"},
};

/* Which byte of each UTF-16 unit is the high one, or -1 for text that is not UTF-16. */
static int high_byte(const unsigned char *text, size_t length) {
  if (length < 2 || length % 2) return -1;
  if ((text[0] == 0xff && text[1] == 0xfe) || (text[0] && !text[1])) return 1;
  if ((text[0] == 0xfe && text[1] == 0xff) || (!text[0] && text[1])) return 0;
  return -1;
}

/* Surrogates come out as three bytes each. Only comments can hold them. */
static size_t narrow(const unsigned char *text, size_t length, int high, char *out) {
  char *end = out;
  for (size_t at = 0; at < length; at += 2) {
    const unsigned unit = (unsigned)text[at + high] << 8 | text[at + 1 - high];
    if (unit >= 0x800) *end++ = (char)(0xe0 | unit >> 12);
    if (unit >= 0x80) *end++ = (char)((unit >= 0x800 ? 0x80 : 0xc0) | (unit >> 6 & 0x3f));
    *end++ = (char)(unit >= 0x80 ? 0x80 | (unit & 0x3f) : unit);
  }
  return end - out;
}

/* Copies one character, or what it is taken to mean, which is never longer. */
static void copy_plainly(const char **from, char **to) {
  for (int i = 0; (**from == '\r' || **from & 0x80) && i < KD_COUNT(spellings); i++) {
    if (strncmp(*from, spellings[i].typed, strlen(spellings[i].typed)) != 0) continue;
    *from += strlen(spellings[i].typed);
    *to = mempcpy(*to, spellings[i].meant, strlen(spellings[i].meant));
    return;
  }
  *(*to)++ = *(*from)++;
}

char *kd_plain_text(const char *text, size_t length, int *bad_line) {
  const int high = high_byte((const unsigned char *)text, length);
  char *plain = kd_allocate((high < 0 ? length : length / 2 * 3) + 1, 1), *end = plain;
  if (high >= 0)
    length = narrow((const unsigned char *)text, length, high, plain);
  else if (length)
    memcpy(plain, text, length);

  const char *from = plain;
  while (*from) copy_plainly(&from, &end);
  *end = '\0';
  if (from == plain + length) return plain;
  *bad_line = 1;
  for (from = plain; *from; from++) *bad_line += *from == '\n';
  free(plain);
  return NULL;
}

static void skip_separators(kd_lexer *lexer) {
  for (;; lexer->at++) {
    if (*lexer->at == '#') lexer->at += strcspn(lexer->at, "\n");
    if (!*lexer->at || !strchr(SEPARATORS, *lexer->at)) return;
    lexer->line += *lexer->at == '\n';
  }
}

static const char *past_blanks(const char *at) { return at + strspn(at, " \t"); }

/* The length of the piece of a word that starts here: all of nan(0x1), one of 0, * and 4. */
static size_t piece_length(const char *at) {
  if (*at == '*' || *at == ':') return 1;
  size_t length = strcspn(at, SEPARATORS "#=*:");
  if (length >= 3 && strncasecmp(at + length - 3, "nan(", 4) == 0) {
    length += 1 + strcspn(at + length + 1, SEPARATORS "#=*:");
    length += at[length] == ')';
  }
  return length;
}

kd_word kd_next_word(kd_lexer *lexer) {
  skip_separators(lexer);
  kd_word word;
  word.line = lexer->line;
  word.is_key = false;
  if (*lexer->at == '=') {
    memcpy(word.text, "=", 2);
    lexer->at++;
    return word;
  }
  size_t used = 0;
  for (bool joined = true; joined;) {
    const size_t length = piece_length(lexer->at);
    const size_t kept = length < KD_WORD_SIZE - 1 - used ? length : KD_WORD_SIZE - 1 - used;
    memcpy(word.text + used, lexer->at, kept);
    used += kept;
    if (kept < length) memset(word.text + used - 3, '.', 3);
    const char *next = past_blanks(lexer->at + length);
    joined = length && (strchr("*:", *lexer->at) || (*next && strchr("*:", *next)));
    lexer->at = next;
  }
  word.text[used] = '\0';
  word.is_key = *lexer->at == '=';
  lexer->at += word.is_key;
  return word;
}

char *kd_rest_of_line(kd_lexer *lexer) {
  const char *start = lexer->at, *end = start;
  for (bool quoted = false; *end && *end != '\n' && (quoted || *end != '#'); end++)
    quoted ^= *end == '"';
  lexer->at = end;
  return kd_format("%.*s", (int)(end - start), start);
}

/* Reads one value into `out`, and returns what follows it. */
static const char *unquote(const char *at, char *out) {
  const bool quoted = *at == '"';
  for (at += quoted; *at && (quoted ? *at != '"' : !isspace((unsigned char)*at)); at++) {
    if (quoted && strncmp(at, "\\x", 2) == 0 && isxdigit((unsigned char)at[2]) &&
        isxdigit((unsigned char)at[3])) {
      *out++ = (char)strtol((const char[]){at[2], at[3], '\0'}, NULL, 16);
      at += 3;
    } else {
      *out++ = *at;
    }
  }
  *out = '\0';
  return at + (quoted && *at);
}

char *kd_quoted_value(const char *line, const char *key) {
  char *value = kd_allocate(strlen(line) + 1, 1);
  for (const char *equals; (equals = strchr(line, '='));) {
    const char *name = past_blanks(line);
    line = unquote(equals + 1, value);
    if ((size_t)(equals - name) == strlen(key) && strncasecmp(name, key, strlen(key)) == 0)
      return value;
  }
  free(value);
  return NULL;
}

char *kd_next_quoted(kd_lexer *lexer) {
  char *value = kd_allocate(strlen(lexer->at) + 1, 1);
  lexer->at = unquote(past_blanks(lexer->at), value);
  return value;
}
