/* Git's ids, made-up ones, and the order of a repository's files. */
#include "store/hub/repository_file.h"

#include <gnutls/crypto.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

bool hub_id_is_valid(const char *text, size_t size)
{
    return strspn(text, "0123456789abcdef") == size - 1 && !text[size - 1];
}

void hub_id_make_up(struct hash hash, char id[HUB_ID_SIZE])
{
    char more[HASH_HEX_SIZE];
    hash_to_hex(hash, id);
    hash_to_hex(hash_join(hash, hash), more);
    memcpy(id + HASH_HEX_SIZE - 1, more, HUB_ID_SIZE - HASH_HEX_SIZE);
    id[HUB_ID_SIZE - 1] = '\0';
}

size_t lfs_pointer_write(const struct repository_file *file, char text[LFS_POINTER_ROOM])
{
    return (size_t)snprintf(text, LFS_POINTER_ROOM,
                            "version https://git-lfs.github.com/spec/v1\n"
                            "oid sha256:%s\n"
                            "size %" PRIu64 "\n",
                            file->sha256, file->file.stamp.size);
}

enum status lfs_pointer_set_oid(struct repository_file *file, struct error *err)
{
    char pointer[LFS_POINTER_ROOM], object[2 * LFS_POINTER_ROOM];
    unsigned char digest[HUB_ID_SIZE / 2];
    size_t pointer_size = lfs_pointer_write(file, pointer);
    int size = snprintf(object, sizeof object, "blob %zu%c%s", pointer_size, '\0', pointer);
    int code = gnutls_hash_fast(GNUTLS_DIG_SHA1, object, (size_t)size, digest);
    if (code < 0)
        return error_set(err, STATUS_INTERNAL, "cannot compute SHA-1: %s", gnutls_strerror(code));
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(file->oid + 2 * i, 3, "%02x", digest[i]);
    return STATUS_OK;
}

static int by_path(const void *left, const void *right)
{
    const struct repository_file *a = left, *b = right;
    return strcmp(a->file.relative, b->file.relative);
}

static int by_path_and_origin(const void *left, const void *right)
{
    const struct repository_file *a = left, *b = right;
    int order = by_path(a, b);
    return order ? order : (int)a->origin - (int)b->origin;
}

enum status repository_files_keep(const struct bytes *list, struct arena *arena,
                                  struct repository_file **files, size_t *count, struct error *err)
{
    size_t listed = list->size / sizeof **files;
    *count = 0;
    TRY(bytes_status(list, err));
    if (!listed)
        return STATUS_OK;
    struct repository_file *kept = *files = arena_alloc(arena, list->size);
    if (!kept)
        return error_no_memory(err);
    memcpy(kept, list->data, list->size);
    qsort(kept, listed, sizeof *kept, by_path_and_origin);
    for (size_t i = 0; i < listed; i++)
        if (!i || by_path(&kept[*count - 1], &kept[i]) != 0)
            kept[(*count)++] = kept[i];
    return STATUS_OK;
}

struct repository_file *repository_files_find(struct repository_file *files, size_t count,
                                              const char *path)
{
    struct repository_file wanted = {.file.relative = path};
    return count ? bsearch(&wanted, files, count, sizeof *files, by_path) : NULL;
}
