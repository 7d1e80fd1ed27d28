/* Printing text so that it stays text. */
#ifndef KD_BASE_ESCAPE_H
#define KD_BASE_ESCAPE_H

#include "base/base.h"

/* Someone else's text for a terminal: control characters become `?`, and each line after the first
 * gets the indent. */
void kd_print_plain(FILE *out, const char *text, int indent);
/* Someone else's text for XML or HTML, in an element or a quoted attribute. What XML cannot hold
 * becomes U+FFFD. */
void kd_print_markup(FILE *out, const char *text);
/* One word for a shell, quoted if need be. */
void kd_print_shell_word(FILE *out, const char *word);
/* A string constant in C. */
void kd_print_c_string(FILE *out, const char *text);

#endif
