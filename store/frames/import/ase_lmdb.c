/* ASE's LMDB database, as a row of the table of importers. A key is a row's id in decimal, and its
 * value is a zlib stream of JSON.
 *
 * LMDB trusts its file, and a cut or damaged one kills the process that reads it. So a child
 * process reads it, and sends each row through a pipe, as it is stored:
 *
 *     SIZE   ROW...   [METADATA]   END or FAULT       a pipe that closes sooner means a crash */
#include "base/file.h"
#include "store/frames/import/ase_atoms.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <lmdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define refuse(err, ...) error_set(err, STATUS_BAD_FILE, __VA_ARGS__)

enum { MAGIC_OFFSET = 16, KEYS_MAPPED = 256, PIPE_BYTES = 1 << 20, BATCH_BYTES = 256 << 10 };

enum message_kind { MESSAGE_SIZE, MESSAGE_ROW, MESSAGE_METADATA, MESSAGE_END, MESSAGE_FAULT };

/* `size` bytes follow it: a row's value, or a fault's text. */
struct lmdb_message {
    uint64_t kind;
    uint64_t number; /* a row's id, or the bytes that the file should have */
    uint64_t size;
};

static bool has_magic(struct view start)
{
    return start.size > MAGIC_OFFSET &&
           view_starts_with(view_after(start, MAGIC_OFFSET), view_of("\xDE\xC0\xEF\xBE"));
}

/* The child's state. It ends with the process, so nothing is freed. */
struct lmdb_walker {
    int pipe;
    MDB_cursor *cursor;
    size_t entries;
    struct bytes batch;    /* messages that are not yet sent */
    volatile size_t whole; /* of its bytes, those in whole messages */
    char *low, *high;      /* of the mapped bytes that were read */
};

static struct lmdb_walker *child_walker; /* for the child's handler of signals */

static void send_batch(struct lmdb_walker *walker)
{
    ssize_t size;
    for (size_t sent = 0; sent < walker->whole; sent += (size_t)size)
        if ((size = write(walker->pipe, walker->batch.data + sent, walker->whole - sent)) < 0)
            _exit(1);
    walker->batch.size = walker->whole = 0;
}

/* The rows before a crash are sound, and a cut file gives them. */
static void on_crash(int number)
{
    (void)number;
    send_batch(child_walker);
    _exit(1);
}

static void send_message(struct lmdb_walker *walker, enum message_kind kind, uint64_t number,
                         struct view text)
{
    struct lmdb_message message = {kind, number, text.size};
    bytes_put(&walker->batch, &message, sizeof message);
    bytes_put_view(&walker->batch, text);
    if (walker->batch.failed)
        on_crash(0);
    walker->whole = walker->batch.size;
    if (walker->whole >= BATCH_BYTES)
        send_batch(walker);
}

/* Pages of the map would otherwise count as the process's memory, up to the file's size. */
static void unmap_now_and_then(struct lmdb_walker *walker, MDB_val part, size_t seen)
{
    char *start = part.mv_data, *end = start + part.mv_size;
    walker->low = !walker->low || start < walker->low ? start : walker->low;
    walker->high = !walker->high || end > walker->high ? end : walker->high;
    if (seen % KEYS_MAPPED)
        return;
    start = walker->low - (uintptr_t)walker->low % (uintptr_t)getpagesize();
    madvise(start, (size_t)(walker->high - start), MADV_DONTNEED);
}

static enum status send_entry(struct lmdb_walker *walker, struct view key, MDB_val value,
                              struct error *err)
{
    uint64_t id = 0;
    if (view_is(key, "nextid") || view_is(key, "deleted_ids"))
        return STATUS_OK;
    if (!view_is(key, "metadata") && !view_to_u64(key, &id))
        return refuse(err, "the key \"%.*s\" is no id, so the database is damaged, or is not ASE's",
                      VIEW_ARGS(key));
    if (value.mv_size > FRAME_MAX_BYTES)
        return refuse(err, "row %.*s has more than %d MiB", VIEW_ARGS(key), FRAME_MAX_BYTES >> 20);
    send_message(walker, view_is(key, "metadata") ? MESSAGE_METADATA : MESSAGE_ROW, id,
                 (struct view){value.mv_data, value.mv_size});
    return STATUS_OK;
}

/* Keys come in the order of text, 1, 10, 2, which among those of one length is that of numbers.
 * Sends the entries whose keys have `*length` bytes, and sets it to the next length, or to 0. */
