#include "worker/buffer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLACK = 512, GUARD = 1 << 22, KEPT_CLASSES = 9 };
#define LAZY_BYTES ((int64_t)1 << 29)
#define THIN_BYTES ((int64_t)1 << 30)
#define HUGE_GUARD ((size_t)1 << 35) /* where a 32-bit offset that wraps would land */

static size_t page_size(void) {
  static size_t size;
  if (!size) size = (size_t)sysconf(_SC_PAGESIZE);
  return size;
}

static kd_region map_region(size_t pages, size_t guard) {
  const size_t bytes = pages * page_size();
  kd_region region = {.map_bytes = bytes + 2 * guard};
  region.map =
      mmap(NULL, region.map_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (region.map == MAP_FAILED) kd_on_no_memory();
  region.start = region.map + guard;
  region.end = region.start + bytes;
  if (mprotect(region.start, bytes, PROT_READ | PROT_WRITE) != 0) kd_on_no_memory();
  return region;
}

/* Small regions are mapped once, in powers of two, because mapping costs more than most calls. */
static void find_region(kd_buffer *buffer, size_t bytes) {
  static kd_region kept[KD_OPERANDS][KEPT_CLASSES];
  const size_t pages = (bytes + page_size() - 1) / page_size();
  int class = 0;
  while (class < KEPT_CLASSES && (size_t)1 << class < pages) class ++;
  buffer->owns_region = class == KEPT_CLASSES || buffer->lazy;
  if (buffer->owns_region) {
    const size_t guard = (int64_t)bytes > LAZY_BYTES ? HUGE_GUARD : GUARD + 2 * pages * page_size();
    buffer->region = map_region(pages, guard);
    madvise(buffer->region.start, pages * page_size(),
            buffer->lazy ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    return;
  }
  kd_region *region = &kept[buffer->operand][class];
  if (!region->map) *region = map_region((size_t)1 << class, GUARD);
  buffer->region = *region;
}

kd_tensor kd_tensor_of(const kd_shape *shape, kd_operand operand) {
  kd_tensor tensor = {.dtype = kd_operand_dtype(shape, operand),
                      .rank = kd_operand_axes(shape, operand)};
  kd_sizes_and_strides(shape, operand, tensor.size, tensor.stride);
  return tensor;
}

static unsigned char *address_of(const kd_buffer *buffer, int64_t element) {
  int64_t at[KD_AXES], offset = 0;
  kd_unravel(buffer->size, element, at);
  for (int axis = 0; axis < KD_AXES; axis++) offset += at[axis] * buffer->stride[axis];
  return buffer->data + offset * buffer->bytes;
}

/* What to do with each element, and its like in a packed array. */
typedef enum { FILL, WRITE, READ, COMPARE } pass;

/* FILL repeats the one element that `packed` has. Gives the first that differs, or -1. */
KD_INLINE int64_t walk_as(const kd_buffer *buffer, pass what, int bytes, unsigned char *packed) {
  int inner = buffer->rank - 1;
  while (inner > 0 && buffer->size[inner] == 1) inner--;
  const int64_t length = buffer->size[inner], step = buffer->stride[inner] * bytes;
  const bool small = buffer->count <= KD_DENSE_ELEMENTS; /* else zeros are left to cost no memory */
  int64_t at[KD_AXES] = {0};
  unsigned char *row = buffer->data;
  for (int64_t first = 0, count = buffer->count; first < count; first += length) {
    for (int64_t i = 0; i < length; i++) {
      unsigned char *own = row + i * step, *like = packed + (what == FILL ? 0 : first + i) * bytes;
      const uint64_t bits = kd_load(what <= WRITE ? like : own, bytes);
      if (what <= WRITE) kd_store(own, bytes, bits);
      if (what == READ && (small || bits)) kd_store(like, bytes, bits);
      if (what == COMPARE && bits != kd_load(like, bytes)) return first + i;
    }
    for (int axis = inner - 1; axis >= 0; axis--) {
      if (++at[axis] < buffer->size[axis]) {
        row += buffer->stride[axis] * bytes;
        break;
      }
      row -= (at[axis] - 1) * buffer->stride[axis] * bytes;
      at[axis] = 0;
    }
  }
  return -1;
}

/* Walks a tensor's elements in N, C, spatial order. */
KD_INLINE int64_t walk(const kd_buffer *buffer, pass what, void *packed) {
  switch (buffer->bytes) {
  case 1: return walk_as(buffer, what, 1, packed);
  case 2: return walk_as(buffer, what, 2, packed);
  case 4: return walk_as(buffer, what, 4, packed);
  default: return walk_as(buffer, what, 8, packed);
  }
}

/* Sets every element, or with a list only those, to a byte repeated. */
static void fill(const kd_buffer *buffer, const int64_t *elements, int64_t count, uint64_t bits) {
  for (int64_t slot = 0; elements && slot < count; slot++)
    kd_store(address_of(buffer, elements[slot]), buffer->bytes, bits);
  if (!elements) walk(buffer, FILL, &bits);
}

static void write_input(const kd_buffer *buffer, const kd_values *input) {
  if (input->sparse) {
    for (int64_t slot = 0; slot < input->stored; slot++)
      kd_store(address_of(buffer, input->element[slot]), buffer->bytes,
               kd_stored_bits(input, slot));
  } else if (buffer->in_order) {
    memcpy(buffer->data, input->data, buffer->extent);
  } else {
    walk(buffer, WRITE, input->data);
  }
}

static unsigned char *slack_start(const kd_buffer *buffer) {
  return buffer->data - kd_min(SLACK, buffer->data - buffer->region.start);
}

static unsigned char *slack_end(const kd_buffer *buffer) {
  unsigned char *end = buffer->data + buffer->extent;
  return end + kd_min(SLACK, buffer->region.end - end);
}

/* Even for no bytes, memset is slow to pass over a guard page. */
static void put_junk(const kd_buffer *buffer, unsigned char *from, const unsigned char *to) {
  if (from < to) memset(from, buffer->junk, to - from);
}

static void measure(kd_buffer *buffer, const kd_shape *shape) {
  kd_sizes_and_strides(shape, buffer->operand, buffer->size, buffer->stride);
  buffer->rank = kd_operand_axes(shape, buffer->operand);
  buffer->bytes = kd_dtypes[kd_operand_dtype(shape, buffer->operand)].bytes;
  buffer->count = buffer->extent = 1;
  buffer->in_order = true;
  for (int axis = buffer->rank - 1; axis >= 0; axis--) {
    buffer->in_order &= buffer->size[axis] == 1 || buffer->stride[axis] == buffer->count;
    buffer->count *= buffer->size[axis];
    buffer->extent += (buffer->size[axis] - 1) * buffer->stride[axis];
  }
  buffer->extent = buffer->count ? buffer->extent * buffer->bytes : 0;
  buffer->has_gaps = shape->layout == KD_STRIDED && !buffer->in_order;
}

void kd_buffer_open(kd_buffer *buffer, const kd_shape *shape, kd_operand operand,
                    const kd_rules *rules, uint8_t junk, const kd_values *input,
                    const kd_sample *sample) {
  *buffer =
      (kd_buffer){.operand = operand, .name = kd_operand_name(shape->op, operand), .junk = junk};
  measure(buffer, shape);
  buffer->lazy = buffer->extent > (buffer->has_gaps ? LAZY_BYTES / 32 : LAZY_BYTES) ||
                 (input && input->sparse);
  buffer->partly_read = buffer->lazy && !input && sample->elements;

  const int64_t align = kd_max(buffer->bytes, rules->of[KD_ALIGN]);
  const int place = shape->storage[operand].place;
  const int64_t before = kd_ceil_divide(kd_max(place, 0) * buffer->bytes, align) * align;
  const int64_t reach = buffer->extent + rules->of[KD_OVERREAD];
  const int64_t rounded = kd_ceil_divide(reach, align) * align;
  find_region(buffer, kd_max(1, before + rounded));
  buffer->data = place == KD_AT_END ? buffer->region.end - rounded : buffer->region.start + before;

  unsigned char *end = buffer->data + buffer->extent;
  const bool all_junk = !buffer->lazy && (!input || buffer->has_gaps);
  put_junk(buffer, slack_start(buffer), all_junk ? slack_end(buffer) : buffer->data);
  if (!all_junk) put_junk(buffer, end, slack_end(buffer));
  if (input)
    write_input(buffer, input);
  else if (buffer->lazy)
    fill(buffer, sample->elements, sample->count, kd_junk_bits(junk));
}

void kd_buffer_close(kd_buffer *buffer) {
  if (buffer->owns_region) munmap(buffer->region.map, buffer->region.map_bytes);
  buffer->region = (kd_region){0};
}

static const unsigned char *find_other(const unsigned char *from, const unsigned char *to,
                                       uint8_t byte) {
  if (from >= to || (*from == byte && memcmp(from, from + 1, to - from - 1) == 0)) return NULL;
  while (*from == byte) from++;
  return from;
}

/* Looks only at pages that were touched. */
static const unsigned char *find_nonzero(const kd_buffer *buffer) {
  enum { BATCH = 4096 };
  const size_t page = page_size();
  unsigned char resident[BATCH], *end = buffer->data + buffer->extent;
  for (unsigned char *batch = buffer->region.start; batch < end; batch += BATCH * page) {
    const size_t pages = (size_t)kd_min(BATCH, (buffer->region.end - batch) / (int64_t)page);
    if (mincore(batch, pages * page, resident) != 0) memset(resident, 1, pages);
    for (size_t i = 0; i < pages; i++) {
      const unsigned char *from = batch + i * page, *to = from + page, *found = NULL;
      if (resident[i] & 1)
        found = find_other(from < buffer->data ? buffer->data : from, to < end ? to : end, 0);
      if (found) return found;
    }
  }
  return NULL;
}

/* Makes the elements look like the gaps, so that kd_buffer_strayed can scan both as one. */
static void erase(const kd_buffer *buffer, const int64_t *elements, int64_t count) {
  fill(buffer, elements, count, buffer->lazy ? 0 : kd_junk_bits(buffer->junk));
}

static int64_t sparse_changed(const kd_buffer *buffer, const kd_values *input) {
  for (int64_t slot = 0; slot < input->stored; slot++)
    if (kd_load(address_of(buffer, input->element[slot]), buffer->bytes) !=
        kd_stored_bits(input, slot))
      return input->element[slot];
  erase(buffer, input->element, input->stored);
  const unsigned char *written = buffer->has_gaps ? NULL : find_nonzero(buffer);
  if (!written) return -1;
  int64_t at[KD_AXES];
  for (int axis = 0; axis < KD_AXES; axis++)
    at[axis] = (written - buffer->data) / buffer->bytes / buffer->stride[axis] % buffer->size[axis];
  return kd_ravel(buffer->size, at);
}

int64_t kd_buffer_changed(kd_buffer *buffer, const kd_values *input) {
  int64_t changed;
  if (input->sparse) {
    changed = sparse_changed(buffer, input);
    buffer->partly_read = changed >= 0;
    return changed;
  }
  if (buffer->in_order && memcmp(buffer->data, input->data, buffer->extent) == 0) return -1;
  changed = walk(buffer, COMPARE, input->data);
  if (buffer->has_gaps) erase(buffer, NULL, 0);
  return changed;
}

bool kd_buffer_read(kd_buffer *buffer, kd_dtype dtype, const kd_sample *sample, kd_values *output) {
  const int bytes = buffer->bytes;
  if (buffer->in_order && !buffer->partly_read) {
    *output = (kd_values){dtype, false, buffer->count, buffer->count, 0, buffer->data, NULL};
    return false;
  }
  kd_values_init(output, dtype, buffer->count, buffer->partly_read);
  if (buffer->partly_read) {
    for (int64_t i = 0; i < sample->count; i++)
      kd_set_bits(output, sample->elements[i],
                  kd_load(address_of(buffer, sample->elements[i]), bytes));
    return true;
  }
  walk(buffer, READ, output->data);
  if (buffer->has_gaps) erase(buffer, NULL, 0);
  return true;
}

const unsigned char *kd_buffer_strayed(const kd_buffer *buffer) {
  const unsigned char *end = buffer->data + buffer->extent;
  const unsigned char *found = find_other(end, slack_end(buffer), buffer->junk);
  if (!found) found = find_other(slack_start(buffer), buffer->data, buffer->junk);
  if (found || !buffer->has_gaps || buffer->partly_read) return found;
  return buffer->lazy ? find_nonzero(buffer) : find_other(buffer->data, end, buffer->junk);
}

bool kd_buffer_describe(const kd_buffer *buffer, const void *address, char *text, size_t size) {
  if ((uintptr_t)address - (uintptr_t)buffer->region.map >= buffer->region.map_bytes) return false;
  const char *name = buffer->name;
  const int64_t offset =
      kd_floor_divide((const unsigned char *)address - buffer->data, buffer->bytes);
  const int64_t past = offset - buffer->extent / buffer->bytes + 1;
  const int64_t distance = offset < 0 ? -offset : past;
  if (distance > 0)
    snprintf(text, size, "%" PRId64 " element%s %s of %s", distance, distance == 1 ? "" : "s",
             offset < 0 ? "before the start" : "past the end", name);
  else
    snprintf(text, size, "at offset %" PRId64 " of %s, in a gap between its elements", offset,
             name);
  return true;
}

bool kd_buffer_needs_thinning(const kd_buffer *buffer) {
  return buffer->partly_read && buffer->count * buffer->bytes > THIN_BYTES;
}

void kd_buffer_thin(const kd_buffer *buffer, const kd_sample *sample) {
  const int64_t page = (int64_t)page_size();
  int64_t *kept = kd_allocate(sample->count + 2, sizeof *kept);
  kept[0] = buffer->data - buffer->region.start;
  kept[1] = kept[0] + buffer->extent - 1;
  for (int64_t i = 0; i < sample->count; i++)
    kept[i + 2] = address_of(buffer, sample->elements[i]) - buffer->region.start;
  kd_sort(kept, sample->count + 2);
  for (int64_t i = 0; i <= sample->count; i++) {
    const int64_t from = kept[i] / page + 1, to = kept[i + 1] / page;
    if (from < to) madvise(buffer->region.start + from * page, (to - from) * page, MADV_DONTNEED);
  }
  free(kept);
}
