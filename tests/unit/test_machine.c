/* What decides how many jobs `fuzz` starts, on files and processes that the test makes. */
#include <math.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/command.h"
#include "base/files.h"
#include "base/machine.h"

#include <cmocka.h>

/* `files` are pairs of a path and its text, up to a NULL. The first is the list of groups. */
static kd_quota quota_with(const char *const *files) {
  char mount[] = "/tmp/kerndiff-test-XXXXXX", *output;
  kd_error error;
  assert_non_null(mkdtemp(mount));
  for (const char *const *file = files; *file; file += 2) {
    char *path = kd_format("%s/%s", mount, file[0]), *folder = kd_folder_of(path);
    assert_true(kd_make_folder(folder, &error));
    assert_true(kd_write_file(path, file[1], strlen(file[1]), &error));
    free(folder);
    free(path);
  }
  char *list = kd_format("%s/%s", mount, files[0]);
  const kd_quota quota = kd_quota_of(list, mount);
  kd_command removal = {0};
  kd_command_add_split(&removal, "rm -r");
  kd_command_add(&removal, "%s", mount);
  assert_true(kd_command_run(&removal, &output));
  kd_command_free(&removal);
  free(output);
  free(list);
  return quota;
}

static void the_tightest_group_above_sets_the_quota(void **state) {
  (void)state;
  const kd_quota quota = quota_with((const char *[]){
      "list", "0::/a/b\n", "cpu.max", "800000 100000\n", "a/cpu.max", "250000 100000\n",
      "a/b/cpu.max", "max 100000\n", "a/b/memory.max", "max\n", "memory.max", "5000\n",
      "memory.stat", "anon_thp 7\nanon 1000\nfile 3000\n", NULL});
  assert_true(quota.cores == 2.5 && quota.bytes == 4000);
}

static void the_first_version_of_groups_is_read_too(void **state) {
  (void)state;
  const kd_quota quota = quota_with((const char *[]){
      "list", "4:cpu,cpuacct:/hidden\n3:memory:/\n", "cpu,cpuacct/cpu.cfs_quota_us", "300000\n",
      "cpu,cpuacct/cpu.cfs_period_us", "100000\n", "memory/memory.limit_in_bytes", "900\n", NULL});
  assert_true(quota.cores == 3 && quota.bytes == 900);
  const kd_quota none =
      quota_with((const char *[]){"list", "junk\n1:cpu:/\n", "cpu/cpu.cfs_quota_us", "-1\n",
                                  "cpu/cpu.cfs_period_us", "100\n", NULL});
  assert_true(isinf(none.cores) && isinf(none.bytes));
}

static void only_the_cores_of_the_affinity_count(void **state) {
  (void)state;
  cpu_set_t before, one;
  assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  assert_int_equal(kd_idle_cores(), 1);
  assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
}

static void the_memory_of_a_child_counts(void **state) {
  enum { BYTES = 64 << 20 };
  (void)state;
  if (access("/proc/thread-self/children", R_OK) != 0) skip();
  const double alone = kd_holdings_of(getpid()).bytes;
  const pid_t child = fork();
  if (child == 0) {
    memset(kd_allocate(BYTES, 1), 1, BYTES);
    raise(SIGSTOP);
    _exit(0);
  }
  waitpid(child, NULL, WUNTRACED);
  const kd_holdings both = kd_holdings_of(getpid());
  kill(child, SIGKILL);
  waitpid(child, NULL, 0);
  assert_true(both.bytes >= alone + BYTES);
  assert_false(both.has_gpu);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_tightest_group_above_sets_the_quota),
      cmocka_unit_test(the_first_version_of_groups_is_read_too),
      cmocka_unit_test(only_the_cores_of_the_affinity_count),
      cmocka_unit_test(the_memory_of_a_child_counts),
  };
  return cmocka_run_group_tests_name("machine", tests, NULL, NULL);
}
