/* Counts skipped files, and stores and reports the counts. */
#include "store/records/skipped.h"

#include "base/path.h"
#include "store/files/compression.h"
#include "store/frames/import/importer.h"

#include <ctype.h>
#include <inttypes.h>

static struct view suffix_of(const char *path)
{
    struct view name = view_of(path_last(path)), stem = name;
    compression_take_suffix(&stem);
    const char *dot = memrchr(stem.data, '.', stem.size);
    if (dot)
        return view_after(name, (size_t)(dot - name.data));
    return importer_find_by_name(stem) ? name : view_after(name, stem.size);
}

/* Numbered logs, as job.1234, would soon fill the table, and a name must not steer a terminal. */
static bool is_telling(struct view suffix)
{
    size_t digits = 0;
    for (size_t i = 0; i < suffix.size; i++) {
        unsigned char c = (unsigned char)suffix.data[i];
        if (!isalnum(c) && !strchr("._-+~", c))
            return false;
        digits += isdigit(c) != 0;
    }
    return suffix.size < SKIPPED_SUFFIX_BYTES && digits < 4;
}

void skipped_add(struct skipped_files *skipped, const char *path)
{
    struct view suffix = suffix_of(path);
    struct skipped_suffix *slot = skipped->suffixes, *end = slot + skipped->count;
    while (slot < end && view_compare(view_of(slot->suffix), suffix) < 0)
        slot++;
    if (slot < end && view_is(suffix, slot->suffix)) {
        slot->files++;
    } else if (skipped->count == SKIPPED_SUFFIXES || !is_telling(suffix)) {
        skipped->others++;
    } else {
        memmove(slot + 1, slot, (size_t)(end - slot) * sizeof *slot);
        *slot = (struct skipped_suffix){.files = 1};
        memcpy(slot->suffix, suffix.data, suffix.size);
        skipped->count++;
    }
}

void skipped_encode(const struct skipped_files *skipped, struct bytes *out)
{
    bytes_put_varint(out, skipped->others);
    bytes_put_varint(out, skipped->count);
    for (size_t i = 0; i < skipped->count; i++) {
        bytes_put_string(out, view_of(skipped->suffixes[i].suffix));
        bytes_put_varint(out, skipped->suffixes[i].files);
    }
}

void skipped_decode(struct reader *in, struct skipped_files *skipped)
{
    *skipped = (struct skipped_files){.others = reader_varint(in)};
    uint64_t count = reader_varint(in);
    in->failed |= count > SKIPPED_SUFFIXES;
    for (; skipped->count < count && !in->failed; skipped->count++) {
        struct skipped_suffix *slot = &skipped->suffixes[skipped->count];
        snprintf(slot->suffix, sizeof slot->suffix, "%s", reader_string(in).data);
        slot->files = reader_varint(in);
    }
}

json_t *skipped_to_json(const struct skipped_files *skipped)
{
    json_t *counts = json_object();
    for (size_t i = 0; i < skipped->count; i++)
        counts = document_set(counts, skipped->suffixes[i].suffix,
                              document_u64(skipped->suffixes[i].files));
    return skipped->others ? document_set(counts, "*", document_u64(skipped->others)) : counts;
}

void skipped_print(const struct skipped_files *skipped, const char *indent, FILE *out)
{
    if (!skipped->count && !skipped->others)
        return;
    flockfile(out);
    fprintf(out, "%sskipped:", indent);
    for (size_t i = 0; i < skipped->count; i++) {
        const struct skipped_suffix *slot = &skipped->suffixes[i];
        fprintf(out, "%s %" PRIu64 " %s", i ? "," : "", slot->files,
                *slot->suffix ? slot->suffix : "without a suffix");
    }
    if (skipped->others)
        fprintf(out, "%s %" PRIu64 " of other kinds", skipped->count ? "," : "", skipped->others);
    fputc('\n', out);
    funlockfile(out);
}
