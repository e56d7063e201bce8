/* Plans against a model of NumPy that finds each element of a selection on its own. */
#include "store/tensors/read/bundle.h"
#include "tests/support/unit.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FILE_BYTES = 4 << 20, DATA_START = 13, MOST_AXES = 4 };

static const float F4_VALUES[] = {0,    .5F,  1,  1.5F,  2,  3,  4,  6,
                                  -0.F, -.5F, -1, -1.5F, -2, -3, -4, -6};

struct fixture {
    char path[32];
    unsigned char *content;
    struct model_file file;
    struct file_cache *cache;
    struct arena arena;
    uint64_t random;
};

static uint64_t below(struct fixture *fixture, uint64_t limit)
{
    fixture->random = fixture->random * 6364136223846793005U + 1442695040888963407U;
    return (fixture->random >> 32) % limit;
}

static int set_up(void **state)
{
    struct error err;
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    *fixture = (struct fixture){"/tmp/slabd-plan-XXXXXX", malloc(FILE_BYTES)};
    for (size_t i = 0; i < FILE_BYTES; i++)
        fixture->content[i] = (unsigned char)below(fixture, 256);
    int fd = mkstemp(fixture->path);
    fixture->file = (struct model_file){fixture->path, "weights"};
    return file_write(fd, (struct view){(char *)fixture->content, FILE_BYTES}, &err) ||
           file_stamp(fd, &fixture->file.stamp, &err) || close(fd) ||
           file_cache_open(&fixture->cache, &err);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    unlink(fixture->path);
    file_cache_close(fixture->cache);
    arena_close(&fixture->arena);
    free(fixture->content);
    free(fixture);
    return 0;
}

/* A selection, and for each axis of the tensor the indices that it keeps. */
struct example {
    uint64_t dims[MOST_AXES];
    struct tensor tensor;
    struct tensor_selection selection;
    char slice[256];
    uint64_t *kept[MOST_AXES];
    uint64_t counts[MOST_AXES];
};

static void choose_tensor(struct fixture *fixture, struct example *example)
{
    static const char *const NAMES[] = {"U8", "BF16", "F32", "F64", "C64", "F4"};
    static const uint64_t LIMITS[] = {3, 12, 100, 3000, 40000};
    struct tensor *tensor = &example->tensor;
    *tensor = (struct tensor){.dtype = dtype_named(view_of(NAMES[below(fixture, COUNT_OF(NAMES))])),
                              .shape = {below(fixture, MOST_AXES + 1), example->dims},
                              .start = DATA_START,
                              .fortran_order = !below(fixture, 3)};
    tensor->big_endian = tensor->dtype->bits > 8 && !below(fixture, 4);
    do {
        for (size_t axis = 0; axis < tensor->shape.rank; axis++)
            example->dims[axis] = 1 + below(fixture, LIMITS[below(fixture, COUNT_OF(LIMITS))]);
    } while (shape_elements(tensor->shape) > 200000);
    for (size_t axis = 0; axis < tensor->shape.rank; axis++) {
        example->counts[axis] = example->dims[axis];
        example->kept[axis] = arena_array(&fixture->arena, 3 * example->dims[axis], 8);
        for (size_t i = 0; i < example->dims[axis]; i++)
            example->kept[axis][i] = i;
    }
}

/* Single rows in any order, or a few longer sections. */
static void choose_picks(struct fixture *fixture, struct example *example)
{
    size_t axis = below(fixture, example->tensor.shape.rank);
    bool rows = below(fixture, 2);
    uint64_t dim = example->dims[axis], count = rows ? below(fixture, 2 * dim + 1) : 3;
    struct index_range *picks = arena_array(&fixture->arena, count, sizeof *picks);
    example->counts[axis] = 0;
    for (size_t i = 0; i < count; i++) {
        picks[i].first = below(fixture, dim);
        picks[i].count = rows ? 1 : below(fixture, dim - picks[i].first + 1);
        for (size_t n = 0; n < picks[i].count; n++)
            example->kept[axis][example->counts[axis]++] = picks[i].first + n;
    }
    example->selection = (struct tensor_selection){NULL, picks, count, axis};
}

