/* Explains why text could not be read, whatever its format. */
#pragma once

#include "base/error.h"
#include "base/view.h"

/* STATUS_BAD_FILE, saying what they look like, if a file's first bytes are not lines of text that
 * any format could read. Comments may hold anything, so ask only once reading has failed. */
enum status text_faults_check_start(struct view start, struct error *err);

/* Adds to a bad file's error if its line has a character that does not show in the message. `text`
 * starts at `first_line`. Returns the error's status. */
enum status text_faults_name_unseen(struct view text, uint64_t first_line, struct error *err);
