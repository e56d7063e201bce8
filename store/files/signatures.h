/* Files that people have in place of the weights or the frames that they meant to serve, known by
 * their first bytes. Ask only about a file that is not valid as it is, since a valid one may start
 * the same. */
#pragma once

#include "base/error.h"
#include "base/view.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NPY_MAGIC "\x93NUMPY"

enum { SIGNATURE_BYTES = 64 }; /* enough of a file's start to tell */

/* Whether it is a pointer, a web page or an error message in place of the file. */
bool signature_is_failed_download(struct view start);

/* Each is STATUS_BAD_FILE, saying what the file is and what to do, if its start is that of a known
 * other kind. The second is given text that has been decompressed and recoded already. */
enum status signature_check_model(struct view start, struct error *err);
enum status signature_check_frames(struct view start, struct error *err);
