/* Reads an asm's operands and its text. */
#include "emulate/rewrite/ptx.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_REGISTERS = 64, NAME_SIZE = 32 };

typedef struct {
  const kd_cuda_token *constraint, *first, *end; /* of an operand, and its expression */
  char name[NAME_SIZE];                          /* of a register that the text declares */
} asm_register;

typedef struct {
  asm_register registers[MOST_REGISTERS]; /* the operands first */
  int operands, count;
  const char *at; /* in the text */
  kd_ptx_instruction instruction;
} statement;

static bool read_operands(statement *s, const kd_cuda_token *at, const kd_cuda_token *end) {
  while (at < end) {
    if (at->kind == KD_TOKEN_MARK ? strchr(":,", *at->text) != NULL
                                  : at + 1 == end || !kd_cuda_token_is(at + 1, "(")) {
      at++; /* a separator or a clobber */
      continue;
    }
    if (*at->text != '"' || s->count == MOST_REGISTERS) return false;
    asm_register *own = &s->registers[s->count++];
    *own = (asm_register){.constraint = at, .first = at + 1};
    at += 2;
    for (int depth = 1; depth && at < end; at++)
      depth += kd_cuda_token_is(at, "(") - kd_cuda_token_is(at, ")");
    own->end = at;
  }
  s->operands = s->count;
  return true;
}

/* Joins the strings at the start, and leaves `*at` after them. Escapes here are white space. */
static void read_text(const kd_cuda_token **at, const kd_cuda_token *end, FILE *out) {
  for (; *at < end && (*at)->kind == KD_TOKEN_LITERAL; ++*at) {
    const char *text = (*at)->text, *last = text + (*at)->length - 1;
    const bool raw = *text == 'R';
    if (raw) last -= strcspn(text, "(") - 1;
    for (text += raw ? strcspn(text, "(") + 1 : 1; text < last; text++)
      fputc(*text != '\\' ? *text : *++text == 'n' ? '\n' : ' ', out);
  }
}

static void skip_space(statement *s) {
  for (;;) {
    while (isspace((unsigned char)*s->at)) s->at++;
    if (strncmp(s->at, "//", 2) != 0) return;
    s->at += strcspn(s->at, "\n");
  }
}

static bool accept(statement *s, char mark) {
  skip_space(s);
  if (*s->at != mark) return false;
  s->at++;
  return true;
}

static bool read_word(statement *s, char *word, size_t size) {
  skip_space(s);
  size_t length = 0;
  while (isalnum((unsigned char)s->at[length]) || (s->at[length] && strchr("_.:%$", s->at[length])))
    length++;
  snprintf(word, size, "%.*s", (int)length, s->at);
  s->at += length;
  return length > 0 && length < size;
}

static bool read_declaration(statement *s) {
  char type[NAME_SIZE];
  if (!strchr(s->instruction.opcode + 1, '.') && !read_word(s, type, sizeof type)) return false;
  do
    if (s->count == MOST_REGISTERS || !read_word(s, s->registers[s->count++].name, NAME_SIZE))
      return false;
  while (accept(s, ','));
  return true;
}

static const char *special_register(const char *name) {
  static const char *const specials[][2] = {{"laneid", "::kd_emulate::lane()"},
                                            {"warpid", "::kd_emulate::thread_rank() / 32"},
                                            {"tid.x", "threadIdx.x"},
                                            {"tid.y", "threadIdx.y"},
                                            {"ctaid.x", "blockIdx.x"},
                                            {"ctaid.y", "blockIdx.y"},
                                            {"lanemask_lt", "(1u << ::kd_emulate::lane()) - 1"}};
  for (size_t i = 0; i < sizeof specials / sizeof *specials; i++)
    if (strcmp(name + strspn(name, "%"), specials[i][0]) == 0) return specials[i][1];
  return NULL;
}

/* Appends a register or a number to `text`, as C++. */
static bool read_value(statement *s, char text[KD_PTX_TEXT_SIZE]) {
  char word[NAME_SIZE], *end = text + strlen(text), *rest;
  const size_t room = text + KD_PTX_TEXT_SIZE - end;
  const bool negative = accept(s, '-');
  if (!read_word(s, word, sizeof word)) return false;
  if (isdigit((unsigned char)word[0])) {
    const bool is_bits = word[0] == '0' && word[1] && strchr("fFdD", word[1]);
    const unsigned long long number =
        is_bits ? strtoull(word + 2, &rest, 16) : strtoull(word, &rest, 0);
    snprintf(end, room, "uint64_t(%lluu)", negative ? -number : number);
    return (!*rest || strcmp(rest, "U") == 0) && !(is_bits && negative);
  }
  int number = s->count - 1;
  while (number >= s->operands && strcmp(word, s->registers[number].name) != 0) number--;
  if (number >= s->operands) {
    snprintf(end, room, "kd_registers[%d]", number);
  } else if (word[0] == '%' && isdigit((unsigned char)word[1])) {
    const long operand = strtol(word + 1, &rest, 10);
    if (*rest || operand >= s->operands) return false;
    snprintf(end, room, "kd_registers[%ld]", operand);
  } else if (special_register(word)) {
    snprintf(end, room, "uint64_t(%s)", special_register(word));
  } else {
    return false;
  }
  return !negative;
}

