/* What a fuzz target defines, and what it may use. */
#pragma once

#include "base/arena.h"

/* Whether the parser accepted the input. It aborts on anything that must never happen. `arena`
 * starts empty, and the driver closes it. */
bool fuzz_one(struct view input, struct arena *arena);

_Noreturn void fuzz_fail(const char *file, int line, const char *what);

#define FUZZ_CHECK(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

/* For a call that takes `&err` and must succeed. */
#define FUZZ_MUST(call) ((call) == STATUS_OK ? (void)0 : fuzz_fail(__FILE__, __LINE__, err.message))

/* True for STATUS_OK, and false for a `refusal` that has a message. Aborts on any other status. */
bool fuzz_accepted(enum status status, enum status refusal, const struct error *err);

/* These last as long as `arena`. Each block of memory is its own, so that ASan sees an overrun. */
void *fuzz_alloc(struct arena *arena, size_t size);
int fuzz_file(struct arena *arena, struct view content);

/* Takes the next line as a string; NULL for an empty line, and at the end. */
const char *fuzz_line(struct view *rest, struct arena *arena);
