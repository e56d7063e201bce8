/* VASP's vasprun.xml, as a row of the table of importers. expat parses it, and the table of
 * elements below says which matter. Each closed <calculation> is a frame. */
#include "store/frames/frame_properties.h"
#include "store/frames/import/vasp_run.h"
#include "store/frames/text/text_cursor.h"

#include <expat.h>
#include <inttypes.h>
#include <math.h>

enum { MAX_DEPTH = 32 };

/* The lists of vectors, the numbers, and then the elements around them. */
enum xml_node {
    NODE_BASIS,
    NODE_POSITIONS,
    NODE_VELOCITIES,
    NODE_FORCES,
    NODE_STRESS,
    NODE_SELECTIVE,
    NODE_LISTS,
    NODE_NELM = NODE_LISTS,
    NODE_PSTRESS,
    NODE_ENTHALPY,
    NODE_SC_FREE,
    NODE_SC_ENERGY,
    NODE_FERMI,
    NODE_NUMBERS_END,
    NODE_VECTOR = NODE_NUMBERS_END,
    NODE_DIPOLE_VECTOR,
    NODE_CELL,
    NODE_TEXTS_END,
    NODE_DOCUMENT = NODE_TEXTS_END,
    NODE_MODELING,
    NODE_PARAMETERS,
    NODE_ATOMINFO,
    NODE_ATOMS,
    NODE_ATOM_SET,
    NODE_ATOM,
    NODE_INITIAL,
    NODE_PREDICTION,
    NODE_CALCULATION,
    NODE_SCSTEP,
    NODE_SC_ENERGIES,
    NODE_SC_DETAIL,
    NODE_ENERGIES,
    NODE_STRUCTURE,
    NODE_CRYSTAL,
    NODE_DOS,
    NODE_DIPOLE,
    NODE_LEFT_OUT,
    NODE_OTHER,
};

/* The first row that fits counts. A name of NULL fits any, and "" fits an element without one. */
static const struct {
    enum xml_node parent;
    enum xml_node node;
    const char *tag;
    const char *name;
} ELEMENTS[] = {
    {NODE_SC_ENERGIES, NODE_SC_FREE, "i", "e_fr_energy"},
    {NODE_SC_ENERGIES, NODE_SC_ENERGY, "i", "e_0_energy"},
    {NODE_SC_ENERGIES, NODE_SC_DETAIL, "i", "alphaZ"},
    {NODE_SCSTEP, NODE_SC_ENERGIES, "energy"},
    {NODE_SCSTEP, NODE_DIPOLE, "dipole"},
    {NODE_CALCULATION, NODE_SCSTEP, "scstep"},
    {NODE_CALCULATION, NODE_STRUCTURE, "structure"},
    {NODE_CALCULATION, NODE_FORCES, "varray", "forces"},
    {NODE_CALCULATION, NODE_STRESS, "varray", "stress"},
    {NODE_CALCULATION, NODE_ENERGIES, "energy"},
    {NODE_CALCULATION, NODE_DOS, "dos"},
    {NODE_CALCULATION, NODE_DIPOLE, "dipole"},
    {NODE_CALCULATION, NODE_LEFT_OUT, "varray"},
    {NODE_CALCULATION, NODE_LEFT_OUT, "array"},
    {NODE_CALCULATION, NODE_LEFT_OUT, "dynmat"},
    {NODE_STRUCTURE, NODE_CRYSTAL, "crystal"},
    {NODE_STRUCTURE, NODE_POSITIONS, "varray", "positions"},
    {NODE_STRUCTURE, NODE_VELOCITIES, "varray", "velocities"},
    {NODE_CRYSTAL, NODE_BASIS, "varray", "basis"},
    {NODE_ENERGIES, NODE_ENTHALPY, "i", "e_fr_energy"},
    {NODE_DOS, NODE_FERMI, "i", "efermi"},
    {NODE_DIPOLE, NODE_DIPOLE_VECTOR, "v", "dipole"},
    {NODE_DOCUMENT, NODE_MODELING, "modeling"},
    {NODE_MODELING, NODE_CALCULATION, "calculation"},
    {NODE_MODELING, NODE_PARAMETERS, "parameters"},
    {NODE_MODELING, NODE_ATOMINFO, "atominfo"},
    {NODE_MODELING, NODE_INITIAL, "structure", "initialpos"},
    {NODE_MODELING, NODE_PREDICTION, "structure", ""},
    {NODE_PARAMETERS, NODE_PARAMETERS, "separator"},
    {NODE_PARAMETERS, NODE_NELM, "i", "NELM"},
    {NODE_PARAMETERS, NODE_PSTRESS, "i", "PSTRESS"},
    {NODE_ATOMINFO, NODE_ATOMS, "array", "atoms"},
    {NODE_ATOMS, NODE_ATOM_SET, "set"},
    {NODE_ATOM_SET, NODE_ATOM, "rc"},
    {NODE_ATOM, NODE_CELL, "c"},
    {NODE_INITIAL, NODE_SELECTIVE, "varray", "selective"},
};

