#include "conformance/suite_files.h"

#include <stdlib.h>

#include "case/text.h"

enum { NETWORK_DIVISOR = 30 };

static const struct {
  const char *name, *text;
} files[] = {
#include "suite_files.inc"
};

bool kd_suite_wants(const kd_suite_visitor *visitor, int group, const kd_sequence *sequence) {
  for (int call = 0; call < sequence->count; call++)
    if (!kd_has_op(visitor->ops, sequence->calls[call].shape.op) ||
        !visitor->wants(visitor->context, group, &sequence->calls[call].shape))
      return false;
  return sequence->count > 0;
}

static kd_suite_size size_of(const kd_sequence *sequence) {
  kd_features features = 0;
  for (int call = 0; call < sequence->count; call++)
    features |= kd_shape_features(&sequence->calls[call].shape);
  if (kd_has(features, KD_HAS_HUGE)) return KD_SUITE_HUGE;
  return kd_has(features, KD_HAS_LARGE) ? KD_SUITE_LARGE : KD_SUITE_SMALL;
}

static bool visit_entry(const kd_entry *entry, int group, const kd_suite_visitor *visitor) {
  if (!kd_suite_wants(visitor, group, &entry->sequence)) return true;
  kd_sequence sequence;
  kd_entry_fill(entry, &sequence);
  const bool goes_on = visitor->visit(visitor->context, group, &sequence);
  kd_sequence_free(&sequence);
  return goes_on;
}

static bool is_networks(int number) { return strcmp(files[number].name, "networks.case") == 0; }
/* These go with the networks, and are small enough as they are. */
static bool is_layers(int number) { return strcmp(files[number].name, "layers.case") == 0; }

static void parse(int number, int64_t divisor, kd_file *file) {
  const char *text = files[number].text;
  kd_error error;
  /* These files are part of the source, and the tests walk them. */
  if (!kd_parse_file(files[number].name, text, strlen(text), file, &error)) abort();
  for (int entry = 0; entry < file->count && divisor > 1; entry++)
    kd_entry_divide_channels(&file->entries[entry], divisor);
}

void kd_suite_networks(kd_file *file) {
  *file = (kd_file){0};
  for (int number = 0; number < KD_COUNT(files); number++)
    if (is_networks(number)) parse(number, 1, file);
}

bool kd_suite_walk_files(bool networks, kd_suite_size size, int group,
                         const kd_suite_visitor *visitor) {
  bool goes_on = true;
  for (int number = 0; number < KD_COUNT(files) && goes_on; number++) {
    if (networks != (is_networks(number) || is_layers(number))) continue;
    kd_file file;
    parse(number, is_networks(number) ? NETWORK_DIVISOR : 1, &file);
    for (int entry = 0; entry < file.count && goes_on; entry++)
      if (size_of(&file.entries[entry].sequence) <= size)
        goes_on = visit_entry(&file.entries[entry], group, visitor);
    kd_file_free(&file);
  }
  return goes_on;
}
