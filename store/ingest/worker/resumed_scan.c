/* Scans the end of a file, and joins what it finds with what the catalog knows of the start. */
#include "store/ingest/worker/resumed_scan.h"

#include "store/core/warnings.h"

/* The end may lack a label that the start has. */
static bool settles_alike(const struct read_options *start, struct read_options end)
{
    if (!*end.energy_key)
        memcpy(end.energy_key, start->energy_key, READ_OPTION_BYTES);
    if (!*end.forces_key)
        memcpy(end.forces_key, start->forces_key, READ_OPTION_BYTES);
    if (!*end.stress_key)
        memcpy(end.stress_key, start->stress_key, READ_OPTION_BYTES);
    return read_options_equal(start, &end);
}

/* A warning names only the first line that deserves it, so two that differ in that are one. */
static bool differ_in_line_at_most(const char *a, const char *b)
{
    static const char LINE[] = "line ", DIGITS[] = "0123456789";
    const char *mark = strstr(a, LINE);
    size_t size = mark ? (size_t)(mark - a) + strlen(LINE) : 0;
    if (strncmp(a, b, size) != 0)
        return false;
    return !strcmp(a + size + strspn(a + size, DIGITS), b + size + strspn(b + size, DIGITS));
}

static bool is_known(const char *warning, struct view known)
{
    for (const char *earlier; (earlier = warnings_next(&known));)
        if (differ_in_line_at_most(earlier, warning))
            return true;
    return false;
}

static bool join_warnings(struct view of_start, struct bytes *warnings)
{
    struct bytes joined = {0};
    struct view rest = of_start;
    bool are_known = true;
    for (const char *warning; (warning = warnings_next(&rest));)
        if (!frame_scan_warns_of_end(warning))
            warnings_add(&joined, "%s", warning);
    rest = bytes_view(warnings);
    for (const char *warning; (warning = warnings_next(&rest));)
        if (frame_scan_warns_of_end(warning))
            warnings_add(&joined, "%s", warning);
        else
            are_known &= is_known(warning, of_start);
    bytes_close(warnings);
    *warnings = joined;
    return are_known;
}

bool resumed_scan(const struct input_file *input, struct frame_scan_request request,
                  struct file_outline *outline)
{
    const struct resume_point *point = &input->resume;
    struct error ignored;
    request.offset = point->offset;
    request.lines_before = point->lines;
    if (frame_scan_file(&request, outline, &ignored) != STATUS_OK ||
        outline->reading.format != point->reading.format ||
        !settles_alike(&point->reading.options, outline->reading.options) ||
        !join_warnings(point->warnings, &outline->warnings)) {
        file_outline_close(outline);
        *outline = (struct file_outline){0};
        return false;
    }
    struct text_piece *pieces = (struct text_piece *)outline->pieces.data;
    for (size_t i = 0; i < outline->pieces.size / sizeof *pieces; i++)
        pieces[i].first_frame += point->frame;
    outline->frames += point->frame;
    outline->reading = point->reading;
    bytes_put_view(&outline->head, point->head);
    return true;
}
