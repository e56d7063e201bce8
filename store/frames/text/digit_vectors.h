/* What the vector parsers of rows share. A vector holds two numbers, of 16 bytes each. */
#pragma once

#include <immintrin.h>
#include <stddef.h>

#define AVX2 __attribute__((target("avx2,bmi")))

enum { VECTOR = 16 };

static inline int has_vectors(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi");
}

AVX2 static inline __m256i places(void)
{
    return _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
}

AVX2 static inline __m256i before(ptrdiff_t place)
{
    return _mm256_cmpgt_epi8(_mm256_set1_epi8((char)(place > VECTOR ? VECTOR
                                                     : place < 0    ? 0
                                                                    : place)),
                             places());
}

AVX2 static inline __m256i equal(__m256i text, char c)
{
    return _mm256_cmpeq_epi8(text, _mm256_set1_epi8(c));
}

AVX2 static inline __m256i are_digits(__m256i values)
{
    return _mm256_cmpeq_epi8(_mm256_min_epu8(values, _mm256_set1_epi8(9)), values);
}

/* Each half's 16 digits as a number, in both of its 64-bit places. */
AVX2 static inline __m256i add_digits(__m256i digits)
{
    __m256i twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(0x010A));
    __m256i fours = _mm256_madd_epi16(twos, _mm256_set1_epi32(0x00010064));
    __m256i eights =
        _mm256_madd_epi16(_mm256_packus_epi32(fours, fours), _mm256_set1_epi32(0x00012710));
    return _mm256_add_epi64(_mm256_mul_epu32(eights, _mm256_set1_epi64x(100000000)),
                            _mm256_srli_epi64(eights, 32));
}
