/* Parses the header of a .npy file.
 *
 * After the magic come a version of two bytes, the header's length (two bytes in version 1, else
 * four), and a Python dict such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }. */
#include "store/tensors/formats/npy_read.h"

#include "store/core/warnings.h"
#include "store/files/signatures.h"

#include <ctype.h>
#include <inttypes.h>

enum { VERSION_AT = sizeof NPY_MAGIC - 1, LENGTH_AT = VERSION_AT + 2, MAX_HEADER = 1 << 20 };

/* The kinds of which safetensors lacks some or all widths. */
static const struct npy_kind {
    char letter;
    const char *name;
} KINDS[] = {
    {'f', "float"}, {'c', "complex"}, {'O', "object"},   {'U', "string"},
    {'S', "bytes"}, {'V', "void"},    {'M', "datetime"}, {'m', "timedelta"},
};

static bool take(struct view *rest, const char *token)
{
    *rest = view_trim(*rest);
    bool found = view_starts_with(*rest, view_of(token));
    *rest = view_after(*rest, found ? strlen(token) : 0);
    return found;
}

static bool take_string(struct view *rest, struct view *string)
{
    take(rest, "u"); /* Python 2 */
    if (!take(rest, "'") && !take(rest, "\""))
        return false;
    return view_split(rest, rest->data[-1], string) && rest->data;
}

static bool take_number(struct view *rest, uint64_t *number)
{
    *rest = view_trim(*rest);
    struct view digits = {rest->data, 0};
    while (digits.size < rest->size && isdigit((unsigned char)digits.data[digits.size]))
        digits.size++;
    if (!view_to_u64(digits, number))
        return false;
    *rest = view_after(*rest, digits.size);
    take(rest, "L"); /* Python 2 */
    return true;
}

static enum status malformed(const char *part, struct error *err)
{
    return error_set(err, STATUS_BAD_FILE,
                     "the .npy header has no valid %s; save the array again with numpy.save", part);
}

/* `code` is a descr without its byte order, such as "f4". */
static const struct dtype *dtype_of_code(struct view code)
{
    for (unsigned i = 0; i < DTYPE_COUNT; i++) {
        const struct dtype *dtype = dtype_numbered(i);
        if (dtype->npy && view_is(code, dtype->npy + 1))
            return dtype;
    }
    return NULL;
}

static enum status take_descr(struct view *rest, struct tensor *tensor, struct error *err)
{
    struct view descr;
    if (take(rest, "[") || take(rest, "("))
        return error_set(err, STATUS_BAD_FILE,
                         "the array has a structured dtype; save each field as its own array");
    if (!take_string(rest, &descr))
        return malformed("'descr'", err);
    struct view code = view_after(descr, descr.size && strchr("<>|=", descr.data[0]));
    if ((tensor->dtype = dtype_of_code(code))) {
        tensor->big_endian = descr.data[0] == '>' && tensor->dtype->bits > 8;
        return STATUS_OK;
    }
    for (size_t i = 0; code.size && i < COUNT_OF(KINDS); i++)
        if (KINDS[i].letter == code.data[0])
            return error_set(err, STATUS_BAD_FILE,
                             "the array has the %s dtype '%.*s', which safetensors lacks; convert "
                             "it with astype(), or register its bytes as a raw region",
                             KINDS[i].name, VIEW_ARGS(descr));
    return error_set(err, STATUS_BAD_FILE, "'%.*s' is not a dtype that numpy.save writes",
                     VIEW_ARGS(descr));
}

static enum status take_order(struct view *rest, struct tensor *tensor, struct error *err)
{
    tensor->fortran_order = take(rest, "True");
    return tensor->fortran_order || take(rest, "False") ? STATUS_OK
                                                        : malformed("'fortran_order'", err);
}

/* The tensor's dims have room for MAX_RANK. */
static enum status take_shape(struct view *rest, struct tensor *tensor, struct error *err)
{
    if (!take(rest, "("))
        return malformed("'shape'", err);
    for (uint64_t dim; take_number(rest, &dim);) {
        if (tensor->shape.rank == MAX_RANK)
            return error_set(err, STATUS_BAD_FILE, "an array has at most %d axes", MAX_RANK);
        ((uint64_t *)tensor->shape.dims)[tensor->shape.rank++] = dim;
        if (!take(rest, ","))
            break;
    }
    return take(rest, ")") ? STATUS_OK : malformed("'shape'", err);
}

