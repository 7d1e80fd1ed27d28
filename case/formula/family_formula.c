/* The calls of every formula: their rules, features and keys all follow from its declaration. */
#include <math.h>
#include <stdlib.h>

#include "case/family.h"
#include "case/formula/usage.h"

static bool check(const kd_shape *shape, kd_error *error) {
  const kd_formula *formula = kd_formula_of(shape);
  KD_EACH_BIT(size, kd_size_bits(formula)) {
    if (!(shape->variable[size] >= 1 && shape->variable[size] <= KD_MAX_STORED))
      return kd_fail(error, "%s must be from 1 to the limit of 2^27",
                     formula->variables[size].name);
  }
  const kd_node *condition = &formula->nodes[kd_broken_condition(formula, shape->variable)];
  if (condition > formula->nodes) {
    const bool counts = condition->primitive == KD_NODE_IS_COUNT;
    char *text = KD_PRINTED(kd_print_number, formula,
                            counts ? condition->input[0] : (int)(condition - formula->nodes));
    kd_fail(error, counts ? "%s must be a whole number from 1" : "the sizes must have %s", text);
    free(text);
    return false;
  }
  KD_EACH_BIT(operand, shape->present) {
    if (kd_operand_count(shape, (int)operand) > KD_MAX_STORED)
      return kd_fail(error, "%s is past the limit of 2^27 elements",
                     formula->operands[operand].name);
  }
  if (shape->layout == KD_CHANNELS_LAST) return kd_fail(error, "a layout is dense or strided here");
  return shape->present & formula->outputs || kd_fail(error, "a call needs an output");
}

static kd_features features_of(const kd_shape *shape) {
  const kd_formula *formula = kd_formula_of(shape);
  kd_features features = kd_bit_if(shape->layout == KD_STRIDED, KD_HAS_VIEWS) |
                         kd_bit_if(kd_shape_work(shape) >= 1 << 20, KD_HAS_LARGE) |
                         (kd_features)(shape->present & formula->optional) << KD_FIRST_OPERAND;
  for (int size = 0; size < kd_min(formula->sizes, KD_FEATURED_SIZES); size++)
    features |= kd_bit_if(shape->variable[size] > 1, KD_FIRST_SIZE + size) |
                kd_bit_if(shape->variable[size] > KD_SHORT_SIZE, KD_FIRST_LONG_SIZE + size);
  KD_EACH_BIT(attribute, kd_attribute_bits(formula)) {
    features |= kd_bit_if(shape->variable[attribute] !=
                              kd_default_of(formula, (int)attribute, shape->variable),
                          KD_FIRST_SETTING + attribute - KD_FIRST_ATTRIBUTE);
  }
  return features;
}

/* A formula has no channels, so it is whichever size of a weight or a row saves the most. */
static void divide_channels(kd_shape *shape, int64_t divisor) {
  const kd_formula *formula = kd_formula_of(shape);
  kd_shape best = *shape;
  KD_EACH_BIT(size, kd_size_bits(formula)) {
    kd_shape smaller = *shape;
    smaller.variable[size] = (double)kd_divided((int64_t)shape->variable[size], divisor);
    if (!kd_broken_condition(formula, smaller.variable) &&
        kd_shape_work(&smaller) < kd_shape_work(&best))
      best = smaller;
  }
  *shape = best;
}

static bool parse_attribute(kd_keys *keys, const kd_key *key, bool is_integer, double *value) {
  const kd_word word = kd_only_word(key);
  char *end;
  *value = strtod(word.text, &end);
  if (kd_among(word.text, "true yes on false no off"))
    *value = kd_among(word.text, "true yes on"), end = strchr(word.text, '\0');
  if (!word.text[0] || *end || !isfinite(*value)) return kd_key_fail(keys, key, "give one number");
  return !is_integer || (*value == floor(*value) && fabs(*value) <= INT32_MAX) ||
         kd_key_fail(keys, key, "give a whole number of 32 bits");
}

static bool parse_variables(kd_keys *keys, kd_shape *shape) {
  const kd_formula *formula = kd_formula_of(shape);
  uint64_t left_out = 0;
  KD_EACH_BIT(variable, kd_size_bits(formula) | kd_attribute_bits(formula)) {
    const kd_variable_declaration *own = &formula->variables[variable];
    const kd_key *key =
        own->count ? kd_take_key(keys, "%s", own->name) : kd_need_key(keys, own->name);
    int64_t size = 0;
    if (!key && !own->count) return false;
    if (key && !(variable < KD_SIZES
                     ? kd_parse_count(keys, own->name, 1, &size)
                     : parse_attribute(keys, key, own->is_integer, &shape->variable[variable])))
      return false;
    if (variable < KD_SIZES) shape->variable[variable] = (double)kd_max(1, size);
    left_out |= (uint64_t)!key << variable;
  }
  kd_set_defaults(formula, left_out, shape->variable);
  return true;
}

