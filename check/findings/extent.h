/* How far a finding reaches: where in a tensor its errors lie, and which sizes show it. */
#ifndef KD_CHECK_FINDINGS_EXTENT_H
#define KD_CHECK_FINDINGS_EXTENT_H

#include "check/session.h"
#include "ref/error_map.h"

enum { KD_MOST_LENGTHS = 64 };

/* One size at several lengths, with the others as in the finding's case. A length that the target
 * declined, or that was not judged, is left out. */
typedef struct {
  char name[KD_NAME_SIZE];
  int count;
  struct {
    int64_t length;  /* they rise */
    kd_kind failure; /* KD_KINDS if it passed */
  } tried[KD_MOST_LENGTHS];
} kd_sweep;

/* It holds no pointers. */
typedef struct kd_extent {
  bool has_map;
  kd_shape shape; /* of the call that was mapped */
  kd_error_map map;
  int sweep_count;
  kd_sweep sweeps[KD_SIZES];
} kd_extent;

/* Gives the first few reported findings their extents, in a couple of seconds for each. */
void kd_measure_extents(kd_session *session);

#endif
