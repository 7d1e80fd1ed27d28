/* What the stand-ins are written with. */
#ifndef KD_EMULATE_MACROS_H
#define KD_EMULATE_MACROS_H

/* For a function that touches the caller's memory, so that a report can give the caller's line. */
#define KD_INLINE_LAMBDA __attribute__((always_inline))
#define KD_INLINE inline KD_INLINE_LAMBDA

/* A statement that fails the build, but only if the target can reach it. */
#define KD_REFUSE(what) KD_REFUSE_NUMBERED(what, __COUNTER__)
#define KD_REFUSE_NUMBERED(what, number) KD_REFUSE_AS(what, number)
#define KD_REFUSE_AS(what, number)                                                                 \
  do {                                                                                             \
    __attribute__((noreturn, error("kerndiff cannot emulate " what))) void kd_refuse_##number();   \
    kd_refuse_##number();                                                                          \
  } while (0)

/* A function with any arguments, which is refused in that way. */
#define KD_REFUSED_FUNCTION(Result, name, what)                                                    \
  template <class... Arguments> Result name(Arguments...) { KD_REFUSE(what); }

#endif
