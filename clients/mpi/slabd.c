/* The entries of the library, which shield it from the caller's settings and them from it. */
#include "clients/mpi/slabd.h"

#include "clients/mpi/array_text.h"
#include "clients/mpi/session.h"

#include <fenv.h>
#include <locale.h>
#include <stdlib.h>

struct slabd {
    struct session session;
    bool is_open;
    struct error error;
};

/* What the calling thread had. Stored numbers must not depend on its decimal comma or rounding
 * mode, and parsing must not set off its traps. */
struct caller_settings {
    fenv_t floats;
    locale_t locale;
};

static struct caller_settings enter(slabd *handle)
{
    struct caller_settings caller;
    fegetenv(&caller.floats);
    fesetenv(FE_DFL_ENV);
    /* The C locale is built in, so making it allocates nothing. */
    caller.locale = uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    bytes_clear(&handle->session.report);
    return caller;
}

static int leave(slabd *handle, const struct caller_settings *caller, enum status status)
{
    freelocale(uselocale(caller->locale));
    fesetenv(&caller->floats);
    if (status != STATUS_OK)
        return handle->session.report.size ? SLABD_JOB_FAILED : SLABD_CALL_FAILED;
    *handle->error.message = '\0';
    return SLABD_OK;
}

/* A handle that did not open keeps the error that says why. */
static bool is_open(const slabd *handle)
{
    return handle && handle->is_open;
}

static bool may_communicate(slabd *handle)
{
    if (!is_open(handle))
        return false;
    bytes_clear(&handle->session.report);
    return session_check_mpi(&handle->error) == STATUS_OK;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static enum status check_handle(slabd *const *handle, struct error *err)
{
    if (!handle)
        return error_set(err, STATUS_BAD_REQUEST, "a rank gave NULL as the place for its handle");
    return *handle ? STATUS_OK : error_no_memory(err);
}

int slabd_open(MPI_Comm comm, const char *store, slabd **handle)
{
    /* A rank that has no memory or no place for its handle must still tell the others. */
    slabd stand_in = {0}, *opened = &stand_in;
    if (handle && (*handle = calloc(1, sizeof **handle)))
        opened = *handle;
    struct error *err = &opened->error;
    struct caller_settings caller = enter(opened);
    enum status status = session_open(comm, or_empty(store), &opened->session, err);
    if (status == STATUS_OK)
        status = comm_agree(&opened->session.comm, check_handle(handle, err), err);
    opened->is_open = status == STATUS_OK;
    if (!opened->is_open) {
        session_close(&opened->session);
        opened->session = (struct session){0};
    }
    return leave(opened, &caller, status);
}

int slabd_open_fortran(MPI_Fint comm, const char *store, slabd **handle)
{
    struct error ignored;
    /* Open MPI gives a null pointer for a number that is no handle. */
    MPI_Comm converted =
        session_check_mpi(&ignored) == STATUS_OK ? MPI_Comm_f2c(comm) : MPI_COMM_NULL;
    return slabd_open(converted ? converted : MPI_COMM_NULL, store, handle);
}

void slabd_close(slabd *handle)
{
    if (is_open(handle)) {
        struct caller_settings caller = enter(handle);
        session_close(&handle->session);
        leave(handle, &caller, STATUS_OK);
    }
    free(handle);
}

int slabd_set(slabd *handle, const char *option, const char *value)
{
    if (!is_open(handle))
        return SLABD_CALL_FAILED;
    struct caller_settings caller = enter(handle);
    return leave(handle, &caller,
                 session_set(&handle->session, or_empty(option), or_empty(value), &handle->error));
}

int slabd_ingest_paths(slabd *handle, const char *const *paths, size_t count)
{
    if (!may_communicate(handle))
        return SLABD_CALL_FAILED;
    struct caller_settings caller = enter(handle);
    return leave(handle, &caller,
                 session_ingest(&handle->session, paths, paths ? count : 0, &handle->error));
}

static enum status next_text(void *context, struct view *part, struct error *err)
{
    struct view *rest = context;
    if (rest->size && !rest->data)
        return error_set(err, STATUS_BAD_REQUEST, "the text is NULL, but its size is not 0");
    *part = *rest;
    rest->size = 0;
    return STATUS_OK;
}

static int append(slabd *handle, struct text_source source)
{
    if (!may_communicate(handle))
        return SLABD_CALL_FAILED;
    struct caller_settings caller = enter(handle);
    return leave(handle, &caller, spool_append(&handle->session.spool, source, &handle->error));
}

int slabd_append_text(slabd *handle, const char *text, size_t size)
{
    return append(handle, (struct text_source){next_text, &(struct view){text, size}});
}

int slabd_append_frames(slabd *handle, size_t frames, size_t atoms, const int *numbers,
                        const double *positions, const double *cells, const int *pbc,
                        const double *energies, const double *forces)
{
    struct array_text arrays = {frames, atoms, numbers, positions, cells, pbc, energies, forces};
    int result = append(handle, (struct text_source){array_text_next, &arrays});
    array_text_close(&arrays);
    return result;
}

int slabd_commit(slabd *handle, const char *name)
{
    if (!may_communicate(handle))
        return SLABD_CALL_FAILED;
    struct caller_settings caller = enter(handle);
    return leave(handle, &caller, session_commit(&handle->session, or_empty(name), &handle->error));
}

void slabd_discard(slabd *handle)
{
    if (!is_open(handle))
        return;
    struct caller_settings caller = enter(handle);
    spool_discard(&handle->session.spool);
    leave(handle, &caller, STATUS_OK);
}

const char *slabd_job(const slabd *handle)
{
    return handle && handle->session.report.size ? handle->session.report.data : "";
}

const char *slabd_error(const slabd *handle)
{
    return handle ? handle->error.message : "the handle is NULL, as it is when memory runs out";
}