static void choose_term(struct fixture *fixture, struct example *example, size_t axis)
{
    static const int64_t STEPS[] = {1, 1, 1, -1, 2, -3, 17, -1200};
    char *end = example->slice + strlen(example->slice);
    int64_t length = (int64_t)example->counts[axis], kind = length ? (int64_t)below(fixture, 6) : 0;
    int64_t step = STEPS[below(fixture, COUNT_OF(STEPS))];
    if (kind < 2) {
        snprintf(end, 64, ":,");
        return;
    }
    int64_t a = (int64_t)below(fixture, length), b = (int64_t)below(fixture, length);
    int64_t start = (a < b) == (step > 0) ? a : b, stop = a + b - start;
    if (kind == 2) {
        snprintf(end, 64, "%" PRId64 ",", start);
        stop = start + (step > 0 ? 1 : -1);
    } else {
        snprintf(end, 64, "%" PRId64 ":%" PRId64 ":%" PRId64 ",", start, stop, step);
    }
    uint64_t *kept = arena_array(&fixture->arena, length, sizeof *kept);
    example->counts[axis] = 0;
    for (int64_t i = start; step > 0 ? i < stop : i > stop; i += step)
        kept[example->counts[axis]++] = example->kept[axis][i];
    example->kept[axis] = kept;
}

static void choose_example(struct fixture *fixture, struct example *example)
{
    *example = (struct example){0};
    choose_tensor(fixture, example);
    if (example->tensor.shape.rank && below(fixture, 2))
        choose_picks(fixture, example);
    for (size_t axis = 0; axis < example->tensor.shape.rank; axis++)
        choose_term(fixture, example, axis);
    example->selection.slice = example->slice;
    if (example->tensor.dtype->bits <= 8 && below(fixture, 2))
        example->selection.dtype = dtype_named(view_of("F32"));
}

static uint64_t source_element(const struct example *example, uint64_t number)
{
    uint64_t index[MOST_AXES], element = 0;
    size_t rank = example->tensor.shape.rank;
    for (size_t axis = rank; axis--; number /= example->counts[axis])
        index[axis] = example->kept[axis][number % example->counts[axis]];
    for (size_t i = 0; i < rank; i++) {
        size_t axis = example->tensor.fortran_order ? rank - 1 - i : i;
        element = element * example->dims[axis] + index[axis];
    }
    return element;
}

static void put_expected(const struct fixture *fixture, const struct example *example,
                         uint64_t number, struct bytes *out)
{
    const struct tensor *tensor = &example->tensor;
    const unsigned char *data = fixture->content + DATA_START;
    uint64_t element = source_element(example, number);
    size_t width = tensor->dtype->bits / 8;
    size_t flip = !tensor->big_endian                         ? 0
                  : tensor->dtype->kind == DTYPE_KIND_COMPLEX ? 3
                                                              : width - 1;
    char value[8] = {(char)(data[element / 2] >> element % 2 * 4 & 15)};
    for (size_t i = 0; i < width; i++)
        value[i] = (char)data[element * width + (i ^ flip)];
    if (example->selection.dtype)
        bytes_put(out, &(float){width ? (float)(unsigned char)value[0] : F4_VALUES[value[0] & 15]},
                  4);
    else if (!width && number % 2)
        out->data[out->size - 1] = (char)(out->data[out->size - 1] | value[0] << 4);
    else
        bytes_put(out, value, width ? width : 1);
}

/* Reads into memory of the exact size, so that a sanitizer sees any overrun. */
static void check_range(const struct bundle *bundle, struct view expected, size_t first,
                        size_t size)
{
    struct error err;
    char *out = malloc(size + !size);
    assert_int_equal(bundle_read(bundle, NULL, first, out, size, &err), STATUS_OK);
    assert_true(view_equals((struct view){out, size},
                            (struct view){view_after(expected, first).data, size}));
    free(out);
}

static void check_bundle(struct fixture *fixture, struct view head, const struct read_plan *plans,
                         size_t count, struct view expected)
{
    struct error err;
    struct bundle bundle;
    assert_int_equal(
        bundle_make(fixture->cache, head, plans, count, &fixture->arena, &bundle, &err), STATUS_OK);
    assert_int_equal(bundle.size, expected.size);
    check_range(&bundle, expected, 0, expected.size);
    for (int i = 0; i < 6; i++) {
        size_t first = below(fixture, expected.size + 1), most = expected.size - first;
        check_range(&bundle, expected, first, below(fixture, (i % 2 && most > 9 ? 9 : most) + 1));
    }
}

