/* Files that people have in place of the weights that they meant to download. */
#pragma once

#include "base/error.h"
#include "base/view.h"

enum { IMPOSTOR_BYTES = 64 }; /* enough of a file's start to tell */

/* STATUS_BAD_FILE, saying what the file is and what to do, if its start is that of a known other
 * kind. Ask only about a file that is not valid as it is, since a valid one may start the same. */
enum status impostor_check(struct view start, struct error *err);
