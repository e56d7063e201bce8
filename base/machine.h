/* What the machine has, and what time it is. */
#pragma once

#include <stdint.h>

/* Those that this process may run on. */
unsigned machine_cores(void);

/* Milliseconds from some fixed moment, to within a few. It makes no system call. */
uint64_t machine_ms(void);

/* For long work to call often. It lets whoever waits for this core go first, which the scheduler
 * would do only at its next tick, milliseconds away. */
void machine_give_way(void);

/* Microseconds, for timing what is short. */
uint64_t machine_us(void);
