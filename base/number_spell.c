/* Spells four doubles at a time with AVX2, by the rule of shortest_digits() in number.c. Floating
 * arithmetic stands in for its exact product, and any value for which that is too close to call, or
 * which has an unusual size, is left to that file. */
#include "base/number_spell.h"

#include "base/number.h"

static struct view spell_one(double value, struct number_room *room)
{
    struct bytes out = {.data = room->data, .capacity = sizeof room->data}; /* it need not grow */
    number_put_real(&out, value);
    return bytes_view(&out);
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,fma")))

/* A fraction has from 13 to 21 digits, which end here in the room. */
enum { LANES = 4, FRACTION_END = 32, FEWEST_DECIMALS = 13 };

typedef int32_t four_ints __attribute__((vector_size(16)));

/* The digits of four fractions, in runs of 1, 8 and 8 that may have zeros before them. */
struct four_fractions {
    __m128i first, middle, last, decimals;
    unsigned are_sure; /* a bit for each */
};

AVX2 static inline __m256d all(double value)
{
    return _mm256_set1_pd(value);
}

AVX2 static inline __m256d magnitude_of(__m256d values)
{
    return _mm256_andnot_pd(all(-0.0), values);
}

AVX2 static inline __m256d is_less(__m256d a, __m256d b)
{
    return _mm256_cmp_pd(a, b, _CMP_LT_OQ);
}

AVX2 static inline __m256d nearest(__m256d values)
{
    return _mm256_round_pd(values, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

/* Takes the whole multiples of 10^8 out of whole numbers, and returns how many there were. */
AVX2 static inline __m256d take_upper(__m256d *values)
{
    __m256d upper = _mm256_floor_pd((*values + 0.5) * 1e-8);
    *values = _mm256_fnmadd_pd(upper, all(1e8), *values);
    return upper;
}

/* For magnitudes from 10^-5 to 4096. `rest` is the last eight digits, to within 10^-7. */
AVX2 static inline struct four_fractions fractions_of(__m256d magnitudes)
{
    static const double SCALES[] = {1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13};
    static const double MARGIN = 1e-6;
    __m256i exponents = _mm256_srli_epi64((__m256i)magnitudes, 52);
    __m256i decimals = (_mm256_mul_epu32(1075 - exponents, _mm256_set1_epi64x(1233)) >> 12) + 1;
    __m256d scale = _mm256_i64gather_pd(SCALES, decimals - FEWEST_DECIMALS, sizeof *SCALES);
    __m256d half_gap = (__m256d)_mm256_slli_epi64(exponents - 53, 52) * scale * 1e8;
    __m256d fraction = magnitudes - _mm256_floor_pd(magnitudes);
    __m256d upper = _mm256_floor_pd(fraction * scale);
    __m256d rest = _mm256_fmsub_pd(fraction, scale, upper) * 1e8;

    __m256d tens = nearest(rest * 0.1) * 10, ones = nearest(rest);
    __m256d to_tens = magnitude_of(rest - tens), takes_tens = is_less(to_tens, half_gap);
    __m256d is_sure = _mm256_and_pd(
        is_less(all(MARGIN), magnitude_of(to_tens - half_gap)),
        _mm256_or_pd(takes_tens, is_less(magnitude_of(rest - ones), all(0.5 - MARGIN))));
    __m256d last = _mm256_blendv_pd(ones, tens, takes_tens);
    __m256d middle = upper + take_upper(&last), first = take_upper(&middle);
    decimals = _mm256_permutevar8x32_epi32(decimals, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0));
    return (struct four_fractions){_mm256_cvttpd_epi32(first), _mm256_cvttpd_epi32(middle),
                                   _mm256_cvttpd_epi32(last), _mm256_castsi256_si128(decimals),
                                   (unsigned)_mm256_movemask_pd(is_sure)};
}

/* Turns each 32 bits, which are below 10^4, into their four digits. */
AVX2 static inline __m256i digits_of_fours(__m256i fours)
{
    __m256i high = _mm256_srli_epi16(_mm256_mulhi_epu16(fours, _mm256_set1_epi16(5243)), 3);
    __m256i low = _mm256_sub_epi16(fours, _mm256_mullo_epi16(high, _mm256_set1_epi16(100)));
    __m256i twos = high | _mm256_slli_epi32(low, 16);
    high = _mm256_mulhi_epu16(twos, _mm256_set1_epi16(6554));
    return _mm256_sub_epi16(_mm256_slli_epi16(twos, 8),
                            _mm256_mullo_epi16(high, _mm256_set1_epi16(2559)));
}

AVX2 static inline __m256i digits_of_eights(__m128i values)
{
    __m256i eights = _mm256_cvtepu32_epi64(values);
    __m256i high = _mm256_srli_epi64(_mm256_mul_epu32(eights, _mm256_set1_epi64x(109951163)), 40);
    __m256i low = eights - _mm256_mul_epu32(high, _mm256_set1_epi64x(10000));
    return digits_of_fours(high | _mm256_slli_epi64(low, 32));
}

/* Writes the fractions of two rooms, and returns a bit for each digit that is not 0. */
AVX2 static inline uint32_t put_two(__m128i runs, struct number_room *rooms)
{
    __m256i digits = digits_of_eights(runs);
    _mm256_storeu2_m128i((__m128i *)(rooms[1].data + FRACTION_END - 16),
                         (__m128i *)(rooms[0].data + FRACTION_END - 16),
                         digits | _mm256_set1_epi8('0'));
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(digits, _mm256_setzero_si256()));
}

/* 1 stands in for a value of an unusual size. */
AVX2 static inline __m256d usual_magnitudes(const double *values, unsigned *are_usual)
{
    __m256d magnitudes = magnitude_of(_mm256_loadu_pd(values));
    __m256d is_usual =
        _mm256_and_pd(is_less(all(1e-5), magnitudes), is_less(magnitudes, all(4096)));
    *are_usual = (unsigned)_mm256_movemask_pd(is_usual);
    return _mm256_blendv_pd(all(1), magnitudes, is_usual);
}

AVX2 static inline void spell_four(const double *values, struct four_fractions parts,
                                   struct number_room *rooms, struct view *texts)
{
    unsigned are_usual;
    __m256d given = _mm256_loadu_pd(values), magnitudes = usual_magnitudes(values, &are_usual);
    uint64_t ink = put_two(_mm_unpacklo_epi32(parts.middle, parts.last), rooms) |
                   (uint64_t)put_two(_mm_unpackhi_epi32(parts.middle, parts.last), rooms + 2) << 32;

