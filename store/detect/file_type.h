/* What a file holds, told from its name or from its bytes, and the name that it is served under. */
#pragma once

#include "store/core/data_folders.h"
#include "store/core/file_kind.h"
#include "store/frames/read_options.h"
#include "store/tensors/formats/container.h"

struct file_type {
    enum file_kind kind;
    enum frame_format_id frames; /* of a trajectory */
    enum model_format model;     /* of a model */
    enum importer_id importer;   /* of a trajectory whose text has to be made */
};

/* By suffix, in any letter case. KIND_UNKNOWN for a file that a scan passes over. */
struct file_type file_type_of_path(const char *path);

bool file_type_is_named_as_compressed(const char *path);

/* ORCA's .allxyz is XYZ, but slabd 0.1.0 did not take it, so a scan knows it as a kind of its own.
 */
#define KIND_ALLXYZ "allxyz"
bool file_type_is_allxyz(const char *path);

/* By content. STATUS_BAD_FILE says what the file looks like instead. */
enum status file_type_of_content(int fd, uint64_t size, struct file_type *type, struct error *err);

/* Its name in the list of --formats. The type is not unknown. */
const char *file_type_kind_name(struct file_type type);

/* Whether other programs name their files as this type is named. If so, the second tells whether
 * the file is plainly one of theirs, and no pointer, web page or damaged file of this type. */
bool file_type_has_common_name(struct file_type type);
bool file_type_is_foreign(struct file_type type, const char *path, int fd, uint64_t size);

static inline bool file_type_is_index(struct file_type type)
{
    return type.kind == KIND_MODEL && container_is_index(type.model);
}

/* Whether a model's file is one such as model.safetensors, which takes its folder's name. */
bool file_type_is_named_by_folder(const char *path);

/* The name that a file takes if that is free; NULL if memory runs out. */
const char *file_type_preferred_name(const struct data_place *place, enum file_kind kind,
                                     struct arena *arena);
