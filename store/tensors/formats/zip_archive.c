/* libzip has no call that gives an entry's offset. So it reads through a source of ours, which
 * stands just past that offset once the entry's first byte has been read. */
#include "store/tensors/formats/zip_archive.h"

#include "base/bytes.h"
#include "base/file.h"

#include <inttypes.h>
#include <zip.h>

enum {
    MAX_ENTRIES = 1 << 21,
    MAX_DIRECTORY_BYTES = 256 << 20,
    TAIL_BYTES = 65536 + 64, /* the longest comment, and the records before it */
};

struct zip_archive {
    zip_t *zip; /* NULL while its directory is being read */
    int fd;
    uint64_t size, position, bytes_read;
    zip_error_t zip_error;
    struct error failure; /* of the source, if its status is set */
};

static zip_int64_t read_source(struct zip_archive *archive, void *out, uint64_t wanted)
{
    uint64_t left = archive->size - archive->position, size = wanted < left ? wanted : left;
    archive->bytes_read += size;
    if (!archive->zip && archive->bytes_read > MAX_DIRECTORY_BYTES)
        error_format(&archive->failure, STATUS_BAD_FILE, 0,
                     "the zip archive's directory has more than %d bytes", MAX_DIRECTORY_BYTES);
    if (archive->failure.status != STATUS_OK ||
        file_read(archive->fd, archive->position, out, size, &archive->failure) != STATUS_OK) {
        zip_error_set(&archive->zip_error, ZIP_ER_READ, 0);
        return -1;
    }
    archive->position += size;
    return (zip_int64_t)size;
}

static zip_int64_t serve_source(void *state, void *data, zip_uint64_t size,
                                zip_source_cmd_t command)
{
    struct zip_archive *archive = state;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ:
        return read_source(archive, data, size);
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)archive->position;
    case ZIP_SOURCE_SEEK: {
        zip_int64_t position = zip_source_seek_compute_offset(archive->position, archive->size,
                                                              data, size, &archive->zip_error);
        if (position < 0)
            return -1;
        archive->position = (uint64_t)position;
        return 0;
    }
    case ZIP_SOURCE_STAT: {
        zip_stat_t *stat = data;
        stat->size = archive->size;
        stat->valid |= ZIP_STAT_SIZE;
        return sizeof *stat;
    }
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&archive->zip_error, data, size);
    default: /* to open, close or free it takes no work */
        return 0;
    }
}

static enum status failed(const struct zip_archive *archive, zip_error_t *cause, struct error *err)
{
    if (archive->failure.status != STATUS_OK) {
        *err = archive->failure;
        return error_status(err);
    }
    if (zip_error_code_zip(cause) == ZIP_ER_MEMORY)
        return error_no_memory(err);
    if (zip_error_code_zip(cause) == ZIP_ER_NOZIP)
        return error_set(
            err, STATUS_BAD_FILE,
            "the zip archive has no directory at its end; was the download cut short?");
    return error_set(err, STATUS_BAD_FILE, "the zip archive cannot be read: %s",
                     zip_error_strerror(cause));
}

/* libzip makes room for as many entries as a zip64 end record claims, before it reads any. Such a
 * record is found through a locator in the file's tail. */
static enum status check_entry_count(int fd, uint64_t size, struct error *err)
{
    enum { LOCATOR_BYTES = 20, OFFSET_AT = 8, RECORD_BYTES = 56, COUNT_AT = 32 };
    char tail[TAIL_BYTES], record[RECORD_BYTES];
    size_t length = size < sizeof tail ? size : sizeof tail;
    TRY(file_read(fd, size - length, tail, length, err));
    for (size_t at = 0; at + LOCATOR_BYTES <= length; at++) {
        uint64_t offset, count;
        memcpy(&offset, tail + at + OFFSET_AT, sizeof offset);
        if (memcmp(tail + at, "PK\6\7", 4) != 0 || offset > size || size - offset < RECORD_BYTES)
            continue;
        TRY(file_read(fd, offset, record, sizeof record, err));
        memcpy(&count, record + COUNT_AT, sizeof count);
        if (!memcmp(record, "PK\6\6", 4) && count > MAX_ENTRIES)
            return error_set(err, STATUS_BAD_FILE,
                             "the zip archive claims %" PRIu64 " entries, and the limit is %d",
                             count, MAX_ENTRIES);
    }
    return STATUS_OK;
}

