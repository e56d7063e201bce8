/* Looks under each "quantization_config", at any depth, for the keys that state a block's shape. */
#include "store/tensors/read/model_config.h"

#include "store/json/raw_json.h"

enum { MAX_CONFIG_BYTES = 16 << 20 };

/* [ROWS, COLUMNS], or the size of a group within a row. */
static bool parse_block(struct raw_json key, struct raw_json value, struct block_shape *block)
{
    struct raw_json rows, columns;
    struct view rest = value.text;
    block->rows = 1;
    if (raw_json_is(key, "group_size"))
        return raw_json_u64(value, &block->columns);
    return (raw_json_is(key, "weight_block_size") || raw_json_is(key, "block_structure")) &&
           value.kind == RAW_JSON_ARRAY && raw_json_next_item(&rest, &rows) &&
           raw_json_next_item(&rest, &columns) && raw_json_u64(rows, &block->rows) &&
           raw_json_u64(columns, &block->columns);
}

static enum status add_block(struct model_config *config, struct block_shape block,
                             struct error *err)
{
    for (size_t i = 0; i < config->block_count; i++)
        if (!memcmp(&config->blocks[i], &block, sizeof block))
            return STATUS_OK;
    if (config->block_count == MODEL_CONFIG_MAX_BLOCKS)
        return error_set(err, STATUS_BAD_REQUEST, "it states more than %d block sizes",
                         MODEL_CONFIG_MAX_BLOCKS);
    config->blocks[config->block_count++] = block;
    return STATUS_OK;
}

static bool is_about_activations(struct raw_json key)
{
    return raw_json_is(key, "input_activations") || raw_json_is(key, "output_activations") ||
           raw_json_is(key, "kv_cache_scheme");
}

static enum status search(struct raw_json object, bool is_inside, struct model_config *config,
                          struct error *err)
{
    struct raw_json key, value;
    struct block_shape block;
    if (object.kind != RAW_JSON_OBJECT)
        return STATUS_OK;
    for (struct view rest = object.text; raw_json_next_member(&rest, &key, &value);) {
        if (is_inside && parse_block(key, value, &block))
            TRY(add_block(config, block, err));
        else if (!is_about_activations(key))
            TRY(search(value, is_inside || raw_json_is(key, "quantization_config"), config, err));
    }
    return STATUS_OK;
}

static enum status parse(int fd, uint64_t size, struct arena *arena, struct model_config *config,
                         struct error *err)
{
    struct raw_json root;
    if (size > MAX_CONFIG_BYTES)
        return error_set(err, STATUS_BAD_REQUEST, "it has more than %d bytes", MAX_CONFIG_BYTES);
    char *text = arena_alloc(arena, size);
    if (!text)
        return error_no_memory(err);
    TRY(file_read(fd, 0, text, size, err));
    TRY(raw_json_scan((struct view){text, size}, STATUS_BAD_REQUEST, &root, err));
    return search(root, false, config, err);
}

/* slabd-ingest may have registered the model from a folder that the server was not given. */
static enum status open_config(const struct data_folders *folders, const char *home,
                               const char *path, int *fd, struct stamp *stamp, struct error *err)
{
    struct data_folders own = {&(struct data_folder){.name = "", .path = home}, 1};
    enum status status = confinement_open(folders, path, fd, stamp, err);
    return status == STATUS_FORBIDDEN ? confinement_open(&own, path, fd, stamp, err) : status;
}

enum status model_config_read(const struct data_folders *folders, const struct model_file *beside,
                              struct model_config *config, struct error *err)
{
    struct arena scratch = {0};
    struct stamp stamp = {0};
    int fd = -1;
    const char *home = path_join(&scratch, path_parent(beside->path), ".");
    const char *path = path_join(&scratch, path_parent(beside->path), "config.json");
    config->block_count = 0;
    enum status status =
        home && path ? open_config(folders, home, path, &fd, &stamp, err) : error_no_memory(err);
    if (status == STATUS_OK)
        status = parse(fd, stamp.size, &scratch, config, err);
    file_close(&fd);
    arena_close(&scratch);
    if (status == STATUS_OK || status == STATUS_NOT_FOUND)
        return STATUS_OK;
    if (status == STATUS_BAD_FILE)
        err->status = STATUS_BAD_REQUEST;
    return error_context(err, "the config.json beside \"%s\", which gives the size of a block",
                         beside->relative);
}
