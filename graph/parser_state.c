#include "graph/parser_state.h"

#include <string.h>
#include <strings.h>

int kd_blame_place(kd_parser *p, const char *at, int node) {
  if (kd_has_failed(p) && !p->blamed) p->blamed = at;
  return node;
}

int kd_unexpected(kd_parser *p, const char *wanted) {
  const kd_token *token = &p->token;
  if (token->kind == KD_TOKEN_WRONG)
    kd_refuse(&p->builder, "%s", token->text);
  else if (token->kind <= KD_TOKEN_NEWLINE)
    kd_refuse(&p->builder, "%s is missing at the end of the %s", wanted,
              token->kind == KD_TOKEN_END ? "text" : "line");
  else
    kd_refuse(&p->builder, "%s should come here, not '%s'", wanted, token->text);
  return kd_blame_place(p, token->start, KD_ZERO);
}

bool kd_accept(kd_parser *p, const char *text) {
  if (kd_has_failed(p) || !kd_token_is(&p->token, text)) return false;
  kd_next_token(&p->token);
  return true;
}

void kd_expect(kd_parser *p, const char *text) {
  char quoted[8];
  snprintf(quoted, sizeof quoted, "'%s'", text);
  if (!kd_accept(p, text)) kd_unexpected(p, quoted);
}

kd_binding *kd_binding_of(kd_parser *p, const char *name) {
  for (int i = p->first_name; i < p->name_count; i++)
    if (strcmp(name, p->names[i].name) == 0) return &p->names[i];
  return NULL;
}

void kd_bind(kd_parser *p, const char *name, int node, bool assigned) {
  kd_binding *binding = kd_binding_of(p, name);
  if (!binding && p->name_count == KD_MOST_NAMES) {
    kd_refuse(&p->builder, "a formula is limited to %d names", KD_MOST_NAMES);
    return;
  }
  if (!binding) binding = &p->names[p->name_count++];
  *binding = (kd_binding){.node = node, .assigned = assigned};
  snprintf(binding->name, sizeof binding->name, "%.*s", KD_NAME_SIZE - 1, name);
}

/* These names become keys of a case file, where letter case does not count. */
void kd_check_new_name(kd_parser *p, const kd_token *name) {
  const kd_formula *formula = p->builder.formula;
  if (kd_among(name->text, "dtype layout junk repeat count with without"))
    kd_refuse(&p->builder, "'%s' is a key of every case; choose another name", name->text);
  for (int i = 0; i < KD_VARIABLES + KD_OPERANDS; i++) {
    const char *other =
        i < KD_VARIABLES ? formula->variables[i].name : formula->operands[i - KD_VARIABLES].name;
    if (strcasecmp(name->text, other) == 0)
      kd_refuse(&p->builder, "there is already something named '%s'", other);
  }
  kd_blame_place(p, name->start, KD_ZERO);
}

int kd_declare_size(kd_parser *p, const kd_token *name) {
  kd_formula *formula = p->builder.formula;
  kd_check_new_name(p, name);
  if (formula->sizes == KD_SIZES) kd_refuse(&p->builder, "there may be at most %d sizes", KD_SIZES);
  if (kd_has_failed(p)) return kd_blame_place(p, name->start, KD_ZERO);
  kd_variable_declaration *size = &formula->variables[formula->sizes];
  memcpy(size->name, name->text, KD_NAME_SIZE - 1);
  size->is_integer = true;
  const int node = kd_variable(&p->builder, formula->sizes++);
  kd_bind(p, name->text, node, false);
  return node;
}
