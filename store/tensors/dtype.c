/* The table of dtypes. Adding one is adding a row, and a kernel if it can be cast. */
#include "store/tensors/dtype.h"

#include <strings.h>

/* Stores refer to these by position: add new ones at the end. */
static const struct dtype DTYPES[] = {
    {"F32", 32, DTYPE_KIND_FLOAT, "<f4", .aliases = "float32 fp32 f32"},
    {"BF16", 16, DTYPE_KIND_FLOAT, NULL, BF16_TO_F32, .from_f32 = F32_TO_BF16, "bfloat16 bf16"},
    {"F16", 16, DTYPE_KIND_FLOAT, "<f2", F16_TO_F32, .from_f32 = F32_TO_F16,
     "float16 fp16 f16 half"},
    {"F64", 64, DTYPE_KIND_FLOAT, "<f8", F64_TO_F32, F64_TO_ODD, .from_f32 = F32_TO_F64,
     "float64 fp64 f64 double"},
    {"C64", 64, DTYPE_KIND_COMPLEX, "<c8"},
    {"BOOL", 8, DTYPE_KIND_BOOL, "|b1", BOOL_TO_F32},
    {"U8", 8, DTYPE_KIND_UNSIGNED, "|u1", U8_TO_F32},
    {"I8", 8, DTYPE_KIND_SIGNED, "|i1", I8_TO_F32},
    {"U16", 16, DTYPE_KIND_UNSIGNED, "<u2", U16_TO_F32},
    {"I16", 16, DTYPE_KIND_SIGNED, "<i2", I16_TO_F32},
    {"U32", 32, DTYPE_KIND_UNSIGNED, "<u4", U32_TO_F32, U32_TO_ODD, U32_TO_F64},
    {"I32", 32, DTYPE_KIND_SIGNED, "<i4", I32_TO_F32, I32_TO_ODD, I32_TO_F64},
    {"U64", 64, DTYPE_KIND_UNSIGNED, "<u8", U64_TO_F32, U64_TO_ODD, U64_TO_F64},
    {"I64", 64, DTYPE_KIND_SIGNED, "<i8", I64_TO_F32, I64_TO_ODD, I64_TO_F64},
    {"F8_E4M3", 8, DTYPE_KIND_FLOAT, NULL, E4M3_TO_F32},
    {"F8_E5M2", 8, DTYPE_KIND_FLOAT, NULL, E5M2_TO_F32},
    {"F8_E4M3FNUZ", 8, DTYPE_KIND_FLOAT, NULL, E4M3FNUZ_TO_F32},
    {"F8_E5M2FNUZ", 8, DTYPE_KIND_FLOAT, NULL, E5M2FNUZ_TO_F32},
    {"F8_E8M0", 8, DTYPE_KIND_FLOAT, NULL, E8M0_TO_F32},
    {"F4", 4, DTYPE_KIND_FLOAT, NULL, E2M1_TO_F32},
    {"F6_E2M3", 6, DTYPE_KIND_FLOAT},
    {"F6_E3M2", 6, DTYPE_KIND_FLOAT},
    {"Q4_0", .block_elements = 32, 18, unpack_q4_0},
    {"Q4_1", .block_elements = 32, 20, unpack_q4_1},
    {"Q5_0", .block_elements = 32, 22, unpack_q5_0},
    {"Q5_1", .block_elements = 32, 24, unpack_q5_1},
    {"Q8_0", .block_elements = 32, 34, unpack_q8_0},
    {"Q8_1", .block_elements = 32, 36},
    {"Q2_K", .block_elements = 256, 84, unpack_q2_k},
    {"Q3_K", .block_elements = 256, 110, unpack_q3_k},
    {"Q4_K", .block_elements = 256, 144, unpack_q4_k},
    {"Q5_K", .block_elements = 256, 176, unpack_q5_k},
    {"Q6_K", .block_elements = 256, 210, unpack_q6_k},
    {"Q8_K", .block_elements = 256, 292},
    {"IQ2_XXS", .block_elements = 256, 66},
    {"IQ2_XS", .block_elements = 256, 74},
    {"IQ3_XXS", .block_elements = 256, 98},
    {"IQ1_S", .block_elements = 256, 50},
    {"IQ4_NL", .block_elements = 32, 18, unpack_iq4_nl},
    {"IQ3_S", .block_elements = 256, 110},
    {"IQ2_S", .block_elements = 256, 82},
    {"IQ4_XS", .block_elements = 256, 136, unpack_iq4_xs},
    {"IQ1_M", .block_elements = 256, 56},
    {"TQ1_0", .block_elements = 256, 54},
    {"TQ2_0", .block_elements = 256, 66},
    {"MXFP4", .block_elements = 32, 17, unpack_mxfp4},
    {"NVFP4", .block_elements = 64, 36},
    {"Q1_0", .block_elements = 128, 18},
};
_Static_assert(COUNT_OF(DTYPES) == DTYPE_COUNT, "DTYPE_COUNT is out of date");

const struct dtype *dtype_or_blocks_named(struct view name)
{
    for (size_t i = 0; i < DTYPE_COUNT; i++)
        if (view_is(name, DTYPES[i].name))
            return &DTYPES[i];
    return NULL;
}

const struct dtype *dtype_named(struct view name)
{
    const struct dtype *dtype = dtype_or_blocks_named(name);
    return dtype && !dtype->block_elements ? dtype : NULL;
}

const struct dtype *dtype_f32(void)
{
    return &DTYPES[0];
}

const struct dtype *dtype_cast_target(struct view name)
{
    if (view_starts_with(name, view_of("torch.")))
        name = view_after(name, strlen("torch."));
    for (const struct dtype *dtype = DTYPES; dtype < DTYPES + DTYPE_COUNT; dtype++) {
        if (!dtype->aliases)
            continue;
        for (struct view rest = view_of(dtype->aliases), alias; view_split(&rest, ' ', &alias);)
            if (alias.size == name.size && !strncasecmp(alias.data, name.data, name.size))
                return dtype;
    }
    return NULL;
}

enum status dtype_refuse_blocks(const struct dtype *dtype, const char *format, struct error *err)
{
    return error_set(err, STATUS_BAD_REQUEST, "%s cannot hold blocks of %s; %s with format=raw",
                     format, dtype->name,
                     dtype->unpack
                         ? "add dtype=F32 or another dtype to dequantise it, or read it alone"
                         : "slabd cannot dequantise it, so read it alone");
}

unsigned dtype_number(const struct dtype *dtype)
{
    return (unsigned)(dtype - DTYPES);
}

const struct dtype *dtype_numbered(uint64_t number)
{
    return number < DTYPE_COUNT ? &DTYPES[number] : NULL;
}
