/* An untrained BERT of one layer, with the tensor names and shapes of a real one. */
#include "base/json_write.h"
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
    struct json_writer json = {.out = out};
    json_write_object(&json, NULL);
    json_write_string(&json, "model_type", "bert");
    json_write_u64(&json, "vocab_size", VOCABULARY);
    json_write_u64(&json, "max_position_embeddings", POSITIONS);
    json_write_u64(&json, "hidden_size", HIDDEN);
    json_write_u64(&json, "intermediate_size", INTERMEDIATE);
    json_write_u64(&json, "num_attention_heads", HEADS);
    json_write_u64(&json, "num_hidden_layers", 1);
    json_write_object_end(&json);
}

void demo_model_index(struct bytes *out)
{
    struct json_writer json = {.out = out};
    size_t total = 0;
    json_write_object(&json, NULL);
    json_write_object(&json, "weight_map");
    for (size_t i = 0; i < COUNT_OF(WEIGHTS); i++) {
        json_write_string(&json, WEIGHTS[i].name, SHARDS[WEIGHTS[i].shard]);
        total += element_count(&WEIGHTS[i]) * sizeof(float);
    }
    json_write_object_end(&json);
    json_write_object(&json, "metadata");
    json_write_u64(&json, "total_size", total);
    json_write_object_end(&json);
    json_write_object_end(&json);
}

/* Describes a weight in the header, and appends its values to the data. */
static void add_weight(struct json_writer *header, const struct weight *weight, uint64_t *random,
                       struct bytes *data)
{
    json_write_object(header, weight->name);
    json_write_string(header, "dtype", "F32");
    json_write_array(header, "shape");
    json_write_u64(header, NULL, weight->rows);
    if (weight->columns)
        json_write_u64(header, NULL, weight->columns);
    json_write_array_end(header);
    json_write_array(header, "data_offsets");
    json_write_u64(header, NULL, data->size);
    for (size_t i = 0; i < element_count(weight); i++) {
        float value = (float)(weight->mean + 0.02 * demo_noise(random));
        bytes_put(data, &value, sizeof value);
    }
    json_write_u64(header, NULL, data->size);
    json_write_array_end(header);
    json_write_object_end(header);
}

static void write_shard(size_t shard, struct bytes *out)
{
    struct bytes header = {0}, data = {0};
    struct json_writer json = {.out = &header};
    uint64_t random = shard;
    json_write_object(&json, NULL);
    json_write_raw(&json, "__metadata__", view_of("{\"format\":\"pt\"}"));
    for (size_t i = 0; i < COUNT_OF(WEIGHTS); i++)
        if (WEIGHTS[i].shard == shard)
            add_weight(&json, &WEIGHTS[i], &random, &data);
    json_write_object_end(&json);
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
