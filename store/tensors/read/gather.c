/* A range is cut into a few boxes. Each box is walked in the order of the file, whatever the order
 * of the reply, so that transposed and reversed data is read like any other. Pieces that lie near
 * each other are read together into a scratch buffer; a lone piece goes straight to its place.
 * Many near pieces that are in the page cache are copied from a mapping, which skips the gaps. */
#include "store/tensors/read/gather.h"

#include <stdlib.h>

enum {
    SCRATCH_BYTES = 64 * 1024, /* stays in the processor's cache */
    CALL_COST_BYTES = 8192,    /* as many as can be copied in the time of one more pread() */
};

/* Offsets from `low` up to, but without, `high`. */
struct gather_extent {
    int64_t low;
    int64_t high;
};

/* One axis of a box. */
struct gather_level {
    const struct axis *axis; /* NULL for the last level, which is one piece */
    uint64_t first;
    uint64_t count;
    size_t out_stride;
    struct gather_extent extent; /* of this level with those inside it */
    bool dense;                  /* whether all of `extent` is worth reading at once */
};

struct gather_walk {
    const struct gather_source *source;
    const struct layout *layout;
    size_t piece; /* units that are consecutive in both the file and the reply */
    struct gather_level levels[MAX_RANK + 2];
    char scratch[SCRATCH_BYTES];
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static int64_t extent_size(struct gather_extent extent)
{
    return extent.high - extent.low;
}

static struct gather_extent extent_join(struct gather_extent a, struct gather_extent b)
{
    return (struct gather_extent){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

/* The extent of `count` indices of one run of a level. */
static struct gather_extent extent_in_run(const struct gather_level *level, size_t run,
                                          uint64_t index, uint64_t count)
{
    int64_t first = axis_offset_in_run(level->axis, run, index);
    int64_t last = axis_offset_in_run(level->axis, run, index + count - 1);
    struct gather_extent inner = level[1].extent;
    return extent_join((struct gather_extent){first + inner.low, first + inner.high},
                       (struct gather_extent){last + inner.low, last + inner.high});
}

static enum status load(const struct gather_source *source, uint64_t offset, size_t count,
                        char *out, struct error *err)
{
    if (source->compute)
        return source->compute(source->state, offset, count, out, err);
    if (!source->nibbles)
        return file_read_within(source->budget, source->fd, source->start + offset, out, count,
                                err);
    size_t odd = offset % 2;
    TRY(file_read_within(source->budget, source->fd, source->start + offset / 2, out,
                         (odd + count + 1) / 2, err));
    for (size_t i = count; i--;)
        out[i] = (char)((unsigned char)out[(i + odd) / 2] >> (i + odd) % 2 * 4 & 15);
    return STATUS_OK;
}

static inline __attribute__((always_inline)) void
copy_sized(char *out, size_t out_stride, const char *in, int64_t stride, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * out_stride, in + (int64_t)i * stride, size);
}

/* A constant size turns memcpy() into one move. */
static void copy_pieces(char *out, size_t out_stride, const char *in, int64_t stride, size_t count,
                        size_t size)
{
    if (out_stride == size && stride == (int64_t)size && count > 1)
        memcpy(out, in, count * size);
    else if (size == 1)
        copy_sized(out, out_stride, in, stride, count, 1);
    else if (size == 2)
        copy_sized(out, out_stride, in, stride, count, 2);
    else if (size == 4)
        copy_sized(out, out_stride, in, stride, count, 4);
    else if (size == 8)
        copy_sized(out, out_stride, in, stride, count, 8);
    else
        copy_sized(out, out_stride, in, stride, count, size);
}

/* Copies indices of a level out of `in`, in which its offset 0 lies at `origin`. */
static void copy_level(const struct gather_walk *walk, const struct gather_level *level,
                       const char *in, int64_t origin, uint64_t index, uint64_t end, char *out)
{
    const struct axis *axis = level->axis;
    const struct gather_level *inner = level + 1;
    for (size_t run = axis->runs ? axis_find_run(axis, index) : 0; index < end; run++) {
        uint64_t count = smaller(end, axis_run_end(axis, run)) - index;
        int64_t at = origin + axis_offset_in_run(axis, run, index);
        if (!inner->axis)
            copy_pieces(out, level->out_stride, in + at, axis->stride, count, walk->piece);
        for (uint64_t i = 0; inner->axis && i < count; i++)
            copy_level(walk, inner, in, at + (int64_t)i * axis->stride, inner->first,
                       inner->first + inner->count, out + i * level->out_stride);
        index += count;
        out += count * level->out_stride;
    }
}

/* The widest gap between two indices of a level that is cheaper to read than to skip. A piece that
 * is read with others is copied once more, which counts against it. */
static int64_t widest_gap(const struct gather_walk *walk, const struct gather_level *level)
{
    return CALL_COST_BYTES - (level[1].axis ? 0 : (int64_t)walk->piece / 2);
}

static bool is_straight(const struct gather_walk *walk, const struct gather_level *level)
{
    return !level[1].axis && level->out_stride == walk->piece &&
           level->axis->stride == (int64_t)walk->piece;
}

/* How many indices of one run to read at once, from `index` on. */
static uint64_t take_from_run(const struct gather_walk *walk, const struct gather_level *level,
                              size_t run, uint64_t index)
{
    uint64_t left = smaller(level->first + level->count, axis_run_end(level->axis, run)) - index;
    int64_t inner = extent_size(level[1].extent), stride = llabs(level->axis->stride);
    if (is_straight(walk, level))
        return left;
    if (stride - inner > widest_gap(walk, level) || inner > SCRATCH_BYTES)
        return 1;
    return stride ? smaller(left, (SCRATCH_BYTES - inner) / stride + 1) : left;
}

/* Indices of a level that one pread() covers. */
struct gather_batch {
    uint64_t end;
    struct gather_extent extent;
    bool direct; /* the extent is just what the reply needs */
};

static struct gather_batch next_batch(const struct gather_walk *walk,
                                      const struct gather_level *level, uint64_t index)
{
    size_t run = axis_find_run(level->axis, index);
    uint64_t count = take_from_run(walk, level, run, index);
    struct gather_batch batch = {index + count, extent_in_run(level, run, index, count),
                                 !level[1].axis && (count == 1 || is_straight(walk, level))};
    while (batch.end < level->first + level->count && batch.end == axis_run_end(level->axis, run)) {
        count = take_from_run(walk, level, ++run, batch.end);
        struct gather_extent next = extent_in_run(level, run, batch.end, count);
        struct gather_extent both = extent_join(batch.extent, next);
        int64_t gap = extent_size(both) - extent_size(batch.extent) - extent_size(next);
        if (extent_size(both) > SCRATCH_BYTES || gap > widest_gap(walk, level))
            break;
        batch = (struct gather_batch){batch.end + count, both, false};
    }
    return batch;
}

static enum status read_level(struct gather_walk *walk, const struct gather_level *level,
                              int64_t origin, char *out, struct error *err)
{
    if (!level->axis)
        return load(walk->source, origin, walk->piece, out, err);
    for (uint64_t index = level->first; index < level->first + level->count;) {
        char *target = out + (index - level->first) * level->out_stride;
        if (!level[1].dense) {
            TRY(read_level(walk, level + 1, origin + axis_offset(level->axis, index++), target,
                           err));
            continue;
        }
        struct gather_batch batch = next_batch(walk, level, index);
        TRY(load(walk->source, origin + batch.extent.low, extent_size(batch.extent),
                 batch.direct ? target : walk->scratch, err));
        if (!batch.direct)
            copy_level(walk, level, walk->scratch, -batch.extent.low, index, batch.end, target);
        index = batch.end;
    }
    return STATUS_OK;
}

/* Whether, on average, the gaps between a level's indices are cheaper to read than to skip. */
static bool has_narrow_gaps(const struct gather_walk *walk, const struct gather_level *level)
{
    int64_t size = extent_size(level->extent), count = (int64_t)level->count;
    return level[1].dense &&
           size - count * extent_size(level[1].extent) <= (count - 1) * widest_gap(walk, level);
}

/* Needs the levels inside it to be measured. */
static void measure_level(const struct gather_walk *walk, struct gather_level *level)
{
    uint64_t index = level->first, end = index + level->count;
    size_t run = axis_find_run(level->axis, index);
    level->extent = extent_in_run(level, run, index, 1);
    for (; index < end; run++) {
        uint64_t count = smaller(end, axis_run_end(level->axis, run)) - index;
        level->extent = extent_join(level->extent, extent_in_run(level, run, index, count));
        index += count;
    }
    level->dense = extent_size(level->extent) <= SCRATCH_BYTES && has_narrow_gaps(walk, level);
}

struct box_copy {
    const struct gather_walk *walk;
    char *out;
};

static void copy_box(void *state, const char *span)
{
    const struct box_copy *box = state;
    const struct gather_level *top = box->walk->levels;
    copy_level(box->walk, top, span, -top->extent.low, top->first, top->first + top->count,
               box->out);
}

/* False if the box is still to be read. */
static bool map_box(struct box_copy box, int64_t origin)
{
    const struct gather_source *source = box.walk->source;
    const struct gather_level *top = box.walk->levels;
    struct file_span span = {source->fd, source->start + origin + top->extent.low,
                             extent_size(top->extent)};
    return source->maps && !source->nibbles && top->axis && !is_straight(box.walk, top) &&
           has_narrow_gaps(box.walk, top) &&
           file_maps_copy(source->maps, source->budget, span, copy_box, &box);
}

/* Reads `count` indices of one axis from `first` on, with all of the axes after it. */
static enum status read_box(struct gather_walk *walk, size_t outermost, uint64_t first,
                            uint64_t count, int64_t origin, char *out, struct error *err)
{
    size_t depth = 0, out_stride = 1;
    walk->piece = 1;
    for (size_t i = walk->layout->rank; i-- > outermost;) {
        const struct axis *axis = &walk->layout->axes[i];
        struct gather_level level = {axis, i == outermost ? first : 0,
                                     i == outermost ? count : axis->count, out_stride};
        out_stride *= level.count;
        if (level.out_stride == 1 && axis->stride == 1 && !axis->runs) {
            walk->piece = level.count;
            origin += (int64_t)level.first;
            continue;
        }
        size_t at = depth++;
        for (; at && llabs(walk->levels[at - 1].axis->stride) <= llabs(axis->stride); at--)
            walk->levels[at] = walk->levels[at - 1];
        walk->levels[at] = level;
    }
    walk->levels[depth] = (struct gather_level){.extent = {0, (int64_t)walk->piece}, .dense = true};
    while (depth--)
        measure_level(walk, &walk->levels[depth]);
    if (map_box((struct box_copy){walk, out}, origin))
        return STATUS_OK;
    return read_level(walk, walk->levels, origin, out, err);
}

/* Reads a range of the units that the axes from `number` on describe. */
static enum status read_range(struct gather_walk *walk, size_t number, int64_t origin,
                              uint64_t first, size_t count, char *out, struct error *err)
{
    const struct axis *axis = &walk->layout->axes[number];
    uint64_t each = 1;
    for (size_t i = number + 1; i < walk->layout->rank; i++)
        each *= walk->layout->axes[i].count;
    for (size_t done = 0, size; done < count; done += size) {
        uint64_t index = (first + done) / each, within = (first + done) % each;
        uint64_t whole = within ? 0 : (count - done) / each;
        size = whole ? whole * each : smaller(count - done, each - within);
        TRY(whole ? read_box(walk, number, index, whole, origin, out + done, err)
                  : read_range(walk, number + 1, origin + axis_offset(axis, index), within, size,
                               out + done, err));
    }
    return STATUS_OK;
}

enum status gather(const struct gather_source *source, const struct layout *layout, uint64_t first,
                   size_t count, char *out, struct error *err)
{
    struct gather_walk walk; /* too large to clear for each read */
    walk.source = source;
    walk.layout = layout;
    return read_range(&walk, 0, layout->base, first, count, out, err);
}
