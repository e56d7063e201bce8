/* The explorer's files, which are those of api/explorer/, built into the program. */
#pragma once

#include "server/router.h"

handler_fn get_explorer_page, get_explorer_file;
