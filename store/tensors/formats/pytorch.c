/* Finds a file's pickle and where its storages lie.
 *
 * A zip archive has one folder, with the pickle in data.pkl and each storage in data/KEY.
 *
 * A legacy file has five pickles: a magic number, a version, facts of the system, the object, and
 * a list of keys. For each key there follow a count of elements in 8 bytes, and the elements. */
#include "store/tensors/formats/pytorch.h"

#include "store/files/signatures.h"
#include "store/tensors/formats/safetensors.h"
#include "store/tensors/formats/torch_state.h"
#include "store/tensors/formats/zip_archive.h"

#include <inttypes.h>
#include <stdio.h>

enum { START_BYTES = 512, FIRST_READ = 64 * 1024, LEGACY_VERSION = 1001, MAX_FOLDER_BYTES = 512 };
enum { LEGACY_MAGIC, LEGACY_PROTOCOL, LEGACY_SYSTEM, LEGACY_OBJECT, LEGACY_KEYS, LEGACY_PICKLES };

#define SAVE_AGAIN "load it and save it again with torch.save"

static bool contains(struct view text, const char *part)
{
    return text.size && memmem(text.data, text.size, part, strlen(part));
}

static bool is_zip(struct view start)
{
    return view_starts_with(start, view_of(ZIP_MAGIC));
}

static bool is_legacy(struct view start)
{
    start.size = start.size < 32 ? start.size : 32;
    return view_starts_with(start, view_of("\x80")) &&
           contains(start, "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.");
}

static bool is_tar(struct view start)
{
    enum { TAR_MAGIC_AT = 257 };
    return start.size > TAR_MAGIC_AT &&
           view_starts_with(view_after(start, TAR_MAGIC_AT), view_of("ustar"));
}

bool pytorch_has_magic(struct view start)
{
    return is_legacy(start) ||
           (is_zip(start) && (contains(start, "/data.pkl") || contains(start, "/data/")));
}

bool pytorch_is_foreign(const char *path, struct view start)
{
    if (!view_ends_with_any_case(view_of(path), ".pth") &&
        !view_ends_with_any_case(view_of(path), ".ckpt"))
        return false;
    /* What a PyTorch file would look like if it were cut very short, or damaged at its start. */
    bool may_be_cut = start.size < SIGNATURE_BYTES && (view_starts_with(start, view_of("PK")) ||
                                                       view_starts_with(start, view_of("\x80")));
    bool has_traces = contains(start, "/data.pkl") || contains(start, "torch._utils") ||
                      contains(start, "_rebuild_tensor");
    return !pytorch_has_magic(start) && !may_be_cut && !has_traces && !is_tar(start) &&
           !safetensors_has_magic(start);
}

/* A file as it is being read. */
struct torch_file {
    int fd;
    uint64_t size;
    struct arena *arena;
    struct arena scratch; /* has the pickle's values and the archive */
    struct view text;
    struct pickle pickle;
    struct torch_storages storages;
};

struct entry_names {
    struct view folder;
    char latest[MAX_FOLDER_BYTES + 256];
};

static const char *entry_name(struct entry_names *names, const char *file, struct view key)
{
    snprintf(names->latest, sizeof names->latest, "%.*s/%s%.*s", (int)names->folder.size,
             names->folder.data, file, VIEW_ARGS(key));
    return names->latest;
}

static enum status read_byte_order(struct torch_file *file, struct zip_archive *archive,
                                   const char *name, struct error *err)
{
    struct view order = view_of("little");
    if (zip_archive_has(archive, name))
        TRY(zip_archive_read(archive, name, SIGNATURE_BYTES, &file->scratch, &order, err));
    file->storages.big_endian = view_is(order, "big");
    if (!file->storages.big_endian && !view_is(order, "little"))
        return error_set(err, STATUS_BAD_FILE, "its byte order is neither little nor big");
    return STATUS_OK;
}

static enum status read_zip(struct torch_file *file, struct error *err)
{
    const struct view no_key = {0};
    struct zip_archive *archive;
    TRY(zip_archive_open(file->fd, file->size, &file->scratch, &archive, err));
    const char *first = zip_archive_first_name(archive);
    struct entry_names names = {{first, strcspn(first, "/")}};
    if (names.folder.size > MAX_FOLDER_BYTES ||
        !zip_archive_has(archive, entry_name(&names, "data.pkl", no_key)))
        return error_set(err, STATUS_BAD_FILE,
                         "the file is a zip archive without PyTorch's data.pkl; unpack it first");
    if (zip_archive_has(archive, entry_name(&names, "constants.pkl", no_key)))
        return error_set(
            err, STATUS_BAD_FILE,
            "the file is a TorchScript archive; save its state_dict() with torch.save");
    TRY(zip_archive_read(archive, entry_name(&names, "data.pkl", no_key), PICKLE_MAX_BYTES,
                         file->arena, &file->text, err));
    TRY(pickle_parse(file->text, &file->scratch, &file->pickle, err));
    TRY(torch_storages_list(&file->pickle, &file->scratch, &file->storages, err));
    for (size_t i = 0; i < file->storages.count; i++) {
        struct torch_storage *storage = &file->storages.at[i];
        const char *name = entry_name(&names, "data/", storage->key);
        uint64_t size;
        TRY(zip_archive_locate(archive, name, &storage->start, &size, err));
        if (size < storage->bytes)
            return error_set(err, STATUS_BAD_FILE,
                             "\"%s\" has %" PRIu64 " bytes, but the pickle needs %" PRIu64, name,
                             size, storage->bytes);
    }
    return read_byte_order(file, archive, entry_name(&names, "byteorder", no_key), err);
}