    /* A comparison gives -1 where it holds. */
    four_ints whole = (four_ints)_mm256_cvttpd_epi32(magnitudes);
    four_ints negative =
        (four_ints)_mm256_cvttpd_epi32(_mm256_and_pd(is_less(given, all(0)), all(1)));
    four_ints points = FRACTION_END - 1 - (four_ints)parts.decimals;
    four_ints signs = points - 2 + (whole > 9) + (whole > 99) + (whole > 999);
    four_ints starts = signs + 1 - negative;
    four_ints heads =
        (four_ints)_mm256_castsi256_si128(digits_of_fours(_mm256_zextsi128_si256((__m128i)whole))) |
        0x30303030;
    four_ints firsts = (four_ints)parts.first << 24 | 0x30303030;
#pragma GCC unroll 4
    for (int i = 0; i < LANES; i++, ink >>= 16) {
        char *room = rooms[i].data;
        int32_t first = firsts[i], head = heads[i];
        int end = FRACTION_END + 15 - __builtin_clz((uint32_t)(ink & 0xFFFF) << 1 | 1);
        memset(room + FRACTION_END - 24, '0', 4);
        memcpy(room + FRACTION_END - 20, &first, sizeof first);
        memcpy(room + points[i] - sizeof head, &head, sizeof head);
        room[points[i]] = '.';
        room[signs[i]] = '-';
        end = end > points[i] + 2 ? end : points[i] + 2;
        texts[i] = (struct view){room + starts[i], (size_t)(end - starts[i])};
    }
    for (unsigned left = ~(parts.are_sure & are_usual) & 0xF; left; left &= left - 1) {
        int i = __builtin_ctz(left);
        texts[i] = spell_one(values[i], &rooms[i]);
    }
}

AVX2 static size_t spell_fours(const double *values, size_t count, struct number_room *rooms,
                               struct view *texts)
{
    enum { BATCH = 32 };
    struct four_fractions parts[BATCH];
    size_t done = 0;
    /* In two shorter loops, the processor works on several fours at once. */
    while (count - done >= LANES) {
        size_t fours = (count - done) / LANES < BATCH ? (count - done) / LANES : BATCH;
        for (size_t i = 0; i < fours; i++)
            parts[i] = fractions_of(usual_magnitudes(values + done + i * LANES, &(unsigned){0}));
        for (size_t i = 0; i < fours; i++, done += LANES)
            spell_four(values + done, parts[i], rooms + done, texts + done);
    }
    return done;
}
#endif

void number_spell(const double *values, size_t count, struct number_room *rooms, struct view *texts)
{
    size_t done = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        done = spell_fours(values, count, rooms, texts);
#endif
    for (; done < count; done++)
        texts[done] = spell_one(values[done], &rooms[done]);
}
