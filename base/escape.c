#include "base/escape.h"

#include <string.h>

void kd_print_plain(FILE *out, const char *text, int indent) {
  for (const char *at = text; *at;) {
    const int length = kd_utf8_length(at);
    const unsigned char first = (unsigned char)at[0], second = (unsigned char)at[1];
    const bool control =
        (first < ' ' && first != '\t') || first == 0x7f || (first == 0xc2 && second < 0xa0);
    if (first == '\n' && second)
      fprintf(out, "\n%*s", second == '\n' ? 0 : indent, "");
    else if (length && !control)
      fwrite(at, 1, length, out);
    else if (first != '\n')
      fputc('?', out);
    at += length ? length : 1;
  }
}

void kd_print_markup(FILE *out, const char *text) {
  for (const char *at = text; *at;) {
    const int length = kd_utf8_length(at);
    const bool control = (unsigned char)*at < ' ' && *at != '\n' && *at != '\t';
    if (!length || control || strncmp(at, "\xef\xbf\xbe", 3) == 0 ||
        strncmp(at, "\xef\xbf\xbf", 3) == 0)
      fputs("\ufffd", out);
    else if (strchr("<>&\"'", *at))
      fprintf(out, "&#%d;", *at);
    else
      fwrite(at, 1, length, out);
    at += length ? length : 1;
  }
}

void kd_print_shell_word(FILE *out, const char *word) {
  static const char safe[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%";
  if (word[0] && !word[strspn(word, safe)]) {
    fputs(word, out);
    return;
  }
  fputc('\'', out);
  for (; *word; word++) fprintf(out, *word == '\'' ? "'\\''" : "%c", *word);
  fputc('\'', out);
}

void kd_print_c_string(FILE *out, const char *text) {
  fputc('"', out);
  for (const unsigned char *c = (const unsigned char *)text; *c; c++)
    fprintf(out, strchr("\"\\?", *c) ? "\\%c" : *c < ' ' || *c > '~' ? "\\%03o" : "%c", *c);
  fputc('"', out);
}