struct xml_reader {
    struct import *import;
    struct error *err;
    enum status status;
    XML_Parser parser;
    enum xml_node path[MAX_DEPTH];
    size_t depth;
    struct bytes text;              /* of the open element */
    struct bytes lists[NODE_LISTS]; /* doubles; for NODE_SELECTIVE, each atom's fixed axes */
    double numbers[NODE_NUMBERS_END];
    double dipole[3];
    bool has_dipole;
    bool has_species;    /* of the open atom */
    uint64_t iterations; /* in the open calculation */
    uint64_t detailed;   /* the last of them that lists the terms of its energy */
    struct vasp_run run;
};

static bool has_magic(struct view start)
{
    enum { HEAD_BYTES = 256 };
    start = import_text_start(start);
    start.size = start.size < HEAD_BYTES ? start.size : HEAD_BYTES;
    return view_starts_with(start, view_of("<")) && view_contains_any_case(start, "<modeling");
}

static enum status fail_text(struct xml_reader *reader, const char *what, struct view text)
{
    return error_at_line(reader->err, XML_GetCurrentLineNumber(reader->parser),
                         "expected %s, but found \"%.*s\"", what, VIEW_ARGS(text));
}

static enum status read_reals(struct xml_reader *reader, struct view text, double *values,
                              size_t count)
{
    struct view rest = text;
    if (vasp_take_reals(reader->import, &rest, 8, values, count) &&
        (!rest.size || isnan(values[count - 1])))
        return STATUS_OK;
    return fail_text(reader, count == 1 ? "a number" : "three numbers", text);
}

static enum status read_vector(struct xml_reader *reader, enum xml_node list, struct view text)
{
    struct bytes *out = &reader->lists[list];
    double values[3];
    if (out->size > FRAME_MAX_ATOMS * sizeof values)
        return fail_text(reader, "the end of a list of vectors", text);
    if (list != NODE_SELECTIVE) {
        TRY(read_reals(reader, text, values, 3));
        bytes_put(out, values, sizeof values);
        return bytes_status(out, reader->err);
    }
    struct view rest = text, flag;
    unsigned axes = 0;
    for (size_t axis = 0; axis < 3; axis++) {
        if (!line_take_token(&rest, &flag) || (!view_is(flag, "T") && !view_is(flag, "F")))
            return fail_text(reader, "three of T and F", text);
        axes |= (unsigned)view_is(flag, "F") << axis;
    }
    bytes_put_char(out, (char)axes);
    return bytes_status(out, reader->err);
}

