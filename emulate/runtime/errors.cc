/* The runtime's last error, and the reports that end the process. */
#include <dlfcn.h>
#include <sanitizer/asan_interface.h>
#include <stdarg.h>

#include "runtime.h"

#pragma weak __asan_set_error_report_callback
#pragma weak __asan_get_report_address
#pragma weak __asan_get_report_access_type

namespace kd_emulate {
namespace {

struct ErrorText {
  cudaError_t error;
  const char *name, *text;
};
#define KD_ROW(name, value, text) {name, #name, text},
const ErrorText error_texts[] = {KD_CUDA_ERRORS(KD_ROW)};

const ErrorText &text_of(cudaError_t error) {
  for (const ErrorText &row : error_texts)
    if (row.error == error) return row;
  return text_of(cudaErrorUnknown);
}

cudaError_t last_error;
cudaError_t explained_error; /* outlasts cudaGetLastError, which is called first */
char explanation[320];

void print_place() {
  fputs("emulated CUDA: ", stderr);
  if (!running_kernel) return;
  fprintf(stderr, "kernel %s, block (%u,%u,%u), thread (%u,%u,%u): ", running_kernel->name,
          blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z);
}

void explain_report(const char *) {
  const void *address = __asan_get_report_address();
  if (!space().whole.holds(address)) return;
  print_place();
  fprintf(stderr, "a %s out of bounds in %s memory\n",
          __asan_get_report_access_type() ? "write" : "read",
          space().stacks.holds(address)   ? "local"
          : space().shared.holds(address) ? "shared"
                                          : "device");
}

[[noreturn]] void end_with(const char *format, va_list arguments) {
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  abort();
}

} // namespace

cudaError_t set_error(cudaError_t error, const char *format, ...) {
  char cause[240];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  snprintf(explanation, sizeof explanation, "%s (emulated: %s)", text_of(error).text, cause);
  return last_error = explained_error = error;
}

void fail(const char *format, ...) {
  if (race_in_doubt) fail_kernel("%s", race_in_doubt);
  print_place();
  va_list arguments;
  va_start(arguments, format);
  end_with(format, arguments);
}

void fail_kernel(const char *format, ...) {
  fprintf(stderr, "emulated CUDA: kernel %s: ", running_kernel->name);
  va_list arguments;
  va_start(arguments, format);
  end_with(format, arguments);
}

void require_kernel(const char *what) {
  if (!running_kernel) fail("host code calls %s", what);
}

const char *site_text(Site site) {
  static char text[site_text_size];
  Dl_info plugin = {};
  dladdr(text, &plugin);
  char *path = realpath(plugin.dli_fname, nullptr);
  snprintf(text, sizeof text, "{{%s+0x%x}}", path ? path : plugin.dli_fname, site);
  free(path);
  return text;
}

void annotate_reports() {
  if (__asan_set_error_report_callback) __asan_set_error_report_callback(explain_report);
}

void trap() { fail("__trap() was called"); }

} // namespace kd_emulate

using namespace kd_emulate;

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }
const char *cudaGetErrorName(cudaError_t error) { return text_of(error).name; }

const char *cudaGetErrorString(cudaError_t error) {
  return error != cudaSuccess && error == explained_error ? explanation : text_of(error).text;
}
