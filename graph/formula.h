/* An operator as a formula: its named sizes, attributes and operands, and a graph of primitives
 * from the inputs to the outputs. docs/formulas.md gives the language. It holds no pointers. */
#ifndef KD_GRAPH_FORMULA_H
#define KD_GRAPH_FORMULA_H

#include "base/dtype.h"

enum {
  KD_OPERANDS = 16,
  KD_SIZES = 16,
  KD_NAMED_ATTRIBUTES = 8,
  KD_ALTERNATIVES = 64,
  KD_MAX_NODES = 1024,
  KD_MAX_CONDITIONS = 48,
  KD_MAX_COSTS = 160,
  KD_MAX_MISTAKES = 8,
  KD_MAX_FORMULA = 1 << 14, /* bytes of text */
  KD_NAME_SIZE = 40
};

/* The numbers that a call gives, in one list: its sizes, its attributes, and for a condition of
 * --where each operand's row stride. */
enum {
  KD_FIRST_ATTRIBUTE = KD_SIZES,
  KD_VARIABLES = KD_FIRST_ATTRIBUTE + KD_NAMED_ATTRIBUTES,
  KD_FIRST_STRIDE = KD_VARIABLES,
  KD_ALL_VARIABLES = KD_FIRST_STRIDE + KD_OPERANDS
};

typedef enum {
  /* Leaves. `number` is the variable or the operand. */
  KD_NODE_CONSTANT,
  KD_NODE_VARIABLE,
  KD_NODE_INPUT,
  KD_NODE_ARANGE,
  /* Of numbers only. */
  KD_NODE_DIVIDE,
  KD_NODE_QUOTIENT,
  KD_NODE_REMAINDER,
  KD_NODE_POWER,
  KD_NODE_BIT_AND,
  KD_NODE_BIT_OR,
  KD_NODE_BIT_XOR,
  KD_NODE_IS_COUNT, /* a whole number from 1 */
  /* Element by element, of inputs with one shape. */
  KD_NODE_NEGATE,
  KD_NODE_ABS,
  KD_NODE_RECIPROCAL,
  KD_NODE_SQRT,
  KD_NODE_RSQRT,
  KD_NODE_EXP,
  KD_NODE_LOG,
  KD_NODE_TANH,
  KD_NODE_ERF,
  KD_NODE_SIGMOID,
  KD_NODE_SOFTPLUS,
  KD_NODE_SIN,
  KD_NODE_COS,
  KD_NODE_FLOOR,
  KD_NODE_ROUND,  /* with halves to even */
  KD_NODE_STORED, /* it may be rounded to the type `number`, or else to the call's */
  KD_NODE_SAVED,  /* a gradient may read it from operand `number` */
  KD_NODE_ADD,
  KD_NODE_SUBTRACT,
  KD_NODE_MULTIPLY,
  KD_NODE_MAXIMUM,
  KD_NODE_LESS,
  KD_NODE_LESS_EQUAL,
  KD_NODE_EQUAL,
  KD_NODE_STEP, /* 1 where the first is the greater, 0 where it is less, and `value` at a tie */
  /* Two ways to one value, of which a kernel may take either. If `number` is set, the second is
   * only for a statement that does not name the first input. */
  KD_NODE_EITHER,
  KD_NODE_WITHIN, /* the first, if it lies from the second to the third; or else anything */
  KD_NODE_WHERE,
  /* Views. */
  KD_NODE_RESHAPE,
  KD_NODE_TRANSPOSE, /* swaps `axis` and axis `number` */
  KD_NODE_BROADCAST,
  KD_NODE_SLICE, /* along `axis`, from the second input in steps of the third */
  KD_NODE_EMBED, /* the reverse of a slice, with zeros around it */
  /* The axes of the second input, which holds places, stand for `axis`; and the reverse. */
  KD_NODE_TAKE,
  KD_NODE_ADD_AT,
  /* Along `axis`. Those up to the log-sum-exp leave it with one place. */
  KD_NODE_SUM,
  KD_NODE_MEAN,
  KD_NODE_MAX,
  KD_NODE_VARIANCE,
  KD_NODE_LOGSUMEXP,
  KD_NODE_SOFTMAX,
  KD_NODE_CUMSUM, /* from the end, if `number` is set */
  KD_NODE_CUMPROD,
  KD_NODE_WINNERS,   /* 1 at each place that an argmax may name */
  KD_NODE_MAX_SHARE, /* each place's share of the max's gradient */
  KD_NODE_MATMUL,
  KD_PRIMITIVES
} kd_primitive;

/* A node's inputs and axes are earlier nodes. These two always come first. */
enum { KD_ZERO, KD_ONE };