static enum status read_text(struct xml_reader *reader, enum xml_node node, enum xml_node parent)
{
    char *padding = bytes_reserve(&reader->text, IMPORT_PADDING);
    if (!padding)
        return error_no_memory(reader->err);
    memset(padding, 0, IMPORT_PADDING);
    struct view text = view_trim(bytes_view(&reader->text));
    if (node == NODE_VECTOR)
        return read_vector(reader, parent, text);
    if (node == NODE_DIPOLE_VECTOR) {
        reader->has_dipole = true;
        return read_reals(reader, text, reader->dipole, 3);
    }
    if (node == NODE_CELL) {
        if (reader->has_species)
            return STATUS_OK;
        if (vasp_run_natoms(&reader->run) == FRAME_MAX_ATOMS)
            return fail_text(reader, "the end of the atoms", text);
        int32_t number = vasp_element(reader->import, text);
        reader->has_species = true;
        bytes_put(&reader->run.numbers, &number, sizeof number);
        return bytes_status(&reader->run.numbers, reader->err);
    }
    TRY(read_reals(reader, text, &reader->numbers[node], 1));
    /* A second NELM is that of the response functions. */
    double most = reader->numbers[NODE_NELM];
    if (node == NODE_NELM && !reader->run.most_iterations && most >= 1 && most <= INT32_MAX)
        reader->run.most_iterations = (uint64_t)most;
    return STATUS_OK;
}

/* `*values` is NULL if the calculation has no such list. */
static enum status take_list(struct xml_reader *reader, enum xml_node node, size_t rows,
                             const char *what, double **values)
{
    size_t found = reader->lists[node].size / (3 * sizeof **values);
    *values = found ? (double *)reader->lists[node].data : NULL;
    if (!found || found == rows)
        return STATUS_OK;
    return error_at_line(reader->err, reader->import->line,
                         "the calculation that ends here has %zu rows of %s, not %zu", found, what,
                         rows);
}

static enum status add_atoms(struct xml_reader *reader, double *positions)
{
    static const double FEMTOSECONDS = 10.180505710774743; /* in ASE's unit of time */
    struct import *import = reader->import;
    size_t natoms = vasp_run_natoms(&reader->run);
    const struct bytes *selective = &reader->lists[NODE_SELECTIVE];
    const double *cell = import->frame.cell;
    double *forces, *velocities;
    TRY(take_list(reader, NODE_FORCES, natoms, "forces", &forces));
    TRY(take_list(reader, NODE_VELOCITIES, natoms, "velocities", &velocities));
    TRY(import_set_atoms(import, (int32_t *)reader->run.numbers.data, natoms, reader->err));
    for (double *at = positions; at < positions + 3 * natoms; at += 3) {
        double a = at[0], b = at[1], c = at[2];
        for (size_t axis = 0; axis < 3; axis++)
            at[axis] = a * cell[axis] + b * cell[3 + axis] + c * cell[6 + axis];
    }
    for (size_t i = 0; velocities && i < 3 * natoms; i++)
        velocities[i] *= FEMTOSECONDS;
    import->frame.positions = positions;
    import->frame.forces = forces;
    import->frame.velocities = velocities;
    if (selective->size && selective->size != natoms)
        return error_at_line(reader->err, import->line, "%zu of the %zu atoms have selective flags",
                             selective->size, natoms);
    return selective->size ? import_fix_along_cell(import, (uint8_t *)selective->data, reader->err)
                           : STATUS_OK;
}

/* The step's own free energy includes PV, and VASP 5 mislabels its other two energies. Those of the
 * last electronic step lack any dispersion term, so only their difference is used. */
