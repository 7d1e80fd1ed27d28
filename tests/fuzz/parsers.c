/* A libFuzzer harness for what kerndiff itself reads: cases, baselines, profiles and offers.
 * Besides not crashing, what is printed must read back as the same, and an error must name its
 * line. */
#include "conformance/baseline.h"
#include "tests/fuzz/harness.h"

enum { MOST_WORK = 1 << 12 };

static void require_line(const kd_error *error) {
  const char *line = error->text + strlen("input:");
  require(strncmp(error->text, "input:", 6) == 0 && *line >= '1' && *line <= '9',
          "an error has no line", error->text);
}

static char *text_of(const kd_entry *entry) {
  kd_sequence sequence;
  kd_entry_fill(entry, &sequence);
  char *text = kd_sequence_text(&sequence);
  kd_sequence_free(&sequence);
  return text;
}

static void print_and_read_back(const kd_entry *entry) {
  for (int i = 0; i < entry->sequence.count; i++)
    if (kd_shape_work(&entry->sequence.calls[i].shape) > MOST_WORK) return;
  kd_file file;
  kd_error error;
  char *text = text_of(entry);
  const bool read = kd_parse_file("printed", text, strlen(text), &file, &error);
  require(read && file.count == 1, read ? "it became several cases" : error.text, text);
  char *again = text_of(file.entries);
  require(strcmp(text, again) == 0, text, again);
  free(text);
  free(again);
  kd_file_free(&file);
}

static void read_cases(const char *data, size_t size) {
  kd_file file;
  kd_error error;
  if (!kd_parse_file("input", data, size, &file, &error)) {
    require_line(&error);
    return;
  }
  for (int i = 0; i < file.count; i++) print_and_read_back(&file.entries[i]);
  kd_file_free(&file);
}

static void read_baseline(const char *data, size_t size) {
  kd_baseline baseline, again = {0};
  kd_error error;
  if (kd_parse_baseline("input", data, size, &baseline, &error)) {
    char *text = kd_baseline_text(&baseline);
    const bool read = kd_parse_baseline("printed", text, strlen(text), &again, &error);
    require(read && again.count == baseline.count, read ? "entries changed" : error.text, text);
    free(text);
  } else {
    require_line(&error);
  }
  kd_baseline_free(&baseline);
  kd_baseline_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  const char *data = (const char *)bytes;
  read_cases(data, size);
  read_baseline(data, size);
  char *text = memcpy(kd_allocate(size + 1, 1), data, size);
  kd_offers offers;
  kd_error error;
  kd_profile_parse(&(kd_profile){0}, text, &error);
  kd_parse_offers(text, &offers, &error);
  free(text);
  forget_formulas();
  return 0;
}