static enum status send_keys_of_length(struct lmdb_walker *walker, size_t *length,
                                       struct error *err)
{
    MDB_val key, value;
    struct view last = {0};
    size_t seen = 0, next = 0;
    int code = mdb_cursor_get(walker->cursor, &key, &value, MDB_FIRST);
    for (; !code; code = mdb_cursor_get(walker->cursor, &key, &value, MDB_NEXT)) {
        struct view name = {key.mv_data, key.mv_size};
        if (view_compare(last, name) >= 0)
            return refuse(err, "the database is damaged after the key \"%.*s\"", VIEW_ARGS(last));
        last = name;
        if (name.size == *length)
            TRY(send_entry(walker, name, value, err));
        else if (name.size > *length && (!next || name.size < next))
            next = name.size;
        unmap_now_and_then(walker, name.size == *length ? value : key, ++seen);
    }
    *length = next;
    if (code == MDB_NOTFOUND && seen == walker->entries)
        return STATUS_OK;
    return refuse(err, "the database is damaged after the key \"%.*s\": %zu of its %zu are left",
                  VIEW_ARGS(last), seen, walker->entries);
}

static enum status walk(struct lmdb_walker *walker, const struct import *import, struct error *err)
{
    char path[32];
    MDB_env *env;
    MDB_txn *txn;
    MDB_dbi table;
    MDB_stat stat;
    MDB_envinfo info;
    int code;
    snprintf(path, sizeof path, "/proc/self/fd/%d", import->fd);
    /* Without a size of our own, it would map the terabytes that the writer asked for. */
    if ((code = mdb_env_create(&env)) || (code = mdb_env_set_mapsize(env, import->size)) ||
        (code = mdb_env_open(env, path, MDB_RDONLY | MDB_NOSUBDIR | MDB_NOLOCK, 0)) ||
        (code = mdb_env_stat(env, &stat)) || (code = mdb_env_info(env, &info)))
        return refuse(err, "LMDB cannot open it; was it cut short? %s", mdb_strerror(code));
    send_message(walker, MESSAGE_SIZE, (info.me_last_pgno + 1) * stat.ms_psize, view_of(""));
    if ((code = mdb_txn_begin(env, NULL, MDB_RDONLY, &txn)) ||
        (code = mdb_dbi_open(txn, NULL, 0, &table)) || (code = mdb_stat(txn, table, &stat)) ||
        (code = mdb_cursor_open(txn, table, &walker->cursor)))
        return refuse(err, "the database is damaged: %s", mdb_strerror(code));
    walker->entries = stat.ms_entries;
    for (size_t length = 1; length;)
        TRY(send_keys_of_length(walker, &length, err));
    return STATUS_OK;
}

static _Noreturn void run_child(const struct import *import, int pipe)
{
    static const int FAULTS[] = {SIGBUS, SIGSEGV, SIGABRT, SIGFPE};
    struct lmdb_walker walker = {pipe};
    struct error err;
    sigset_t blocked;
    child_walker = &walker;
    /* A crash is expected, so it leaves no backtrace and no core. Nothing else interrupts it. */
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++) {
        signal(FAULTS[i], on_crash);
        sigdelset(&blocked, FAULTS[i]);
    }
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    close(STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (walk(&walker, import, &err) == STATUS_OK)
        send_message(&walker, MESSAGE_END, 0, view_of(""));
    else
        send_message(&walker, MESSAGE_FAULT, 0, view_of(err.message));
    send_batch(&walker);
    _exit(0);
}

/* The parent's state. */
struct lmdb_receiver {
    FILE *pipe;
    struct libdeflate_decompressor *inflater;
    struct bytes value; /* of the last message */
    struct bytes json;
    uint64_t inflated; /* in all */
};

static bool receive(FILE *pipe, struct lmdb_message *message, struct bytes *text)
{
    text->size = 0;
    if (!fread(message, sizeof *message, 1, pipe) || message->size > FRAME_MAX_BYTES ||
        !bytes_reserve(text, message->size + 1))
        return false;
    text->size = fread(text->data, 1, message->size, pipe);
    return text->size == message->size;
}

