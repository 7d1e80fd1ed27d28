/* The store of findings: a folder whose findings/HASH.case.gz files each hold one case.
 * Files are written atomically and named by their text, so runs may share a corpus. */
#ifndef KD_CORPUS_CORPUS_H
#define KD_CORPUS_CORPUS_H

#include "case/text.h"

#define KD_DEFAULT_CORPUS "kerndiff-corpus"

/* A file's bytes, unpacked if it is gzip, with a NUL after them; the caller frees them. "-" is the
 * standard input. More than KD_MAX_TEXT bytes are refused. */
bool kd_read_packed(const char *path, char **bytes, size_t *length, kd_error *error);
/* Packs the bytes with gzip, and makes the file's folder if need be. */
bool kd_write_packed(const char *path, const void *bytes, size_t length, kd_error *error);

/* A case file, packed or not, that holds at least one case. `override` may be NULL. */
bool kd_read_cases(const char *path, const kd_profile *override, kd_file *file, kd_error *error);
/* The same, and it must say which finding it is. If `text` is not NULL it gets the file's text, for
 * the caller to free. */
bool kd_read_finding(const char *path, kd_file *file, char **text, kd_error *error);

/* The paths of a corpus's findings, sorted; kd_free_list frees them. */
char **kd_corpus_findings(const char *corpus);

/* The text of a stored finding, for the caller to free. `rules` may be NULL. */
char *kd_finding_text(const char *kind, const char *target, const char *call, const char *rules,
                      const kd_sequence *sequence);
/* Gives the file's path, for the caller to free, and a stamp that is 0 unless the file had to be
 * made. One that was there is claimed. */
bool kd_corpus_store(const char *corpus, const char *text, char **path, int64_t *stamp,
                     kd_error *error);
/* Removes a file that kd_corpus_store made, unless another run has come to rely on it. */
void kd_corpus_withdraw(const char *path, int64_t stamp);
/* Keeps a file from being withdrawn. False if it is too late. */
bool kd_corpus_claim(const char *path);

/* Where the fuzzer's inputs for a target are cached, for the caller to free. */
char *kd_corpus_cache_path(const char *corpus, const char *target);
/* Removes the cached inputs and what killed runs left half written, and never a finding. */
bool kd_corpus_prune(const char *corpus, int *removed, kd_error *error);

#endif
