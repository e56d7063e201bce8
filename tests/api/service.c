/* Starts and stops the real server, from the folder that SLABD_BIN names. */
#include "tests/api/service.h"

#include "tests/api/client.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char LOG[] = "server.log";

static const char *program, *folder, *url;
static pid_t pid;

void *keep(void *memory)
{
    static struct kept {
        void *memory;
        struct kept *next;
    } * all;
    struct kept *kept = malloc(sizeof *kept);
    if (!memory || !kept)
        abort();
    *kept = (struct kept){memory, all};
    all = kept;
    return memory;
}

const char *text_of(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return keep(size < 0 ? NULL : text);
}

const char *repeated(char character, size_t count)
{
    return memset(keep(calloc(count + 1, 1)), character, count);
}

struct view noise(size_t size, unsigned seed)
{
    char *data = keep(malloc(size));
    for (size_t i = 0; i < size; i++)
        data[i] = (char)(rand_r(&seed) >> 8);
    return (struct view){data, size};
}

void enter_scratch_folder(void)
{
    const char *bin = getenv("SLABD_BIN"), *parent = getenv("TMPDIR");
    program = realpath(text_of("%s/slabd", bin ? bin : "build/bin"), NULL);
    if (!program)
        fail_msg("SLABD_BIN must name the folder that holds slabd");
    folder = mkdtemp((char *)text_of("%s/slabd-api-XXXXXX", parent ? parent : "/tmp"));
    assert_true(folder && !chdir(folder) && !mkdir("data", 0700));
}

void write_file(const char *path, struct view content)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        mkdir(text_of("%.*s", (int)(slash - path), path), 0700);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(content.data, 1, content.size, file), content.size);
    assert_int_equal(fclose(file), 0);
}

struct view read_file(const char *path)
{
    struct stat status = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_true(fd >= 0 && !fstat(fd, &status));
    char *data = keep(calloc((size_t)status.st_size + 1, 1));
    assert_int_equal(read(fd, data, (size_t)status.st_size), status.st_size);
    close(fd);
    return (struct view){data, (size_t)status.st_size};
}

/* This process's environment, less anything that would configure slabd. */
static char **clean_environment(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **clean = keep(calloc(count + 1, sizeof(char *))), **end = clean;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], "SLABD_", strlen("SLABD_")) != 0)
            *end++ = environ[i];
    return clean;
}

static bool read_announced_url(void)
{
    static const char WORDS[] = "listening on http://127.0.0.1:";
    bool has_ended = waitpid(pid, NULL, WNOHANG) != 0;
    const char *log = read_file(LOG).data, *words = strstr(log, WORDS);
    if (has_ended)
        fail_msg("the server did not start:\n%s", log);
    if (words && strchr(words, '\n'))
        url = text_of("http://127.0.0.1:%ld", strtol(words + strlen(WORDS), NULL, 10));
    return url != NULL;
}

void service_start(void)
{
    char **environment = clean_environment();
    int log = open(LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    assert_true(log >= 0);
    pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM); /* a test that crashes leaves no server behind */
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        execle(program, program, "serve", "--data", "data", "--store", "store", "--listen",
               "127.0.0.1:0", "--ranks", "1", "--max-upload", "1M", NULL, environment);
        _exit(127);
    }
    close(log);
    assert_true(pid > 0);
    WAIT_UNTIL(read_announced_url());
    WAIT_UNTIL(get("/readyz").code == 200);
}

const char *service_url(void)
{
    return url;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

void sigterm_ends_the_server_cleanly(void **state)
{
    int status = -1;
    assert_true(pid > 0);
    assert_int_equal(kill(pid, SIGTERM), 0);
    WAIT_UNTIL(waitpid(pid, &status, WNOHANG) == pid);
    const char *log = read_file(LOG).data;
    if (status != 0 || strstr(log, "Sanitizer") || strstr(log, "runtime error")) {
        fputs(log, stderr);
        fail_msg("the server's wait status was %#x; its files are in %s", (unsigned)status, folder);
    }
    assert_int_equal(nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}
