/* float4 and its kin, aligned as on a device so that a misaligned vector access is caught. */
#ifndef KD_EMULATE_VECTOR_TYPES_H
#define KD_EMULATE_VECTOR_TYPES_H

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define KD_VECTORS(name, T)                                                                        \
  struct name##1 {                                                                                 \
    T x;                                                                                           \
  };                                                                                               \
  struct alignas(2 * sizeof(T)) name##2 {                                                          \
    T x, y;                                                                                        \
  };                                                                                               \
  struct name##3 {                                                                                 \
    T x, y, z;                                                                                     \
  };                                                                                               \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 {                                     \
    T x, y, z, w;                                                                                  \
  };                                                                                               \
  constexpr name##1 make_##name##1(T x) { return {x}; }                                            \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                                    \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                            \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
// NOLINTEND(bugprone-macro-parentheses)
KD_VECTORS(char, signed char)
KD_VECTORS(uchar, unsigned char)
KD_VECTORS(short, short)
KD_VECTORS(ushort, unsigned short)
KD_VECTORS(int, int)
KD_VECTORS(uint, unsigned)
KD_VECTORS(long, long)
KD_VECTORS(ulong, unsigned long)
KD_VECTORS(longlong, long long)
KD_VECTORS(ulonglong, unsigned long long)
KD_VECTORS(float, float)
KD_VECTORS(double, double)
#undef KD_VECTORS

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned along_x = 1, unsigned along_y = 1, unsigned along_z = 1)
      : x(along_x), y(along_y), z(along_z) {}
  constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};

#endif
