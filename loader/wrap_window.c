#include "loader/wrap_window.h"

#include <stdlib.h>
#include <string.h>

enum {
  POOLING = 1 << KD_POOLING,
  CONV = 1 << KD_CONVOLUTION,
  PAD = 1 << KD_BORDERING,
  ADAPTIVE = 1 << KD_ADAPTIVE,
  DEPTH = 1 << KD_ACROSS_DEPTH,
  SLIDING = POOLING | CONV,
  ALL = SLIDING | PAD | ADAPTIVE | DEPTH
};

/* `x` and `y` are the tensors with x's sizes and with y's. An axis is counted from the last. */
typedef struct {
  const char *names; /* the first is its own; the others serve several rows */
  unsigned families;
  int back;                      /* 1 for the width, and so on; 0 if it is not about an axis */
  const char *value, *otherwise; /* the second: what it is unless it is named; NULL for anything */
  const char *offers;            /* once it is named */
} number;

#define SIZE(names, families, back, tensor, otherwise)                                             \
  { names, families, back, tensor "->size[" tensor "->rank - " #back "]", otherwise, "" }
#define TAPS(member, back) "call->window." member "[call->window.rank - " #back "]"
#define WINDOW(name, offers)                                                                       \
  {name "_d " name, SLIDING, 3, TAPS(name, 3), "1", offers},                                       \
      {name "_h " name, SLIDING, 2, TAPS(name, 2), "1", offers}, {                                 \
    name "_w " name, SLIDING, 1, TAPS(name, 1), "1", offers                                        \
  }
#define PADS(names, side, back)                                                                    \
  {names " pad", SLIDING, back, TAPS("pad_" side, back), "0", " padding"}, {                       \
    names " pad", PAD, back, "call->border." side "[x->rank - " #back "]", "0", ""                 \
  }

static const number numbers[] = {
    {"n batch", ALL, 0, "x->size[0]", "1", ""},
    {"c channels", ALL, 0, "x->size[1]", "1", ""},
    {"m filters", CONV, 0, "y->size[1]", "x->size[1]", ""},
    SIZE("depth", ALL & ~DEPTH, 3, "x", "1"),
    SIZE("height", ALL, 2, "x", "1"),
    SIZE("width length", ALL, 1, "x", "1"),
    SIZE("out_depth", SLIDING | PAD, 3, "y", NULL),
    SIZE("out_height", SLIDING | PAD, 2, "y", NULL),
    SIZE("out_width out_length", SLIDING | PAD, 1, "y", NULL),
    SIZE("out_depth", ADAPTIVE, 3, "y", "1"),
    SIZE("out_height", ADAPTIVE, 2, "y", "1"),
    SIZE("out_width out_length", ADAPTIVE, 1, "y", "1"),
    WINDOW("kernel", ""),
    WINDOW("stride", ""),
    WINDOW("dilation", " dilation"),
    PADS("pad_front pad_d", "before", 3),
    PADS("pad_back pad_d", "after", 3),
    PADS("pad_top pad_h", "before", 2),
    PADS("pad_bottom pad_h", "after", 2),
    PADS("pad_left pad_w", "before", 1),
    PADS("pad_right pad_w", "after", 1),
    {"groups", CONV, 0, "call->groups", "1", " groups"},
    {"ceil_mode", POOLING, 0, "call->window.ceil_mode", "0", " ceil"},
    {"count_pad", POOLING, 0, "call->window.count_pad", NULL, " count_pad"},
    {"mode", PAD, 0, "call->border.mode", "KD_CONSTANT", " reflect symmetric edge wrap"},
    {"depth", DEPTH, 0, "call->depth", "1", ""},
};

static bool is_named(const kd_wrapping *wrapping, const char *name) {
  const kd_restriction *given = &wrapping->restriction;
  return kd_find_identifier(given->statement, name) ||
         (given->where && kd_find_identifier(given->where, name));
}

static bool is_for(const number *row, kd_op op) { return row->families >> kd_ops[op].family & 1; }

static int rank_named(const kd_wrapping *wrapping) {
  if (is_named(wrapping, "length")) return 1;
  return is_named(wrapping, "depth") && wrapping->op != KD_DEPTH_MAXPOOL ? 3 : 2;
}

/* A name that serves several rows makes them equal. Gives whether the row is named. */
static bool take_names(const kd_wrapping *wrapping, const number *row, kd_window_usage *usage) {
  char *names = kd_format("%s", row->names), *rest = names;
  bool named = false;
  for (const char *name; (name = strtok_r(rest, " ", &rest));) {
    if (!is_named(wrapping, name)) continue;
    kd_parameter *own = usage->numbers;
    while (own < usage->numbers + usage->count && strcmp(own->name, name) != 0) own++;
    if (own < usage->numbers + usage->count) {
      kd_append(usage->takes, sizeof usage->takes, " && %s == %s", row->value, own->value);
    } else {
      snprintf(own->name, sizeof own->name, "%s", name);
      snprintf(own->type, sizeof own->type, "int");
      snprintf(own->value, sizeof own->value, "%s", row->value);
      usage->count++;
    }
    named = true;
    if (row->back && row->families & SLIDING && strchr(name, '_') && strncmp(name, "out_", 4) != 0)
      kd_append(usage->offers, sizeof usage->offers, "%s",
                name == names && strncmp(name, "pad_", 4) == 0 && !strstr(usage->offers, "any_")
                    ? " any_padding"
                : strstr(usage->offers, "rectangular") ? ""
                                                       : " rectangular");
  }
  free(names);
  return named;
}

void kd_window_usage_of(const kd_wrapping *wrapping, kd_window_usage *usage) {
  const kd_op op = wrapping->op;
  const int rank = rank_named(wrapping);
  usage->count = 0;
  snprintf(usage->offers, sizeof usage->offers, "nchw %dd exclude_pad constant%s", rank,
           kd_find_identifier(wrapping->restriction.statement, "bias") ? " bias" : "");
  snprintf(usage->takes, sizeof usage->takes,
           "x->rank == %d && !(call->border.before[0] | call->border.after[0] | "
           "call->border.before[1] | call->border.after[1])",
           rank + 2);
  for (const number *row = numbers; row < numbers + KD_COUNT(numbers); row++) {
    if (!is_for(row, op) || row->back > rank) continue;
    if (!take_names(wrapping, row, usage)) {
      if (row->otherwise)
        kd_append(usage->takes, sizeof usage->takes, " && %s == %s", row->value, row->otherwise);
    } else if (!strstr(usage->offers, row->offers)) {
      kd_append(usage->offers, sizeof usage->offers, "%s", row->offers);
    }
  }
}

void kd_print_window_names(FILE *out, kd_op op) {
  fputs("inputs", out);
  KD_EACH_BIT(operand, kd_ops[op].inputs)
  fprintf(out, " %s%s", kd_window_operands[operand].name, operand == KD_BIAS ? "?" : "");
  fputs("; outputs", out);
  KD_EACH_BIT(operand, kd_ops[op].outputs) fprintf(out, " %s", kd_window_operands[operand].name);
  char all[1024] = "";
  for (const number *row = numbers; row < numbers + KD_COUNT(numbers); row++) {
    char *names = kd_format("%s", row->names), *rest = names;
    for (const char *name; is_for(row, op) && (name = strtok_r(rest, " ", &rest));)
      if (!kd_among(name, all)) kd_append(all, sizeof all, "%s%s", all[0] ? " " : "", name);
    free(names);
  }
  fprintf(out, "; numbers %s", all);
}