static enum status emit_calculation(struct xml_reader *reader)
{
    struct import *import = reader->import;
    const double *numbers = reader->numbers;
    double *basis, *positions, *stress;
    import->line = XML_GetCurrentLineNumber(reader->parser);
    TRY(take_list(reader, NODE_BASIS, 3, "basis", &basis));
    TRY(take_list(reader, NODE_POSITIONS, vasp_run_natoms(&reader->run), "positions", &positions));
    TRY(take_list(reader, NODE_STRESS, 3, "stress", &stress));
    if (!basis || !positions) {
        reader->run.without_atoms++;
        return STATUS_OK;
    }
    if (!reader->iterations && isfinite(numbers[NODE_ENTHALPY])) {
        reader->run.predicted++;
        return STATUS_OK;
    }
    memcpy(import->frame.cell, basis, sizeof import->frame.cell);
    TRY(add_atoms(reader, positions));
    double free_energy =
        numbers[NODE_ENTHALPY] - numbers[NODE_PSTRESS] * KILOBAR * frame_volume(&import->frame);
    /* The ground state's first and last steps are detailed. Those of a response may follow. */
    struct vasp_step step = {
        .energy = free_energy + (numbers[NODE_SC_ENERGY] - numbers[NODE_SC_FREE]),
        .free_energy = free_energy,
        .fermi_energy = numbers[NODE_FERMI],
        .has_stress = stress != NULL,
        .iterations = reader->detailed > 1 ? reader->detailed : reader->iterations};
    /* The two triangles differ in their last digits. The upper one is taken, as ASE does. */
    for (size_t i = 0; stress && i < 9; i++)
        step.stress[i] = stress[i / 3 <= i % 3 ? i : i % 3 * 3 + i / 3];
    if (reader->has_dipole)
        TRY(import_add_reals(import, "dipole", reader->dipole, 3, reader->err));
    return vasp_run_emit(&reader->run, &step, import, reader->err);
}

static void start_calculation(struct xml_reader *reader)
{
    for (enum xml_node list = 0; list < NODE_SELECTIVE; list++)
        reader->lists[list].size = 0;
    for (enum xml_node number = NODE_ENTHALPY; number < NODE_NUMBERS_END; number++)
        reader->numbers[number] = NAN;
    reader->iterations = reader->detailed = 0;
    reader->has_dipole = false;
}

static void stop_on_failure(struct xml_reader *reader, enum status status)
{
    if (status == STATUS_OK)
        return;
    reader->status = status;
    XML_StopParser(reader->parser, XML_FALSE);
}

static void on_text(void *context, const char *text, int size)
{
    struct xml_reader *reader = context;
    bytes_put(&reader->text, text, (size_t)size);
    if (reader->text.size > IMPORT_MAX_LINE && reader->status == STATUS_OK)
        stop_on_failure(reader, fail_text(reader, "a few numbers", bytes_view(&reader->text)));
}

static const char *name_among(const char **attributes)
{
    for (; *attributes; attributes += 2)
        if (!strcmp(*attributes, "name"))
            return attributes[1];
    return "";
}

static enum xml_node find_node(enum xml_node parent, const char *tag, const char **attributes)
{
    if (parent < NODE_LISTS)
        return strcmp(tag, "v") ? NODE_OTHER : NODE_VECTOR;
    for (size_t i = 0; parent != NODE_OTHER && i < COUNT_OF(ELEMENTS); i++)
        if (ELEMENTS[i].parent == parent && !strcmp(ELEMENTS[i].tag, tag) &&
            (!ELEMENTS[i].name || !strcmp(ELEMENTS[i].name, name_among(attributes))))
            return ELEMENTS[i].node;
    return NODE_OTHER;
}

static bool has_text(enum xml_node node)
{
    return node >= NODE_LISTS && node < NODE_TEXTS_END;
}

static void on_start(void *context, const char *tag, const char **attributes)
{
    struct xml_reader *reader = context;
    if (reader->status != STATUS_OK)
        return;
    if (reader->depth + 1 == MAX_DEPTH) {
        stop_on_failure(reader, fail_text(reader, "elements that nest less deeply", view_of(tag)));
        return;
    }
    enum xml_node node = find_node(reader->path[reader->depth], tag, attributes);
    reader->path[++reader->depth] = node;
    if (has_text(node)) {
        reader->text.size = 0;
        XML_SetCharacterDataHandler(reader->parser, on_text);
    } else if (node < NODE_LISTS) {
        reader->lists[node].size = 0;
    } else if (node == NODE_CALCULATION) {
        start_calculation(reader);
    } else if (node == NODE_SCSTEP) {
        reader->iterations++;
    } else if (node == NODE_SC_DETAIL) {
        reader->detailed = reader->iterations;
    } else if (node == NODE_ATOM) {
        reader->has_species = false;
    } else if (node == NODE_PREDICTION) {
        reader->run.predicted++;
    } else if (node == NODE_LEFT_OUT) {
        warnings_add(reader->import->warnings, "the result \"%.100s\" is left out",
                     *name_among(attributes) ? name_among(attributes) : tag);
    }
}

