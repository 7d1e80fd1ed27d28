/* One pass marks each token with what becomes of it, and a second writes the result. */
#include "emulate/rewrite/cuda_source.h"

#include <stdlib.h>
#include <string.h>

#include "emulate/rewrite/cuda_tokens.h"
#include "emulate/rewrite/ptx.h"

/* The text that follows a token, or for OPEN_SHARED precedes it. */
typedef enum addition {
  NOTHING,
  OPEN_KERNEL,
  CLOSE_KERNEL,
  LAUNCH,
  ONE,
  OPEN_SHARED,
  BIND,
  PTX
} addition;

typedef struct edit {
  addition addition;
  size_t from, to; /* the tokens that the addition quotes */
  bool dropped;
  bool names_shared; /* a variable of a __shared__ declaration */
  bool dynamic;      /* on BIND: that declaration was extern */
} edit;

typedef struct rewriter {
  const kd_cuda_token *tokens;
  edit *edits;
  size_t end; /* the KD_TOKEN_END */
  char *error;
  size_t error_size;
} rewriter;

/* Toolkit libraries that are built on the real compiler or runtime, by a part of their paths. */
static const char *const foreign_headers[] = {"/cub/",
                                              "/thrust/",
                                              "/mma.h",
                                              "/cudnn",
                                              "/cublas",
                                              "/curand",
                                              "/cuda/",
                                              "/cuda_pipeline",
                                              "/cuda_awbarrier",
                                              "/cuda_fp8",
                                              "/cutlass/",
                                              "/nvrtc.h",
                                              "/cooperative_groups/",
                                              "/crt/host_defines.h"};

static bool refuse(const rewriter *r, size_t at, const char *cause) {
  const kd_cuda_token *token = &r->tokens[at];
  snprintf(r->error, r->error_size, "%.*s:%d: %s", token->file_length, token->file, token->line,
           cause);
  return false;
}

static bool is(const rewriter *r, size_t at, const char *text) {
  return at < r->end && kd_cuda_token_is(&r->tokens[at], text);
}

static bool is_one_of(const rewriter *r, size_t at, const char *marks) {
  return at < r->end && r->tokens[at].kind == KD_TOKEN_MARK && strchr(marks, *r->tokens[at].text);
}

static bool is_triple(const rewriter *r, size_t at, const char *mark) {
  return is(r, at, mark) && is(r, at + 1, mark) && is(r, at + 2, mark);
}

/* The bracket that closes the one at `at`, the end if none does, or `at` if that opens nothing. */
static size_t closing(const rewriter *r, size_t at) {
  for (int depth = 0; at < r->end; at++) {
    depth += is_one_of(r, at, "([{") - is_one_of(r, at, ")]}");
    if (depth <= 0) break;
  }
  return at;
}

/* The first of the marks from `at` on that is outside all brackets, or the end. */
static size_t find(const rewriter *r, size_t at, const char *marks) {
  while (at < r->end && !is_one_of(r, at, marks)) at = closing(r, at) + 1;
  return at < r->end ? at : r->end;
}

static void drop(rewriter *r, size_t from, size_t to) {
  for (size_t at = from; at < to && at < r->end; at++) r->edits[at].dropped = true;
}

static void add(rewriter *r, size_t at, addition what, size_t from, size_t to) {
  r->edits[at].addition = what;
  r->edits[at].from = from;
  r->edits[at].to = to;
}

static size_t start_of_declaration(const rewriter *r, size_t at) {
  while (at > 0 && !is_one_of(r, at - 1, ";{}")) at--;
  return at;
}

static bool mark_kernel(rewriter *r, size_t keyword) {
  drop(r, keyword, keyword + 1);
  const size_t open = find(r, keyword, "{;");
  size_t bounds = 0, bounds_end = 0;
  for (size_t at = start_of_declaration(r, keyword); at < open; at++) {
    if (!is(r, at, "__launch_bounds__")) continue;
    if (!is(r, at + 1, "(")) return refuse(r, at, "__launch_bounds__ needs (threads)");
    bounds = at + 2;
    bounds_end = closing(r, at + 1);
    drop(r, at, bounds_end + 1);
  }
  if (is(r, open, ";")) return true;
  const size_t close = closing(r, open);
  if (close == r->end) return refuse(r, keyword, "this kernel's body does not end");
  add(r, open, OPEN_KERNEL, bounds, bounds_end);
  add(r, close, CLOSE_KERNEL, 0, 0);
  return true;
}

