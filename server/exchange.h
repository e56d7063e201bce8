/* libmicrohttpd's callbacks, in the order in which a request meets them. `loop` is the
 * connection's struct loop. */
#pragma once

#include <microhttpd.h>

void exchange_on_connection(void *loop, struct MHD_Connection *http, void **state,
                            enum MHD_ConnectionNotificationCode event);
void *exchange_on_target(void *loop, const char *target, struct MHD_Connection *http);
size_t exchange_keep_escapes(void *loop, struct MHD_Connection *http, char *text);

/* Called for the head, then for each piece of the body, and once more at the end. */
enum MHD_Result exchange_on_request(void *loop, struct MHD_Connection *http, const char *path,
                                    const char *method, const char *version, const char *data,
                                    size_t *size, void **state);

/* Called when the reply has been sent or the client has gone. */
void exchange_on_end(void *loop, struct MHD_Connection *http, void **state,
                     enum MHD_RequestTerminationCode why);