static void on_end(void *context, const char *tag)
{
    (void)tag;
    struct xml_reader *reader = context;
    if (reader->status != STATUS_OK)
        return;
    enum xml_node node = reader->path[reader->depth--];
    if (has_text(node)) {
        XML_SetCharacterDataHandler(reader->parser, NULL);
        stop_on_failure(reader, read_text(reader, node, reader->path[reader->depth]));
    } else if (node == NODE_CALCULATION) {
        stop_on_failure(reader, emit_calculation(reader));
    }
}

/* It could declare entities, which VASP never does. */
static void on_doctype(void *reader, const char *name, const char *system_id, const char *public_id,
                       int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    stop_on_failure(reader, fail_text(reader, "<modeling>", view_of("<!DOCTYPE")));
}

/* An empty block is the end of the file. */
static enum status parse_block(struct xml_reader *reader, struct view block)
{
    if (XML_Parse(reader->parser, block.data, (int)block.size, !block.size) == XML_STATUS_OK)
        return STATUS_OK;
    TRY(reader->status);
    enum XML_Error code = XML_GetErrorCode(reader->parser);
    uint64_t line = XML_GetCurrentLineNumber(reader->parser);
    if (code == XML_ERROR_NO_MEMORY)
        return error_no_memory(reader->err);
    if (code == XML_ERROR_NO_ELEMENTS || code == XML_ERROR_UNCLOSED_TOKEN ||
        code == XML_ERROR_PARTIAL_CHAR)
        return import_cut(reader->import, line, "an element that is still open", reader->err);
    return error_at_line(reader->err, line, "the XML is malformed: %s", XML_ErrorString(code));
}

static enum status parse(struct xml_reader *reader, struct bytes *block)
{
    uint64_t fed = 0, parsed = 0;
    do {
        TRY(text_stream_read(reader->import->stream, IMPORT_BLOCK_BYTES, block, reader->err));
        TRY(parse_block(reader, bytes_view(block)));
        /* expat holds on to a tag until it has all of it. */
        XML_Index index = XML_GetCurrentByteIndex(reader->parser);
        parsed = index < 0 ? parsed : (uint64_t)index;
        fed += block->size;
        if (fed > parsed + 4 * (uint64_t)IMPORT_MAX_LINE)
            return error_at_line(reader->err, XML_GetCurrentLineNumber(reader->parser),
                                 "a tag may have at most %d MiB", IMPORT_MAX_LINE >> 20);
    } while (block->size);
    return STATUS_OK;
}

static enum status read_xml(struct import *import, struct error *err)
{
    struct xml_reader reader = {import, err, .parser = XML_ParserCreate(NULL),
                                .path = {NODE_DOCUMENT}};
    struct bytes block = {0};
    if (!reader.parser)
        return error_no_memory(err);
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
    enum status status = parse(&reader, &block);
    XML_ParserFree(reader.parser);
    bytes_close(&block);
    bytes_close(&reader.text);
    for (size_t i = 0; i < NODE_LISTS; i++)
        bytes_close(&reader.lists[i]);
    return vasp_run_finish(&reader.run, status, import, err);
}

const struct importer IMPORTER_VASP_XML = {
    .name = "vasp-xml",
    .patterns = {"vasprun*.xml"},
    .has_magic = has_magic,
    .read = read_xml,
};
