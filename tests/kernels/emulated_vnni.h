#pragma once

// Put in front of the VNNI kernels where the processor lacks their one special instruction. The
// rest of them is plain vector code, which compiles for AVX2 as well.

#include <immintrin.h>
#include <simde/x86/avx512/dpbusd.h>

#define __m512i simde__m512i
#define _mm512_dpbusd_epi32 simde_mm512_dpbusd_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
