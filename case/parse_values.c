/* The keys of a case file that give a call's inputs and wanted outputs, and filling in the rest. */
#include <inttypes.h>
#include <strings.h>

#include "case/family.h"
#include "case/window/index.h"

typedef struct {
  uint64_t bits;
  int64_t length;
} run;

/* V or V*COUNT */
static bool next_run(kd_keys *keys, const kd_key *key, kd_lexer *lexer, kd_dtype dtype, run *out) {
  kd_word word = kd_next_word(lexer);
  char *star = strchr(word.text, '*');
  *out = (run){.length = 1};
  if (star) *star = '\0';
  if (star && !(kd_parse_integer(star + 1, &out->length) && out->length >= 0 &&
                out->length <= KD_MAX_ELEMENTS))
    kd_fail(keys->error, "'%.40s' is not a count from 0 to the limit of 2^34", star + 1);
  else if (kd_parse_number(dtype, word.text, &out->bits, keys->error))
    return true;
  keys->line = word.line;
  return kd_fail_in(keys->error, "%s", key->name.text);
}

static bool parse_list(kd_keys *keys, const kd_key *key, kd_operand operand, kd_case *call) {
  const kd_dtype dtype = kd_operand_dtype(&call->shape, operand);
  const int64_t count = kd_operand_count(&call->shape, operand);
  int64_t given = 0, nonzero = 0;
  run next;
  kd_lexer lexer = key->value;
  for (int64_t word = 0; word < key->words; word++) {
    if (!next_run(keys, key, &lexer, dtype, &next)) return false;
    given += next.length;
    nonzero += next.bits ? next.length : 0;
  }
  if (given != count)
    return kd_fail(keys->error, "%s has %" PRId64 " value%s, and this shape needs %" PRId64,
                   key->name.text, given, given == 1 ? "" : "s", count);

  const bool sparse = count > KD_DENSE_ELEMENTS && nonzero < count / 4 &&
                      !kd_holds_indexes(call->shape.op, operand) && !kd_is_formula(call->shape.op);
  if ((*keys->values_left -= sparse ? 4 * nonzero : count) < 0)
    return kd_fail(keys->error, "the file lists more than the limit of 2^26 values");
  kd_values *values = &call->values[operand];
  kd_values_init(values, dtype, count, sparse);
  lexer = key->value;
  for (int64_t word = 0, element = 0; word < key->words; word++, element += next.length) {
    next_run(keys, key, &lexer, dtype, &next);
    for (int64_t i = 0; next.bits && i < next.length; i++)
      kd_set_bits(values, element + i, next.bits);
  }
  return true;
}

static bool indexes_to_cells(kd_keys *keys, const kd_profile *profile, const kd_shape *shape,
                             kd_values *values) {
  const kd_grid grid = kd_grid_of(shape);
  const uint32_t convention = kd_rules_for(profile, shape).of[KD_INDEX];
  for (int64_t element = 0; element < values->count; element++) {
    const kd_frame frame = kd_frame_of(&grid, element);
    const int64_t index = (int64_t)kd_bits(values, element);
    const int64_t cell = frame.cells ? kd_cell_of_index(&frame, convention, index) : -1;
    if (frame.cells && !kd_tap_on_cell(&frame, cell).valid)
      return kd_fail(keys->error,
                     "argmax: value %" PRId64 " is %" PRId64 ", which is outside its window under "
                     "index=%s",
                     element + 1, index, kd_options[KD_INDEX].choices[__builtin_ctz(convention)]);
    kd_set_bits(values, element, (uint64_t)cell);
  }
  return true;
}

static bool check_indexes(kd_keys *keys, const kd_case *call, kd_operand operand) {
  const kd_operand_declaration *own = &kd_ops[call->shape.op].formula->operands[operand];
  const int64_t bound = kd_index_bound(&call->shape, operand);
  for (int64_t element = 0; element < call->values[operand].count; element++) {
    const long double index = kd_value(&call->values[operand], element);
    if ((index < 0 || index >= bound) &&
        !(own->spare_index && index == call->shape.variable[own->spare_index]))
      return kd_fail(keys->error, "%s: value %" PRId64 " is %.0Lf, and must be from 0 to %" PRId64,
                     own->name, element + 1, index, bound - 1);
  }
  return true;
}

