/* The processor's cores: how many there are, and sharing one fairly. */
#pragma once

/* Those that this process may run on. */
unsigned cpu_allowed_count(void);

/* Those that it can keep busy: no more than its CPU quota, as that was at the first call. */
unsigned cpu_count(void);

/* For long work to call often. It lets whoever waits for this core go first, which the scheduler
 * would do only at its next tick, milliseconds away. */
void cpu_yield(void);
