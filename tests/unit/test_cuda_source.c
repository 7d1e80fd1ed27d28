/* The rewriter's text. tests/cuda/test_cuda.py compiles and runs what it writes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "emulate/rewrite/cuda_source.h"

#include <cmocka.h>

static char result[4096];

/* Leaves the rewritten text, or the error, in `result`. */
static bool rewrite(const char *source) {
  char error[KD_CUDA_ERROR_SIZE];
  result[0] = '\0';
  FILE *out = fmemopen(result, sizeof result, "w");
  const bool ok = kd_rewrite_cuda(source, out, error, sizeof error);
  fclose(out);
  if (!ok) memcpy(result, error, sizeof error);
  return ok;
}

static void assert_rewritten(const char *source, const char *wanted) {
  assert_true(rewrite(source));
  assert_string_equal(result, wanted);
}

static void assert_refused(const char *source, const char *start) {
  assert_false(rewrite(source));
  result[strlen(start)] = '\0';
  assert_string_equal(result, start);
}

#define LAUNCH ", ::kd_emulate::launch"

static void launches_move_their_configuration(void **state) {
  (void)state;
  assert_rewritten("k<<<1, 2>>>(a);", "k (a)" LAUNCH "(1, 2);");
  assert_rewritten("k<a<b>><<<n >> 1,m>>>();", "k<a<b>>  ()" LAUNCH "(n >> 1,m);");
  assert_rewritten("k<< <1,2>> >(f(a));", "k  (f(a))" LAUNCH "(1,2);");
  assert_rewritten("k<<<a<b<c<d>>>(e),2>>>();", "k()" LAUNCH "(a<b<c<d>>>(e),2);");
  assert_rewritten("k<<<{1,2},\n3>>>(a,\nb);", "k\n(a,\nb)" LAUNCH "({1,2}, 3);");
}

static void lookalikes_are_left_alone(void **state) {
  (void)state;
  const char *const sources[] = {
      "puts(\"k<<<1, 1>>>() \\\" __shared__\");",
      "R\"x(\" )\" k<<<1, 1>>>())x\"; '\"'; 1'000; /* <<< */ // __global__\n",
      "friend S &operator<<<T>(S &, const T &);",
      "int my__shared__, asmodeus; asm volatile(\"\" ::: \"memory\");",
      "# 1 \"/usr/include/math.h\" 1 3\nvoid f() asm(\"g\");",
      "",
  };
  for (size_t i = 0; i < sizeof sources / sizeof *sources; i++)
    assert_rewritten(sources[i], sources[i]);
}

static void a_kernel_stages_its_body(void **state) {
  (void)state;
  assert_rewritten("__global__ void k(int);", " void k(int);");
  assert_rewritten("__launch_bounds__(2*N) __global__ void k(S s = {}) {{}}",
                   "  void k(S s = {}) { ::kd_emulate::stage(__func__, "
                   "::kd_emulate::launch_bounds(2*N), [=]() mutable {{}}); }");
  assert_rewritten("a\n#pragma unroll N\n#pragma pack(1)\nb", "a\n\n#pragma pack(1)\nb");
}

static void shared_variables_are_bound_by_name(void **state) {
  (void)state;
  assert_true(rewrite("static __shared__ P<a, b> x[N][2], *y __attribute__((aligned(8)));"));
  assert_non_null(strstr(result, "StaticShared<decltype(kd_shared_0::x)>"));
  assert_non_null(strstr(result, "static auto &y ="));
  assert_null(strstr(result, "static auto &a ="));
  assert_true(rewrite("extern __shared__ float s[];"));
  assert_non_null(strstr(result, "float s[1]; }; static ::kd_emulate::DynamicShared<"));
}

static void ptx_becomes_calls_on_registers(void **state) {
  (void)state;
  assert_true(rewrite("asm volatile(\"ld.global.nc.v2.f32 {%0,%1},\"\n\"[%2+-8];\"\n"
                      ": \"=f\"(a), \"+f\"(b[f(1, 2)]) : \"l\"(p) : \"memory\"); next"));
  assert_non_null(strstr(result, "ptx::f32>(kd_registers[2] + uint64_t(18446744073709551608u), "
                                 "kd_registers[0], kd_registers[1])"));
  assert_non_null(strstr(result, "auto &kd_output_1 = (b[f(1, 2)]);"));
  assert_int_equal(strchr(strchr(result, '\n') + 1, '\n') < strstr(result, "; next"), true);
}

