/* The limits that a container, systemd or a batch system sets through control groups. Each is the
 * least of this process's group and those above it, or UINT64_MAX if there is none. */
#pragma once

#include <stdint.h>

/* The CPU quota, in whole cores, rounded up. */
uint64_t cgroup_cores(void);

uint64_t cgroup_memory_bytes(void);
