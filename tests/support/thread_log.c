/* Preloaded into slabd by test_shared_decoding.py. For each record that is looked up in LMDB, it
 * appends the id of the calling thread to the file that THREAD_LOG names. */
#include <dlfcn.h>
#include <fcntl.h>
#include <lmdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static __typeof__(mdb_get) *real_get;
static int log_fd = -1;

__attribute__((constructor)) static void open_log(void)
{
    const char *path = getenv("THREAD_LOG");
    real_get = (__typeof__(mdb_get) *)dlsym(RTLD_NEXT, "mdb_get");
    if (path)
        log_fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

int mdb_get(MDB_txn *txn, MDB_dbi dbi, MDB_val *key, MDB_val *data)
{
    dprintf(log_fd, "%d\n", (int)syscall(SYS_gettid));
    return real_get(txn, dbi, key, data);
}
