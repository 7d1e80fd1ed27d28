/* A vast input is mostly pages that nothing has touched, and that hold zeros. Moving only the
 * others costs a hundredth of moving all. */
#ifndef KD_PYTHON_PAGES_H
#define KD_PYTHON_PAGES_H

#include <stdint.h>

typedef void kd_transfer(char *original, char *shared, int64_t bytes);

/* In both, `original` is private anonymous memory, and `shared` has the same place within a page of
 * a shared mapping, whose pages in that range hold nothing else. */

/* Clears the copy, and calls `how` for each page of the original that was ever touched. */
void kd_send_pages(char *original, char *shared, int64_t bytes, kd_transfer *how);

/* Calls `how` for the same pages, and brings back any other that no longer holds zeros. */
void kd_fetch_pages(char *original, char *shared, int64_t bytes, kd_transfer *how);

#endif
