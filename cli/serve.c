/* The command `slabd serve`: its flags, and the order in which its parts start and stop. */
#include "api/request/context.h"
#include "api/request/urls.h"
#include "api/routes.h"
#include "base/cpu.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/inflation_flags.h"
#include "cli/secrets.h"
#include "cli/startup.h"
#include "server/daemon/listener.h"
#include "server/daemon/server.h"
#include "store/detect/scan_formats.h"
#include "store/upkeep/migrate.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    GRACE_MS = 10 * 1000,
    READY_POLL_NS = 20 * 1000 * 1000,
    MAX_TIMEOUT_SECONDS = 24 * 60 * 60,
    MAX_RANKS = 4096
};

struct options {
    struct string_list data, excludes, hub_files, hosts, origins;
    const char *store, *listen, *mpirun, *tls_cert, *tls_key, *access_log, *log_format, *formats;
    unsigned shards, rescan, ranks, max_connections, client_timeout;
    uint64_t connection_bytes, pool_bytes, selection_bytes, max_upload, cache_max_bytes;
    struct inflation_limits inflation;
    bool no_scan, follow_symlinks, portable_kernels;
};

#define AT(field) offsetof(struct options, field)

static const struct flag FLAGS[] = {
    {"data", FLAG_LIST, AT(data), "[NAME=]DIR", "a folder to serve; several each need a NAME"},
    {"store", FLAG_TEXT, AT(store), "DIR", "where the catalog and the frames are kept", ".slabd"},
    {"listen", FLAG_TEXT, AT(listen), "HOST:PORT", "port 0 picks a free one", "127.0.0.1:8420"},
    {"shards", FLAG_NUMBER, AT(shards), "N", "the shards of a new store (default 4)", .least = 1,
     .most = STORE_MAX_SHARDS},
    {"no-scan", FLAG_SWITCH, AT(no_scan), NULL, "do not look through the folders at start"},
    {"rescan", FLAG_NUMBER, AT(rescan), "SECONDS", "look again this often; 0 is never", "0"},
    {"formats", FLAG_TEXT, AT(formats), "LIST",
     "the kinds of file to take, or all; the store remembers it"},
    {"exclude", FLAG_LIST, AT(excludes), "GLOB", "pass over the paths that match"},
    {"hub-files", FLAG_LIST, AT(hub_files), "GLOB", "further files to serve below /hub"},
    {"follow-symlinks", FLAG_SWITCH, AT(follow_symlinks), NULL,
     "follow links that lead out of the folders"},
    {"pool-bytes", FLAG_SIZE, AT(pool_bytes), "SIZE", "memory for requests and replies", "1G",
     .least = 64 * 1024},
    {"selection-bytes", FLAG_SIZE, AT(selection_bytes), "SIZE",
     "memory for ordering selections of frames", "512M", .least = PAGER_LEAST_BYTES},
    {"max-upload", FLAG_SIZE, AT(max_upload), "SIZE", "the largest upload", "64G"},
    INFLATION_FLAGS(AT(inflation)),
    {"max-connections", FLAG_NUMBER, AT(max_connections), "N", "the most open connections", "4096",
     .least = 1, .most = SERVER_MAX_CONNECTIONS},
    {"connection-bytes", FLAG_SIZE, AT(connection_bytes), "SIZE",
     "room for a URL and headers; less makes small reads faster", "128K", .least = 16 * 1024,
     .most = 1024 * 1024},
    {"client-timeout", FLAG_NUMBER, AT(client_timeout), "SECONDS",
     "drop a client that is idle or stalled for this long", "300", .least = 1,
     .most = MAX_TIMEOUT_SECONDS},
    {"cache-max-bytes", FLAG_SIZE, AT(cache_max_bytes), "SIZE",
     "a cap on every sample cache; 0 is none", "0"},
    {"ranks", FLAG_NUMBER, AT(ranks), "N", "MPI processes for an ingest (default one per core)",
     .least = 1, .most = MAX_RANKS},
    {"mpirun", FLAG_TEXT, AT(mpirun), "CMD", "the MPI launcher and its flags"},
    {"tls-cert", FLAG_TEXT, AT(tls_cert), "FILE", "serve HTTPS with this PEM certificate chain"},
    {"tls-key", FLAG_TEXT, AT(tls_key), "FILE", "the certificate's PEM key"},
    {"allow-host", FLAG_LIST, AT(hosts), "NAME", "a Host to take on loopback without a token"},
    {"cors", FLAG_LIST, AT(origins), "ORIGIN", "a site whose pages may call; * lets any read"},
    {"access-log", FLAG_TEXT, AT(access_log), "FILE", "log each request; - is standard output"},
    {"access-log-format", FLAG_TEXT, AT(log_format), "FORMAT", "plain or json", "plain"},
    {"portable-kernels", FLAG_SWITCH, AT(portable_kernels), NULL,
     "cast and sum tensors without AVX2"},
};

