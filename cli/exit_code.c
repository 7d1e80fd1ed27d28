/* From errors to messages and exit codes. */
#include "cli/cli.h"

int kd_complain(const kd_error *error) {
  kd_clear_progress();
  fflush(stdout);
  fputs("kerndiff: ", stderr);
  kd_print_plain(stderr, error->text, 0);
  fputc('\n', stderr);
  return error->blame == KD_BAD_INPUT     ? KD_EXIT_USAGE
         : error->blame == KD_UNAVAILABLE ? KD_EXIT_UNCHECKED
                                          : KD_EXIT_FAILURE;
}

int kd_first_code(int a, int b) {
  const int order[] = {KD_EXIT_USAGE, KD_EXIT_FAILURE, KD_EXIT_FINDINGS, KD_EXIT_UNCHECKED};
  for (int i = 0; i < KD_COUNT(order); i++)
    if (a == order[i] || b == order[i]) return order[i];
  return KD_EXIT_CLEAN;
}

void kd_run_trouble(kd_run *run, const kd_error *error) {
  run->code = kd_first_code(run->code, kd_complain(error));
}
