/* The index of a sharded model. Each tensor that it lists must be found in one of its shards. */
#include "store/tensors/formats/shard_index.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/tensor_checks.h"

bool fuzz_one(struct view input, struct arena *arena)
{
    struct error err;
    struct shard_index index;
    if (!fuzz_accepted(shard_index_read(fuzz_file(arena, input), input.size, view_of("/data/model"),
                                        arena, &index, &err),
                       STATUS_BAD_FILE, &err))
        return false;
    size_t tensors = 0;
    for (size_t i = 0; i < index.shard_count; i++) {
        FUZZ_CHECK(index.shards[i].path[0] == '/');
        FUZZ_CHECK(!i || strcmp(index.shards[i - 1].path, index.shards[i].path) < 0);
        tensors += index.shards[i].tensors;
    }
    FUZZ_CHECK(tensors == index.entry_count);
    for (size_t i = 0; i < index.entry_count; i++) {
        FUZZ_CHECK(index.entries[i].shard < index.shard_count);
        FUZZ_CHECK(shard_index_find(&index, index.entries[i].name) == &index.entries[i]);
    }
    check_metadata(index.metadata);
    return true;
}
