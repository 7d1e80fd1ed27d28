/* A tensor's memory as a target gets it: between guard pages, with junk around it and in its gaps.
 * One buffer of each operand may be open at a time. */
#ifndef KD_WORKER_BUFFER_H
#define KD_WORKER_BUFFER_H

#include "worker/judge.h"

typedef struct {
  unsigned char *map; /* guards included */
  size_t map_bytes;
  unsigned char *start, *end; /* what may be touched without a fault */
} kd_region;

typedef struct {
  kd_region region;
  bool owns_region;
  kd_operand operand;
  const char *name;
  int64_t size[KD_AXES], stride[KD_AXES], count;
  int rank, bytes; /* of the tensor, and of an element */
  unsigned char *data;
  int64_t extent; /* in bytes */
  bool in_order;  /* elements lie in N, C, spatial order, with no gaps */
  bool has_gaps;
  bool lazy; /* pages come as they are touched, so that gaps hold zeros, not junk */
  bool partly_read;
  uint8_t junk;
} kd_buffer;

/* Sizes and strides as a target sees them, with no data. */
kd_tensor kd_tensor_of(const kd_shape *shape, kd_operand operand);

/* `input` is NULL for an output that is not in place, which is filled with junk: at least, its
 * sample is. Calls kd_on_no_memory if there is no room. */
void kd_buffer_open(kd_buffer *buffer, const kd_shape *shape, kd_operand operand,
                    const kd_rules *rules, uint8_t junk, const kd_values *input,
                    const kd_sample *sample);
void kd_buffer_close(kd_buffer *buffer);

/* After the call, first one of these two, then kd_buffer_strayed. */
/* An element that no longer has its bits, or -1. */
int64_t kd_buffer_changed(kd_buffer *buffer, const kd_values *input);
/* Returns whether the caller must free the values; if not, they last until the buffer closes. */
bool kd_buffer_read(kd_buffer *buffer, kd_dtype dtype, const kd_sample *sample, kd_values *output);
/* An address near the tensor, or in a gap of it, that was written; or NULL. */
const unsigned char *kd_buffer_strayed(const kd_buffer *buffer);

/* "3 elements past the end of y". False if the address is not near this buffer. */
bool kd_buffer_describe(const kd_buffer *buffer, const void *address, char *text, size_t size);

/* While a target fills an output of many GiB, gives back its pages away from the sample. */
void kd_buffer_thin(const kd_buffer *buffer, const kd_sample *sample);
bool kd_buffer_needs_thinning(const kd_buffer *buffer);

#endif
