/* Works out a frame's largest force, volume, structure hash and formula. */
#include "store/frames/frame_properties.h"

#include "base/hash.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool frame_fmax(const struct frame *frame, double *fmax)
{
    if (!frame->forces) {
        *fmax = frame->stated_fmax;
        return !isnan(*fmax);
    }
    double largest = 0;
    bool has_nan = false;
    for (size_t atom = 0; atom < frame->natoms; atom++) {
        const double *force = frame->forces + 3 * atom;
        unsigned fixed = frame->fixed[atom];
        double square = (fixed & 1 ? 0 : force[0] * force[0]) +
                        (fixed & 2 ? 0 : force[1] * force[1]) +
                        (fixed & 4 ? 0 : force[2] * force[2]);
        largest = square > largest ? square : largest;
        has_nan |= square != square;
    }
    *fmax = has_nan ? NAN : sqrt(largest);
    return true;
}

double frame_volume(const struct frame *frame)
{
    const double *a = frame->cell, *b = a + 3, *c = a + 6;
    return fabs(a[0] * (b[1] * c[2] - b[2] * c[1]) - a[1] * (b[0] * c[2] - b[2] * c[0]) +
                a[2] * (b[0] * c[1] - b[1] * c[0]));
}

/* Adding 1.5 * 2^52 rounds to the nearest whole number, and gives -0 the same bits as 0. */
static uint64_t thousandths(double length)
{
    double rounded = length * 1000 + 0x1.8p52;
    uint64_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    return bits;
}

static inline uint64_t hash_point(uint64_t label, const double point[3])
{
    uint64_t mixed = label * 0x9E3779B185EBCA87 + thousandths(point[0]) * 0xC2B2AE3D27D4EB4F +
                     thousandths(point[1]) * 0x165667B19E3779F9 +
                     thousandths(point[2]) * 0x85EBCA77C2B2AE63;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return mixed ^ mixed >> 31;
}

uint64_t frame_structure_hash(const struct frame *frame)
{
    /* A sum needs no sorting to be the same in any order. */
    uint64_t sum = 0;
    for (size_t atom = 0; atom < frame->natoms; atom++) {
        int32_t number = frame->numbers[atom];
        uint64_t label = number ? (uint64_t)number : hash_64(frame->symbols[atom], 0);
        sum += hash_point(label, frame->positions + 3 * atom);
    }
    for (size_t vector = 0; vector < 3; vector++)
        sum += hash_point(UINT64_MAX - vector, frame->cell + 3 * vector);
    return sum;
}

void composition_add(struct composition *composition, int number, uint64_t atoms)
{
    if (atoms && !composition->atoms[number])
        composition->numbers[composition->count++] = (uint8_t)number;
    composition->atoms[number] += atoms;
}

void composition_add_frame(struct composition *composition, const struct frame *frame)
{
    /* Large frames have long runs of one element. In a molecule, looking for runs only costs time.
     */
    enum { FEW_ATOMS = 64 };
    if (frame->natoms <= FEW_ATOMS) {
        size_t count = composition->count;
        for (size_t atom = 0; atom < frame->natoms; atom++) {
            composition->numbers[count] = (uint8_t)frame->numbers[atom];
            count += !composition->atoms[frame->numbers[atom]]++;
        }
        composition->count = count;
        return;
    }
    for (size_t start = 0, end = 0; start < frame->natoms; start = end) {
        while (end < frame->natoms && frame->numbers[end] == frame->numbers[start])
            end++;
        composition_add(composition, frame->numbers[start], end - start);
    }
}

void composition_clear(struct composition *composition)
{
    while (composition->count)
        composition->atoms[composition->numbers[--composition->count]] = 0;
}

static int compare_in_formula(const void *left, const void *right)
{
    enum { HYDROGEN = 1, CARBON = 6 };
    int a = *(const uint8_t *)left, b = *(const uint8_t *)right;
    int lead = 2 * ((b == CARBON) - (a == CARBON)) + (b == HYDROGEN) - (a == HYDROGEN);
    return lead ? lead : strcmp(element_symbol(a), element_symbol(b));
}

const char *composition_formula(const struct composition *composition, char formula[FORMULA_SIZE])
{
    uint8_t order[ELEMENT_COUNT];
    memcpy(order, composition->numbers, composition->count);
    qsort(order, composition->count, 1, compare_in_formula);
    char *end = formula;
    *end = '\0';
    for (size_t i = 0; i < composition->count; i++) {
        end = stpcpy(end, element_symbol(order[i]));
        if (composition->atoms[order[i]] > 1)
            end += sprintf(end, "%" PRIu64, composition->atoms[order[i]]);
    }
    return formula;
}