/* False if the example ends inside a byte, and was refused for it. */
static bool plan_example(struct fixture *fixture, struct example *example, struct read_plan *plan,
                         struct bytes *expected)
{
    struct error err;
    choose_example(fixture, example);
    uint64_t elements = shape_elements((struct shape){example->tensor.shape.rank, example->counts});
    bool whole_bytes =
        example->tensor.dtype->bits > 4 || example->selection.dtype || !(elements % 2);
    assert_int_equal(read_plan_build(&example->tensor, &fixture->file, &example->selection,
                                     &fixture->arena, plan, &err),
                     whole_bytes ? STATUS_OK : STATUS_BAD_REQUEST);
    for (uint64_t number = 0; whole_bytes && number < elements; number++)
        put_expected(fixture, example, number, expected);
    return whole_bytes;
}

static void any_range_of_any_selection_has_the_right_elements(void **state)
{
    struct fixture *fixture = *state;
    for (int round = 0; round < 4000; round++) {
        struct example example;
        struct read_plan plan;
        struct bytes expected = {0};
        if (plan_example(fixture, &example, &plan, &expected))
            check_bundle(fixture, (struct view){0}, &plan, 1, bytes_view(&expected));
        bytes_close(&expected);
        arena_reset(&fixture->arena);
    }
}

static void a_bundle_joins_its_head_and_its_plans(void **state)
{
    struct fixture *fixture = *state;
    for (int round = 0; round < 100; round++) {
        struct example examples[6];
        struct read_plan plans[COUNT_OF(examples)];
        struct bytes expected = {0};
        bytes_put_text(&expected, "head");
        for (size_t count = 0; count < COUNT_OF(plans);)
            count += plan_example(fixture, &examples[count], &plans[count], &expected);
        check_bundle(fixture, view_of("head"), plans, COUNT_OF(plans), bytes_view(&expected));
        bytes_close(&expected);
        arena_reset(&fixture->arena);
    }
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* Each spelling of the path is another file to the cache. Returns NULL if every read was right. */
static void *read_many_files(void *state)
{
    enum { SPELLINGS = 3 * FILE_CACHE_MAX_IDLE };
    const struct fixture *fixture = state;
    char path[SPELLINGS + sizeof fixture->path];
    memcpy((char *)memset(path, '/', SPELLINGS) + SPELLINGS, fixture->path, sizeof fixture->path);
    for (size_t i = 0; i < 10 * SPELLINGS; i++) {
        struct model_file file = {path + i / 3 % SPELLINGS, "weights", fixture->file.stamp};
        struct file_lease lease;
        struct error err;
        unsigned char byte;
        if (file_lease_begin(fixture->cache, &file, NULL, &lease, &err))
            return state;
        enum status status = file_read(lease.fd, i, &byte, 1, &err);
        if (file_lease_end(fixture->cache, &file, &lease, status, &err) ||
            byte != fixture->content[i])
            return state;
    }
    return NULL;
}

static void threads_share_a_bounded_number_of_descriptors(void **state)
{
    pthread_t threads[8];
    size_t before = count_descriptors();
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, read_many_files, *state), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *failure;
        pthread_join(threads[i], &failure);
        assert_null(failure);
    }
    assert_in_range(count_descriptors() - before, 1, FILE_CACHE_MAX_IDLE);
}

static void leases_past_the_caches_size_get_descriptors_of_their_own(void **state)
{
    enum { LEASES = 2 * FILE_CACHE_MAX_IDLE };
    struct fixture *fixture = *state;
    struct model_file files[LEASES];
    struct file_lease leases[LEASES];
    struct error err;
    size_t before = count_descriptors();
    for (size_t i = 0; i < LEASES; i++) {
        files[i] = fixture->file;
        files[i].path = arena_printf(&fixture->arena, "/%s", i ? files[i - 1].path : fixture->path);
        assert_int_equal(file_lease_begin(fixture->cache, &files[i], NULL, &leases[i], &err),
                         STATUS_OK);
    }
    assert_int_equal(count_descriptors() - before, LEASES);
    for (size_t i = 0; i < LEASES; i++)
        assert_int_equal(file_lease_end(fixture->cache, &files[i], &leases[i], STATUS_OK, &err), 0);
    assert_in_range(count_descriptors() - before, 1, FILE_CACHE_MAX_IDLE);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_range_of_any_selection_has_the_right_elements),
        TEST(a_bundle_joins_its_head_and_its_plans),
        TEST(threads_share_a_bounded_number_of_descriptors),
        TEST(leases_past_the_caches_size_get_descriptors_of_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
