#include "report/pictures.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/escape.h"
#include "case/text.h"

/* The class of a bin: none of its elements is wrong, some are, or all. */
static const char *class_of(const kd_error_map *map, int plane, int row, int column) {
  const int64_t wrong = map->wrong[plane][row][column];
  const int64_t all = kd_bin_length(map->planes, plane) * kd_bin_length(map->rows, row) *
                      kd_bin_length(map->columns, column);
  return wrong == 0 ? NULL : wrong < all ? "some" : "all";
}

/* "y[0,2,:,:]" */
static void print_plane_name(FILE *out, const kd_extent *extent, int64_t plane) {
  const kd_error_map *map = &extent->map;
  const int axes = kd_operand_axes(&extent->shape, map->operand);
  int64_t size[KD_AXES], at[KD_AXES];
  kd_operand_sizes(&extent->shape, map->operand, size);
  kd_unravel(size, plane * map->rows.length * map->columns.length, at);
  kd_print_markup(out, kd_operand_name(extent->shape.op, map->operand));
  for (int axis = 0; axis < axes; axis++) {
    fputc(axis ? ',' : '[', out);
    if (axis < axes - 2)
      fprintf(out, "%" PRId64, at[axis]);
    else
      fprintf(out, "0:%" PRId64, size[axis]);
  }
  if (axes) fputc(']', out);
}

static void print_plane(FILE *out, const kd_extent *extent, int plane) {
  enum { CELL_PIXELS = 12 };
  const kd_error_map *map = &extent->map;
  const int rows = kd_bins_of(map->rows), columns = kd_bins_of(map->columns);
  const int64_t first = plane * map->planes.bin, count = kd_bin_length(map->planes, plane);
  fprintf(out,
          "<figure><svg role=\"img\" aria-label=\"wrong elements\" viewBox=\"0 0 %d %d\" "
          "width=\"%d\">",
          columns, rows, columns * CELL_PIXELS);
  for (int row = 0; row < rows; row++)
    for (int column = 0, end; column < columns; column = end) {
      const char *class = class_of(map, plane, row, column);
      for (end = column + 1; end < columns && class_of(map, plane, row, end) == class;) end++;
      if (class)
        fprintf(out, "<rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"1\"/>", class,
                column, row, end - column);
    }
  fputs("<path d=\"", out);
  for (int row = 1; row < rows; row++) fprintf(out, "M0 %dh%d", row, columns);
  for (int column = 1; column < columns; column++) fprintf(out, "M%d 0v%d", column, rows);
  fputs("\"/></svg><figcaption>", out);
  print_plane_name(out, extent, first);
  if (count > 1) fputs(" to ", out);
  if (count > 1) print_plane_name(out, extent, first + count - 1);
  fputs("</figcaption></figure>", out);
}

static void print_map(FILE *out, const kd_extent *extent) {
  const kd_error_map *map = &extent->map;
  const int64_t elements = kd_operand_count(&extent->shape, map->operand);
  const int64_t in_square = map->planes.bin * map->rows.bin * map->columns.bin;
  if (elements == 1) return;
  char *call = KD_PRINTED(kd_print_shape, &extent->shape);
  fprintf(out, "<h4>Where it is wrong</h4><p>%" PRId64 " of %" PRId64 " elements, in <code>",
          map->wrong_count, elements);
  kd_print_markup(out, call);
  fputs("</code>.", out);
  if (in_square > 1)
    fprintf(out, " A square holds up to %" PRId64 ", and is pale if only some are wrong.",
            in_square);
  fputs("</p><div class=\"map\">", out);
  for (int plane = 0; plane < kd_bins_of(map->planes); plane++) print_plane(out, extent, plane);
  fputs("</div>\n", out);
  free(call);
}

static void print_sweep(FILE *out, const kd_sweep *sweep) {
  int failures = 0;
  for (int i = 0; i < sweep->count; i++) failures += sweep->tried[i].failure != KD_KINDS;
  fputs("<div><dt>", out);
  kd_print_markup(out, sweep->name);
  fputs("</dt><dd>", out);
  if (failures == sweep->count)
    fprintf(out, "fails at all %d lengths tried, from %" PRId64 " to %" PRId64, failures,
            sweep->tried[0].length, sweep->tried[failures - 1].length);
  for (int i = 0; i < sweep->count && failures < sweep->count; i++) {
    const kd_kind failure = sweep->tried[i].failure;
    const char *tag = failure == KD_KINDS ? "span" : "mark";
    fprintf(out, "<%s title=\"%s\">%" PRId64 "</%s> ", tag,
            failure == KD_KINDS ? "passes" : kd_kind_names[failure], sweep->tried[i].length, tag);
  }
  fputs("</dd></div>\n", out);
}

void kd_print_pictures(FILE *out, const kd_finding *finding) {
  const kd_extent *extent = finding->extent;
  if (!extent) return;
  if (extent->has_map) print_map(out, extent);
  if (!extent->sweep_count) return;
  fputs("<h4>Which sizes fail</h4><p>The case with one size changed. The lengths that fail are "
        "filled.</p><dl class=\"sweeps\">",
        out);
  for (int i = 0; i < extent->sweep_count; i++) print_sweep(out, &extent->sweeps[i]);
  fputs("</dl>\n", out);
}