static void unknown_or_broken_ptx_is_refused_only_when_reached(void **state) {
  (void)state;
  const char *const texts[] = {"wgmma.fence;",     "mov.u32 %0, %1;", "mov.u32 %0, other;",
                               "add.s32 %0, %0;",  "ld.f32 %0, [%0",  "@",
                               "mov.b32 %0, {%0,", ".reg .b32",       "mov.f32 %0, 1.5;"};
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
    char source[128];
    snprintf(source, sizeof source, "asm(\"%s\" : \"=r\"(a));", texts[i]);
    assert_true(rewrite(source));
    assert_non_null(strstr(result, "error(\"<source>:1: kerndiff cannot emulate this inline PTX"));
  }
}

static void errors_give_the_place_and_the_cause(void **state) {
  (void)state;
  assert_refused("# 7 \"a.cu\"\n\nasm(\"trap;\"", "a.cu:8: this asm does not end");
  assert_refused("# 1 \"/i/cub/cub.cuh\" 1 3\nint a;", "/i/cub/cub.cuh:1: kerndiff cannot emulate");
  assert_refused("\nk<<<1, 2>>(a);", "<source>:2: this <<< has no >>>");
  assert_refused("__shared__ int a = 0;", "<source>:1: a __shared__ variable cannot have");
  assert_refused("__global__ void k() {", "<source>:1: this kernel's body does not end");
}

static void source_cut_short_anywhere_is_survived(void **state) {
  (void)state;
  const char *whole = "# 1 \"a\" 3\n__global__ __launch_bounds__(1) void k() { extern __shared__ "
                      "int s[]; /**/ R\"a(b)a\"; '\\''; } k<<<1, 1>>>(\"\\\"\"); asm(\"\");";
  for (size_t length = 0; length <= strlen(whole); length++) {
    char *part = strndup(whole, length);
    if (!rewrite(part)) assert_non_null(strstr(result, ":1: "));
    free(part);
  }
  assert_true(rewrite(whole));
}

static void both_sides_of_a_copy_are_checked(void **state) {
  (void)state;
#define COPY(to, from)                                                                             \
  "  call void @llvm.memcpy.p0.p0.i64(" to ", " from ", i64 8, i1 false), !dbg !7\n"
#define CHECK(operands) "  call void @kd_emulate_require_alignment(" operands "), !dbg !7\n"
#define TYPED COPY("i8* align 8 %1", "i8* align 16 %2")
#define OPAQUE COPY("ptr align 1 %a", "ptr align 4 %b")
#define GLOBAL COPY("ptr align 8 @g", "ptr align 8 getelementptr (i8, ptr @g, i64 8)")
  FILE *out = fmemopen(result, sizeof result, "w");
  kd_rewrite_cuda_ir(TYPED OPAQUE GLOBAL, false, out);
  fclose(out);
  assert_string_equal(result, CHECK("i8* %1, i64 8") CHECK("i8* %2, i64 16")
                                  TYPED CHECK("ptr %b, i64 4") OPAQUE GLOBAL);
}

static void divisions_do_not_trap_and_a_file_alone_keeps_nothing_unused(void **state) {
  (void)state;
#define BY_CONSTANT "  %4 = udiv i32 %3, 7\n"
#define OWN "define linkonce_odr hidden i32 @kd_emulate_sdiv_i32() {\n  %1 = sdiv i32 %a, %b\n"
  FILE *out = fmemopen(result, sizeof result, "w");
  kd_rewrite_cuda_ir("define hidden void @f() {\n  %3 = srem i64 5, %2, !dbg !7\n" BY_CONSTANT OWN,
                     true, out);
  fclose(out);
  assert_string_equal(
      result, "define internal void @f() {\n"
              "  %3 = call i64 @kd_emulate_srem_i64(i64 5, i64 %2), !dbg !7\n" BY_CONSTANT OWN);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(launches_move_their_configuration),
      cmocka_unit_test(lookalikes_are_left_alone),
      cmocka_unit_test(a_kernel_stages_its_body),
      cmocka_unit_test(shared_variables_are_bound_by_name),
      cmocka_unit_test(ptx_becomes_calls_on_registers),
      cmocka_unit_test(unknown_or_broken_ptx_is_refused_only_when_reached),
      cmocka_unit_test(divisions_do_not_trap_and_a_file_alone_keeps_nothing_unused),
      cmocka_unit_test(errors_give_the_place_and_the_cause),
      cmocka_unit_test(both_sides_of_a_copy_are_checked),
      cmocka_unit_test(source_cut_short_anywhere_is_survived),
  };
  return cmocka_run_group_tests_name("cuda_source", tests, NULL, NULL);
}