static bool parse_input(kd_keys *keys, const kd_profile *profile, kd_operand operand, kd_case *call,
                        kd_remarks *remarks) {
  const char *name = kd_operand_name(call->shape.op, operand);
  const kd_key *key = kd_carries(&call->shape, operand) ? kd_take_key(keys, "%s", name) : NULL;
  if (!key && (kd_is_formula(call->shape.op) ? !kd_carries(&call->shape, operand)
                                             : kd_is_vector(operand))) {
    kd_values_init(&call->values[operand], call->shape.dtype,
                   kd_operand_count(&call->shape, operand), false);
    return true;
  }
  kd_lexer lexer = key ? key->value : (kd_lexer){"", 0};
  const kd_word word = key && key->words == 1 ? kd_next_word(&lexer) : (kd_word){0};
  const bool ramp = strcasecmp(word.text, "ramp") == 0;
  if ((ramp || kd_holds_indexes(call->shape.op, operand)) &&
      kd_operand_count(&call->shape, operand) > KD_MAX_STORED)
    return kd_fail(keys->error, "%s needs a value in each element, and the limit is 2^27", name);

  int64_t seed = operand + 1;
  if (ramp) {
    remarks->ramps |= 1U << operand;
  } else if (!key || strncasecmp(word.text, "random", 6) == 0) {
    if (key && !(word.text[6] == ':' && kd_parse_integer(word.text + 7, &seed) && seed >= 0))
      return kd_key_fail(keys, key, "give a seed of 0 or more, as in random:1");
    remarks->randoms |= 1U << operand;
    remarks->seed[operand] = (uint64_t)seed;
  } else {
    if (!parse_list(keys, key, operand, call)) return false;
    if (kd_holds_indexes(call->shape.op, operand))
      return kd_is_formula(call->shape.op)
                 ? check_indexes(keys, call, operand)
                 : indexes_to_cells(keys, profile, &call->shape, &call->values[operand]);
    if (kd_case_share(call))
      return kd_fail(keys->error, "%s has a stride of 0 along an axis where its values differ",
                     name);
  }
  return true;
}

bool kd_parse_values(kd_keys *keys, const kd_profile *profile, kd_case *call, kd_remarks *remarks) {
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    if (kd_reads(call->shape.op, operand) && !parse_input(keys, profile, operand, call, remarks))
      return false;
    if (!kd_writes(call->shape.op, operand)) continue;
    const kd_key *key = kd_take_key(keys, "want.%s", kd_operand_name(call->shape.op, operand));
    if (key && !parse_list(keys, key, operand, call)) return false;
  }
  if (kd_is_formula(call->shape.op)) return true;
  const kd_key *key = kd_take_key(keys, "want.size");
  remarks->wants_size = key;
  const int axes = kd_axes_of(&call->shape) - kd_first_sized_axis(&call->shape);
  return !key || kd_key_axes(keys, key, axes, true, remarks->want_size);
}

void kd_entry_fill(const kd_entry *entry, kd_sequence *sequence) {
  kd_sequence_copy(sequence, &entry->sequence);
  for (int i = 0; i < sequence->count; i++) {
    const kd_remarks *remarks = &entry->remarks[i];
    for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
      if (remarks->ramps >> operand & 1) kd_fill_ramp(&sequence->calls[i], operand);
      if (remarks->randoms >> operand & 1)
        kd_fill_random(&sequence->calls[i], operand, remarks->seed[operand]);
    }
    kd_case_share(&sequence->calls[i]);
  }
}

void kd_entry_divide_channels(kd_entry *entry, int64_t divisor) {
  for (int i = 0; i < entry->sequence.count; i++) {
    kd_case *call = &entry->sequence.calls[i];
    bool listed = false;
    for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
      listed |=
          call->values[operand].count > 0 && (operand != KD_VALUE || kd_is_formula(call->shape.op));
    if (!listed) kd_family_of(&call->shape)->divide_channels(&call->shape, divisor);
  }
}
