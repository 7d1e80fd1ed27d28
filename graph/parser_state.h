/* A parser's place in its text, its first error, and the names in reach. Private to graph/. */
#ifndef KD_GRAPH_PARSER_STATE_H
#define KD_GRAPH_PARSER_STATE_H

#include "graph/build.h"
#include "graph/tokens.h"

enum { KD_MOST_NAMES = 512 };

typedef struct {
  char name[KD_NAME_SIZE];
  int node;
  bool assigned; /* by a statement, and not by the header */
  bool used;     /* since then */
} kd_binding;

typedef struct {
  kd_builder builder;
  kd_token token;     /* the next one to deal with */
  const char *blamed; /* the place of the first error */
  bool is_c;          /* `/` truncates between integers */
  bool declares;      /* a new name is a size */
  int nesting;
  int first_name, name_count; /* the names in reach */
  kd_binding names[KD_MOST_NAMES];
} kd_parser;

static inline bool kd_has_failed(const kd_parser *p) { return p->builder.trouble[0]; }
/* Blames the place for an error, unless an earlier one has been. Gives the node. */
int kd_blame_place(kd_parser *p, const char *at, int node);
/* Fails at the next token, which is not what is `wanted`. */
int kd_unexpected(kd_parser *p, const char *wanted);
/* Each takes the next token if it has this text. */
bool kd_accept(kd_parser *p, const char *text);
void kd_expect(kd_parser *p, const char *text);

kd_binding *kd_binding_of(kd_parser *p, const char *name); /* NULL if there is none */
void kd_bind(kd_parser *p, const char *name, int node, bool assigned);
/* Fails unless the name is free to be an operand's, a size's or an attribute's. */
void kd_check_new_name(kd_parser *p, const kd_token *name);
int kd_declare_size(kd_parser *p, const kd_token *name);

#endif
