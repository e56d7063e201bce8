#include "tests/http/client.h"

#include <errno.h>
#include <jansson.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 60 };

static size_t collect(const char *data, size_t size, size_t count, void *bytes)
{
    bytes_put(bytes, data, size * count);
    return size * count;
}

static void terminate(struct bytes *bytes)
{
    bytes_put_char(bytes, '\0');
    bytes->size--;
}

void fetch(const struct site *site, struct call call, struct answer *answer)
{
    CURL *curl = curl_easy_init();
    struct curl_slist *headers = NULL;
    struct arena arena = {0};
    bytes_clear(&answer->head);
    bytes_clear(&answer->body);
    for (size_t i = 0; i < COUNT_OF(call.headers) && call.headers[i]; i++)
        headers = curl_slist_append(headers, call.headers[i]);
    curl_easy_setopt(curl, CURLOPT_URL,
                     arena_printf(&arena, "%s%s", site->listener.url, call.path));
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call.method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer->body);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &answer->head);
    if (call.body.data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)call.body.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call.body.data);
    }
    answer->result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer->code);
    terminate(&answer->head);
    terminate(&answer->body);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    arena_close(&arena);
}

void answer_close(struct answer *answer)
{
    bytes_close(&answer->head);
    bytes_close(&answer->body);
}

void assert_problem(const struct answer *answer, long code, const char *detail)
{
    json_t *problem = json_loads(answer->body.data, 0, NULL);
    const char *title = NULL, *text = NULL;
    int status = 0;
    assert_int_equal(answer->code, code);
    assert_contains(answer->head.data, "Content-Type: application/problem+json\r\n");
    assert_int_equal(
        json_unpack(problem, "{s:i,s:s,s:s!}", "status", &status, "title", &title, "detail", &text),
        0);
    assert_int_equal(status, code);
    assert_contains(text, detail);
    json_decref(problem);
}

void assert_pattern(struct view body, uint64_t start, uint64_t size)
{
    assert_int_equal(body.size, size);
    for (size_t i = 0; i < body.size; i++)
        if (body.data[i] != site_byte(start + i))
            fail_msg("byte %zu is wrong", i);
}

struct view make_pattern(size_t size)
{
    char *data = malloc(size + 1);
    for (size_t i = 0; data && i < size; i++)
        data[i] = site_byte(i);
    return (struct view){data, size};
}

uint64_t metric(const struct site *site, const char *name)
{
    struct answer answer = {0};
    char start[128];
    snprintf(start, sizeof start, "\n%s ", name);
    fetch(site, (struct call){"/metrics"}, &answer);
    assert_contains(answer.body.data, start);
    uint64_t value = strtoull(strstr(answer.body.data, start) + strlen(start), NULL, 10);
    answer_close(&answer);
    return value;
}

int raw_open(const struct site *site)
{
    uint16_t port = (uint16_t)strtoul(strrchr(site->listener.url, ':') + 1, NULL, 10);
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    struct timeval timeout = {TIMEOUT_SECONDS};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout), 0);
    if (!connect(fd, (struct sockaddr *)&address, sizeof address))
        return fd;
    close(fd);
    return -1;
}

int raw_start(const struct site *site, const char *text)
{
    int fd = raw_open(site);
    assert_true(raw_send(fd, view_of(text)));
    return fd;
}

bool raw_send(int fd, struct view data)
{
    return send(fd, data.data, data.size, MSG_NOSIGNAL) == (ssize_t)data.size;
}

const char *raw_read(int fd, const char *end, struct answer *answer)
{
    enum { STEP = 64 * 1024 };
    struct bytes *text = &answer->body;
    bytes_clear(text);
    do {
        ssize_t count = recv(fd, bytes_reserve(text, STEP), STEP, 0);
        if (count < 0 && errno == EAGAIN)
            fail_msg("the site went silent");
        if (count <= 0)
            break;
        text->size += (size_t)count;
    } while (!end || !memmem(text->data, text->size, end, strlen(end)));
    terminate(text);
    return text->data;
}
