#include "store/cache/caches.h"
#include "tests/support/unit.h"

#include <ftw.h>
#include <stdlib.h>

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    return remove(path);
}

static void fill(const struct store *store, const char *name)
{
    struct error err;
    struct caches *caches;
    struct cache *cache;
    enum cache_outcome outcome;
    bool created;
    OK(caches_open(store, 0, stderr, &caches, &err));
    OK(caches_create(caches, &(struct cache_settings){name, "v1"}, &created, &err));
    OK(caches_lease(caches, name, &cache, &err));
    OK(cache_put(cache, NULL, 7, view_of(name), &outcome, &err));
    caches_release(caches, cache);
    caches_close(caches);
}

static void check_holds(const struct store *store, const char *name)
{
    struct error err;
    struct caches *caches;
    struct cache *cache;
    struct bytes sample = {0};
    OK(caches_open(store, 0, stderr, &caches, &err));
    OK(caches_lease(caches, name, &cache, &err));
    OK(cache_get(cache, "v1", 7, &sample, &err));
    assert_view_is(bytes_view(&sample), name);
    bytes_close(&sample);
    caches_release(caches, cache);
    caches_close(caches);
}

static void a_copy_holds_every_cache(void **state)
{
    static const char *const NAMES[] = {"a", "../b"};
    struct store store = {"/tmp/slabd-caches-XXXXXX"}, copy = store;
    struct error err;
    assert_true(mkdtemp(store.path) && mkdtemp(copy.path));
    OK(cache_file_copy_all(&store, &copy, &err)); /* a store that never had one */
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        fill(&store, NAMES[i]);
    OK(cache_file_copy_all(&store, &copy, &err));
    nftw(store.path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        check_holds(&copy, NAMES[i]);
    nftw(copy.path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_copy_holds_every_cache)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