typedef struct {
  double value;
  int16_t primitive, input[3], axis, number, rank;
  int16_t shape[KD_MAX_RANK]; /* numbers; axes of equal length have the same one */

  /* The rest follows from those. */
  bool is_number; /* it depends on no tensor, and is reckoned exactly */
  bool is_integer;
  bool is_rational;     /* a number that takes nothing but + - * /, powers, trunc and floor */
  bool is_given;        /* its elements are those of inputs */
  bool is_axis;         /* some shape has it */
  bool is_reduced;      /* it has an axis of 1 that a reduction left */
  uint64_t variables;   /* that a number depends on */
  unsigned operands;    /* likewise the inputs */
  unsigned whole_sizes; /* along which it cannot be worked out a part at a time */
  double trial;         /* a number's value for some odd sizes, which tells axes apart */
} kd_node;

typedef struct {
  char name[KD_NAME_SIZE];
  int rank;
  int16_t shape[KD_MAX_RANK];
  int node;        /* an input's leaf, or what an output or a saved output holds */
  double absent;   /* what an optional input stands for when it is left out */
  int bound;       /* an input of indexes holds places along an axis of this length */
  int spare_index; /* or else the value of this attribute, unless it is 0 */
  kd_dtype dtype;  /* if it has one of its own */
  bool not_negative;
  int overwrites; /* for an output in place: its input, plus 1 */
} kd_operand_declaration;

/* The first value is the one that it has unless a call says otherwise. A size may have none. */
typedef struct {
  char name[KD_NAME_SIZE];
  bool is_integer;
  int count;
  int16_t values[KD_ALTERNATIVES];
  double usual; /* a size's length where the kernel is put to use, however large; or 0 */
} kd_variable_declaration;

/* How many elements, or products, a call works through: `weight` times the product of the axes. */
typedef struct {
  int16_t shape[KD_MAX_RANK + 1];
  int rank;
  double weight;
} kd_cost;

/* What a run's --call, --where and --dtypes leave of the operator. A zeroed one leaves all. */
typedef struct {
  bool by_statement;
  uint64_t varied; /* variables; and for a statement only these */
  unsigned named;  /* operands */
  int conditions;  /* that follow the formula's own */
  kd_dtype dtypes[KD_OPERANDS];
} kd_usage;

typedef struct {
  char name[KD_NAME_SIZE];
  int sizes, attributes, operand_count;
  kd_variable_declaration variables[KD_VARIABLES];
  kd_operand_declaration operands[KD_OPERANDS];
  /* A bit for each operand. A gradient gets the forward outputs as `saved`, which no case holds. */
  unsigned inputs, outputs, saved, optional, indexes, overwritten;
  bool is_gradient;
  uint64_t primitives; /* a bit for each that the outputs need */
  int condition_count, cost_count, mistake_count, node_count;
  int16_t conditions[KD_MAX_CONDITIONS]; /* numbers that a call must make true */
  kd_cost costs[KD_MAX_COSTS];
  char mistakes[KD_MAX_MISTAKES][2 * KD_NAME_SIZE];
  kd_usage usage;
  kd_node nodes[KD_MAX_NODES];
} kd_formula;

#define KD_EACH_BIT(bit, bits)                                                                     \
  for (uint64_t bit##s_left = (bits), bit;                                                         \
       bit##s_left && ((bit) = __builtin_ctzll(bit##s_left), true);                                \
       bit##s_left &= bit##s_left - 1)

static inline uint64_t kd_size_bits(const kd_formula *formula) {
  return ((uint64_t)1 << formula->sizes) - 1;
}
static inline uint64_t kd_attribute_bits(const kd_formula *formula) {
  return (((uint64_t)1 << formula->attributes) - 1) << KD_FIRST_ATTRIBUTE;
}
static inline bool kd_needs_primitive(const kd_formula *formula, kd_primitive primitive) {
  return formula->primitives >> primitive & 1;
}

/* A primitive of numbers. */
double kd_reckon(kd_primitive primitive, double a, double b, double c);
double kd_reckon_node(const kd_formula *formula, int node, const double *variables);
static inline double kd_number_of(const kd_formula *formula, int node, const double *variables) {
  const kd_node *own = &formula->nodes[node];
  return own->primitive == KD_NODE_VARIABLE   ? variables[own->number]
         : own->primitive == KD_NODE_CONSTANT ? own->value
                                              : kd_reckon_node(formula, node, variables);
}
/* The length of an axis. It is 0 if the variables give it none, and stops at 2^40. */
static inline int64_t kd_length_of(const kd_formula *formula, int node, const double *variables) {
  const double length = kd_number_of(formula, node, variables);
  return length >= 0.5 ? length < 0x1p40 ? (int64_t)(length + 0.5) : (int64_t)1 << 40 : 0;
}
/* The oracle's work for a call, in the units of kd_shape_work. */
double kd_cost_of(const kd_formula *formula, const double *variables);

/* Each gives -1 if there is none of that name. Of a tensor in place it gives the input. */
int kd_variable_named(const kd_formula *formula, const char *name);
int kd_operand_named(const kd_formula *formula, const char *name);

/* "dim / 2", and "[rows, dim / 2]" */
void kd_print_number(FILE *out, const kd_formula *formula, int node);
void kd_print_lengths(FILE *out, const kd_formula *formula, const int16_t *shape, int rank);

#endif
