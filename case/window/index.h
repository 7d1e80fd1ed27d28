/* Between a cell and the number that names it under each value of the `index` convention. */
#ifndef KD_CASE_WINDOW_INDEX_H
#define KD_CASE_WINDOW_INDEX_H

#include "case/profile.h"
#include "case/window/window.h"

/* Both use the first value in `convention`. */

/* `cell` lies in the window, or is -1, which stays -1. */
int64_t kd_index_of_cell(const kd_frame *frame, uint32_t convention, int64_t cell);
/* A cell of the window's own plane, though perhaps not of the window; or -1 if it names none. */
int64_t kd_cell_of_index(const kd_frame *frame, uint32_t convention, int64_t index);

#endif
