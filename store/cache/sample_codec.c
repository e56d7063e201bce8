/* One zstd frame for each sample. Idle contexts wait in atomic slots, so no lock is needed. */
#include "store/cache/sample_codec.h"

#include <zstd.h>

enum { LEVEL = 1 }; /* a client waits for it, and higher levels gain little on numbers */

static void *take(void *_Atomic *idle)
{
    void *context = NULL;
    for (size_t i = 0; i < SAMPLE_CODEC_IDLE_CONTEXTS && !context; i++)
        context = atomic_exchange(&idle[i], NULL);
    return context;
}

/* Returns the context for which there is no room, or NULL. */
static void *give(void *_Atomic *idle, void *context)
{
    for (size_t i = 0; i < SAMPLE_CODEC_IDLE_CONTEXTS && context; i++)
        context = atomic_exchange(&idle[i], context);
    return context;
}

void sample_codec_close(struct sample_codec *codec)
{
    for (size_t i = 0; i < SAMPLE_CODEC_IDLE_CONTEXTS; i++) {
        ZSTD_freeCCtx(take(codec->compressors));
        ZSTD_freeDCtx(take(codec->decompressors));
    }
}

enum status sample_codec_compress(struct sample_codec *codec, struct view sample, struct bytes *out,
                                  struct error *err)
{
    size_t room = ZSTD_compressBound(sample.size);
    char *end = bytes_reserve(out, room);
    if (!end)
        return error_no_memory(err);
    ZSTD_CCtx *context = take(codec->compressors);
    if (!context && !(context = ZSTD_createCCtx()))
        return error_no_memory(err);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(context, end, room, sample.size ? sample.data : "", sample.size);
    ZSTD_freeCCtx(give(codec->compressors, context));
    if (ZSTD_isError(size))
        return error_no_memory(err);
    out->size += size;
    return STATUS_OK;
}

enum status sample_codec_decompress(struct sample_codec *codec, struct view packed,
                                    struct bytes *out, struct error *err)
{
    unsigned long long room = ZSTD_getFrameContentSize(packed.data, packed.size);
    if (room > SAMPLE_MAX_BYTES)
        return error_set(err, STATUS_DAMAGED, "it is not a zstd frame of a known size");
    char *end = bytes_reserve(out, room);
    if (!end)
        return STATUS_OK;
    ZSTD_DCtx *context = take(codec->decompressors);
    if (!context && !(context = ZSTD_createDCtx()))
        return error_no_memory(err);
    size_t size = ZSTD_decompressDCtx(context, end, room, packed.data, packed.size);
    ZSTD_freeDCtx(give(codec->decompressors, context));
    if (ZSTD_isError(size))
        return error_set(err, STATUS_DAMAGED, "zstd cannot read it: %s", ZSTD_getErrorName(size));
    out->size += size;
    return STATUS_OK;
}
