#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

const char *kd_program(void) {
  static char path[PATH_MAX];
  if (!path[0] && readlink("/proc/self/exe", path, sizeof path - 1) < 0) return "./kerndiff";
  return path;
}

const char *kd_home(void) {
  static char *home;
  if (home) return home;
  const char *program = kd_program();
  const int folder = (int)(strrchr(program, '/') - program);
  char *targets = kd_format("%.*s/targets", folder, program);
  home = kd_format("%.*s%s", folder, program, kd_is_folder(targets) ? "" : "/../lib/kerndiff");
  free(targets);
  return home;
}

bool kd_ends_with(const char *text, const char *ending) {
  const size_t length = strlen(text), tail = strlen(ending);
  return length >= tail && strcasecmp(text + length - tail, ending) == 0;
}

char *kd_folder_of(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? kd_format("%.*s", (int)(slash + 1 - path), path) : kd_format("./");
}

bool kd_is_folder(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* A path that cannot be used is the user's mistake; a disk that is full or failing is not. */
static bool cannot(const char *verb, const char *path, int cause, kd_error *error) {
  const bool mistaken = cause == ENOENT || cause == ENOTDIR || cause == EISDIR || cause == EEXIST ||
                        cause == EACCES || cause == ENAMETOOLONG;
  return kd_fail_as(error, mistaken ? KD_BAD_INPUT : KD_OWN_FAILURE, "cannot %s %s: %s", verb, path,
                    strerror(cause));
}

bool kd_make_folder(const char *path, kd_error *error) {
  int cause = 0;
  for (const char *end = path; *end && !cause;) {
    end += 1 + strcspn(end + 1, "/");
    char *part = kd_format("%.*s", (int)(end - path), path);
    if (mkdir(part, 0777) != 0) cause = errno == EEXIST ? ENOTDIR : errno;
    if (kd_is_folder(part)) cause = 0;
    free(part);
  }
  return !cause || cannot("make the folder", path, cause, error);
}

static int compare_names(const void *a, const void *b) {
  return strcmp(*(char *const *)a, *(char *const *)b);
}

char **kd_list_folder(const char *path, const char *ending) {
  char **list = kd_allocate(2, sizeof *list);
  size_t count = 0;
  DIR *folder = opendir(path);
  for (const struct dirent *entry; folder && (entry = readdir(folder));) {
    if (!kd_ends_with(entry->d_name, ending)) continue;
    list[count++] = kd_format("%s/%s", path, entry->d_name);
    if ((count & (count - 1)) == 0) list = kd_reallocate(list, 2 * count + 1, sizeof *list);
  }
  if (folder) closedir(folder);
  list[count] = NULL;
  qsort(list, count, sizeof *list, compare_names);
  return list;
}

void kd_free_list(char **list) {
  for (char **name = list; *name; name++) free(*name);
  free(list);
}

/* Closes the descriptor, and returns 0 or the cause of failure. */
static int write_and_close(int descriptor, const char *bytes, size_t length, bool durable) {
  if (descriptor < 0) return errno;
  int cause = 0;
  for (size_t done = 0; done < length && !cause;) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes + done, length - done));
    cause = written < 0 ? errno : 0;
    done += written < 0 ? 0 : (size_t)written;
  }
  if (!cause && durable && fsync(descriptor) != 0) cause = errno;
  return close(descriptor) != 0 && !cause ? errno : cause;
}

bool kd_write_file(const char *path, const void *bytes, size_t length, kd_error *error) {
  struct stat status;
  int cause;
  if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
    const int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    cause = write_and_close(descriptor, bytes, length, false);
    return !cause || cannot("write", path, cause, error);
  }
  char *folder = kd_folder_of(path);
  char *draft = kd_format("%s.%016llx" KD_DRAFT, folder, (unsigned long long)kd_entropy());
  free(folder);
  cause = write_and_close(open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), bytes, length,
                          true);
  if (!cause && rename(draft, path) != 0) cause = errno;
  if (cause) unlink(draft);
  free(draft);
  return !cause || cannot("write", path, cause, error);
}
