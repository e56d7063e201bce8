/* The routes of sample caches. */
#pragma once

#include "server/router.h"

handler_fn list_caches, get_cache, put_cache, delete_cache, flush_cache, get_sample, put_sample;
