/* The common casts, the scaling and the sums with AVX2.
 *
 * Each loop takes eight elements at a time, and leaves the last few to its portable form. */
#include "store/tensors/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,f16c")))
#define STEP AVX2 __attribute__((always_inline)) static inline

STEP __m256i all(int value)
{
    return _mm256_set1_epi32(value);
}

STEP __m128i load_8_bytes(const char *in)
{
    return _mm_loadu_si64(in);
}

STEP __m128i load_16_bytes(const char *in)
{
    return _mm_loadu_si128((const __m128i_u *)in);
}

STEP __m256i load_32_bytes(const char *in)
{
    return _mm256_loadu_si256((const __m256i_u *)in);
}

STEP void store_16_bytes(char *out, __m128i value)
{
    _mm_storeu_si128((__m128i_u *)out, value);
}

STEP void store_32_bytes(char *out, __m256i value)
{
    _mm256_storeu_si256((__m256i_u *)out, value);
}

STEP void store_floats(char *out, __m256 value)
{
    store_32_bytes(out, _mm256_castps_si256(value));
}

STEP void widen_minifloat(const char *in, char *out, struct minifloat format)
{
    __m256i code = _mm256_cvtepu8_epi32(load_8_bytes(in));
    __m256i magnitude = _mm256_and_si256(code, all(format.sign - 1));
    __m256i sign = _mm256_slli_epi32(_mm256_xor_si256(code, magnitude), __builtin_clz(format.sign));
    __m256i bits = _mm256_add_epi32(_mm256_slli_epi32(magnitude, 23 - format.mantissa_bits),
                                    all((127 - format.bias) << 23));
    __m256 least = _mm256_set1_ps(1 / (float)(1 << (format.bias - 1 + format.mantissa_bits)));
    __m256i subnormal = _mm256_castps_si256(_mm256_mul_ps(_mm256_cvtepi32_ps(magnitude), least));
    __m256i is_subnormal = _mm256_cmpgt_epi32(all(1 << format.mantissa_bits), magnitude);
    __m256i is_infinite = _mm256_cmpeq_epi32(magnitude, all(format.infinity));
    __m256i is_nan = _mm256_or_si256(_mm256_cmpgt_epi32(magnitude, all(format.first_nan - 1)),
                                     _mm256_cmpeq_epi32(code, all(format.stray_nan)));
    bits = _mm256_blendv_epi8(bits, subnormal, is_subnormal);
    bits = _mm256_blendv_epi8(bits, all(F32_INFINITY), is_infinite);
    bits = _mm256_blendv_epi8(bits, all(F32_NAN), is_nan);
    store_32_bytes(out, _mm256_or_si256(bits, sign));
}

/* The common one takes half the work: moved into F16's fields, a code is its value over 256. */
STEP void widen_e4m3(const char *in, char *out)
{
    __m128i moved = _mm_slli_epi16(_mm_cvtepi8_epi16(load_8_bytes(in)), 7);
    __m128i nan = _mm_set1_epi16(0x7F << 7), to_f16_nan = _mm_set1_epi16(0x7F << 7 ^ 0x7E00);
    __m128i is_nan = _mm_cmpeq_epi16(moved & nan, nan);
    __m128i half = (moved & ~_mm_set1_epi16(0x4000)) ^ (is_nan & to_f16_nan);
    store_floats(out, _mm256_cvtph_ps(half) * 256);
}

STEP __m128i narrow_to_bf16(__m256i bits)
{
    __m256i high = _mm256_srli_epi32(bits, 16);
    __m256i half = _mm256_add_epi32(all(0x7FFF), _mm256_and_si256(high, all(1)));
    __m256i rounded = _mm256_srli_epi32(_mm256_add_epi32(bits, half), 16);
    __m256i is_nan = _mm256_cmpgt_epi32(_mm256_and_si256(bits, all(0x7FFFFFFF)), all(F32_INFINITY));
    __m256i codes = _mm256_blendv_epi8(rounded, _mm256_or_si256(high, all(0x40)), is_nan);
    return _mm_packus_epi32(_mm256_castsi256_si128(codes), _mm256_extracti128_si256(codes, 1));
}

