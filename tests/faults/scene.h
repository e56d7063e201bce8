/* A data folder, and a store that holds an older state of it. */
#pragma once

#include "store/core/confinement.h"
#include "store/core/store.h"

/* "kept" is alike in both, "changed" differs, and "packed" and the model "m" are only new. The
 * model "up" was uploaded. */
enum age { OLD, NEW };

struct scene {
    char root[64];
    char data[80];
    char store[80];
    char copy[80]; /* absent */
    struct bytes kept;
    struct bytes changed[2];
    struct bytes packed;
};

/* Fills in the paths and texts. Touches no file. */
void scene_open(const char *root, struct scene *scene);
void scene_close(struct scene *scene);

void scene_write_data(const struct scene *scene, enum age age);
struct view scene_model(void);

/* Keeps the store as it is now, and puts it back. */
void scene_save(const struct scene *scene);
void scene_restore(const struct scene *scene);
void scene_remove(const char *path);

/* Reads the whole text, which must then equal `expected`. */
enum status scene_read(const struct store *store, const char *name, const struct bytes *expected,
                       struct error *err);

/* Asserts that every record and group is sound, and that no job is under way. */
void scene_assert_sound(const struct store *store);
uint64_t scene_count(struct db *db, unsigned table);