static const struct cli_command SERVE = {
    "slabd serve",
    "Serves the models and trajectories in the data folders. A SIZE is such as 512M or 4G.\n"
    "Tokens come from SLABD_READ_TOKEN and SLABD_WRITE_TOKEN, or their _FILE forms.",
    FLAGS,
    COUNT_OF(FLAGS),
};

struct service {
    struct arena arena;
    struct options options;
    struct listen_address address;
    struct listener listener;
    struct data_folders folders;
    struct store store;
    struct queue_config queue_config;
    struct api api;
    struct server_config config;
    struct server *server;
};

/* The name that it listens under is allowed too, so that the URL it prints works. */
static enum status read_access(struct service *service, struct access *access, struct error *err)
{
    const struct options *options = &service->options;
    *access = (struct access){.hosts = options->hosts.items,
                              .host_count = options->hosts.count,
                              .origins = options->origins.items,
                              .origin_count = options->origins.count};
    TRY(access_validate(access, err));
    const char **hosts = arena_array(&service->arena, access->host_count + 1, sizeof *hosts);
    if (!hosts)
        return error_no_memory(err);
    for (size_t i = 0; i < access->host_count; i++)
        hosts[i] = access->hosts[i];
    hosts[access->host_count++] = service->address.host;
    access->hosts = hosts;
    TRY(secret_take_token("SLABD_READ_TOKEN", &service->arena, &access->read_token, err));
    return secret_take_token("SLABD_WRITE_TOKEN", &service->arena, &access->write_token, err);
}

static enum status read_tls(struct service *service, struct error *err)
{
    const struct options *options = &service->options;
    struct server_config *config = &service->config;
    if (!options->tls_cert != !options->tls_key)
        return error_set(err, STATUS_BAD_REQUEST, "give both --tls-cert and --tls-key, or neither");
    service->address.is_tls = options->tls_cert;
    if (!options->tls_cert)
        return STATUS_OK;
    if (secret_read_file(options->tls_cert, &service->arena, &config->tls_certificate, err))
        return error_context(err, "--tls-cert %s", options->tls_cert);
    if (secret_read_file(options->tls_key, &service->arena, &config->tls_key, err))
        return error_context(err, "--tls-key %s", options->tls_key);
    return STATUS_OK;
}

/* What the table of flags cannot check. */
static enum status read_options(struct service *service, struct error *err)
{
    const struct options *options = &service->options;
    if (listen_address_parse(options->listen, &service->address, err) != STATUS_OK)
        return error_context(err, "--listen");
    if (strcmp(options->log_format, "plain") != 0 && strcmp(options->log_format, "json") != 0)
        return error_set(err, STATUS_BAD_REQUEST, "--access-log-format must be plain or json");
    service->config = (struct server_config){.router = &API_ROUTER,
                                             .context = &service->api,
                                             .code_of = api_code_of,
                                             .pool_bytes = options->pool_bytes,
                                             .connection_bytes = options->connection_bytes,
                                             .max_upload = options->max_upload,
                                             .client_timeout_ms = options->client_timeout * 1000,
                                             .max_connections = options->max_connections};
    TRY(read_access(service, &service->config.access, err));
    TRY(read_tls(service, err));
    service->folders = (struct data_folders){.excludes = options->excludes.items,
                                             .exclude_count = options->excludes.count,
                                             .hub_files = options->hub_files.items,
                                             .hub_file_count = options->hub_files.count,
                                             .store = service->store.path,
                                             .follow_symlinks = options->follow_symlinks};
    return data_folders_parse(&service->folders, options->data.items, options->data.count,
                              &service->arena, err);
}

