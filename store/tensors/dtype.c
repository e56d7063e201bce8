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
};
_Static_assert(COUNT_OF(DTYPES) == DTYPE_COUNT, "DTYPE_COUNT is out of date");

const struct dtype *dtype_named(struct view name)
{
    for (size_t i = 0; i < DTYPE_COUNT; i++)
        if (view_is(name, DTYPES[i].name))
            return &DTYPES[i];
    return NULL;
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

unsigned dtype_number(const struct dtype *dtype)
{
    return (unsigned)(dtype - DTYPES);
}

const struct dtype *dtype_numbered(uint64_t number)
{
    return number < DTYPE_COUNT ? &DTYPES[number] : NULL;
}