/* The configuration may hold `a<b<c<d>>>(e)`, so it ends at the last `>>>(` of the expression. */
static bool mark_launch(rewriter *r, size_t open) {
  size_t close = 0;
  for (size_t at = open + 3; at < r->end; at = closing(r, at) + 1) {
    if (is_one_of(r, at, ";)]}") || is_triple(r, at, "<")) break;
    if (is_triple(r, at, ">") && is(r, at + 3, "(")) close = at;
  }
  const size_t arguments_end = close ? closing(r, close + 3) : r->end;
  if (arguments_end == r->end) return refuse(r, open, "this <<< has no >>>(arguments) after it");
  drop(r, open, close + 3);
  add(r, arguments_end, LAUNCH, open + 3, close);
  return true;
}

/* cudaLaunchKernel is mostly given `(void *)kernel`, and the emulator needs the kernel's type. */
static void drop_cast_to_void(rewriter *r, size_t start) {
  size_t at = start + is(r, start, "reinterpret_cast");
  if (!is_one_of(r, at++, "(<")) return;
  at += is(r, at, "const");
  if (is(r, at, "void") && is(r, at + 1, "*") && is_one_of(r, at + 2, ")>")) drop(r, start, at + 3);
}

/* The declaration becomes the body of a struct, which leaves its types to the compiler. Only the
 * names are needed: in each declarator, the last word that is outside brackets and not a call. */
static bool mark_shared(rewriter *r, size_t keyword) {
  const size_t start = start_of_declaration(r, keyword), end = find(r, keyword, ";");
  if (end == r->end) return refuse(r, keyword, "this __shared__ declaration does not end");
  size_t name = 0;
  int angles = 0;
  for (size_t at = start; at <= end; at = closing(r, at) + 1) {
    angles += is(r, at, "<") - is(r, at, ">");
    if (is(r, at, "__shared__") || is(r, at, "static") || is(r, at, "extern")) {
      drop(r, at, at + 1);
      r->edits[end].dynamic |= is(r, at, "extern");
    } else if (r->tokens[at].kind == KD_TOKEN_WORD && !is(r, at + 1, "(")) {
      name = at;
    } else if (is(r, at, "[") && is(r, at + 1, "]")) {
      add(r, at, ONE, 0, 0);
    } else if (angles == 0 && is(r, at, "=")) {
      return refuse(r, at, "a __shared__ variable cannot have an initializer");
    } else if (angles == 0 && is_one_of(r, at, ",;")) {
      if (!name) return refuse(r, at, "this __shared__ declaration names no variable");
      r->edits[name].names_shared = true;
      name = 0;
    }
  }
  add(r, start, OPEN_SHARED, 0, 0);
  add(r, end, BIND, start, end);
  return true;
}

/* An empty asm is only a barrier to the compiler, and means the same on the host. */
static bool mark_asm(rewriter *r, size_t keyword) {
  const size_t open = find(r, keyword, "("), close = closing(r, open);
  if (r->tokens[keyword].in_system_header) return true;
  if (close == r->end) return refuse(r, keyword, "this asm does not end");
  if (is(r, open + 1, "\"\"") && is_one_of(r, open + 2, ":)")) return true;
  drop(r, keyword, close + 1);
  add(r, keyword, PTX, open + 1, close);
  return true;
}

static bool path_has(const kd_cuda_token *token, const char *part) {
  const int length = (int)strlen(part);
  for (int at = 0; at + length <= token->file_length; at++)
    if (memcmp(token->file + at, part, length) == 0) return true;
  return false;
}

