/* Reads Accept-Encoding, and drives zstd and zlib through one interface. */
#include "server/compress/compressor.h"

/* The fastest levels and a small window: the text is mostly digits, which more effort hardly packs.
 */
enum { LEVEL = 1, ZSTD_WINDOW_LOG = 17, GZIP_WINDOW = MAX_WBITS + 16, GZIP_MEMORY_LEVEL = 8 };

static const char *const NAMES[] = {[CONTENT_CODING_NONE] = "identity",
                                    [CONTENT_CODING_ZSTD] = "zstd",
                                    [CONTENT_CODING_GZIP] = "gzip"};

const char *content_coding_name(enum content_coding encoding)
{
    return NAMES[encoding];
}

const char *content_coding_tag(enum content_coding encoding, const char *tag, struct arena *arena)
{
    return arena_printf(arena, "%s-%s", tag, NAMES[encoding]);
}

/* In thousandths, from the "q=0.5" that may follow a name. */
static int weight_of(struct view parameter)
{
    struct view key;
    int weight = 0, unit = 1000;
    if (!view_split(&parameter, '=', &key) || !view_is_any_case(view_trim(key), "q"))
        return unit;
    for (size_t i = 0; i < parameter.size; i++)
        if (parameter.data[i] >= '0' && parameter.data[i] <= '9') {
            weight += (parameter.data[i] - '0') * unit;
            unit /= 10;
        }
    return weight;
}

static int weight_in(const char *accepted, enum content_coding encoding)
{
    int otherwise = 0;
    for (struct view rest = view_of(accepted), item, name; view_split(&rest, ',', &item);) {
        view_split(&item, ';', &name);
        if (view_is_any_case(view_trim(name), NAMES[encoding]))
            return weight_of(item);
        /* A client that takes "anything" is likelier to have gzip than zstd. */
        if (view_is(view_trim(name), "*") && encoding == CONTENT_CODING_GZIP)
            otherwise = weight_of(item);
    }
    return otherwise;
}

enum content_coding content_coding_choose(const char *accepted)
{
    if (!accepted)
        return CONTENT_CODING_NONE;
    int zstd = weight_in(accepted, CONTENT_CODING_ZSTD),
        gzip = weight_in(accepted, CONTENT_CODING_GZIP);
    int best = zstd > gzip ? zstd : gzip;
    if (!best || best < weight_in(accepted, CONTENT_CODING_NONE))
        return CONTENT_CODING_NONE;
    return zstd == best ? CONTENT_CODING_ZSTD : CONTENT_CODING_GZIP;
}

enum status compressor_open(enum content_coding encoding, uint64_t size,
                            struct compressor *compressor, struct error *err)
{
    _Static_assert(ZSTD_CONTENTSIZE_UNKNOWN == UINT64_MAX, "sizes pass to the library as they are");
    *compressor = (struct compressor){0};
    if (encoding == CONTENT_CODING_GZIP) {
        int code = deflateInit2(&compressor->gzip, LEVEL, Z_DEFLATED, GZIP_WINDOW,
                                GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
        return code == Z_OK ? STATUS_OK : error_no_memory(err);
    }
    if (!(compressor->zstd = ZSTD_createCCtx()))
        return error_no_memory(err);
    ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_windowLog, ZSTD_WINDOW_LOG);
    ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setPledgedSrcSize(compressor->zstd, size);
    return STATUS_OK;
}

void compressor_close(struct compressor *compressor)
{
    ZSTD_freeCCtx(compressor->zstd);
    deflateEnd(&compressor->gzip);
    *compressor = (struct compressor){0};
}

static enum status step_zstd(struct compressor *compressor, struct view *input, bool is_last,
                             char *out, size_t *size, struct error *err)
{
    ZSTD_inBuffer from = {input->data, input->size, 0};
    ZSTD_outBuffer to = {out, *size, 0};
    size_t left =
        ZSTD_compressStream2(compressor->zstd, &to, &from, is_last ? ZSTD_e_end : ZSTD_e_continue);
    if (ZSTD_isError(left))
        return error_set(err, STATUS_INTERNAL, "zstd failed: %s", ZSTD_getErrorName(left));
    *input = view_after(*input, from.pos);
    *size = to.pos;
    compressor->ended = is_last && !left;
    return STATUS_OK;
}

static uInt clamp(size_t size)
{
    return size < UINT32_MAX ? (uInt)size : UINT32_MAX;
}

static enum status step_gzip(struct compressor *compressor, struct view *input, bool is_last,
                             char *out, size_t *size, struct error *err)
{
    z_stream *gzip = &compressor->gzip;
    uInt offered = clamp(input->size), room = clamp(*size);
    gzip->next_in = (Bytef *)input->data;
    gzip->avail_in = offered;
    gzip->next_out = (Bytef *)out;
    gzip->avail_out = room;
    int code = deflate(gzip, is_last && offered == input->size ? Z_FINISH : Z_NO_FLUSH);
    if (code == Z_STREAM_ERROR)
        return error_set(err, STATUS_INTERNAL, "gzip failed: %s", zError(code));
    *input = view_after(*input, offered - gzip->avail_in);
    *size = room - gzip->avail_out;
    compressor->ended = code == Z_STREAM_END;
    return STATUS_OK;
}

enum status compressor_step(struct compressor *compressor, struct view *input, bool is_last,
                            char *out, size_t *size, struct error *err)
{
    return (compressor->zstd ? step_zstd : step_gzip)(compressor, input, is_last, out, size, err);
}
