#include "base/machine.h"

#include <glob.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_SIZE = 4096 };

/* What follows `start` on the first line that starts so, or "". It lasts until the next call. */
static const char *line_after(const char *path, const char *start) {
  static char line[LINE_SIZE];
  FILE *file = fopen(path, "re");
  bool found = false;
  while (file && !found && fgets(line, sizeof line, file))
    found = strncmp(line, start, strlen(start)) == 0;
  if (file) fclose(file);
  if (!found) return "";
  line[strcspn(line, "\n")] = '\0';
  return line + strlen(start) + strspn(line + strlen(start), "\t :");
}

/* Counting words from 0. NAN if that one is no number. */
static double number_in(const char *text, int word) {
  for (; word > 0; word--) text += strcspn(text, " "), text += strspn(text, " ");
  char *end;
  const double number = strtod(text, &end);
  return end > text ? number : NAN;
}

static double number_from(const char *folder, const char *name, const char *start, int word) {
  char *path = kd_format("%s/%s", folder, name);
  const double number = number_in(line_after(path, start), word);
  free(path);
  return number;
}

static const char *widest_vectors(void) {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bw") ? "avx512"
         : __builtin_cpu_supports("avx2")   ? "avx2"
                                            : "sse";
#else
  const char *features = line_after("/proc/cpuinfo", "Features");
  return kd_among("sve", features)     ? "sve"
         : kd_among("asimd", features) ? "neon"
                                       : "no known vectors";
#endif
}

/* A virtual machine often hides the name, and the numbers then tell the generation. */
char *kd_processor_text(void) {
  char text[LINE_SIZE] = "";
  const double family = number_from("/proc", "cpuinfo", "cpu family", 0);
  const double model = number_from("/proc", "cpuinfo", "model\t", 0);
  const char *name = line_after("/proc/cpuinfo", "model name");
  kd_append(text, sizeof text, "%s", name[0] ? name : "an unnamed processor");
  if (!isnan(family + model))
    kd_append(text, sizeof text, " (family %.0f, model %.0f)", family, model);
  return kd_format("%s with %s", text, widest_vectors());
}

/* Reads both versions' files. A missing one gives NAN, which fmin passes over. */
static void tighten(kd_quota *quota, const char *group) {
  const double cores[] = {number_from(group, "cpu.max", "", 0) /
                              number_from(group, "cpu.max", "", 1),
                          number_from(group, "cpu.cfs_quota_us", "", 0) /
                              number_from(group, "cpu.cfs_period_us", "", 0)};
  for (int i = 0; i < KD_COUNT(cores); i++)
    if (cores[i] > 0) quota->cores = fmin(quota->cores, cores[i]);
  /* The page cache counts as in use, and would be given up. */
  const double used = fmax(0, fmax(number_from(group, "memory.stat", "anon ", 0),
                                   number_from(group, "memory.stat", "total_rss ", 0)));
  const double limit = fmin(number_from(group, "memory.max", "", 0),
                            number_from(group, "memory.limit_in_bytes", "", 0));
  quota->bytes = fmin(quota->bytes, limit - used);
}

kd_quota kd_quota_of(const char *list, const char *mount) {
  kd_quota quota = {INFINITY, INFINITY};
  FILE *file = fopen(list, "re");
  for (char line[LINE_SIZE]; file && fgets(line, sizeof line, file);) {
    char *rest = line;
    strsep(&rest, ":");
    const char *controllers = strsep(&rest, ":");
    if (!rest) continue;
    char *group = kd_format("%s/%s%s", mount, controllers, strsep(&rest, "\n"));
    for (char *end = strchr(group, '\0'); end && end > group + strlen(mount);
         end = strrchr(group, '/')) {
      *end = '\0';
      tighten(&quota, group);
    }
    free(group);
  }
  if (file) fclose(file);
  return quota;
}

static kd_quota own_quota(void) { return kd_quota_of("/proc/self/cgroup", "/sys/fs/cgroup"); }

static double idle_seconds(const cpu_set_t *cores) {
  enum { IDLE = 4, WAITING = 5 };
  double ticks = 0;
  FILE *file = fopen("/proc/stat", "re");
  for (char line[LINE_SIZE]; file && fgets(line, sizeof line, file) && !strncmp(line, "cpu", 3);)
    if (line[3] != ' ' && CPU_ISSET(strtol(line + 3, NULL, 10), cores))
      ticks += number_in(line, IDLE) + number_in(line, WAITING);
  if (file) fclose(file);
  return ticks / (double)sysconf(_SC_CLK_TCK);
}

int kd_idle_cores(void) {
  enum { MICROSECONDS = 80000 };
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  const double most = fmin(CPU_COUNT(&cores), own_quota().cores);
  if (most < 2) return 1;
  const double before = idle_seconds(&cores), started = kd_now();
  usleep(MICROSECONDS);
  const double idle = (idle_seconds(&cores) - before) / (kd_now() - started);
  /* The kernel counts in ticks, so a core that is wholly idle may seem a little less so. */
  return (int)fmin(most, fmax(1, idle + 0.4));
}

double kd_free_memory(void) {
  const double available = 1024 * number_from("/proc", "meminfo", "MemAvailable", 0);
  return fmax(0, fmin(fmax(available, 0), own_quota().bytes));
}

/* The caller frees the list, which may be empty. */
static glob_t entries_of(pid_t process, const char *folder) {
  glob_t found = {0};
  char *pattern = kd_format("/proc/%d/%s/*", (int)process, folder);
  glob(pattern, GLOB_NOSORT, NULL, &found);
  free(pattern);
  return found;
}

static bool has_gpu_open(pid_t process) {
  static const char *const devices[] = {"/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg",
                                        "/dev/accel"};
  glob_t files = entries_of(process, "fd");
  bool has = false;
  for (size_t i = 0; i < files.gl_pathc; i++) {
    char name[32] = "";
    if (readlink(files.gl_pathv[i], name, sizeof name - 1) < 0) continue;
    for (int device = 0; device < KD_COUNT(devices); device++)
      has |= strncmp(name, devices[device], strlen(devices[device])) == 0;
  }
  globfree(&files);
  return has;
}

static void add_holdings(pid_t process, kd_holdings *all) {
  char *folder = kd_format("/proc/%d", (int)process);
  all->bytes += fmax(0, 1024 * number_from(folder, "status", "VmRSS", 0));
  all->has_gpu |= has_gpu_open(process);
  free(folder);
  glob_t threads = entries_of(process, "task");
  int busy = 0;
  for (size_t i = 0; i < threads.gl_pathc; i++) {
    const char *thread = threads.gl_pathv[i];
    busy += number_from(thread, "schedstat", "", 0) > 1e6; /* nanoseconds */
    for (int nth = 0; number_from(thread, "children", "", nth) > 0; nth++)
      add_holdings((pid_t)number_from(thread, "children", "", nth), all);
  }
  globfree(&threads);
  all->busy_threads = (int)kd_max(all->busy_threads, busy);
}

kd_holdings kd_holdings_of(pid_t process) {
  kd_holdings all = {.busy_threads = 1};
  add_holdings(process, &all);
  return all;
}
