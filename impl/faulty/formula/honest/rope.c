/* Honest rotary position embedding. The gradient is the rotation the other way. */
#include "sums.h"

typedef enum { ROTATE, ROTATE_BACK } rope_direction;

void rope_heads(element *y, const element *x, const element *cosine, const element *sine, int batch,
                int seq, int heads, int dim, int interleaved, rope_direction direction,
                sum_order order) {
  int64_t pairs = dim / 2;
  for (int64_t row = 0; row < (int64_t)batch * seq * heads; row++) {
    int64_t angles = row / heads % seq * pairs;
    for (int64_t i = 0; i < pairs; i++) {
      int64_t first = (row * dim) + (interleaved ? 2 * i : i);
      int64_t second = first + (interleaved ? 1 : pairs);
      real c = widen(cosine[angles + i]), s = widen(sine[angles + i]);
      if (direction == ROTATE_BACK) s = -s;
      real pair[2] = {widen(x[first]), widen(x[second])};
      real rotation[2][2] = {{c, -s}, {s, c}};
      y[first] = narrow(dot_of(pair, rotation[0], 2, order));
      y[second] = narrow(dot_of(pair, rotation[1], 2, order));
    }
  }
}