static enum status find_worker(struct arena *arena, const char **worker, struct error *err)
{
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return error_errno(err, errno, "cannot find this program's folder");
    *worker = path_join(arena, path_parent(self), "slabd-ingest");
    return *worker ? STATUS_OK : error_no_memory(err);
}

static enum status start_queue(struct service *service, struct error *err)
{
    struct queue_config *config = &service->queue_config;
    const struct options *options = &service->options;
    *config = (struct queue_config){.store = &service->store,
                                    .folders = &service->folders,
                                    .mpirun = options->mpirun,
                                    .ranks = options->ranks ? options->ranks : cpu_count(),
                                    .scan = !options->no_scan,
                                    .rescan_seconds = options->rescan,
                                    .inflation = options->inflation,
                                    .jobs_url = JOBS_URL,
                                    .log = stderr};
    TRY(find_worker(&service->arena, &config->worker, err));
    return queue_open(config, &service->api.queue, err);
}

/* The port comes first, so that a second server started by mistake touches nothing. */
static enum status start(struct service *service, struct error *err)
{
    const struct options *options = &service->options;
    struct server_config *config = &service->config;
    TRY(listener_open(&service->address, &service->listener, err));
    config->access.is_exposed = service->listener.is_exposed;
    if (options->access_log)
        TRY(access_log_open(options->access_log, !strcmp(options->log_format, "json"), &config->log,
                            err));
    if (options->formats)
        TRY(scan_formats_check(options->formats, err));
    TRY(migrate_store(options->store, stderr, err));
    TRY(store_open(options->store, options->shards, &service->store, err));
    TRY(scan_formats_remember(&service->store, options->formats, err));
    service->api = (struct api){.store = &service->store, .folders = &service->folders};
    service->api.kernels = options->portable_kernels ? KERNELS_PORTABLE : kernels_best();
    TRY(file_cache_open(&service->api.files, err));
    TRY(caches_open(&service->store, options->cache_max_bytes, stderr, &service->api.caches, err));
    TRY(pager_open(options->selection_bytes, &service->api.pager, err));
    startup_tell_refusals(&service->store);
    TRY(start_queue(service, err));
    return server_open(config, service->listener.fd, &service->server, err);
}

/* Waits for a signal, or until `timeout` unless that is NULL. SIGHUP only reopens the log. */
static bool is_told_to_stop(const struct service *service, const sigset_t *signals,
                            const struct timespec *timeout)
{
    int received = timeout ? sigtimedwait(signals, NULL, timeout) : sigwaitinfo(signals, NULL);
    if (received == SIGHUP)
        access_log_reopen(service->config.log);
    return received > 0 && received != SIGHUP;
}

static void await_stop(const struct service *service, const sigset_t *signals)
{
    while (!queue_is_ready(service->api.queue))
        if (is_told_to_stop(service, signals, &(struct timespec){.tv_nsec = READY_POLL_NS}))
            return;
    startup_tell_contents(&service->store);
    while (!is_told_to_stop(service, signals, NULL))
        continue;
}

static int run(struct service *service)
{
    struct error err;
    sigset_t signals;
    if (read_options(service, &err) != STATUS_OK)
        return flags_refuse(&SERVE, err.message);
    signal(SIGXFSZ, SIG_IGN); /* a write past `ulimit -f` is then an error like any other */
    /* Blocked before any thread starts, so that only await_stop() sees them. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    if (start(service, &err) != STATUS_OK) {
        fprintf(stderr, "slabd: %s\n", err.message);
        return EXIT_FAILURE;
    }
    startup_tell_address(&service->listener, &service->config);
    await_stop(service, &signals);
    queue_stop(service->api.queue);
    /* A handler that is stuck, as on a dead disk, must not hold up the exit. */
    if (!server_drain(service->server, GRACE_MS))
        _exit(EXIT_SUCCESS);
    return EXIT_SUCCESS;
}

int serve_main(int argc, char **argv)
{
    struct service service = {.listener.fd = -1};
    int code;
    if (flags_parse(&SERVE, argc, argv, &service.arena, &service.options, NULL, &code))
        code = run(&service);
    server_close(service.server);
    access_log_close(service.config.log);
    caches_close(service.api.caches);
    file_cache_close(service.api.files);
    pager_close(&service.api.pager);
    queue_close(service.api.queue);
    store_close(&service.store);
    file_close(&service.listener.fd);
    arena_close(&service.arena);
    return code;
}