static bool read_operand(statement *s) {
  if (s->instruction.count == KD_PTX_OPERANDS) return false;
  char *text = s->instruction.operands[s->instruction.count++];
  text[0] = '\0';
  if (!accept(s, '[')) return read_value(s, text);
  if (!read_value(s, text)) return false;
  if (accept(s, ']')) return true;
  const size_t length = strlen(text);
  snprintf(text + length, KD_PTX_TEXT_SIZE - length, " + ");
  return accept(s, '+') && read_value(s, text) && accept(s, ']');
}

/* A mov with a vector is given an opcode of its own, which says on which side that is. */
static bool read_instruction_operands(statement *s) {
  kd_ptx_instruction *own = &s->instruction;
  own->count = 0;
  skip_space(s);
  if (!*s->at || *s->at == ';') return true;
  do {
    const bool is_vector = accept(s, '{');
    if (is_vector && (!strcmp(own->opcode, "mov.b32") || !strcmp(own->opcode, "mov.b64")))
      snprintf(own->opcode, sizeof own->opcode, "%s.b%d", own->count ? "pack" : "unpack",
               own->opcode[5] == '3' ? 32 : 64);
    do
      if (!read_operand(s)) return false;
    while (is_vector && accept(s, ','));
    if (is_vector && !accept(s, '}')) return false;
  } while (accept(s, ','));
  return true;
}

static bool write_instructions(statement *s, FILE *out) {
  for (;;) {
    while (accept(s, '{') || accept(s, '}') || accept(s, ';')) continue;
    if (!*s->at) return true;
    if (accept(s, '@')) {
      char guard[KD_PTX_TEXT_SIZE] = "";
      const bool inverted = accept(s, '!');
      if (!read_value(s, guard)) return false;
      fprintf(out, " if (%s%s)", inverted ? "!" : "", guard);
    }
    if (!read_word(s, s->instruction.opcode, sizeof s->instruction.opcode)) return false;
    fputs(" { ", out);
    if (strncmp(s->instruction.opcode, ".reg", 4) == 0
            ? !read_declaration(s)
            : !read_instruction_operands(s) || !kd_write_ptx_instruction(&s->instruction, out))
      return false;
    fputs("; }", out);
    if (!accept(s, ';') && *s->at) return false;
  }
}

static bool has(const asm_register *operand, char letter) {
  return memchr(operand->constraint->text, letter, operand->constraint->length) != NULL;
}

static void write_statement(const statement *s, const char *instructions, FILE *out) {
  fprintf(out, "do { [[maybe_unused]] uint64_t kd_registers[%d] = {};", s->count + 1);
  for (int i = 0; i < s->operands; i++) {
    const asm_register *own = &s->registers[i];
    if (has(own, '=') || has(own, '+'))
      fprintf(out, " auto &kd_output_%d = ", i);
    else
      fprintf(out, " kd_registers[%d] = %s(%s", i,
              has(own, 'n') ? "uint64_t" : "::kd_emulate::ptx::bits", has(own, 'f') ? "float" : "");
    kd_write_on_one_line(own->first, own->end, out);
    fputs(has(own, '=') || has(own, '+') ? ";" : ");", out);
    /* An instruction under a predicate may leave its output as it was. */
    if (has(own, '+') || (has(own, '=') && strstr(instructions, " if (")))
      fprintf(out, " kd_registers[%d] = ::kd_emulate::ptx::bits(kd_output_%d);", i, i);
  }
  fputs(instructions, out);
  for (int i = 0; i < s->operands; i++)
    if (has(&s->registers[i], '=') || has(&s->registers[i], '+'))
      fprintf(out, " ::kd_emulate::ptx::set(kd_output_%d, kd_registers[%d]);", i, i);
  fputs(" } while (0)", out);
}

/* As KD_REFUSE does, which the preprocessor is past. */
static void write_refusal(const kd_cuda_token *place, const char *opcode, FILE *out) {
  static int number;
  number++;
  fprintf(out,
          "do { __attribute__((error(\"%.*s:%d: kerndiff cannot emulate this inline PTX (%s); put "
          "C++ beside it, under #ifdef KD_EMULATED\"))) void kd_refuse_ptx_%d(); "
          "kd_refuse_ptx_%d(); } while (0)",
          place->file_length, place->file, place->line, opcode, number, number);
}

void kd_write_ptx(const kd_cuda_token *first, const kd_cuda_token *end, FILE *out) {
  char *text, *instructions;
  size_t text_size, size;
  FILE *joined = open_memstream(&text, &text_size), *body = open_memstream(&instructions, &size);
  if (!joined || !body) abort();
  const kd_cuda_token *operands = first;
  read_text(&operands, end, joined);
  fclose(joined);
  statement s = {.at = text};
  const bool known = read_operands(&s, operands, end) && write_instructions(&s, body);
  fclose(body);
  if (known)
    write_statement(&s, instructions, out);
  else
    write_refusal(first, s.instruction.opcode, out);
  free(text);
  free(instructions);
}
