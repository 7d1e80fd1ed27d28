/* Each walk, compiled for each action and window. */
#ifndef CPU_TUNED_WALKS_H
#define CPU_TUNED_WALKS_H

#include "gather.h"
#include "reduce.h"

typedef void walk(const band *rows, const strip *part);

#define EACH_ACTION(APPLY, ...)                                                                    \
  APPLY(MAXIMUM, reduce_strip, __VA_ARGS__)                                                        \
  APPLY(LOCATE, reduce_strip, __VA_ARGS__)                                                         \
  APPLY(NOTE, reduce_strip, __VA_ARGS__)                                                           \
  APPLY(AVERAGE, reduce_strip, __VA_ARGS__)                                                        \
  APPLY(ROUTE_NOTED, gather_strip, __VA_ARGS__)                                                    \
  APPLY(ROUTE_GIVEN, gather_strip, __VA_ARGS__) APPLY(SHARE, gather_strip, __VA_ARGS__)
#define DEFINE_WALK(action, body, kernel, stride)                                                  \
  static void action##_##kernel##_##stride(const band *rows, const strip *part) {                  \
    body(rows, part, (form){action, kernel, stride});                                              \
  }
#define NAME_WALK(action, body, kernel, stride) [action] = action##_##kernel##_##stride,

EACH_ACTION(DEFINE_WALK, 2, 2)
EACH_ACTION(DEFINE_WALK, 3, 2)
EACH_ACTION(DEFINE_WALK, 3, 1)

/* The square windows that networks use. */
static const struct tuned_window {
  int64_t kernel, stride;
  walk *walks[ACTIONS];
} tuned_windows[] = {{2, 2, {EACH_ACTION(NAME_WALK, 2, 2)}},
                     {3, 2, {EACH_ACTION(NAME_WALK, 3, 2)}},
                     {3, 1, {EACH_ACTION(NAME_WALK, 3, 1)}}};

#endif