STEP void widen_f32(const char *in, char *out)
{
    for (size_t half = 0; half < 2; half++) {
        __m256d wide = _mm256_cvtps_pd(_mm_castsi128_ps(load_16_bytes(in + 16 * half)));
        store_32_bytes(out + 32 * half, _mm256_castpd_si256(wide));
    }
}

STEP void narrow_f64(const char *in, char *out)
{
    for (size_t half = 0; half < 2; half++) {
        __m128 narrow = _mm256_cvtpd_ps(_mm256_castsi256_pd(load_32_bytes(in + 32 * half)));
        store_16_bytes(out + 16 * half, _mm_castps_si128(narrow));
    }
}

/* Each row is a conversion, the two widths in bytes, and what turns eight at `in` into `out`. */
#define CASTS(ROW)                                                                                 \
    ROW(U8_TO_F32, 1, 4,                                                                           \
        store_floats(out, _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(load_8_bytes(in)))))             \
    ROW(I8_TO_F32, 1, 4,                                                                           \
        store_floats(out, _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(load_8_bytes(in)))))             \
    ROW(F16_TO_F32, 2, 4, store_floats(out, _mm256_cvtph_ps(load_16_bytes(in))))                   \
    ROW(BF16_TO_F32, 2, 4,                                                                         \
        store_32_bytes(out, _mm256_slli_epi32(_mm256_cvtepu16_epi32(load_16_bytes(in)), 16)))      \
    ROW(E4M3_TO_F32, 1, 4, widen_e4m3(in, out))                                                    \
    ROW(E5M2_TO_F32, 1, 4, widen_minifloat(in, out, E5M2))                                         \
    ROW(E4M3FNUZ_TO_F32, 1, 4, widen_minifloat(in, out, E4M3FNUZ))                                 \
    ROW(E5M2FNUZ_TO_F32, 1, 4, widen_minifloat(in, out, E5M2FNUZ))                                 \
    ROW(E2M1_TO_F32, 1, 4, widen_minifloat(in, out, E2M1))                                         \
    ROW(F64_TO_F32, 8, 4, narrow_f64(in, out))                                                     \
    ROW(F32_TO_F64, 4, 8, widen_f32(in, out))                                                      \
    ROW(F32_TO_F16, 4, 2,                                                                          \
        store_16_bytes(out, _mm256_cvtps_ph(_mm256_castsi256_ps(load_32_bytes(in)),                \
                                            _MM_FROUND_TO_NEAREST_INT)))                           \
    ROW(F32_TO_BF16, 4, 2, store_16_bytes(out, narrow_to_bf16(load_32_bytes(in))))

#define DEFINE_CAST(conversion, in_bytes, out_bytes, step)                                         \
    AVX2 static void cast_##conversion(const char *in, char *out, size_t count)                    \
    {                                                                                              \
        for (; count >= 8; count -= 8, in += 8 * (in_bytes), out += 8 * (out_bytes))               \
            (step);                                                                                \
        _mm256_zeroupper();                                                                        \
        PORTABLE_CASTS[conversion](in, out, count);                                                \
    }
#define LIST_CAST(conversion, ...) [conversion] = cast_##conversion,

CASTS(DEFINE_CAST)

cast_fn *const AVX2_CASTS[CONVERSION_COUNT] = {CASTS(LIST_CAST)};

STEP __m256 plain_nan(__m256 values)
{
    __m256 is_nan = _mm256_cmp_ps(values, values, _CMP_UNORD_Q);
    return _mm256_blendv_ps(values, _mm256_castsi256_ps(all(F32_NAN)), is_nan);
}

STEP __m256 expand_8(const int8_t *codes, const struct quant_group *group)
{
    __m256 wide = _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(load_8_bytes((const char *)codes)));
    return plain_nan(wide * group->scale + group->offset);
}

AVX2 static void expand(const int8_t *restrict codes, const struct quant_group *restrict groups,
                        float *restrict values, size_t count)
{
    for (; count; count -= QUANT_GROUP, codes += QUANT_GROUP, values += QUANT_GROUP, groups++) {
        _mm256_storeu_ps(values, expand_8(codes, groups));
        _mm256_storeu_ps(values + 8, expand_8(codes + 8, groups));
    }
}