/* A stream does not say its size, so the room is doubled until it fits. */
static enum status inflate_value(struct lmdb_receiver *receiver, const struct import *import,
                                 struct error *err)
{
    struct bytes *json = &receiver->json;
    enum libdeflate_result result = LIBDEFLATE_INSUFFICIENT_SPACE;
    for (size_t room = IMPORT_BLOCK_BYTES; result == LIBDEFLATE_INSUFFICIENT_SPACE;) {
        json->size = 0;
        if (!bytes_reserve(json, room))
            return error_no_memory(err);
        room = json->capacity < FRAME_MAX_BYTES ? json->capacity : FRAME_MAX_BYTES;
        result = libdeflate_zlib_decompress(receiver->inflater, receiver->value.data,
                                            receiver->value.size, json->data, room, &json->size);
        if (result == LIBDEFLATE_INSUFFICIENT_SPACE && room == FRAME_MAX_BYTES)
            return refuse(err, "it has more than %d MiB of text", FRAME_MAX_BYTES >> 20);
    }
    if (result != LIBDEFLATE_SUCCESS)
        return refuse(err,
                      "it is not sound zlib data, so the database is damaged, or is not ASE's");
    receiver->inflated += json->size;
    return inflation_check(import->request->limits, receiver->inflated, import->size, err);
}

static enum status take_metadata(struct lmdb_receiver *receiver, struct import *import,
                                 struct error *err)
{
    if (inflate_value(receiver, import, err) != STATUS_OK)
        return error_context(err, "the key \"metadata\"");
    if (!view_is(bytes_view(&receiver->json), "{}"))
        warnings_add(import->warnings, "the database's own metadata is left out");
    return STATUS_OK;
}

static enum status receive_rows(struct lmdb_receiver *receiver, struct import *import,
                                struct error *err)
{
    struct bytes *text = &receiver->value;
    struct lmdb_message message;
    uint64_t size = 0;
    bool has_message;
    char place[96];
    while ((has_message = receive(receiver->pipe, &message, text)) &&
           message.kind != MESSAGE_FAULT) {
        if (message.kind == MESSAGE_END)
            return STATUS_OK;
        if (message.kind == MESSAGE_SIZE) {
            size = message.number;
        } else if (message.kind == MESSAGE_METADATA) {
            TRY(take_metadata(receiver, import, err));
        } else if (inflate_value(receiver, import, err) != STATUS_OK) {
            /* The rest of a cut page reads as zeros. */
            if (err->status == STATUS_BAD_FILE && import->size < size)
                break;
            return error_context(err, "row %" PRIu64, message.number);
        } else if (ase_atoms_emit_json(bytes_view(&receiver->json), message.number, import, err) !=
                   STATUS_OK) {
            return error_context(err, "row %" PRIu64, message.number);
        }
    }
    TRY(bytes_status(text, err));
    /* A sound file may lack its last pages too, if they are free, so this is asked last. */
    snprintf(place, sizeof place, "its pages, at byte %" PRIu64 " of %" PRIu64, import->size, size);
    if (import->size < size)
        return import_cut(import, 0, place, err);
    if (has_message)
        return refuse(err, "%.*s", (int)text->size, text->data);
    return refuse(err, "the database is damaged: LMDB failed in it after %" PRIu64 " rows",
                  import->frames);
}

static enum status read_lmdb(struct import *import, struct error *err)
{
    int ends[2];
    struct lmdb_receiver receiver = {0};
    if (pipe2(ends, O_CLOEXEC))
        return error_errno(err, errno, "cannot make a pipe");
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
    pid_t child = fork();
    if (!child) {
        close(ends[0]);
        run_child(import, ends[1]);
    }
    FILE *pipe = child < 0 ? NULL : fdopen(ends[0], "r");
    enum status status =
        pipe ? STATUS_OK : error_errno(err, errno, "cannot start a process to read the database");
    close(ends[1]);
    /* In small reads, each would wake the child. */
    char *buffer = pipe ? malloc(BATCH_BYTES) : NULL;
    if (buffer)
        setvbuf(pipe, buffer, _IOFBF, BATCH_BYTES);
    receiver.pipe = pipe;
    if (pipe)
        status = (receiver.inflater = libdeflate_alloc_decompressor())
                     ? receive_rows(&receiver, import, err)
                     : error_no_memory(err);
    /* A child that has more to send ends when it finds the pipe closed. */
    if (pipe)
        fclose(pipe);
    else
        close(ends[0]);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    free(buffer);
    libdeflate_free_decompressor(receiver.inflater);
    bytes_close(&receiver.value);
    bytes_close(&receiver.json);
    return status;
}

const struct importer IMPORTER_ASE_LMDB = {
    .name = "aselmdb",
    .patterns = {"*.aselmdb"},
    .has_magic = has_magic,
    .needs_seeking = true,
    .takes_unit_options = true,
    .read = read_lmdb,
};
