/* Runs an importer, and then the checks of any XYZ text on what it made. */
#include "tests/fuzz/import_checks.h"

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/text_checks.h"

static enum status keep_text(void *kept, struct view text, struct error *err)
{
    bytes_put_view(kept, text);
    return bytes_status(kept, err);
}

bool check_import(struct view file, const struct importer *importer, struct arena *arena)
{
    static const struct read_options OPTIONS = {.type_map = "1:O,CA:C"};
    struct bytes text = {0}, warnings = {0};
    struct error err;
    struct import_request request = {.importer = importer,
                                     .fd = fuzz_file(arena, file),
                                     .size = file.size,
                                     .scratch = "/tmp",
                                     .options = &OPTIONS,
                                     .allow_partial_tail = true,
                                     .limits = {.most_bytes = 1 << 20},
                                     .write = keep_text,
                                     .context = &text};
    enum status status = importer_run(&request, &(struct read_options){0}, &warnings, &err);
    bool accepted = status != STATUS_TOO_LARGE && fuzz_accepted(status, STATUS_BAD_FILE, &err);
    FUZZ_CHECK(!accepted || check_round_trip(bytes_view(&text), FORMAT_XYZ, arena));
    bytes_close(&text);
    bytes_close(&warnings);
    return accepted;
}