AVX2 static void scale(float *values, size_t count, float zero_point, float factor, float divisor)
{
    for (; count >= 8; count -= 8, values += 8) {
        __m256 scaled = (_mm256_loadu_ps(values) - zero_point) * factor;
        if (divisor != 1)
            scaled /= divisor;
        _mm256_storeu_ps(values, plain_nan(scaled));
    }
    _mm256_zeroupper();
    if (count)
        PORTABLE_SCALERS.scale(values, count, zero_point, factor, divisor);
}

const struct scalers AVX2_SCALERS = {expand, scale};

STEP double lanes_sum(__m256d lanes)
{
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}

STEP double lanes_max(__m256d lanes)
{
    __m128d pair = _mm_max_pd(_mm256_castpd256_pd128(lanes), _mm256_extractf128_pd(lanes, 1));
    return pair[0] > pair[1] ? pair[0] : pair[1];
}

STEP __m256d larger_magnitude(__m256d a, __m256d b)
{
    __m256d sign = _mm256_set1_pd(-0.0);
    return _mm256_max_pd(_mm256_andnot_pd(sign, a), _mm256_andnot_pd(sign, b));
}

AVX2 static void add_summary(const double *numbers, size_t count, struct block_summary *summary)
{
    __m256d min = _mm256_set1_pd(summary->min), max = _mm256_set1_pd(summary->max), sum = {0};
    __m256i zeros = {0};
    for (; count >= 8; count -= 8, numbers += 8) {
        __m256d a = _mm256_loadu_pd(numbers), b = _mm256_loadu_pd(numbers + 4);
        min = _mm256_min_pd(min, _mm256_min_pd(a, b));
        max = _mm256_max_pd(max, _mm256_max_pd(a, b));
        sum += a + b;
        zeros -= (__m256i)(a == 0) + (__m256i)(b == 0);
    }
    *summary =
        (struct block_summary){-lanes_max(-min), lanes_max(max), summary->sum + lanes_sum(sum),
                               summary->zeros + zeros[0] + zeros[1] + zeros[2] + zeros[3]};
    _mm256_zeroupper();
    PORTABLE_REDUCERS.summary(numbers, count, summary);
}

AVX2 static void add_spread(const double *numbers, size_t count, double centre,
                            struct block_spread *spread)
{
    __m256d sum = {0}, squares = {0};
    for (; count >= 8; count -= 8, numbers += 8) {
        __m256d a = _mm256_loadu_pd(numbers) - centre, b = _mm256_loadu_pd(numbers + 4) - centre;
        sum += a + b;
        squares += a * a + b * b;
    }
    *spread =
        (struct block_spread){spread->sum + lanes_sum(sum), spread->squares + lanes_sum(squares)};
    _mm256_zeroupper();
    PORTABLE_REDUCERS.spread(numbers, count, centre, spread);
}

AVX2 static void add_distance(const double *here, const double *there, size_t count,
                              struct block_distance *distance)
{
    __m256d here_most = _mm256_set1_pd(distance->here_most), here_squares = {0};
    __m256d gap_most = _mm256_set1_pd(distance->gap_most), gap_squares = {0};
    for (; count >= 8; count -= 8, here += 8, there += 8) {
        __m256d a = _mm256_loadu_pd(here), b = _mm256_loadu_pd(here + 4);
        __m256d a_gap = a - _mm256_loadu_pd(there), b_gap = b - _mm256_loadu_pd(there + 4);
        here_most = _mm256_max_pd(here_most, larger_magnitude(a, b));
        here_squares += a * a + b * b;
        gap_most = _mm256_max_pd(gap_most, larger_magnitude(a_gap, b_gap));
        gap_squares += a_gap * a_gap + b_gap * b_gap;
    }
    *distance = (struct block_distance){
        lanes_max(here_most), distance->here_squares + lanes_sum(here_squares), lanes_max(gap_most),
        distance->gap_squares + lanes_sum(gap_squares)};
    _mm256_zeroupper();
    PORTABLE_REDUCERS.distance(here, there, count, distance);
}

const struct reducers AVX2_REDUCERS = {add_summary, add_spread, add_distance};
#endif
