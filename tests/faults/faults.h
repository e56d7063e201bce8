/* Makes one allocation or I/O call fail, of those made by slabd and by the libraries that are
 * linked into it statically. MPI's and libc's own are left alone. */
#pragma once

#include <stdbool.h>

/* Call number `nth` from now, counting from 1, will fail. With `lasting`, all later ones do too. */
void faults_begin(long nth, bool lasting);

/* Stops that. Returns the name of the first function that was failed, or NULL. */
const char *faults_end(void);

/* The allocations and descriptors that are held now. */
long faults_held(void);
