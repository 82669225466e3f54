// The instruction set that a file is compiled for, and the namespace that is named after it.
#pragma once

#if defined(__AVX512DQ__)
#define MASKATTN_SIMD avx512
#elif defined(__AVX512F__)
#define MASKATTN_SIMD avx512f
#elif defined(__AVX2__) && defined(__FMA__)
#define MASKATTN_SIMD avx2_fma
#elif defined(__AVX2__)
#define MASKATTN_SIMD avx2
#elif defined(__AVX__) && defined(__FMA__)
#define MASKATTN_SIMD avx_fma
#elif defined(__AVX__)
#define MASKATTN_SIMD avx
#elif defined(__SSE4_1__)
#define MASKATTN_SIMD sse4
#elif defined(__ARM_NEON)
#define MASKATTN_SIMD neon
#else
#define MASKATTN_SIMD baseline
#endif

// Whether there is a dot product of bf16 pairs, and a matrix unit for them. Older Clangs spell its macro otherwise.
#if defined(__AVX512BF16__) && defined(__AVX512BW__)
#define MASKATTN_BF16 1
#if (defined(__AMX_BF16__) || defined(__AMXBF16__)) && defined(__LP64__)
#define MASKATTN_AMX 1
#define MASKATTN_BF16_NAME _amx
#else
#define MASKATTN_AMX 0
#define MASKATTN_BF16_NAME _bf16
#endif
#else
#define MASKATTN_BF16 0
#define MASKATTN_AMX 0
#define MASKATTN_BF16_NAME
#endif

// Whether there is one of bytes, or the means to make one that beats fp32.
#if (defined(__AVX512VNNI__) && defined(__AVX512BW__)) || (defined(__AVXVNNI__) && !defined(__AVX512F__))
#define MASKATTN_INT8 1
#define MASKATTN_VNNI
#define MASKATTN_INT8_NAME _vnni
#elif defined(__ARM_FEATURE_DOTPROD) && defined(__aarch64__)
#define MASKATTN_INT8 1
#define MASKATTN_INT8_NAME _dotprod
#elif defined(__AVX512BW__)
#define MASKATTN_INT8 1
#define MASKATTN_INT8_NAME _bw
#elif defined(__AVX2__) && !defined(__AVX512F__)
#define MASKATTN_INT8 1
#define MASKATTN_INT8_NAME
#else
#define MASKATTN_INT8 0
#define MASKATTN_INT8_NAME
#endif

#define MASKATTN_JOIN_TOKENS(a, b, c, d) a##b##c##d
#define MASKATTN_JOIN(a, b, c, d) MASKATTN_JOIN_TOKENS(a, b, c, d)

// Files built for different instruction sets, or with and without oneTBB, get different types, so the linker cannot
// swap their kernels. A function that uses `Cpu` without having it in its signature belongs in this namespace too.
#if defined(MASKATTN_NO_TBB)
#define MASKATTN_ISA MASKATTN_JOIN(isa_no_tbb_, MASKATTN_SIMD, MASKATTN_INT8_NAME, MASKATTN_BF16_NAME)
#else
#define MASKATTN_ISA MASKATTN_JOIN(isa_, MASKATTN_SIMD, MASKATTN_INT8_NAME, MASKATTN_BF16_NAME)
#endif
