/* Packs integers in blocks of 32, each with the width that its largest difference needs. The
 * prediction is a constant, a ramp, or the same column of another frame. */
#include "store/frames/codec/bitpack.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define INLINED inline __attribute__((always_inline))

/* The loops that pack a block are compiled for two widths of vector, and chosen at run time.
 * Clang 14 gives such a function no symbol that another file can call, and the choice
 * would run before ThreadSanitizer is ready. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

enum predictor { PREDICT_BASE, PREDICT_RAMP, PREDICT_REFERENCE };
enum { PREDICTOR_MASK = 3, FLAT = 4 };
enum { BLOCK = 32, SAMPLES = 8, ONE_LOAD_BITS = 56 };

/* Arithmetic is unsigned throughout, since differences wrap. */
struct prediction {
    enum predictor predictor;
    uint64_t base;
    const int64_t *reference;
};

static uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static uint64_t unzigzag(uint64_t code)
{
    return code >> 1 ^ -(code & 1);
}

static unsigned bit_length(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

/* Judges by a few values spread over the list. A poor choice costs space, and nothing else. */
static struct prediction choose(const int64_t *values, size_t count, const int64_t *reference)
{
    size_t step = count / SAMPLES + 1;
    int64_t low = values[0], high = values[0];
    bool is_ramp = count > 1;
    for (size_t i = 0; i < count; i += step) {
        low = values[i] < low ? values[i] : low;
        high = values[i] > high ? values[i] : high;
        is_ramp &= (uint64_t)values[i] == (uint64_t)values[0] + i;
    }
    if (is_ramp)
        return (struct prediction){PREDICT_RAMP, (uint64_t)values[0]};
    uint64_t range = (uint64_t)high - (uint64_t)low, base = (uint64_t)high - range / 2;
    if (zigzag(base) < range)
        base = 0;

    unsigned base_bits = 0, reference_bits = 0;
    for (size_t i = 0; reference && i < count; i += step) {
        base_bits += bit_length(zigzag((uint64_t)values[i] - base));
        reference_bits += 1 + bit_length(zigzag((uint64_t)values[i] - (uint64_t)reference[i]));
    }
    if (reference_bits < base_bits)
        return (struct prediction){PREDICT_REFERENCE, 0, reference};
    return (struct prediction){PREDICT_BASE, base};
}

/* Returns all the codes or-ed together. Inlined, so that a whole block has a fixed length. */
static INLINED uint64_t encode_block(const struct prediction *prediction,
                                     const int64_t *restrict values, size_t first, size_t count,
                                     uint64_t *restrict codes)
{
    uint64_t all = 0, base = prediction->base;
    values += first;
    if (prediction->predictor == PREDICT_REFERENCE) {
        const int64_t *reference = prediction->reference + first;
        for (size_t i = 0; i < count; i++)
            all |= codes[i] = zigzag((uint64_t)values[i] - (uint64_t)reference[i]);
    } else if (prediction->predictor == PREDICT_RAMP) {
        for (size_t i = 0; i < count; i++)
            all |= codes[i] = zigzag((uint64_t)values[i] - (base + first + i));
    } else {
        for (size_t i = 0; i < count; i++)
            all |= codes[i] = zigzag((uint64_t)values[i] - base);
    }
    return all;
}

struct bit_writer {
    char *at;
    uint64_t pending;
    unsigned filled;
};

static inline void put_bits(struct bit_writer *writer, uint64_t bits, unsigned width)
{
    writer->pending |= bits << writer->filled;
    writer->filled += width;
    memcpy(writer->at, &writer->pending, sizeof writer->pending);
    writer->at += writer->filled / 8;
    writer->pending >>= writer->filled & ~7U;
    writer->filled &= 7;
}

/* For 57 to 64 bits, which fill seven or eight bytes. */
static inline void put_many_bits(struct bit_writer *writer, uint64_t bits, unsigned width)
{
    uint64_t word = writer->pending | bits << writer->filled;
    memcpy(writer->at, &word, sizeof word);
    writer->filled += width;
    writer->at += writer->filled / 8;
    writer->filled &= 7;
    writer->pending = bits >> 1 >> (width - 1 - writer->filled);
    *writer->at = (char)writer->pending;
}

static INLINED char *pack_block(const uint64_t *codes, size_t count, unsigned width, char *out)
{
    struct bit_writer writer = {.at = out};
    size_t i = 0;
    if (2 * width <= ONE_LOAD_BITS)
        for (; i + 1 < count; i += 2)
            put_bits(&writer, codes[i] | codes[i + 1] << width, 2 * width);
    else if (width <= 32)
        for (; i + 1 < count; i += 2)
            put_many_bits(&writer, codes[i] | codes[i + 1] << width, 2 * width);
    if (width <= ONE_LOAD_BITS)
        for (; i < count; i++)
            put_bits(&writer, codes[i], width);
    for (; i < count; i++) {
        put_bits(&writer, (uint32_t)codes[i], 32);
        put_bits(&writer, codes[i] >> 32, width - 32);
    }
    return writer.at + (writer.filled > 0);
}

VECTORISED void bitpack_encode(const int64_t *values, size_t count, const int64_t *reference,
                               struct bytes *out)
{
    if (!count)
        return;
    if (reference && !memcmp(values, reference, count * sizeof *values)) {
        bytes_put_char(out, PREDICT_REFERENCE | FLAT);
        return;
    }
    struct prediction prediction = choose(values, count, reference);
    size_t kind_at = out->size;
    bytes_put_char(out, (char)prediction.predictor);
    if (prediction.predictor != PREDICT_REFERENCE)
        bytes_put_varint(out, zigzag(prediction.base));
    char *start = bytes_reserve(out, 9 * count + BITPACK_PADDING), *at = start;
    if (!start)
        return;

    uint64_t any = 0;
    for (size_t first = 0; first < count; first += BLOCK) {
        uint64_t codes[BLOCK];
        size_t size = count - first < BLOCK ? count - first : BLOCK;
        uint64_t all = size == BLOCK ? encode_block(&prediction, values, first, BLOCK, codes)
                                     : encode_block(&prediction, values, first, size, codes);
        *at++ = (char)bit_length(all);
        if (all)
            at = pack_block(codes, size, bit_length(all), at);
        any |= all;
    }
    if (any)
        out->size += (size_t)(at - start);
    else
        out->data[kind_at] |= FLAT;
}

static inline uint64_t load_bits(const char *data, size_t bit)
{
    uint64_t word;
    memcpy(&word, data + bit / 8, sizeof word);
    return word >> bit % 8;
}

/* A block of a list, or all of a flat one, whose width is 0. */
struct packed_block {
    const char *data;
    unsigned width;
    size_t first; /* in the list */
    size_t count;
};

static uint64_t code_at(const struct packed_block *block, size_t i)
{
    size_t bit = i * block->width;
    uint64_t mask = UINT64_MAX >> (64 - block->width);
    if (block->width <= ONE_LOAD_BITS)
        return load_bits(block->data, bit) & mask;
    return ((uint32_t)load_bits(block->data, bit) | load_bits(block->data, bit + 32) << 32) & mask;
}

/* `out` is for the values from `i` up to `end` in the block. */
static void unpack_some(const struct prediction *prediction, const struct packed_block *block,
                        size_t i, size_t end, int64_t *out)
{
    for (uint64_t slope = prediction->predictor == PREDICT_RAMP; i < end; i++) {
        size_t at = block->first + i;
        uint64_t expected = prediction->reference ? (uint64_t)prediction->reference[at]
                                                  : prediction->base + slope * at;
        *out++ = (int64_t)(expected + (block->width ? unzigzag(code_at(block, i)) : 0));
    }
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))

