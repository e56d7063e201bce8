/* The option type_map, such as "1:O,2:H" or "CA:C": the element of each LAMMPS type or label. */
#pragma once

#include "base/error.h"
#include "base/view.h"

/* STATUS_BAD_REQUEST unless it is such a list, with no label twice. "" is an empty one. */
enum status type_map_check(const char *map, struct error *err);

/* The atomic number that a checked map gives to exactly this label; -1 if it gives none. */
int type_map_find(const char *map, struct view label);
