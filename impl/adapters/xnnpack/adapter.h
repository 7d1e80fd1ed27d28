/* What the families of XNNPACK's operators share. Outputs are not clamped, and 8-bit values have
 * scale 1. */
#ifndef XNNPACK_ADAPTER_H
#define XNNPACK_ADAPTER_H

#include <math.h>
#include <xnnpack.h>

#include "../../calls.h"

enum { HEIGHT, WIDTH };

/* The arguments of an operator with a 2-D window. */
typedef struct arguments {
  uint32_t top, right, bottom, left, kernel[2], stride[2], dilation[2], flags;
  size_t images, channels, height, width;
} arguments;

#define PADS_AND_KERNEL(a) (a).top, (a).right, (a).bottom, (a).left, BOTH((a).kernel)
#define BOTH(pair) (pair)[HEIGHT], (pair)[WIDTH]
#define TENSORS(a, call) (a).images, (a).height, (a).width, (call)->x.data, (call)->y.data

arguments arguments_of(const kd_call *call);
/* What an operator with a 2-D window lacks for the call, or NULL. */
const char *window_not_offered(const kd_call *call);

/* Creates an operator, and points it at the call's tensors. */
typedef enum xnn_status preparation(const kd_call *, pthreadpool_t, xnn_operator_t *);

typedef struct family {
  /* NULL where there is no operator for the call's type and layout. */
  preparation *(*find)(const kd_call *call);
  /* What else that operator lacks for the call, or NULL. */
  const char *(*not_offered)(const kd_call *call);
  /* Optional: puts the results in the checker's form. */
  void (*finish)(const kd_call *call);
} family;

extern const family pooling_family, global_family, conv_family, pad_family;

enum xnn_status prepare_formula(const kd_named_call *call, xnn_operator_t *op);

#endif