typedef uint64_t quad __attribute__((vector_size(32)));

/* How to get four codes out of the `width` bytes that hold eight: each pair from a load of its own.
 */
struct code_picker {
    size_t low, high;
    __m256i bytes;
    quad shifts;
};

AVX2 static INLINED struct code_picker picker_of(uint64_t width, uint64_t first)
{
    uint64_t bit = first * width, next = bit + 2 * width;
    quad bits = {bit % 8, bit % 8 + width, next % 8, next % 8 + width};
    const quad lowest_byte = {0, 0x0808080808080808, 0, 0x0808080808080808};
    __m256i starts = _mm256_shuffle_epi8((__m256i)(bits >> 3), (__m256i)lowest_byte);
    return (struct code_picker){bit / 8, next / 8, (__m256i)((quad)starts + 0x0706050403020100),
                                bits & 7};
}

AVX2 static INLINED quad pick(const struct code_picker *picker, const char *data)
{
    __m256i loaded = _mm256_loadu2_m128i((const void *)(data + picker->high),
                                         (const void *)(data + picker->low));
    return (quad)_mm256_shuffle_epi8(loaded, picker->bytes) >> picker->shifts;
}

/* Returns how many it did. It reads up to 16 bytes past them. */
AVX2 static size_t unpack_eights(const struct prediction *prediction,
                                 const struct packed_block *block, int64_t *out)
{
    const struct code_picker pickers[] = {picker_of(block->width, 0), picker_of(block->width, 4)};
    const int64_t *reference = prediction->reference;
    const char *data = block->data;
    uint64_t width = block->width, slope = prediction->predictor == PREDICT_RAMP;
    uint64_t mask = (UINT64_C(1) << width) - 1;
    size_t at = block->first, count = block->count / 8 * 8;
    quad line = (quad){0, slope, 2 * slope, 3 * slope} + (prediction->base + slope * at);
    for (size_t end = at + count; at < end; data += width)
#pragma GCC unroll 2
        for (size_t half = 0; half < 2; half++, at += 4, line += 4 * slope) {
            quad codes = width ? pick(&pickers[half], data) & mask : (quad){0}, result = line;
            if (reference)
                memcpy(&result, reference + at, sizeof result);
            result += codes >> 1 ^ -(codes & 1);
            memcpy(out + (at - block->first), &result, sizeof result);
        }
    return count;
}
#endif

