/* Whole files, and where kerndiff's own are. */
#ifndef KD_BASE_FILES_H
#define KD_BASE_FILES_H

#include "base/base.h"

/* The folder that holds targets/ and include/: the program's own, or once it is installed
 * ../lib/kerndiff from there. */
const char *kd_home(void);
/* The running program's path. */
const char *kd_program(void);

bool kd_ends_with(const char *text, const char *ending);
/* The folder that a path is in, with a slash at its end, for the caller to free. */
char *kd_folder_of(const char *path);
bool kd_is_folder(const char *path);
/* With its parents. */
bool kd_make_folder(const char *path, kd_error *error);
/* The paths in a folder that have this ending, sorted, with NULL after the last. A folder that is
 * not there has none. */
char **kd_list_folder(const char *path, const char *ending);
void kd_free_list(char **list);

#define KD_DRAFT ".kerndiff-draft" /* the ending of a file that is being written */

/* Afterwards the path holds all of the bytes or, on any failure, what it held before. A device or a
 * pipe is simply written. */
bool kd_write_file(const char *path, const void *bytes, size_t length, kd_error *error);

#endif
