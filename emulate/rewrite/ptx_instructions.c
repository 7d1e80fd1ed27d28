/* The PTX instructions that are emulated, each with the C++ that stands for it. */
#include <regex.h>
#include <string.h>

#include "emulate/rewrite/ptx.h"

/* Qualifiers that mean nothing here: cache hints, scopes, and spaces, which an address shows. */
static const char ignored[] =
    " sync aligned global shared shared::cta const nc ca cg cs lu cv wb wt weak cta gpu sys "
    "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate "
    "L2::evict_normal L2::evict_first L2::evict_last L2::64B L2::128B L2::256B ";

#define TYPE "([bus]8|[bus]16|[busf]32|[busf]64)"
#define APPROXIMATE "(ex2|lg2|rcp|rsqrt|sqrt|sin|cos|tanh)"

/* A pattern matches a whole opcode, less those qualifiers and with a space for each dot. In the
 * C++, $1 is a group of the pattern, %0 an operand, %$ the last, %* all, %- all but the last, and
 * @ the namespace. `operands` is their number, or 0 for any. */
static const struct {
  const char *pattern;
  int operands;
  const char *cplusplus;
} rows[] = {
    {"ld(u| volatile)?( v[24])? " TYPE, 0, "@load<@$3>(%$, %-)"},
    {"st( volatile)?( v[24])? " TYPE, 0, "@store<@$3>(%*)"},
    {"ld (acquire|relaxed) " TYPE, 2, "%0 = @load_ordered<@$2>(%1)"},
    {"st (release|relaxed) " TYPE, 2, "@store_ordered<@$2>(%0, %1)"},
    {"atom( relaxed| release| acquire| acq_rel)? add (s32|[uf]32|[uf]64)", 3,
     "%0 = @add_atomically<@$2>(%1, %2)"},
    {"red( relaxed| release)? add (s32|[uf]32|[uf]64)", 2, "@add_atomically<@$2>(%0, %1)"},
    {"prefetchu?( L[12])?", 0, ""},

    {"cp async", 3, "@copy(%*)"},
    {"cp async", 4, "@copy(%*)"},
    {"cp async commit_group", 0, "::kd_emulate::commit_copies()"},
    {"cp async wait_group", 1, "::kd_emulate::wait_for_copies(%0)"},
    {"cp async wait_all", 0, "::kd_emulate::commit_copies(), ::kd_emulate::wait_for_copies(0)"},

    {"ldmatrix( m8n8| x[124])+ b16", 0, "@load_matrices(false, %$, %-)"},
    {"ldmatrix( m8n8| x[124]| trans)+ b16", 0, "@load_matrices(true, %$, %-)"},
    {"stmatrix( m8n8| x[124])+ b16", 0, "@store_matrices(false, %*)"},
    {"stmatrix( m8n8| x[124]| trans)+ b16", 0, "@store_matrices(true, %*)"},
    {"mma m16n8k(4|8|16) row col (f16|f32) (f16|bf16|tf32) (f16|bf16|tf32) (f16|f32)", 0,
     "@multiply<$1, ::kd_emulate::Element::$2, ::kd_emulate::Element::$3, "
     "::kd_emulate::Element::$5>(%*)"},

    {"(bar|barrier)", 1, "if (%0) @lacks_named_barriers(); __syncthreads()"},
    {"bar warp", 1, "__syncwarp(%0)"},
    {"(membar( gl)?|fence( sc| acq_rel)?)", 0, "__threadfence()"},
    {"shfl (u|d|b|i)(p|own|fly|dx) b32", 5, "%0 = @shuffle<'$1'>(%1, %2, %3, %4)"},
    {"trap", 0, "__trap()"},

    {APPROXIMATE " approx f32", 2, "%0 = @bits(@$1(@as<float>(%1)))"},
    {APPROXIMATE " approx ftz f32", 2, "%0 = @flushed(@$1, %1)"},
    {"(rcp|sqrt) rn f32", 2, "%0 = @bits(@$1(@as<float>(%1)))"},
    {"div approx( ftz)? f32", 3, "%0 = @bits(__fdividef(@as<float>(%1), @as<float>(%2)))"},
    {"(add|sub|mul|div|max|min)( rn| lo| full)? ([usf]32|[usf]64)", 3,
     "%0 = @bits(@$1(@as<@$3>(%1), @as<@$3>(%2)))"},
    {"fma rn (f32|f64)", 4, "%0 = @bits(::fma(@as<@$1>(%1), @as<@$1>(%2), @as<@$1>(%3)))"},
    {"and (pred|b16|b32|b64)", 3, "%0 = %1 & %2"},
    {"or (pred|b16|b32|b64)", 3, "%0 = %1 | %2"},
    {"xor (pred|b16|b32|b64)", 3, "%0 = %1 ^ %2"},
    {"setp (eq|ne|lt|le|gt|ge) " TYPE, 3, "%0 = @$1(@as<@$2>(%1), @as<@$2>(%2))"},
    {"selp " TYPE, 4, "%0 = %3 ? %1 : %2"},

    {"mov " TYPE, 2, "%0 = %1"},
    {"pack b32", 3, "%0 = @u16(%1) | @u32(%2) << 16"},
    {"pack b64", 3, "%0 = @u32(%1) | %2 << 32"},
    {"unpack b32", 3, "%0 = @u16(%2), %1 = @u16(%2 >> 16)"},
    {"unpack b64", 3, "%0 = @u32(%2), %1 = %2 >> 32"},
    {"cvta to u64", 2, "%0 = @to_own_space(%1)"},
    {"cvt ([us]16|[us]32|[us]64) ([us]16|[us]32|[us]64)", 2, "%0 = @extend(@$1(@as<@$2>(%1)))"},
    {"cvt rna tf32 f32", 2, "%0 = @bits(::kd_emulate::round_to_tf32(@as<float>(%1)))"},
    {"cvt rn (f16|bf16) f32", 2, "%0 = @to_narrow(@$1, %1)"},
    {"cvt rn (f16|bf16)x2 f32", 3, "%0 = @to_narrow(@$1, %1) << 16 | @to_narrow(@$1, %2)"},
    {"cvt f32 (f16|bf16)", 2, "%0 = @bits(::kd_emulate::widen(%1, @$1))"},
};

