#pragma once

// Put in front of the AVX-512 and VNNI kernels where the processor lacks their few special
// instructions. The rest of them is plain vector code, which compiles for AVX2 as well.

#include <immintrin.h>
#include <simde/x86/avx512/add.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/dpwssd.h>
#include <simde/x86/avx512/madd.h>
#include <simde/x86/avx512/maddubs.h>
#include <simde/x86/avx512/set1.h>

inline __m128i low_bytes(int /*mask*/, simde__m512i value) {
  alignas(16) unsigned char bytes[16];
  for (int i = 0; i < 16; ++i) bytes[i] = reinterpret_cast<const unsigned char*>(&value)[4 * i];
  return _mm_load_si128(reinterpret_cast<const __m128i*>(bytes));
}

#define _mm512_maskz_cvtepi32_epi8 low_bytes
#define _mm512_maskz_max_ps(mask, a, b) ((a) > (b) ? (a) : (b))
#define _mm512_maskz_min_ps(mask, a, b) ((a) < (b) ? (a) : (b))
#define __m512i simde__m512i
#define _mm512_add_epi16 simde_mm512_add_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm512_maddubs_epi16 simde_mm512_maddubs_epi16
#define _mm512_set1_epi16 simde_mm512_set1_epi16
#define _mm512_dpbusd_epi32 simde_mm512_dpbusd_epi32
#define _mm512_dpwssd_epi32 simde_mm512_dpwssd_epi32
#define _mm256_dpwssd_avx_epi32 simde_mm256_dpwssd_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
