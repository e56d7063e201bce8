/* Reads a card as a stream of YAML events, so that aliases are never expanded. */
#include "store/hub/model_card.h"

#include <yaml.h>

enum { MAX_CARD_BYTES = 1 << 20, MAX_DEPTH = 32 };

/* The lines between a first line of "---" and the next such line. */
static struct view front_matter(struct view text)
{
    struct view line;
    if (!view_split(&text, '\n', &line) || !view_is(view_trim(line), "---"))
        return (struct view){0};
    const char *start = text.data;
    while (view_split(&text, '\n', &line))
        if (view_starts_with(line, view_of("---")) && view_is(view_trim(line), "---"))
            return (struct view){start, (size_t)(line.data - start)};
    return (struct view){0};
}

static struct view read_card(const struct repository *repository)
{
    const struct repository_file *readme = repository_file(repository, "README.md");
    struct error ignored;
    struct stamp stamp;
    int fd;
    if (!readme || readme->origin == ORIGIN_TREE ||
        confinement_open(repository->folders, readme->file.path, &fd, &stamp, &ignored) !=
            STATUS_OK)
        return (struct view){0};
    size_t size = stamp.size < MAX_CARD_BYTES ? stamp.size : MAX_CARD_BYTES;
    char *text = arena_alloc(repository->arena, size + 1);
    bool was_read = text && file_read(fd, 0, text, size, &ignored) == STATUS_OK;
    file_close(&fd);
    return was_read ? front_matter((struct view){text, size}) : (struct view){0};
}

struct card_reader {
    json_t *card;
    unsigned depth;
    bool is_at_value; /* in the top mapping, a key has been read and its value has not ended */
    const char *key;  /* that key, or NULL if it is of no interest */
};

static void take_scalar(struct card_reader *reader, const yaml_event_t *event)
{
    static const char *const KEYS[] = {"tags", "pipeline_tag", "library_name"};
    struct view text = {(const char *)event->data.scalar.value, event->data.scalar.length};
    if (reader->depth == 1 && !reader->is_at_value) {
        for (size_t i = 0; i < COUNT_OF(KEYS); i++)
            if (view_is(text, KEYS[i]))
                reader->key = KEYS[i];
        return;
    }
    if (!reader->key || !text.size || view_is(text, "null") || view_is(text, "~"))
        return;
    if (!strcmp(reader->key, "tags") && reader->depth <= 2)
        json_array_append_new(json_object_get(reader->card, "tags"), document_string(text));
    else if (strcmp(reader->key, "tags") != 0 && reader->depth == 1)
        reader->card = document_set(reader->card, reader->key, document_string(text));
}

static void take_event(struct card_reader *reader, const yaml_event_t *event)
{
    if (event->type == YAML_MAPPING_START_EVENT || event->type == YAML_SEQUENCE_START_EVENT) {
        reader->depth++;
        return;
    }
    if (event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT)
        reader->depth--;
    if (event->type == YAML_SCALAR_EVENT)
        take_scalar(reader, event);
    if (reader->depth != 1)
        return;
    if (reader->is_at_value)
        reader->key = NULL;
    reader->is_at_value = !reader->is_at_value;
}

json_t *model_card_describe(const struct repository *repository)
{
    struct card_reader reader = {json_pack("{s:[]}", "tags")};
    struct view text = read_card(repository);
    yaml_parser_t parser;
    yaml_event_t event;
    bool has_ended = false;
    if (!text.size || !yaml_parser_initialize(&parser))
        return reader.card;
    yaml_parser_set_input_string(&parser, (const unsigned char *)text.data, text.size);
    while (!has_ended && reader.depth < MAX_DEPTH && yaml_parser_parse(&parser, &event)) {
        has_ended = event.type == YAML_DOCUMENT_END_EVENT || event.type == YAML_STREAM_END_EVENT;
        take_event(&reader, &event);
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    if (has_ended)
        return reader.card;
    json_decref(reader.card);
    return json_pack("{s:[]}", "tags");
}
