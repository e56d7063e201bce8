/* Small simulations of a silver atom on a copper (100) slab, written as CON. The potential is
 * Lennard-Jones: crude for metals, but the forces and energies agree with each other. */
#include "cli/demo.h"

#include <math.h>

enum {
    SIDE = 4,
    FIXED = SIDE * SIDE, /* the bottom layer */
    ADATOM = 3 * FIXED,
    ATOMS = ADATOM + 1,
};

/* In eV, angstrom, amu, and the unit of time that those make. */
static const double SPACING = 2.556, LAYER_GAP = 1.807, HEIGHT = 25;
static const double EPSILON = 0.409, SIGMA = 2.338, CUTOFF = 4.8;
static const double COPPER_MASS = 63.546, SILVER_MASS = 107.8682, FEMTOSECOND = 1 / 10.1805;

struct slab {
    double positions[ATOMS][3];
    double velocities[ATOMS][3];
    double forces[ATOMS][3];
    double energy;
};

static double mass_of(size_t atom)
{
    return atom == ADATOM ? SILVER_MASS : COPPER_MASS;
}

static double sixth_power(double square)
{
    return square * square * square;
}

static void add_pair(struct slab *slab, size_t a, size_t b)
{
    double apart[3], square = 0;
    for (size_t axis = 0; axis < 3; axis++) {
        double period = axis < 2 ? SIDE * SPACING : HEIGHT;
        apart[axis] = remainder(slab->positions[a][axis] - slab->positions[b][axis], period);
        square += apart[axis] * apart[axis];
    }
    if (square >= CUTOFF * CUTOFF)
        return;
    double near = sixth_power(SIGMA * SIGMA / square);
    double far = sixth_power(SIGMA * SIGMA / (CUTOFF * CUTOFF));
    slab->energy += 4 * EPSILON * (near * (near - 1) - far * (far - 1));
    for (size_t axis = 0; axis < 3; axis++) {
        double force = 24 * EPSILON * near * (2 * near - 1) / square * apart[axis];
        slab->forces[a][axis] += force;
        slab->forces[b][axis] -= force;
    }
}

static void evaluate(struct slab *slab)
{
    slab->energy = 0;
    memset(slab->forces, 0, sizeof slab->forces);
    for (size_t a = 0; a < ATOMS; a++)
        for (size_t b = 0; b < a; b++)
            add_pair(slab, a, b);
}

/* The adatom is `hop` of the way from one hollow site to the next. */
static void build(struct slab *slab, double hop)
{
    *slab = (struct slab){0};
    for (size_t atom = 0; atom < ATOMS; atom++) {
        size_t layer = atom / FIXED, row = atom % FIXED / SIDE;
        double shift = layer % 2 ? 0.75 : 0.25;
        slab->positions[atom][0] = ((double)(atom % SIDE) + shift) * SPACING;
        slab->positions[atom][1] = ((double)row + shift) * SPACING;
        slab->positions[atom][2] = 5 + (double)layer * LAYER_GAP;
    }
    slab->positions[ADATOM][0] += (1 + hop) * SPACING;
    slab->positions[ADATOM][1] += SPACING;
    slab->positions[ADATOM][2] += 0.4;
    evaluate(slab);
}

/* Steepest descent. A held adatom keeps its x. */
static void descend(struct slab *slab, int steps, bool held)
{
    for (; steps > 0; steps--) {
        for (size_t atom = FIXED; atom < ATOMS; atom++)
            for (size_t axis = held && atom == ADATOM; axis < 3; axis++)
                slab->positions[atom][axis] += 0.015 * slab->forces[atom][axis];
        evaluate(slab);
    }
}

static void kick(struct slab *slab, double time)
{
    for (size_t atom = FIXED; atom < ATOMS; atom++)
        for (size_t axis = 0; axis < 3; axis++)
            slab->velocities[atom][axis] += time * slab->forces[atom][axis] / mass_of(atom);
}

/* Velocity Verlet. */
static void advance(struct slab *slab, double time)
{
    kick(slab, time / 2);
    for (size_t atom = FIXED; atom < ATOMS; atom++)
        for (size_t axis = 0; axis < 3; axis++)
            slab->positions[atom][axis] += time * slab->velocities[atom][axis];
    evaluate(slab);
    kick(slab, time / 2);
}

static void write_section(struct bytes *out, const char *label, double values[ATOMS][3])
{
    for (size_t atom = 0; atom < ATOMS; atom++) {
        if (atom == 0 || atom == ADATOM)
            bytes_printf(out, "%s\n%s of Component %d\n", atom ? "Ag" : "Cu", label, atom ? 2 : 1);
        bytes_printf(out, "%11.6f %11.6f %11.6f %d %4zu\n", values[atom][0], values[atom][1],
                     values[atom][2], atom < FIXED ? 7 : 0, atom);
    }
}

static void write_frame(struct bytes *out, struct slab *slab, bool moving, const char *key,
                        int value)
{
    bytes_printf(out,
                 "Ag on Cu(100), from slabd demo\n"
                 "{\"con_spec_version\":2,\"sections\":[%s\"forces\"],\"energy\":%.6f,\"%s\":%d}\n"
                 "%.6f %.6f %.6f\n90.000000 90.000000 90.000000\n0 0\n0 0 0\n2\n%d 1\n%.4f %.4f\n",
                 moving ? "\"velocities\"," : "", slab->energy, key, value, SIDE * SPACING,
                 SIDE * SPACING, HEIGHT, ADATOM, COPPER_MASS, SILVER_MASS);
    write_section(out, "Coordinates", slab->positions);
    if (moving) {
        bytes_put_char(out, '\n');
        write_section(out, "Velocities", slab->velocities);
    }
    bytes_put_char(out, '\n');
    write_section(out, "Forces", slab->forces);
}

void demo_run_md(struct bytes *out)
{
    const double thermal_energy = 0.05;
    struct slab slab;
    uint64_t random = 1;
    build(&slab, 0);
    descend(&slab, 100, false);
    for (size_t atom = FIXED; atom < ATOMS; atom++)
        for (size_t axis = 0; axis < 3; axis++)
            slab.velocities[atom][axis] =
                sqrt(thermal_energy / mass_of(atom)) * demo_noise(&random);
    for (int frame = 0; frame < 200; frame++) {
        write_frame(out, &slab, true, "frame_index", frame);
        for (int step = 0; step < 5; step++)
            advance(&slab, 2 * FEMTOSECOND);
    }
}

/* The hop is along x by symmetry, so holding x gives the images that a band would settle on. */
void demo_run_neb(struct bytes *out)
{
    struct slab slab;
    for (int image = 0; image <= 8; image++) {
        build(&slab, image / 8.0);
        descend(&slab, 100, true);
        write_frame(out, &slab, false, "neb_bead", image);
    }
}

void demo_run_relax(struct bytes *out)
{
    struct slab slab;
    build(&slab, 0.3);
    for (int frame = 0; frame < 30; frame++) {
        write_frame(out, &slab, false, "frame_index", frame);
        descend(&slab, 4, false);
    }
}