/* Unpacks what the block has of `part`. `spare` bytes and the padding follow the block. */
static void unpack_block(const struct prediction *prediction, const struct packed_block *block,
                         size_t spare, struct list_part part, int64_t *values)
{
    size_t from = part.first > block->first ? part.first : block->first;
    size_t to = part.first + part.count, end = block->first + block->count;
    to = to < end ? to : end;
    if (from >= to)
        return;
#ifdef __x86_64__
    if (from == block->first && to == end && block->count >= 8 && block->width <= ONE_LOAD_BITS &&
        (!block->width || spare + BITPACK_PADDING >= sizeof(__m128i)) &&
        __builtin_cpu_supports("avx2"))
        from += unpack_eights(prediction, block, values + (from - part.first));
#endif
    (void)spare;
    unpack_some(prediction, block, from - block->first, to - block->first,
                values + (from - part.first));
}

static unsigned take_byte(struct reader *in)
{
    struct view byte = reader_take(in, 1);
    return byte.size ? (unsigned char)byte.data[0] : 0;
}

void bitpack_decode_part(struct reader *in, size_t count, struct list_part part,
                         const int64_t *reference, int64_t *values)
{
    if (!count)
        return;
    unsigned kind = take_byte(in);
    struct prediction prediction = {kind & PREDICTOR_MASK};
    if (prediction.predictor == PREDICT_REFERENCE)
        prediction.reference = reference;
    else
        prediction.base = unzigzag(reader_varint(in));
    if ((kind & ~(unsigned)FLAT) > PREDICT_REFERENCE ||
        (prediction.predictor == PREDICT_REFERENCE && !reference)) {
        in->failed = true;
        return;
    }
    if (kind & FLAT) {
        unpack_block(&prediction, &(struct packed_block){"", 0, part.first, part.count}, 0, part,
                     values);
        return;
    }
    for (size_t first = 0; first < count; first += BLOCK) {
        struct packed_block block = {NULL, take_byte(in), first,
                                     count - first < BLOCK ? count - first : BLOCK};
        block.data = reader_take(in, (block.count * block.width + 7) / 8).data;
        in->failed |= block.width > 64;
        if (in->failed)
            return;
        unpack_block(&prediction, &block, in->rest.size, part, values);
    }
}
