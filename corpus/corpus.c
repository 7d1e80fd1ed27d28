#include "corpus/corpus.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"

static bool read_text(const char *path, const kd_profile *override, kd_file *file, char **text,
                      kd_error *error) {
  size_t length;
  *file = (kd_file){0};
  if (!kd_read_packed(path, text, &length, error) ||
      !kd_parse_file_under(override ? override : &(kd_profile){0}, path, *text, length, file,
                           error))
    return false;
  if (file->count) return true;
  kd_file_free(file);
  return kd_fail(error, "%s: it holds no case", path);
}

bool kd_read_cases(const char *path, const kd_profile *override, kd_file *file, kd_error *error) {
  char *text;
  const bool fine = read_text(path, override, file, &text, error);
  free(text);
  return fine;
}

bool kd_read_finding(const char *path, kd_file *file, char **text, kd_error *error) {
  char *own;
  bool fine = read_text(path, NULL, file, &own, error);
  if (fine && !file->kind) {
    kd_file_free(file);
    fine = kd_fail(error, "%s: it is damaged: it has no `finding` line", path);
  }
  if (fine && text)
    *text = own;
  else
    free(own);
  return fine;
}

static char *path_in(const char *corpus, const char *rest) {
  return kd_format("%s%s%s", corpus, kd_ends_with(corpus, "/") ? "" : "/", rest);
}

char **kd_corpus_findings(const char *corpus) {
  char *folder = path_in(corpus, "findings"), **paths = kd_list_folder(folder, ".case.gz");
  free(folder);
  return paths;
}

char *kd_finding_text(const char *kind, const char *target, const char *call, const char *rules,
                      const kd_sequence *sequence) {
  char *text;
  size_t length;
  FILE *out = kd_open_text(&text, &length);
  fprintf(out, "format %d\nfinding kind=%s target=", KD_FORMAT, kind);
  kd_print_quoted(out, target);
  if (call) fputs(" call=", out);
  if (call) kd_print_quoted(out, call);
  if (rules) fprintf(out, " rules=\"%s\"", rules);
  fputc('\n', out);
  kd_print_sequence(out, sequence);
  fclose(out);
  return text;
}

static char *hashed_path(const char *corpus, const char *folder, const char *text,
                         const char *ending) {
  char name[64];
  snprintf(name, sizeof name, "%s/%016llx%s", folder,
           (unsigned long long)kd_hash(0, text, strlen(text)), ending);
  return path_in(corpus, name);
}

/* A file's stamp is its time, which a claim changes. */
static int64_t stamp_of(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0) return 0;
  return ((int64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec) | 1;
}

/* Keeps storing, claiming and withdrawing apart until it is closed. Where the file system has no
 * locks they go on without, since nothing but a finding that was bettered is at stake. */
static int lock_folder_of(const char *path) {
  char *folder = kd_folder_of(path);
  kd_error ignored;
  kd_make_folder(folder, &ignored);
  const int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  TEMP_FAILURE_RETRY(flock(lock, LOCK_EX));
  free(folder);
  return lock;
}

static bool claim(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0) return false;
  const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {status.st_mtim.tv_sec - 1, 0}};
  /* Only a file's owner may choose its time; others may set it to the present. */
  if (utimensat(AT_FDCWD, path, times, 0) != 0) utimensat(AT_FDCWD, path, NULL, 0);
  return true;
}

bool kd_corpus_claim(const char *path) {
  const int lock = lock_folder_of(path);
  const bool there = claim(path);
  close(lock);
  return there;
}

void kd_corpus_withdraw(const char *path, int64_t stamp) {
  const int lock = lock_folder_of(path);
  if (stamp_of(path) == stamp) unlink(path);
  close(lock);
}

bool kd_corpus_store(const char *corpus, const char *text, char **path, int64_t *stamp,
                     kd_error *error) {
  *path = hashed_path(corpus, "findings", text, ".case.gz");
  char *old;
  size_t length;
  kd_error ignored;
  const int lock = lock_folder_of(*path);
  const bool there =
      kd_read_packed(*path, &old, &length, &ignored) && strcmp(old, text) == 0 && claim(*path);
  const bool fine = there || kd_write_packed(*path, text, strlen(text), error);
  *stamp = there || !fine ? 0 : stamp_of(*path);
  close(lock);
  free(old);
  if (fine) return true;
  free(*path);
  *path = NULL;
  return false;
}

char *kd_corpus_cache_path(const char *corpus, const char *target) {
  return hashed_path(corpus, "inputs", target, ".gz");
}

/* A draft that is not yet this old may be one that another run is still writing. */
enum { STALE_SECONDS = 60 };

static bool remove_files(char **paths, int age, int *removed, kd_error *error) {
  bool fine = true;
  for (char **path = paths; *path && fine; path++) {
    struct stat status;
    if (stat(*path, &status) != 0 || (age && time(NULL) - status.st_mtime < age)) continue;
    fine = unlink(*path) == 0 || errno == ENOENT ||
           kd_fail_as(error, KD_OWN_FAILURE, "cannot remove %s: %s", *path, strerror(errno));
    *removed += fine;
  }
  kd_free_list(paths);
  return fine;
}

bool kd_corpus_prune(const char *corpus, int *removed, kd_error *error) {
  char *inputs = path_in(corpus, "inputs"), *findings = path_in(corpus, "findings");
  *removed = 0;
  const bool fine = remove_files(kd_list_folder(inputs, ".gz"), 0, removed, error) &&
                    remove_files(kd_list_folder(inputs, KD_DRAFT), STALE_SECONDS, removed, error) &&
                    remove_files(kd_list_folder(findings, KD_DRAFT), STALE_SECONDS, removed, error);
  free(inputs);
  free(findings);
  return fine;
}
