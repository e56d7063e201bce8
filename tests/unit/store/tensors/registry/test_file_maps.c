/* Spans of a mapped file are its bytes, and a file that is cut meanwhile fails only the copy. */
#include "store/tensors/registry/file_maps.h"
#include "tests/support/unit.h"

#include <stdlib.h>
#include <unistd.h>

enum { SPAN = FILE_SPAN_LEAST_BYTES, APART = (16 << 20) - 1001, SPANS = 40 };

static char written[SPAN], copied[SPAN];

static struct file_span write_span(int fd, uint64_t offset, char seed)
{
    for (size_t i = 0; i < SPAN; i++)
        written[i] = (char)(seed + i % 251);
    assert_int_equal(pwrite(fd, written, SPAN, (off_t)offset), SPAN);
    return (struct file_span){fd, offset, SPAN};
}

/* It skips where the file system cannot tell what is cached, since nothing is mapped there. */
static int temporary_file(void)
{
    char path[] = "/tmp/slabd-maps-XXXXXX", byte = 0;
    struct error err;
    int fd = mkstemp(path);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(write(fd, &byte, 1), 1);
    if (file_read_within(&(struct read_budget){0}, fd, 0, &byte, 1, &err) != STATUS_OK)
        skip();
    return fd;
}

static void copy_all(void *state, const char *span)
{
    memcpy(copied, span, SPAN);
}

static void cut_and_copy(void *fd, const char *span)
{
    assert_int_equal(ftruncate(*(int *)fd, SPAN / 2), 0);
    copy_all(NULL, span);
}

static void assert_copies(struct file_maps *maps, struct file_span span)
{
    assert_true(file_maps_copy(maps, NULL, span, copy_all, NULL));
    assert_memory_equal(copied, written, SPAN);
}

static void more_spans_than_mappings_and_a_reused_descriptor(void **state)
{
    struct file_maps *maps = NULL;
    for (int file = 0; file < 2; file++) {
        int fd = temporary_file();
        maps = maps ? maps : file_maps_open();
        for (int i = 0; i < SPANS; i++)
            assert_copies(maps, write_span(fd, (uint64_t)(file ? SPANS - 1 - i : i) * APART,
                                           (char)(file + 2 * i)));
        file_maps_forget(maps, fd);
        file_close(&fd);
    }
    file_maps_close(maps);
}

static void a_cut_fails_the_copy_each_time(void **state)
{
    int fd = temporary_file();
    struct file_maps *maps = file_maps_open();
    for (char round = 0; round < 3; round++) {
        struct file_span span = write_span(fd, 5, round);
        assert_copies(maps, span);
        assert_false(file_maps_copy(maps, NULL, span, cut_and_copy, &fd));
        assert_false(file_maps_copy(maps, NULL, span, copy_all, NULL));
    }
    file_maps_forget(maps, fd);
    file_maps_close(maps);
    file_close(&fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_fails_the_copy_each_time), /* cmocka resets SIGBUS after a test */
        cmocka_unit_test(more_spans_than_mappings_and_a_reused_descriptor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
