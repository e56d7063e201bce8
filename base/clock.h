/* The monotonic clock, which setting the date does not move. */
#pragma once

#include <stdint.h>

/* Milliseconds from some fixed moment, to within a few. It makes no system call. */
uint64_t clock_ms(void);

/* Microseconds, for timing what is short. */
uint64_t clock_us(void);
