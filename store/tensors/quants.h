/* The quantised blocks of GGUF. Every type comes down to small integers and, for each group of
 * QUANT_GROUP of them, a scale and an offset: a value is scale × code + offset. So a type needs
 * only a function that unpacks its bits, and one kernel does the arithmetic of all. */
#pragma once

#include "store/tensors/kernels.h"

/* Unpacks one block into a code for each element, and a scale and an offset for each group. */
typedef void unpack_fn(const uint8_t *restrict block, int8_t *restrict codes,
                       struct quant_group *restrict groups);

unpack_fn unpack_q4_0, unpack_q4_1, unpack_q5_0, unpack_q5_1, unpack_q8_0;
unpack_fn unpack_q2_k, unpack_q3_k, unpack_q4_k, unpack_q5_k, unpack_q6_k;
unpack_fn unpack_iq4_nl, unpack_iq4_xs, unpack_mxfp4;
