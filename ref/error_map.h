/* Where the wrong elements of one output lie. Its last axis runs across, the one before it down,
 * and the others through the planes. A long one is cut into bins of equal length. */
#ifndef KD_REF_ERROR_MAP_H
#define KD_REF_ERROR_MAP_H

#include "case/shape.h"

enum { KD_MAP_PLANES = 8, KD_MAP_ROWS = 40, KD_MAP_COLUMNS = 130 };

typedef struct {
  int64_t length, bin; /* in elements */
} kd_map_axis;

/* It holds no pointers. */
typedef struct {
  kd_operand operand;
  kd_map_axis planes, rows, columns;
  int64_t wrong_count; /* 0 if there is no map */
  uint32_t wrong[KD_MAP_PLANES][KD_MAP_ROWS][KD_MAP_COLUMNS];
} kd_error_map;

static inline int kd_bins_of(kd_map_axis axis) {
  return (int)kd_ceil_divide(axis.length, axis.bin);
}
/* The last may be shorter than the others. */
static inline int64_t kd_bin_length(kd_map_axis axis, int bin) {
  return kd_min(axis.bin, axis.length - bin * axis.bin);
}

/* The output must not be empty. */
static inline void kd_start_map(kd_error_map *map, const kd_shape *shape, kd_operand operand) {
  int64_t size[KD_AXES];
  kd_operand_sizes(shape, operand, size);
  const int axes = kd_operand_axes(shape, operand);
  const int64_t columns = axes > 0 ? size[axes - 1] : 1, rows = axes > 1 ? size[axes - 2] : 1;
  const int64_t planes = kd_operand_count(shape, operand) / rows / columns;
  *map = (kd_error_map){operand,
                        {planes, kd_ceil_divide(planes, KD_MAP_PLANES)},
                        {rows, kd_ceil_divide(rows, KD_MAP_ROWS)},
                        {columns, kd_ceil_divide(columns, KD_MAP_COLUMNS)},
                        .wrong_count = 0};
}

static inline void kd_mark_wrong(kd_error_map *map, int64_t element) {
  const int64_t row = element / map->columns.length;
  map->wrong[row / map->rows.length / map->planes.bin][row % map->rows.length / map->rows.bin]
            [element % map->columns.length / map->columns.bin]++;
  map->wrong_count++;
}

#endif