static unsigned all_operands(const kd_formula *formula) {
  return formula->inputs | formula->outputs | formula->saved;
}

/* with=weight+rstd. A comma would not do, since a word such as `mean` starts another call. */
static bool parse_operands(kd_keys *keys, const char *name, const kd_formula *formula,
                           unsigned among, unsigned *named) {
  const kd_key *key = kd_take_key(keys, "%s", name);
  if (!key) return true;
  kd_word word = kd_only_word(key);
  for (char *rest = word.text; rest;) {
    const char *each = strsep(&rest, "+");
    unsigned found = 0;
    char names[KD_OPERANDS * KD_NAME_SIZE] = "";
    KD_EACH_BIT(operand, among) {
      found |= (unsigned)kd_among(each, formula->operands[operand].name) << operand;
      kd_append(names, sizeof names, " %s", formula->operands[operand].name);
    }
    if (!found) return kd_key_fail(keys, key, "give some of these, joined by +:%s", names);
    *named |= found;
  }
  return true;
}

static bool parse_dtype(kd_keys *keys, kd_shape *shape, kd_operand operand) {
  const kd_key *key = kd_take_key(keys, "%s.dtype", kd_operand_name(shape->op, operand));
  const kd_dtype dtype = key ? kd_dtype_named(kd_only_word(key).text)
 : kd_formula_of(shape)->operands[operand].dtype;
  shape->own_dtype[operand] = (uint8_t)dtype;
  if (key && kd_holds_indexes(shape->op, operand))
    return dtype == KD_I32 || dtype == KD_I64 || kd_key_fail(keys, key, "give i32 or i64");
  return !key || kd_is_float(dtype) || kd_key_fail(keys, key, "give f32, f64, f16 or bf16");
}

static bool parse(kd_keys *keys, kd_shape *shape) {
  const kd_formula *formula = kd_formula_of(shape);
  unsigned with = 0, without = 0;
  shape->window.rank = 0;
  if (!parse_variables(keys, shape) ||
      !parse_operands(keys, "with", formula, all_operands(formula), &with) ||
      !parse_operands(keys, "without", formula, (formula->outputs | formula->saved), &without))
    return false;
  KD_EACH_BIT(operand, formula->optional & ~formula->saved) {
    const char *prefix = formula->outputs >> operand & 1 ? "want." : "";
    if (kd_take_key(keys, "%s%s", prefix, formula->operands[operand].name)) with |= 1U << operand;
  }
  shape->present = (all_operands(formula) & ~formula->optional & ~without) | with;
  KD_EACH_BIT(operand, shape->present) {
    if (!parse_dtype(keys, shape, (int)operand)) return false;
  }
  return true;
}

static void print_operands(FILE *out, const kd_formula *formula, const char *key,
                           unsigned operands) {
  KD_EACH_BIT(operand, operands) {
    fprintf(out, "%s%s", key, formula->operands[operand].name);
    key = "+";
  }
}

/* What has its default is left out. */
static void print(FILE *out, const kd_shape *shape) {
  const kd_formula *formula = kd_formula_of(shape);
  KD_EACH_BIT(variable, kd_size_bits(formula) | kd_attribute_bits(formula)) {
    const kd_variable_declaration *own = &formula->variables[variable];
    const double value = shape->variable[variable];
    char text[KD_NUMBER_SIZE];
    if (own->count && value == kd_default_of(formula, (int)variable, shape->variable)) continue;
    if (own->is_integer)
      fprintf(out, " %s=%.0f", own->name, value);
    else
      fprintf(out, " %s=%s", own->name,
              kd_number_text(KD_F64, kd_encode_double(KD_F64, value), text));
  }
  print_operands(out, formula, " with=", shape->present & formula->optional);
  print_operands(out, formula,
                 " without=", all_operands(formula) & ~formula->optional & ~shape->present);
  KD_EACH_BIT(operand, shape->present & ~formula->overwritten) {
    if (shape->own_dtype[operand])
      fprintf(out, " %s.dtype=%s", formula->operands[operand].name,
              kd_dtypes[shape->own_dtype[operand]].name);
  }
}

const kd_family_info kd_formulas = {.most_work = 40, /* a costly call is judged at a sample */
                                    .check = check,
                                    .features = features_of,
                                    .divide_channels = divide_channels,
                                    .parse = parse,
                                    .print = print};