/* Parses the pickles within the file's first `size` bytes. */
static enum status parse_legacy(struct torch_file *file, size_t size, struct pickle *pickles,
                                bool *is_cut_short, struct error *err)
{
    char *text = arena_alloc(&file->scratch, size);
    *is_cut_short = false;
    if (!text)
        return error_no_memory(err);
    TRY(file_read(file->fd, 0, text, size, err));
    file->text = (struct view){text, 0};
    for (struct pickle *pickle = pickles; pickle < pickles + LEGACY_PICKLES; pickle++) {
        struct view rest = view_after((struct view){text, size}, file->text.size);
        enum status status = pickle_parse(rest, &file->scratch, pickle, err);
        *is_cut_short = pickle->is_cut_short;
        TRY(status);
        file->text.size += pickle->size;
    }
    return STATUS_OK;
}

/* Nothing tells where the pickles end, so it tries ever more of the file. */
static enum status read_legacy_pickles(struct torch_file *file, struct pickle *pickles,
                                       struct error *err)
{
    uint64_t most = file->size < PICKLE_MAX_BYTES ? file->size : PICKLE_MAX_BYTES;
    for (size_t size = FIRST_READ;; size *= 4) {
        bool is_cut_short;
        enum status status =
            parse_legacy(file, size < most ? size : most, pickles, &is_cut_short, err);
        if (!is_cut_short || size >= file->size)
            return status;
        if (size >= most)
            return error_set(err, STATUS_BAD_FILE, "its pickles have more than %d bytes",
                             PICKLE_MAX_BYTES);
        arena_close(&file->scratch);
    }
}

static enum status place_legacy_storage(struct torch_file *file, const struct pickle_value *key,
                                        uint64_t *offset, struct error *err)
{
    uint64_t elements, left = file->size - *offset;
    struct torch_storage *storage =
        key->kind == PICKLE_STRING ? torch_storages_find(&file->storages, key->string) : NULL;
    if (!storage || storage->start)
        return error_set(err, STATUS_BAD_FILE, "its list of storages does not match its pickle");
    if (left < sizeof elements || left - sizeof elements < storage->bytes)
        return error_set(err, STATUS_BAD_FILE,
                         "storage \"%.*s\" takes %" PRIu64 " bytes after byte %" PRIu64
                         ", but the file has %" PRIu64 "; was the download cut short?",
                         VIEW_ARGS(storage->key), storage->bytes, *offset + sizeof elements,
                         file->size);
    TRY(file_read(file->fd, *offset, &elements, sizeof elements, err));
    if (elements != storage->elements)
        return error_set(err, STATUS_BAD_FILE,
                         "storage \"%.*s\" has %" PRIu64 " elements, but the pickle needs %" PRIu64,
                         VIEW_ARGS(storage->key), elements, storage->elements);
    storage->start = *offset + sizeof elements;
    *offset = storage->start + storage->bytes;
    return STATUS_OK;
}

/* Its numbers are little-endian, whatever system wrote it. */
static enum status read_legacy(struct torch_file *file, struct error *err)
{
    struct pickle pickles[LEGACY_PICKLES];
    uint64_t version;
    TRY(read_legacy_pickles(file, pickles, err));
    if (!pickle_to_u64(pickles[LEGACY_PROTOCOL].root, &version) || version != LEGACY_VERSION)
        return error_set(err, STATUS_BAD_FILE, "its version is not %d", LEGACY_VERSION);
    file->pickle = pickles[LEGACY_OBJECT];
    TRY(torch_storages_list(&file->pickle, &file->scratch, &file->storages, err));
    const struct pickle_list *keys = &pickles[LEGACY_KEYS].root->items;
    if (keys->count != file->storages.count)
        return error_set(err, STATUS_BAD_FILE, "its list of storages does not match its pickle");
    uint64_t offset = file->text.size;
    for (size_t i = 0; i < keys->count; i++)
        TRY(place_legacy_storage(file, keys->at[i], &offset, err));
    file->text.data = arena_copy(file->arena, file->text);
    return file->text.data ? STATUS_OK : error_no_memory(err);
}

static enum status read_any(struct torch_file *file, struct error *err)
{
    char first[START_BYTES];
    struct view start = {first, file->size < sizeof first ? file->size : sizeof first};
    TRY(file_read(file->fd, 0, first, start.size, err));
    if (is_zip(start))
        return read_zip(file, err);
    if (is_legacy(start))
        return read_legacy(file, err);
    if (is_tar(start))
        return error_set(
            err, STATUS_BAD_FILE,
            "the file is a tar archive, as PyTorch's first versions wrote; " SAVE_AGAIN);
    if (safetensors_has_magic(start))
        return error_set(err, STATUS_BAD_FILE,
                         "the file is safetensors: give it the suffix .safetensors");
    if (view_starts_with(start, view_of("\x80")))
        return error_set(err, STATUS_BAD_FILE,
                         "the file is a pickle that torch.save did not write, or is cut short");
    TRY(signature_check_model(start, err));
    return error_set(err, STATUS_BAD_FILE, "the file does not start as torch.save's files do");
}

enum status pytorch_read_header(int fd, uint64_t size, struct arena *arena,
                                struct file_header *header, struct bytes *warnings,
                                struct error *err)
{
    struct torch_file file = {fd, size, arena};
    enum status status = read_any(&file, err);
    *header = (struct file_header){.text = file.text};
    if (status == STATUS_OK)
        status = torch_state_list(&file.pickle, &file.storages, arena, header, warnings, err);
    arena_close(&file.scratch);
    return status;
}
