/* An untrained BERT of one layer, with the tensor names and shapes of a real one. */
#include "base/document.h"
#include "cli/demo.h"

enum { VOCABULARY = 1000, POSITIONS = 128, HIDDEN = 64, INTERMEDIATE = 256, HEADS = 4 };

#define LAYER "encoder.layer.0."

static const char *const SHARDS[] = {DEMO_FIRST_SHARD, DEMO_SECOND_SHARD};

static const struct weight {
    size_t shard;
    const char *name;
    size_t rows;
    size_t columns; /* 0 for a vector */
    double mean;
} WEIGHTS[] = {
    {0, "embeddings.word_embeddings.weight", VOCABULARY, HIDDEN},
    {0, "embeddings.position_embeddings.weight", POSITIONS, HIDDEN},
    {0, "embeddings.token_type_embeddings.weight", 2, HIDDEN},
    {0, "embeddings.LayerNorm.weight", HIDDEN, .mean = 1},
    {0, "embeddings.LayerNorm.bias", HIDDEN},
    {1, LAYER "attention.self.query.weight", HIDDEN, HIDDEN},
    {1, LAYER "attention.self.query.bias", HIDDEN},
    {1, LAYER "attention.self.key.weight", HIDDEN, HIDDEN},
    {1, LAYER "attention.self.key.bias", HIDDEN},
    {1, LAYER "attention.self.value.weight", HIDDEN, HIDDEN},
    {1, LAYER "attention.self.value.bias", HIDDEN},
    {1, LAYER "attention.output.dense.weight", HIDDEN, HIDDEN},
    {1, LAYER "attention.output.dense.bias", HIDDEN},
    {1, LAYER "attention.output.LayerNorm.weight", HIDDEN, .mean = 1},
    {1, LAYER "attention.output.LayerNorm.bias", HIDDEN},
    {1, LAYER "intermediate.dense.weight", INTERMEDIATE, HIDDEN},
    {1, LAYER "intermediate.dense.bias", INTERMEDIATE},
    {1, LAYER "output.dense.weight", HIDDEN, INTERMEDIATE},
    {1, LAYER "output.dense.bias", HIDDEN},
    {1, LAYER "output.LayerNorm.weight", HIDDEN, .mean = 1},
    {1, LAYER "output.LayerNorm.bias", HIDDEN},
    {1, "pooler.dense.weight", HIDDEN, HIDDEN},
    {1, "pooler.dense.bias", HIDDEN},
};

static size_t element_count(const struct weight *weight)
{
    return weight->rows * (weight->columns ? weight->columns : 1);
}

void demo_model_config(struct bytes *out)
{
    document_put(out, DOCUMENT_OBJECT({"model_type", json_string("bert")},
                                      {"vocab_size", json_integer(VOCABULARY)},
                                      {"max_position_embeddings", json_integer(POSITIONS)},
                                      {"hidden_size", json_integer(HIDDEN)},
                                      {"intermediate_size", json_integer(INTERMEDIATE)},
                                      {"num_attention_heads", json_integer(HEADS)},
                                      {"num_hidden_layers", json_integer(1)}));
}

void demo_model_index(struct bytes *out)
{
    json_t *map = json_object();
    size_t total = 0;
    for (size_t i = 0; i < COUNT_OF(WEIGHTS); i++) {
        map = document_set(map, WEIGHTS[i].name, json_string(SHARDS[WEIGHTS[i].shard]));
        total += element_count(&WEIGHTS[i]) * sizeof(float);
    }
    document_put(out, json_pack("{s:o, s:{s:o}}", "weight_map", map, "metadata", "total_size",
                                document_u64(total)));
}

/* Appends a weight's values to the data, and returns its entry in the header. */
static json_t *add_weight(const struct weight *weight, uint64_t *random, struct bytes *data)
{
    size_t start = data->size;
    for (size_t i = 0; i < element_count(weight); i++) {
        float value = (float)(weight->mean + 0.02 * demo_noise(random));
        bytes_put(data, &value, sizeof value);
    }
    json_t *shape = document_append(json_array(), document_u64(weight->rows));
    if (weight->columns)
        shape = document_append(shape, document_u64(weight->columns));
    return json_pack("{s:s, s:o, s:[o, o]}", "dtype", "F32", "shape", shape, "data_offsets",
                     document_u64(start), document_u64(data->size));
}

static void write_shard(size_t shard, struct bytes *out)
{
    struct bytes header = {0}, data = {0};
    json_t *entries = json_pack("{s:{s:s}}", "__metadata__", "format", "pt");
    uint64_t random = shard;
    for (size_t i = 0; i < COUNT_OF(WEIGHTS); i++)
        if (WEIGHTS[i].shard == shard)
            entries =
                document_set(entries, WEIGHTS[i].name, add_weight(&WEIGHTS[i], &random, &data));
    document_put(&header, entries);
    bytes_put(&header, "       ", -header.size % 8);
    bytes_put_u64(out, header.size);
    bytes_put_view(out, bytes_view(&header));
    bytes_put_view(out, bytes_view(&data));
    out->failed |= header.failed || data.failed;
    bytes_close(&header);
    bytes_close(&data);
}

void demo_model_first_shard(struct bytes *out)
{
    write_shard(0, out);
}

void demo_model_second_shard(struct bytes *out)
{
    write_shard(1, out);
}