static bool check_header(const rewriter *r, size_t at) {
  const kd_cuda_token *token = &r->tokens[at];
  if (!token->in_system_header || path_has(token, "/kerndiff_emulate/")) return true;
  for (size_t i = 0; i < sizeof foreign_headers / sizeof *foreign_headers; i++)
    if (path_has(token, foreign_headers[i]))
      return refuse(r, at, "kerndiff cannot emulate this header of the CUDA toolkit");
  return true;
}

static bool mark(rewriter *r, size_t at) {
  if ((at == 0 || r->tokens[at].file != r->tokens[at - 1].file) && !check_header(r, at))
    return false;
  if (r->edits[at].dropped) return true;
  if (is(r, at, "cudaLaunchKernel") && is(r, at + 1, "(")) drop_cast_to_void(r, at + 2);
  if (is(r, at, "__global__")) return mark_kernel(r, at);
  if (is(r, at, "__shared__")) return mark_shared(r, at);
  if (is(r, at, "asm") || is(r, at, "__asm__") || is(r, at, "__asm")) return mark_asm(r, at);
  if (at > 0 && is_triple(r, at, "<") && !is(r, at - 1, "operator")) return mark_launch(r, at);
  return true;
}

/* Leaves out nvcc's pragmas: the host compiler rejects some, and unrolling only slows it down. */
static void write_space(const kd_cuda_token *token, FILE *out) {
  for (const char *at = token->space; at < token->text; at++) {
    if (*at == '#' &&
        (strncmp(at, "#pragma unroll", 14) == 0 || strncmp(at, "#pragma nv", 10) == 0))
      at += strcspn(at, "\n");
    if (at < token->text) fputc(*at, out);
  }
}

static void write_bindings(const rewriter *r, const edit *end, FILE *out) {
  fputs(" };", out);
  for (size_t at = end->from; at < end->to; at++) {
    if (!r->edits[at].names_shared) continue;
    const kd_cuda_token *name = &r->tokens[at];
    fprintf(out, " static ::kd_emulate::%sShared<decltype(kd_shared_%zu::%.*s)> kd_memory_%zu;",
            end->dynamic ? "Dynamic" : "Static", end->from, name->length, name->text, at);
    fprintf(out, " static auto &%.*s = kd_memory_%zu.get();", name->length, name->text, at);
    fprintf(out, " [[maybe_unused]] const bool kd_used_%zu = kd_memory_%zu.use();", at, at);
  }
}

static void write_token(const rewriter *r, size_t at, FILE *out) {
  const edit *change = &r->edits[at];
  write_space(&r->tokens[at], out);
  if (change->addition == OPEN_SHARED) fprintf(out, "struct kd_shared_%zu { ", at);
  if (!change->dropped) fwrite(r->tokens[at].text, 1, r->tokens[at].length, out);
  switch (change->addition) {
  case OPEN_KERNEL:
    fputs(" ::kd_emulate::stage(__func__, ::kd_emulate::launch_bounds(", out);
    kd_write_on_one_line(&r->tokens[change->from], &r->tokens[change->to], out);
    fputs("), [=]() mutable {", out);
    break;
  case LAUNCH:
    fputs(", ::kd_emulate::launch(", out);
    kd_write_on_one_line(&r->tokens[change->from], &r->tokens[change->to], out);
    fputc(')', out);
    break;
  case PTX: kd_write_ptx(&r->tokens[change->from], &r->tokens[change->to], out); break;
  case CLOSE_KERNEL: fputs("); }", out); break;
  case ONE: fputc('1', out); break;
  case BIND: write_bindings(r, change, out); break;
  case OPEN_SHARED:
  case NOTHING: break;
  }
}

bool kd_rewrite_cuda(const char *source, FILE *out, char *error, size_t error_size) {
  size_t count;
  kd_cuda_token *tokens = kd_tokenize(source, &count);
  edit *edits = tokens ? calloc(count, sizeof *edits) : NULL;
  rewriter r = {tokens, edits, count - 1, error, error_size};
  bool ok = edits != NULL;
  if (!ok) snprintf(error, error_size, "out of memory");
  for (size_t at = 0; ok && at < r.end; at++) ok = mark(&r, at);
  for (size_t at = 0; ok && at <= r.end; at++) write_token(&r, at, out);
  free(edits);
  free(tokens);
  return ok;
}