static void discard(void *zip)
{
    zip_discard(zip);
}

enum status zip_archive_open(int fd, uint64_t size, struct arena *arena,
                             struct zip_archive **archive, struct error *err)
{
    zip_error_t cause;
    TRY(check_entry_count(fd, size, err));
    struct zip_archive *opened = *archive = arena_alloc(arena, sizeof *opened);
    if (!opened)
        return error_no_memory(err);
    *opened = (struct zip_archive){.fd = fd, .size = size};
    zip_error_init(&opened->zip_error);
    zip_error_init(&cause);
    zip_source_t *source = zip_source_function_create(serve_source, opened, &cause);
    opened->zip = source ? zip_open_from_source(source, ZIP_RDONLY, &cause) : NULL;
    if (!opened->zip)
        zip_source_free(source);
    enum status status =
        opened->zip ? arena_defer(arena, discard, opened->zip, err) : failed(opened, &cause, err);
    zip_error_fini(&cause);
    return status;
}

const char *zip_archive_first_name(const struct zip_archive *archive)
{
    const char *name = zip_get_name(archive->zip, 0, 0);
    return name ? name : "";
}

bool zip_archive_has(const struct zip_archive *archive, const char *name)
{
    return zip_name_locate(archive->zip, name, 0) >= 0;
}

static enum status find_entry(struct zip_archive *archive, const char *name, zip_stat_t *entry,
                              struct error *err)
{
    if (!zip_archive_has(archive, name))
        return error_set(err, STATUS_BAD_FILE, "the zip archive lacks \"%.300s\"", name);
    return zip_stat(archive->zip, name, 0, entry)
               ? failed(archive, zip_get_error(archive->zip), err)
               : STATUS_OK;
}

/* Reads `size` bytes, and tries for `beyond` more, since libzip checks the CRC only at the end. */
static enum status read_entry(struct zip_archive *archive, const zip_stat_t *entry, char *out,
                              size_t size, size_t beyond, struct error *err)
{
    enum status status = STATUS_OK;
    zip_file_t *file = zip_fopen_index(archive->zip, entry->index, 0);
    if (!file)
        return failed(archive, zip_get_error(archive->zip), err);
    zip_int64_t got = zip_fread(file, out, size);
    zip_int64_t more = got < 0 ? 0 : zip_fread(file, out + size, beyond);
    if (got < 0 || more < 0)
        status = failed(archive, zip_file_get_error(file), err);
    else if ((size_t)got != size || more)
        status = error_set(err, STATUS_BAD_FILE, "its size is not what the directory says");
    zip_fclose(file);
    return status == STATUS_OK ? status : error_context(err, "\"%.300s\"", entry->name);
}

enum status zip_archive_read(struct zip_archive *archive, const char *name, size_t limit,
                             struct arena *arena, struct view *content, struct error *err)
{
    zip_stat_t entry;
    TRY(find_entry(archive, name, &entry, err));
    if (entry.size > limit)
        return error_set(err, STATUS_BAD_FILE,
                         "\"%.300s\" has %" PRIu64 " bytes, and the limit is %zu", name, entry.size,
                         limit);
    char *text = arena_alloc(arena, entry.size + 1);
    if (!text)
        return error_no_memory(err);
    *content = (struct view){text, entry.size};
    /* Torch can be told to leave the CRC at 0. */
    return read_entry(archive, &entry, text, entry.size, entry.crc != 0, err);
}

enum status zip_archive_locate(struct zip_archive *archive, const char *name, uint64_t *start,
                               uint64_t *size, struct error *err)
{
    zip_stat_t entry;
    char first;
    TRY(find_entry(archive, name, &entry, err));
    *start = 0;
    *size = entry.size;
    if (!entry.size)
        return STATUS_OK;
    if (entry.comp_method != ZIP_CM_STORE || entry.comp_size != entry.size)
        return error_set(err, STATUS_BAD_FILE,
                         "\"%.300s\" is compressed, but tensors are read in place; load the file "
                         "and save it again with torch.save",
                         name);
    TRY(read_entry(archive, &entry, &first, 1, 0, err));
    *start = archive->position - 1;
    if (entry.size > archive->size - *start)
        return error_set(err, STATUS_BAD_FILE, "\"%.300s\" passes the end of the file", name);
    return STATUS_OK;
}
