/* What VASP's two files have in common: a run's atoms, and its ionic steps. */
#pragma once

#include "store/frames/import/import.h"

#define KILOBAR (1 / 1602.176634) /* in eV per cubic angstrom */

/* A zeroed one is empty. */
struct vasp_run {
    struct bytes numbers;     /* int32_t, for each atom */
    uint64_t most_iterations; /* NELM; 0 while it is unknown */
    uint64_t unconverged;     /* frames */
    uint64_t first_unconverged;
    uint64_t predicted;     /* steps of a machine-learned force field */
    uint64_t without_atoms; /* steps that lack their positions */
};

/* A number that the step lacks is NaN. */
struct vasp_step {
    double energy; /* for a smearing of zero width */
    double free_energy;
    double fermi_energy;
    bool has_stress;
    double stress[9]; /* in kbar, with compression positive */
    uint64_t iterations;
    bool has_run_out; /* VASP says so */
};

static inline size_t vasp_run_natoms(const struct vasp_run *run)
{
    return run->numbers.size / sizeof(int32_t);
}

void vasp_step_clear(struct vasp_step *step);

/* The atomic number for the name of a potential, such as Fe_pv or H1.25; 0 with a warning. */
int32_t vasp_element(struct import *import, struct view name);

/* Reads `count` numbers that Fortran wrote with `decimals`, and which may touch. Once one has
 * overflowed to asterisks the rest are NaN, with a warning. False if there are too few. */
bool vasp_take_reals(struct import *import, struct view *text, int decimals, double *values,
                     size_t count);

/* Emits the import's frame, which has its atoms and its cell, with the results of this step. */
enum status vasp_run_emit(struct vasp_run *run, const struct vasp_step *step, struct import *import,
                          struct error *err);

/* Frees the run. Given STATUS_OK, it warns of the steps that are doubtful or left out, and fails
 * if that is all of them. */
enum status vasp_run_finish(struct vasp_run *run, enum status status, struct import *import,
                            struct error *err);
