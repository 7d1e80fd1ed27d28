/* Conversions between float and the two 16-bit types. Narrowing rounds to nearest, ties to even. */
#ifndef FAULTS_STORAGE_H
#define FAULTS_STORAGE_H

#include <math.h>
#include <stdint.h>

typedef union {
  float value;
  uint32_t bits;
} float_word;

static inline uint32_t bits_of(float value) { return (float_word){.value = value}.bits; }

static inline float float_of(uint32_t bits) { return (float_word){.bits = bits}.value; }

static inline float from_bf16(uint16_t stored) { return float_of((uint32_t)stored << 16); }

static inline uint16_t to_bf16(float value) {
  uint32_t bits = bits_of(value);
  if (isnan(value)) return (uint16_t)(bits >> 16 | 0x40);
  return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline float from_f16(uint16_t stored) {
  uint32_t exponent = stored >> 10 & 31, fraction = stored & 1023;
  float magnitude = float_of((exponent + 112) << 23 | fraction << 13);
  if (exponent == 0) magnitude = (float)fraction * 0x1p-24f;
  if (exponent == 31) magnitude = fraction ? NAN : INFINITY;
  return stored & 0x8000 ? -magnitude : magnitude;
}

static inline uint16_t to_f16(float value) {
  uint32_t sign = bits_of(value) >> 16 & 0x8000;
  float magnitude = fabsf(value);
  if (isnan(value)) return (uint16_t)(sign | 0x7e00);
  if (magnitude >= 65520) return (uint16_t)(sign | 0x7c00);
  if (magnitude < 0x1p-14f) return (uint16_t)(sign | (uint32_t)nearbyintf(magnitude * 0x1p24f));
  uint32_t bits = bits_of(magnitude) - (112u << 23);
  return (uint16_t)(sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13);
}

/* Keeps the leading `count` bits of the significand, as a table look-up or a short format does. */
static inline float leading_bits(float value, int count) {
  return float_of(bits_of(value) & ~0u << (24 - count));
}

#endif
