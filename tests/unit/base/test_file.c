#include "base/file.h"
#include "tests/support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void an_error_gathers_its_line_and_context(void **state)
{
    struct error err;
    assert_int_equal(error_at_line(&err, 7, "bad %s", "atom"), STATUS_BAD_FILE);
    assert_int_equal(error_context(&err, "%s", "a.con"), STATUS_BAD_FILE);
    assert_string_equal(err.message, "a.con: line 7: bad atom");
    assert_int_equal(err.line, 7);
    assert_int_equal(error_set(&err, STATUS_IO, "(%s)", err.message), STATUS_IO);
    assert_string_equal(err.message, "(a.con: line 7: bad atom)");
    assert_int_equal(error_context(&err, "%02000d", 0), STATUS_IO);
    assert_int_equal(strlen(err.message), sizeof err.message - 1);
}

static void errno_picks_the_status(void **state)
{
    static const int CASES[][2] = {{ENOSPC, STATUS_DISK_FULL},
                                   {EDQUOT, STATUS_DISK_FULL},
                                   {ENOMEM, STATUS_NO_MEMORY},
                                   {EMFILE, STATUS_BUSY},
                                   {EACCES, STATUS_IO}};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        assert_int_equal(error_errno(&err, CASES[i][0], "cannot"), CASES[i][1]);
        assert_contains(err.message, strerror(CASES[i][0]));
    }
}

static void a_read_is_whole_or_a_conflict(void **state)
{
    struct stamp before, after;
    struct error err;
    char text[4];
    int fd = memfd_create("file", 0);
    assert_int_equal(file_stamp(fd, &before, &err), STATUS_OK);
    assert_int_equal(file_write(fd, view_of("abcdef"), &err), STATUS_OK);
    assert_int_equal(file_stamp(fd, &after, &err), STATUS_OK);
    assert_int_equal(after.size, 6);
    assert_false(stamp_equals(before, after));
    assert_int_equal(file_read(fd, 2, text, sizeof text, &err), STATUS_OK);
    assert_memory_equal(text, "cdef", sizeof text);
    assert_int_equal(file_read(fd, 3, text, sizeof text, &err), STATUS_CONFLICT);
    file_close(&fd);
    assert_int_equal(file_write(fd, view_of("x"), &err), STATUS_IO);
}

static void folders_are_made_with_their_parents(void **state)
{
    char root[] = "/tmp/slabd-test-XXXXXX";
    struct error err;
    assert_non_null(mkdtemp(root));
    assert_int_equal(chdir(root), 0);
    assert_int_equal(folder_create("a/b/", &err), STATUS_OK);
    assert_int_equal(folder_create("a/b", &err), STATUS_OK);
    assert_int_equal(close(creat("file", 0600)), 0);
    assert_int_equal(folder_create("file", &err), STATUS_IO);
    assert_int_equal(folder_create("file/below", &err), STATUS_IO);
    assert_int_equal(folder_create("", &err), STATUS_IO);
    assert_int_equal(rmdir("a/b") || rmdir("a") || unlink("file") || rmdir(root), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_gathers_its_line_and_context),
        cmocka_unit_test(errno_picks_the_status),
        cmocka_unit_test(a_read_is_whole_or_a_conflict),
        cmocka_unit_test(folders_are_made_with_their_parents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
