/* A request's head, and its body if that is chunked. Each is read whole and a byte at a time, and
 * the two must agree. */
#include "base/bytes.h"
#include "server/chunks.h"
#include "server/head.h"
#include "tests/fuzz/fuzz.h"

/* 0 if the head is refused or does not end. */
static size_t measure(struct view input, size_t step, struct head *head)
{
    struct error err;
    size_t size = 0;
    for (size_t end = 0; !size && end < input.size;) {
        end = input.size - end < step ? input.size : end + step;
        if (head_measure(head, (struct view){input.data, end}, &size, &err) != STATUS_OK)
            return 0;
    }
    return size;
}

/* How much of the input the body takes; 0 if it is refused or does not end. */
static size_t decode(struct view input, size_t step, struct bytes *body)
{
    struct chunks chunks = {0};
    struct error err;
    size_t used = 0;
    while (used < input.size && chunks.part != CHUNKS_ENDED) {
        struct view piece = {input.data + used,
                             input.size - used < step ? input.size - used : step};
        struct view rest = piece, data;
        if (chunks_decode(&chunks, &rest, &data, &err) != STATUS_OK)
            return 0;
        FUZZ_CHECK(rest.size < piece.size);
        bytes_put_view(body, data);
        used += piece.size - rest.size;
    }
    return chunks.part == CHUNKS_ENDED ? used : 0;
}

static bool check_body(struct view input)
{
    struct bytes whole = {0}, pieced = {0};
    size_t used = decode(input, input.size, &whole);
    FUZZ_CHECK(decode(input, 1, &pieced) == used);
    FUZZ_CHECK(view_equals(bytes_view(&whole), bytes_view(&pieced)));
    FUZZ_CHECK(!used || !memcmp(input.data + used - 4, "\r\n\r\n", 4));
    bytes_close(&whole);
    bytes_close(&pieced);
    return used;
}

bool fuzz_one(struct view input, struct arena *arena)
{
    struct head head = {0}, pieced = {0};
    struct error err;
    size_t size = measure(input, input.size, &head);
    FUZZ_CHECK(measure(input, 1, &pieced) == size);
    if (!size || head_parse(&head, (struct view){input.data, size}, arena, &err) != STATUS_OK)
        return false;
    FUZZ_CHECK(!memchr(input.data, '\0', size));
    FUZZ_CHECK(*head.method && *head.target && !strpbrk(head.target, " \r\n"));
    for (size_t i = 0; i < head.field_count; i++)
        FUZZ_CHECK(head.fields[i].name.size && !strpbrk(head.fields[i].value, "\r\n"));
    FUZZ_CHECK(head.is_chunked == !!head_find(&head, "Transfer-Encoding"));
    FUZZ_CHECK(!head.is_chunked || !head_find(&head, "Content-Length"));
    return !head.is_chunked || check_body(view_after(input, size));
}