enum { ROWS = sizeof rows / sizeof *rows, GROUPS = 8 };

static void simplify(const char *opcode, char simple[KD_PTX_TEXT_SIZE]) {
  simple[0] = '\0';
  for (int used = 0; *opcode; opcode += *opcode == '.') {
    const int length = (int)strcspn(opcode, ".");
    char word[KD_PTX_TEXT_SIZE + 2];
    snprintf(word, sizeof word, " %.*s ", length, opcode);
    if (!strstr(ignored, word))
      used += snprintf(simple + used, KD_PTX_TEXT_SIZE - used, "%s%.*s", used ? " " : "", length,
                       opcode);
    opcode += length;
  }
}

static bool matches(int row, const char *opcode, regmatch_t groups[GROUPS]) {
  static regex_t patterns[ROWS];
  static bool compiled[ROWS];
  compiled[row] = compiled[row] || regcomp(&patterns[row], rows[row].pattern, REG_EXTENDED) == 0;
  return compiled[row] && regexec(&patterns[row], opcode, GROUPS, groups, 0) == 0 &&
         groups[0].rm_so == 0 && !opcode[groups[0].rm_eo];
}

static bool write_operands(const kd_ptx_instruction *instruction, char which, FILE *out) {
  const int count = instruction->count, one = which == '$' ? count - 1 : which - '0';
  const bool several = which == '*' || which == '-';
  const int first = several ? 0 : one, end = several ? count - (which == '-') : one + 1;
  if (first < 0 || first >= end || end > count) return false;
  for (int i = first; i < end; i++)
    fprintf(out, "%s%s", i > first ? ", " : "", instruction->operands[i]);
  return true;
}

bool kd_write_ptx_instruction(const kd_ptx_instruction *instruction, FILE *out) {
  char opcode[KD_PTX_TEXT_SIZE];
  regmatch_t groups[GROUPS];
  simplify(instruction->opcode, opcode);
  int row = 0;
  while (row < ROWS && ((rows[row].operands && rows[row].operands != instruction->count) ||
                        !matches(row, opcode, groups)))
    row++;
  if (row == ROWS) return false;
  for (const char *at = rows[row].cplusplus; *at; at++) {
    if (*at == '@') {
      fputs("::kd_emulate::ptx::", out);
    } else if (*at == '$') {
      const regmatch_t group = groups[*++at - '0'];
      fwrite(opcode + group.rm_so, 1, group.rm_eo - group.rm_so, out);
    } else if (*at != '%') {
      fputc(*at, out);
    } else if (!write_operands(instruction, *++at, out)) {
      return false;
    }
  }
  return true;
}
