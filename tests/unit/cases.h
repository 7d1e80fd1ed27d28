/* What the unit tests share: cases from their text. */
#ifndef KD_TESTS_UNIT_CASES_H
#define KD_TESTS_UNIT_CASES_H

#include <setjmp.h>
#include <stdarg.h>

#include "case/text.h"

#include <cmocka.h>

static inline kd_sequence sequence_of(const char *text) {
  kd_file file;
  kd_error error;
  kd_sequence sequence;
  if (!kd_parse_file("test", text, strlen(text), &file, &error)) fail_msg("%s", error.text);
  kd_entry_fill(file.entries, &sequence);
  kd_file_free(&file);
  return sequence;
}

#endif
