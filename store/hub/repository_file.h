/* One file of a repository, and the ids that clients know it by. */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "store/tensors/tensor.h"

enum {
    HUB_ID_SIZE = 41,     /* 40 hex digits, as git has them, and a NUL */
    HUB_SHA256_SIZE = 65, /* 64 and a NUL */
    HUB_MAX_ENTRIES = 100000,
};

enum file_origin {
    ORIGIN_REGISTRY, /* registered weights */
    ORIGIN_CHANGED,  /* a model's only file, which has changed since it was registered */
    ORIGIN_DISK,
    ORIGIN_TREE, /* a cached tree lists it, but it is not held; it has a size and no `path` */
};

struct repository_file {
    struct model_file file; /* `relative` is its path in the repository */
    enum file_origin origin;
    char oid[HUB_ID_SIZE];        /* git's; for a file in Git LFS, that of its pointer */
    char sha256[HUB_SHA256_SIZE]; /* "" unless it is in Git LFS */
};

static inline const char *repository_file_etag(const struct repository_file *file)
{
    return *file->sha256 ? file->sha256 : file->oid;
}

/* Whether `text` is all lower-case hex digits, and with its NUL fills `size` bytes. */
bool hub_id_is_valid(const char *text, size_t size);

/* Something in the shape of a git id, where no real one is to be had. */
void hub_id_make_up(struct hash hash, char id[HUB_ID_SIZE]);

/* The text that git keeps in place of a file in Git LFS. Returns its length. */
enum { LFS_POINTER_ROOM = 160 };
size_t lfs_pointer_write(const struct repository_file *file, char text[LFS_POINTER_ROOM]);

/* Sets `oid` from `sha256` and the size. */
enum status lfs_pointer_set_oid(struct repository_file *file, struct error *err);

/* Copies a list of files into `arena`, sorted by path. Of those with one path it keeps the first
 * origin. */
enum status repository_files_keep(const struct bytes *list, struct arena *arena,
                                  struct repository_file **files, size_t *count, struct error *err);

/* In sorted files; NULL if none has this path. */
struct repository_file *repository_files_find(struct repository_file *files, size_t count,
                                              const char *path);
