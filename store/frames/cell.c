/* Converts a cell between its three vectors and its lengths and angles. */
#include "store/frames/cell.h"

#include <math.h>
#include <string.h>

/* Right angles are the usual case, and must give exact zeros. */
static double cos_degrees(double angle)
{
    return angle == 90 ? 0 : cos(angle * (M_PI / 180));
}

static double sin_degrees(double angle)
{
    return angle == 90 ? 1 : sin(angle * (M_PI / 180));
}

bool cell_from_parameters(const double lengths[3], const double angles[3], double cell[9])
{
    memset(cell, 0, 9 * sizeof *cell);
    for (int i = 0; i < 3; i++)
        if (!(angles[i] > 0 && angles[i] < 180))
            return false;
    double cos_beta = cos_degrees(angles[1]);
    double cos_gamma = cos_degrees(angles[2]), sin_gamma = sin_degrees(angles[2]);
    double y = (cos_degrees(angles[0]) - cos_beta * cos_gamma) / sin_gamma;
    double z_squared = 1 - cos_beta * cos_beta - y * y;
    if (!(z_squared >= 0))
        return false;
    cell[0] = lengths[0];
    cell[3] = lengths[1] * cos_gamma;
    cell[4] = lengths[1] * sin_gamma;
    cell[6] = lengths[2] * cos_beta;
    cell[7] = lengths[2] * y;
    cell[8] = lengths[2] * sqrt(z_squared);
    return true;
}

void cell_to_parameters(const double cell[9], double lengths[3], double angles[3])
{
    for (size_t i = 0; i < 3; i++)
        lengths[i] = hypot(hypot(cell[3 * i], cell[3 * i + 1]), cell[3 * i + 2]);
    for (size_t i = 0; i < 3; i++) {
        size_t a = (i + 1) % 3, b = (i + 2) % 3;
        double cosine = 0;
        for (size_t axis = 0; lengths[a] > 0 && lengths[b] > 0 && axis < 3; axis++)
            cosine += cell[3 * a + axis] / lengths[a] * (cell[3 * b + axis] / lengths[b]);
        angles[i] = cosine == 0 ? 90 : acos(fmax(-1, fmin(1, cosine))) * (180 / M_PI);
    }
}
