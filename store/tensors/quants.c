/* Unpacks each type of block. The comment on each function lists the block's fields in order, with
 * their bytes; `d` is the block's scale and `m` its minimum, both in F16. The loops have constant
 * bounds, so that the compiler turns them into vector instructions. */
#include "store/tensors/quants.h"

#include "store/tensors/float_bits.h"

#define NO_OFFSET (-0.0F) /* adding it changes no number, not even -0 */

static const int8_t IQ4_LEVELS[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};
static const int8_t E2M1_DOUBLED[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

static inline float f16_at(const uint8_t *at)
{
    return float_of(widen_f16((uint16_t)(at[0] | at[1] << 8)));
}

/* Most types have one scale for 32 codes, which is two groups. */
static inline void set_pair(struct quant_group *groups, float scale, float offset)
{
    groups[0] = groups[1] = (struct quant_group){scale, offset};
}

/* `count` bytes give their low halves, and then their high halves. */
static inline void split_nibbles(const uint8_t *restrict in, size_t count, int bias,
                                 int8_t *restrict codes)
{
    for (size_t i = 0; i < count; i++) {
        codes[i] = (int8_t)((in[i] & 15) - bias);
        codes[count + i] = (int8_t)((in[i] >> 4) - bias);
    }
}

static inline void look_up_nibbles(const uint8_t *restrict in, const int8_t *levels,
                                   int8_t *restrict codes)
{
    for (size_t i = 0; i < 16; i++) {
        codes[i] = levels[in[i] & 15];
        codes[16 + i] = levels[in[i] >> 4];
    }
}

/* Adds `weight` to each of 32 codes whose byte in `bits` has this bit set. */
static inline void add_bit(const uint8_t *restrict bits, size_t bit, int8_t weight,
                           int8_t *restrict codes)
{
    uint8_t mask = (uint8_t)(1 << bit);
    for (size_t i = 0; i < 32; i++)
        codes[i] = (int8_t)(codes[i] + (bits[i] & mask ? weight : 0));
}

/* Bit i of four bytes is the fifth bit of code i. */
static inline void add_fifth_bits(const uint8_t *restrict bits, int8_t *restrict codes)
{
    uint64_t spread[4];
    for (size_t i = 0; i < 4; i++)
        spread[i] = bits[i] * UINT64_C(0x0101010101010101) & UINT64_C(0x8040201008040201);
    for (size_t i = 0; i < 32; i++)
        codes[i] = (int8_t)(codes[i] + (((const uint8_t *)spread)[i] ? 16 : 0));
}

/* d 2, nibbles 16 */
void unpack_q4_0(const uint8_t *restrict block, int8_t *restrict codes,
                 struct quant_group *restrict groups)
{
    set_pair(groups, f16_at(block), NO_OFFSET);
    split_nibbles(block + 2, 16, 8, codes);
}

/* d 2, m 2, nibbles 16 */
void unpack_q4_1(const uint8_t *restrict block, int8_t *restrict codes,
                 struct quant_group *restrict groups)
{
    set_pair(groups, f16_at(block), f16_at(block + 2));
    split_nibbles(block + 4, 16, 0, codes);
}

/* d 2, fifth bits 4, nibbles 16 */
void unpack_q5_0(const uint8_t *restrict block, int8_t *restrict codes,
                 struct quant_group *restrict groups)
{
    set_pair(groups, f16_at(block), NO_OFFSET);
    split_nibbles(block + 6, 16, 16, codes);
    add_fifth_bits(block + 2, codes);
}

/* d 2, m 2, fifth bits 4, nibbles 16 */
void unpack_q5_1(const uint8_t *restrict block, int8_t *restrict codes,
                 struct quant_group *restrict groups)
{
    set_pair(groups, f16_at(block), f16_at(block + 2));
    split_nibbles(block + 8, 16, 0, codes);
    add_fifth_bits(block + 4, codes);
}

/* d 2, codes 32 */
void unpack_q8_0(const uint8_t *restrict block, int8_t *restrict codes,
                 struct quant_group *restrict groups)
{
    set_pair(groups, f16_at(block), NO_OFFSET);
    memcpy(codes, block + 2, 32);
}

/* 64 bytes of 2-bit codes. Each 32 of them give their lowest pairs first. */
static inline void split_bit_pairs(const uint8_t *restrict in, int bias, int8_t *restrict codes)
{
    for (size_t half = 0; half < 2; half++, in += 32, codes += 128)
        for (size_t i = 0; i < 32; i++) {
            codes[i] = (int8_t)((in[i] & 3) - bias);
            codes[32 + i] = (int8_t)((in[i] >> 2 & 3) - bias);
            codes[64 + i] = (int8_t)((in[i] >> 4 & 3) - bias);
            codes[96 + i] = (int8_t)((in[i] >> 6) - bias);
        }
}

/* 4-bit scales and minimums 16, bit pairs 64, d 2, m 2 */
void unpack_q2_k(const uint8_t *restrict block, int8_t *restrict codes,
                 struct quant_group *restrict groups)
{
    float d = f16_at(block + 80), m = f16_at(block + 82);
    for (size_t i = 0; i < 16; i++)
        groups[i] = (struct quant_group){d * (float)(block[i] & 15), -(m * (float)(block[i] >> 4))};
    split_bit_pairs(block + 16, 0, codes);
}

/* third bits 32, bit pairs 64, the scales' low nibbles 8 and high pairs 4, d 2 */
void unpack_q3_k(const uint8_t *restrict block, int8_t *restrict codes,
                 struct quant_group *restrict groups)
{
    float d = f16_at(block + 108);
    for (size_t i = 0; i < 16; i++) {
        int low = block[96 + i % 8] >> i / 8 * 4 & 15, high = block[104 + i % 4] >> i / 4 * 2 & 3;
        groups[i] = (struct quant_group){d * (float)((low | high << 4) - 32), NO_OFFSET};
    }
    split_bit_pairs(block + 32, 4, codes);
    for (size_t i = 0; i < 8; i++)
        add_bit(block, i, 4, codes + 32 * i);
}

/* d 2, m 2, and eight 6-bit scales and minimums in 12. Bytes 0-3 hold the first four scales and 4-7
 * the first four minimums. The others have their low nibbles in 8-11, and their top bits above the
 * first four. */
static inline void set_six_bit_groups(const uint8_t *restrict block,
                                      struct quant_group *restrict groups)
{
    float d = f16_at(block), m = f16_at(block + 2);
    for (size_t i = 0; i < 4; i++) {
        int scale = block[4 + i], minimum = block[8 + i], both = block[12 + i];
        set_pair(groups + 2 * i, d * (float)(scale & 63), -(m * (float)(minimum & 63)));
        set_pair(groups + 2 * i + 8, d * (float)((both & 15) | scale >> 6 << 4),
                 -(m * (float)(both >> 4 | minimum >> 6 << 4)));
    }
}

/* those 16, nibbles 128 */
void unpack_q4_k(const uint8_t *restrict block, int8_t *restrict codes,
                 struct quant_group *restrict groups)
{
    set_six_bit_groups(block, groups);
    for (size_t i = 0; i < 4; i++)
        split_nibbles(block + 16 + 32 * i, 32, 0, codes + 64 * i);
}

/* those 16, fifth bits 32, nibbles 128 */
void unpack_q5_k(const uint8_t *restrict block, int8_t *restrict codes,
                 struct quant_group *restrict groups)
{
    set_six_bit_groups(block, groups);
    for (size_t i = 0; i < 4; i++)
        split_nibbles(block + 48 + 32 * i, 32, 0, codes + 64 * i);
    for (size_t i = 0; i < 8; i++)
        add_bit(block + 16, i, 16, codes + 32 * i);
}

/* nibbles 128, high pairs 64, signed scales 16, d 2 */
void unpack_q6_k(const uint8_t *restrict block, int8_t *restrict codes,
                 struct quant_group *restrict groups)
{
    int8_t high[256];
    float d = f16_at(block + 208);
    for (size_t i = 0; i < 16; i++)
        groups[i] = (struct quant_group){d * (float)(int8_t)block[192 + i], NO_OFFSET};
    split_nibbles(block, 64, 32, codes);
    split_nibbles(block + 64, 64, 32, codes + 128);
    split_bit_pairs(block + 128, 0, high);
    for (size_t i = 0; i < 256; i++)
        codes[i] = (int8_t)(codes[i] + high[i] * 16);
}

/* d 2, nibbles 16 */
void unpack_iq4_nl(const uint8_t *restrict block, int8_t *restrict codes,
                   struct quant_group *restrict groups)
{
    set_pair(groups, f16_at(block), NO_OFFSET);
    look_up_nibbles(block + 2, IQ4_LEVELS, codes);
}

/* d 2, the scales' high pairs 2 and low nibbles 4, nibbles 128 */
void unpack_iq4_xs(const uint8_t *restrict block, int8_t *restrict codes,
                   struct quant_group *restrict groups)
{
    float d = f16_at(block);
    for (size_t i = 0; i < 8; i++) {
        int low = block[4 + i / 2] >> i % 2 * 4 & 15, high = block[2 + i / 4] >> i % 4 * 2 & 3;
        set_pair(groups + 2 * i, d * (float)((low | high << 4) - 32), NO_OFFSET);
        look_up_nibbles(block + 8 + 16 * i, IQ4_LEVELS, codes + 32 * i);
    }
}

/* exponent 1, nibbles 16. The levels are doubled, so the scale is 2^(exponent - 128), whose two
 * least values are subnormal. */
void unpack_mxfp4(const uint8_t *restrict block, int8_t *restrict codes,
                  struct quant_group *restrict groups)
{
    uint32_t exponent = block[0];
    set_pair(groups, float_of(exponent < 2 ? 1U << (21 + exponent) : (exponent - 1) << 23),
             NO_OFFSET);
    look_up_nibbles(block + 1, E2M1_DOUBLED, codes);
}
