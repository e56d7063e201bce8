/* Writes safetensors, CON and extended XYZ. */
#include "tests/api/fixtures.h"

#include "tests/api/service.h"

#include <stdio.h>

struct view safetensors_file(const struct test_tensor *tensors, size_t count)
{
    const char *head = "{\"__metadata__\":{\"format\":\"pt\"}";
    size_t offset = 0, size;
    for (const struct test_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        head =
            text_of("%s,\"%s\":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%zu,%zu]}", head,
                    tensor->name, tensor->dtype, tensor->shape, offset, offset + tensor->data.size);
        offset += tensor->data.size;
    }
    head = text_of("%s}", head);

    char *data;
    uint64_t head_size = strlen(head);
    FILE *out = open_memstream(&data, &size);
    fwrite(&head_size, sizeof head_size, 1, out);
    fputs(head, out);
    for (size_t i = 0; i < count; i++)
        fwrite(tensors[i].data.data, 1, tensors[i].data.size, out);
    assert_int_equal(fclose(out), 0);
    return (struct view){keep(data), size};
}

struct test_frame test_frame(int number)
{
    struct test_frame frame = {.energy = -10 - number / 4.0};
    for (int atom = 0; atom < 3; atom++)
        for (int axis = 0; axis < 3; axis++) {
            frame.positions[atom][axis] = 3 * atom + axis + number / 64.0;
            frame.forces[atom][axis] = (number % 7 + atom - 2 * axis) / 8.0;
        }
    return frame;
}

static void put_vector(FILE *out, const double *vector)
{
    fprintf(out, " %.6f %.6f %.6f", vector[0], vector[1], vector[2]);
}

static void put_con_section(FILE *out, const char *label, double vectors[3][3])
{
    for (int atom = 0; atom < 3; atom++) {
        if (atom == 0)
            fprintf(out, "Cu\n%s of Component 1\n", label);
        if (atom == 2)
            fprintf(out, "H\n%s of Component 2\n", label);
        put_vector(out, vectors[atom]);
        fprintf(out, " %d %d\n", atom == 0 ? 7 : 0, atom);
    }
}

static void put_con_frame(FILE *out, struct test_frame frame)
{
    fprintf(out, "Test frame\n{\"con_spec_version\":2,\"sections\":[\"forces\"],\"energy\":%.2f}\n",
            frame.energy);
    fputs("10 11 12\n90 90 90\n0 0\n0 0 0\n2\n2 1\n63.546000 1.008000\n", out);
    put_con_section(out, "Coordinates", frame.positions);
    fputs("\n", out);
    put_con_section(out, "Forces", frame.forces);
}

static void put_xyz_frame(FILE *out, struct test_frame frame)
{
    fprintf(out, "3\nProperties=species:S:1:pos:R:3:forces:R:3 energy=%.2f\n", frame.energy);
    for (int atom = 0; atom < 3; atom++) {
        fputs(atom < 2 ? "Cu" : "H", out);
        put_vector(out, frame.positions[atom]);
        put_vector(out, frame.forces[atom]);
        fputs("\n", out);
    }
}

static struct view trajectory_file(void (*put)(FILE *, struct test_frame), int first, int count)
{
    char *data;
    size_t size;
    FILE *out = open_memstream(&data, &size);
    for (int number = first; number < first + count; number++)
        put(out, test_frame(number));
    assert_int_equal(fclose(out), 0);
    return (struct view){keep(data), size};
}

struct view con_file(int first, int count)
{
    return trajectory_file(put_con_frame, first, count);
}

struct view xyz_file(int first, int count)
{
    return trajectory_file(put_xyz_frame, first, count);
}
