#include "tensors.h"
#include "pages.h"

#include <string.h>
#include <unistd.h>

static const int64_t ELEMENT_SIZE[] = {[KD_F32] = 4, [KD_F64] = 8, [KD_F16] = 2, [KD_BF16] = 2,
                                       [KD_I8] = 1,  [KD_U8] = 1,  [KD_I32] = 4, [KD_I64] = 8};

static const struct {
  const char *name;
  size_t member;
  kd_like like;
  bool is_always_output;
} OPERANDS[] = {
    {"x", offsetof(kd_call, x), KD_LIKE_X, false},
    {"y", offsetof(kd_call, y), KD_LIKE_Y, true},
    {"argmax", offsetof(kd_call, argmax), KD_LIKE_Y, false},
    {"dy", offsetof(kd_call, dy), KD_LIKE_Y, false},
    {"dx", offsetof(kd_call, dx), KD_LIKE_X, true},
    {"w", offsetof(kd_call, w), KD_LIKE_W, false},
    {"bias", offsetof(kd_call, bias), KD_OTHER_SHAPE, false},
    {"dw", offsetof(kd_call, dw), KD_LIKE_W, true},
    {"value", offsetof(kd_call, value), KD_OTHER_SHAPE, false},
};

static int64_t extent_in_elements(const kd_tensor *tensor) {
  int64_t last = 0;
  for (int axis = 0; axis < tensor->rank; axis++) {
    if (tensor->size[axis] == 0) return 0;
    last += (tensor->size[axis] - 1) * tensor->stride[axis];
  }
  return last + 1;
}

/* The copy keeps the original's place within a page, and so its alignment, and lies against the gap
 * on the side where the original is nearer to a guard page. Returns false if it does not fit. */
static bool place(kd_copy *copy, int slot) {
  const int64_t page = getpagesize();
  copy->element_size = ELEMENT_SIZE[copy->tensor->dtype];
  copy->bytes = extent_in_elements(copy->tensor) * copy->element_size;
  const int64_t before = (int64_t)(uintptr_t)copy->tensor->data & (page - 1);
  const int64_t after = -(before + copy->bytes) & (page - 1);
  copy->offset =
      KD_SLOT_OFFSET(slot) + (before < after ? before : KD_SLOT_SIZE - after - copy->bytes);
  return before + copy->bytes + after <= KD_SLOT_SIZE;
}

bool kd_place_tensors(kd_copies *copies, const kd_call *call) {
  static const kd_tensor none;
  copies->count = 0;
  for (int like = 0; like < KD_SHAPES; like++) copies->shapes[like] = &none;
  for (int operand = 0; operand < (int)(sizeof OPERANDS / sizeof *OPERANDS); operand++) {
    const kd_tensor *tensor = (const void *)((const char *)call + OPERANDS[operand].member);
    if (tensor->rank == 0) continue;
    if (copies->count == KD_TENSORS) return false;
    if (OPERANDS[operand].like < KD_SHAPES) copies->shapes[OPERANDS[operand].like] = tensor;
    kd_copy *copy = &copies->of[copies->count];
    copy->tensor = tensor;
    copy->name = OPERANDS[operand].name;
    copy->is_overwritten = OPERANDS[operand].is_always_output && call->layout != KD_STRIDED;
    if (!place(copy, copies->count++)) return false;
  }
  return true;
}

static bool is_dense(const kd_tensor *tensor) {
  int64_t stride = 1;
  for (int axis = tensor->rank - 1; axis >= 0; stride *= tensor->size[axis--])
    if (tensor->stride[axis] != stride) return false;
  return true;
}

bool kd_place_named_tensors(kd_copies *copies, const kd_named_call *call) {
  *copies = (kd_copies){0};
  if (call->tensor_count > KD_TENSORS) return false;
  for (const kd_named_tensor *named = call->tensors; copies->count < call->tensor_count; named++) {
    const bool dense = is_dense(&named->tensor);
    kd_copy *copy = &copies->of[copies->count];
    copy->tensor = &named->tensor;
    copy->name = named->name;
    copy->is_overwritten = !named->is_input && dense;
    copies->has_views |= !dense;
    if (!place(copy, copies->count++)) return false;
  }
  return true;
}

static void send_bytes(char *original, char *shared, int64_t bytes) {
  memcpy(shared, original, bytes);
}

static void fetch_bytes(char *original, char *shared, int64_t bytes) {
  memcpy(original, shared, bytes);
}

static void fetch_changes(char *original, char *shared, int64_t bytes) {
  if (memcmp(original, shared, bytes) != 0) memcpy(original, shared, bytes);
}

/* Gaps travel too, so that a function that reads them gets junk; but not when they are vast. */
static void move(const kd_copy *copy, kd_shared *memory, kd_transfer *how) {
  enum { VAST = 1 << 20, BYTES_FOR_EACH = 256, WORTH_PAGING = 1 << 24 };
  const kd_tensor *tensor = copy->tensor;
  char *original = tensor->data, *shared = (char *)memory + copy->offset;
  int64_t count = 1;
  for (int axis = 0; axis < tensor->rank; axis++) count *= tensor->size[axis];
  if (copy->bytes < VAST || copy->bytes / BYTES_FOR_EACH < count) {
    if (copy->bytes >= WORTH_PAGING && !copy->is_overwritten)
      (how == send_bytes ? kd_send_pages : kd_fetch_pages)(original, shared, copy->bytes, how);
    else if (copy->bytes)
      how(original, shared, copy->bytes);
    return;
  }
  for (int64_t element = 0; element < count; element++) {
    int64_t offset = 0, rest = element;
    for (int axis = tensor->rank - 1; axis >= 0; rest /= tensor->size[axis--])
      offset += rest % tensor->size[axis] * tensor->stride[axis] * copy->element_size;
    how(original + offset, shared + offset, copy->element_size);
  }
}

void kd_send_tensors(const kd_copies *copies, kd_shared *shared) {
  for (const kd_copy *copy = copies->of; copy < copies->of + copies->count; copy++)
    if (!copy->is_overwritten) move(copy, shared, send_bytes);
}

void kd_send_junk(const kd_copies *copies, kd_shared *shared) {
  for (const kd_copy *copy = copies->of; copy < copies->of + copies->count; copy++)
    if (copy->is_overwritten) ((char *)shared)[copy->offset] = *(const char *)copy->tensor->data;
}

void kd_fetch_tensors(const kd_copies *copies, kd_shared *shared, bool has_outputs) {
  for (const kd_copy *copy = copies->of; copy < copies->of + copies->count; copy++)
    if (!copy->is_overwritten)
      move(copy, shared, fetch_changes);
    else if (has_outputs)
      move(copy, shared, fetch_bytes);
}

void kd_repeat_fault(const kd_copies *copies, int64_t offset) {
  for (const kd_copy *copy = copies->of; copy < copies->of + copies->count; copy++) {
    const int64_t distance = offset - copy->offset;
    if (copy->tensor->data && distance >= -KD_GAP_SIZE && distance < copy->bytes + KD_GAP_SIZE)
      (void)*((volatile char *)copy->tensor->data + distance);
  }
}