static const struct npy_field {
    const char *key;
    enum status (*take)(struct view *rest, struct tensor *tensor, struct error *err);
} FIELDS[] = {{"descr", take_descr}, {"fortran_order", take_order}, {"shape", take_shape}};

static enum status parse_dict(struct view rest, struct tensor *tensor, struct error *err)
{
    bool seen[COUNT_OF(FIELDS)] = {0};
    bool goes_on = take(&rest, "{");
    for (size_t count = 0; count < COUNT_OF(FIELDS); count++) {
        struct view key;
        size_t i = 0;
        goes_on = goes_on && take_string(&rest, &key) && take(&rest, ":");
        while (goes_on && i < COUNT_OF(FIELDS) && (seen[i] || !view_is(key, FIELDS[i].key)))
            i++;
        if (!goes_on || i == COUNT_OF(FIELDS))
            return malformed("dict of 'descr', 'fortran_order' and 'shape'", err);
        seen[i] = true;
        TRY(FIELDS[i].take(&rest, tensor, err));
        goes_on = take(&rest, ",");
    }
    return take(&rest, "}") && !view_trim(rest).size ? STATUS_OK : malformed("end", err);
}

static enum status cut_short(uint64_t needed, uint64_t size, struct error *err)
{
    return error_set(err, STATUS_BAD_FILE,
                     "the header describes a file of %" PRIu64 " bytes but this one has %" PRIu64
                     "; was it cut short?",
                     needed, size);
}

bool npy_has_magic(struct view start)
{
    return view_starts_with(start, view_of(NPY_MAGIC));
}

static enum status locate_header(int fd, uint64_t size, uint64_t *start, uint32_t *length,
                                 struct error *err)
{
    char bytes[SIGNATURE_BYTES] = {0};
    struct view head = {bytes, size < sizeof bytes ? size : sizeof bytes};
    TRY(file_read(fd, 0, bytes, head.size, err));
    if (!npy_has_magic(head)) {
        TRY(signature_check_model(head, err));
        return error_set(err, STATUS_BAD_FILE,
                         "the file does not start as a .npy file does; bare numbers can be "
                         "registered as a raw region");
    }
    unsigned major = (unsigned char)bytes[VERSION_AT], minor = (unsigned char)bytes[VERSION_AT + 1];
    if (size >= LENGTH_AT && (major < 1 || major > 3 || minor))
        return error_set(err, STATUS_BAD_FILE,
                         "the file has .npy version %u.%u, and slabd reads 1.0, 2.0 and 3.0", major,
                         minor);
    *start = LENGTH_AT + (major == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
    *length = 0;
    memcpy(length, bytes + LENGTH_AT, *start - LENGTH_AT);
    if (*length > MAX_HEADER)
        return error_set(err, STATUS_BAD_FILE,
                         "the .npy header has %" PRIu32 " bytes, and the limit is %d", *length,
                         MAX_HEADER);
    return *start + *length > size ? cut_short(*start + *length, size, err) : STATUS_OK;
}

enum status npy_read_header(int fd, uint64_t size, struct arena *arena, struct file_header *header,
                            struct bytes *warnings, struct error *err)
{
    uint64_t start;
    uint32_t length;
    TRY(locate_header(fd, size, &start, &length, err));
    char *text = arena_alloc(arena, length);
    uint64_t *dims = arena_array(arena, MAX_RANK, sizeof *dims);
    struct tensor *tensor = arena_alloc(arena, sizeof *tensor);
    if (!text || !dims || !tensor)
        return error_no_memory(err);
    TRY(file_read(fd, start, text, length, err));
    *tensor = (struct tensor){view_of("array"), .shape.dims = dims, .start = start + length};
    *header = (struct file_header){.text = {text, length}, .tensors = tensor, .count = 1};
    TRY(parse_dict(header->text, tensor, err));
    TRY(shape_bytes(tensor->shape, tensor->dtype, STATUS_BAD_FILE, &tensor->bytes, err));
    uint64_t end = tensor->start + tensor->bytes;
    if (end > size)
        return cut_short(end, size, err);
    /* numpy.load reads such a file too: saving twice to one open file makes it. */
    if (end < size)
        warnings_add(warnings, "%" PRIu64 " bytes follow the array, and are not served",
                     size - end);
    return STATUS_OK;
}
