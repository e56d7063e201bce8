/* A pickle is a program for a stack machine. Each opcode has a row in a table, which gives the form
 * of its operand, what it takes off the stack, and the function that makes a value of these. */
#include "store/tensors/formats/pickle.h"

#include "base/bytes.h"

enum { STOP = '.', NEWEST_PROTOCOL = 5, WIDEST_MEMO_GAP = 1024 };

struct unpickler {
    struct reader input;
    struct arena *arena;
    struct pickle *pickle;
    struct bytes stack, memo; /* of pointers to values */
    struct bytes marks;       /* of heights of the stack */
};

/* What an opcode was given. `values` are off the stack, so they last until the next push. */
struct pickle_step {
    const struct opcode *opcode;
    struct view operand;
    struct pickle_value **values;
    size_t count;
};

typedef enum status opcode_fn(struct unpickler *, const struct pickle_step *, struct error *err);

enum { TO_MARK = -1 };

struct opcode {
    opcode_fn *run;
    enum pickle_kind makes;
    int takes;            /* a number of values, or TO_MARK */
    uint8_t width;        /* of the operand, */
    uint8_t length_width; /* or of the length that comes before it */
    int8_t constant;
};

static enum status malformed(const char *why, struct error *err)
{
    return error_set(err, STATUS_BAD_FILE, "%s", why);
}

static struct pickle_value **values_of(const struct bytes *array)
{
    return (struct pickle_value **)(void *)array->data;
}

static size_t count_of(const struct bytes *array)
{
    return array->size / sizeof(void *);
}

/* `bytes` are at most 8. */
static uint64_t little_endian(struct view bytes)
{
    uint64_t number = 0;
    for (size_t i = bytes.size; i--;)
        number = number << 8 | (unsigned char)bytes.data[i];
    return number;
}

/* The stack's height at the latest mark, below which no opcode may reach. */
static size_t floor_of(const struct unpickler *machine)
{
    uint64_t height = 0;
    if (machine->marks.size)
        memcpy(&height, machine->marks.data + machine->marks.size - sizeof height, sizeof height);
    return height;
}

static enum status peek(const struct unpickler *machine, struct pickle_value **top,
                        struct error *err)
{
    if (count_of(&machine->stack) == floor_of(machine))
        return malformed("the stack is empty", err);
    *top = values_of(&machine->stack)[count_of(&machine->stack) - 1];
    return STATUS_OK;
}

static enum status push(struct unpickler *machine, struct pickle_value *value, struct error *err)
{
    bytes_put(&machine->stack, &value, sizeof(void *));
    return bytes_status(&machine->stack, err);
}

static enum status push_new(struct unpickler *machine, struct pickle_value value, struct error *err)
{
    struct pickle_value *made = arena_alloc(machine->arena, sizeof *made);
    if (!made)
        return error_no_memory(err);
    *made = value;
    if (made->kind == PICKLE_OBJECT || made->kind == PICKLE_PERSISTENT) {
        made->earlier = machine->pickle->latest;
        machine->pickle->latest = made;
    }
    return push(machine, made, err);
}

static enum status extend(struct unpickler *machine, struct pickle_list *list,
                          const struct pickle_step *step, struct error *err)
{
    size_t count = list->count + step->count;
    if (count > list->capacity) {
        size_t capacity = count + list->count;
        struct pickle_value **at = arena_alloc(machine->arena, capacity * sizeof(void *));
        if (!at)
            return error_no_memory(err);
        if (list->count)
            memcpy(at, list->at, list->count * sizeof(void *));
        *list = (struct pickle_list){at, list->count, (uint32_t)capacity};
    }
    for (size_t i = 0; i < step->count; i++)
        list->at[list->count++] = step->values[i];
    return STATUS_OK;
}

static enum status ignore(struct unpickler *machine, const struct pickle_step *step,
                          struct error *err)
{
    (void)machine, (void)step, (void)err;
    return STATUS_OK;
}

static enum status check_protocol(struct unpickler *machine, const struct pickle_step *step,
                                  struct error *err)
{
    (void)machine;
    return little_endian(step->operand) > NEWEST_PROTOCOL
               ? malformed("its protocol is newer than 5", err)
               : STATUS_OK;
}

static enum status set_mark(struct unpickler *machine, const struct pickle_step *step,
                            struct error *err)
{
    (void)step;
    bytes_put_u64(&machine->marks, count_of(&machine->stack));
    return bytes_status(&machine->marks, err);
}

static enum status make_constant(struct unpickler *machine, const struct pickle_step *step,
                                 struct error *err)
{
    return push_new(machine,
                    (struct pickle_value){step->opcode->makes, .integer = step->opcode->constant},
                    err);
}

static enum status make_unsigned(struct unpickler *machine, const struct pickle_step *step,
                                 struct error *err)
{
    int64_t number = (int64_t)little_endian(step->operand);
    return push_new(machine, (struct pickle_value){PICKLE_INTEGER, .integer = number}, err);
}

static enum status make_signed(struct unpickler *machine, const struct pickle_step *step,
                               struct error *err)
{
    struct view bytes = step->operand;
    if (bytes.size > sizeof(int64_t))
        return push_new(machine, (struct pickle_value){PICKLE_OTHER}, err);
    uint64_t bits = little_endian(bytes);
    if (bytes.size && bytes.size < sizeof bits && bytes.data[bytes.size - 1] & 0x80)
        bits |= UINT64_MAX << 8 * bytes.size;
    return push_new(machine, (struct pickle_value){PICKLE_INTEGER, .integer = (int64_t)bits}, err);
}

static enum status make_string(struct unpickler *machine, const struct pickle_step *step,
                               struct error *err)
{
    return push_new(machine, (struct pickle_value){PICKLE_STRING, .string = step->operand}, err);
}

static struct view take_line(struct reader *input)
{
    const char *end = input->rest.size ? memchr(input->rest.data, '\n', input->rest.size) : NULL;
    struct view line = reader_take(input, end ? (size_t)(end - input->rest.data) : SIZE_MAX);
    reader_take(input, 1);
    return line;
}

static enum status make_global(struct unpickler *machine, const struct pickle_step *step,
                               struct error *err)
{
    struct pickle_value global = {PICKLE_GLOBAL};
    if (!step->count) {
        global.module = take_line(&machine->input);
        global.name = take_line(&machine->input);
    } else if (step->values[0]->kind == PICKLE_STRING && step->values[1]->kind == PICKLE_STRING) {
        global.module = step->values[0]->string;
        global.name = step->values[1]->string;
    } else {
        return malformed("a global's name is not a string", err);
    }
    return push_new(machine, global, err);
}

static enum status make_container(struct unpickler *machine, const struct pickle_step *step,
                                  struct error *err)
{
    struct pickle_value made = {step->opcode->makes, step->opcode->makes == PICKLE_DICT};
    TRY(extend(machine, &made.items, step, err));
    return push_new(machine, made, err);
}

static enum status make_object(struct unpickler *machine, const struct pickle_step *step,
                               struct error *err)
{
    struct pickle_value made = {PICKLE_OBJECT, .callable = step->values[0],
                                .arguments = step->values[1]};
    if (made.arguments->kind != PICKLE_TUPLE)
        return malformed("a call's arguments are not a tuple", err);
    return push_new(machine, made, err);
}

static enum status make_persistent(struct unpickler *machine, const struct pickle_step *step,
                                   struct error *err)
{
    return push_new(machine, (struct pickle_value){PICKLE_PERSISTENT, .arguments = step->values[0]},
                    err);
}

static enum status set_state(struct unpickler *machine, const struct pickle_step *step,
                             struct error *err)
{
    struct pickle_value *object;
    TRY(peek(machine, &object, err));
    if (object->kind == PICKLE_OBJECT)
        object->state = step->values[0];
    return STATUS_OK;
}

/* The opcode's `makes` says whether they are a list's items or a dict's pairs. */
static enum status add_items(struct unpickler *machine, const struct pickle_step *step,
                             struct error *err)
{
    struct pickle_value *target;
    bool are_pairs = step->opcode->makes == PICKLE_DICT;
    TRY(peek(machine, &target, err));
    if (target->kind != step->opcode->makes && target->kind != PICKLE_OBJECT)
        return malformed("items are put into what cannot hold them", err);
    if (are_pairs && step->count % 2)
        return malformed("a key has no value", err);
    if (target->items.count && target->has_pairs != are_pairs)
        return malformed("an object is filled as both a list and a dict", err);
    target->has_pairs = are_pairs;
    return extend(machine, &target->items, step, err);
}

/* Without an operand, it takes the next number. */
static enum status memo_put(struct unpickler *machine, const struct pickle_step *step,
                            struct error *err)
{
    struct bytes *memo = &machine->memo;
    uint64_t index = step->operand.size ? little_endian(step->operand) : count_of(memo);
    if (index > count_of(memo) + WIDEST_MEMO_GAP)
        return malformed("a value is remembered under a number far past the last", err);
    while (count_of(memo) <= index && !memo->failed)
        bytes_put(memo, &(void *){NULL}, sizeof(void *));
    TRY(bytes_status(memo, err));
    return peek(machine, &values_of(memo)[index], err);
}

static enum status memo_get(struct unpickler *machine, const struct pickle_step *step,
                            struct error *err)
{
    uint64_t index = little_endian(step->operand);
    if (index >= count_of(&machine->memo) || !values_of(&machine->memo)[index])
        return malformed("it refers to a value that it has not made", err);
    return push(machine, values_of(&machine->memo)[index], err);
}

/* All that Python writes with protocol 2 or later, but for extension codes and outside buffers. */
static const struct opcode OPCODES[256] = {
    [0x80] = {check_protocol, .width = 1},                     /* PROTO */
    [0x95] = {ignore, .width = 8},                             /* FRAME */
    ['('] = {set_mark},                                        /* MARK */
    ['0'] = {ignore, .takes = 1},                              /* POP */
    ['1'] = {ignore, .takes = TO_MARK},                        /* POP_MARK */
    ['N'] = {make_constant, PICKLE_NONE},                      /* NONE */
    [0x88] = {make_constant, PICKLE_BOOL, .constant = 1},      /* NEWTRUE */
    [0x89] = {make_constant, PICKLE_BOOL},                     /* NEWFALSE */
    ['K'] = {make_unsigned, .width = 1},                       /* BININT1 */
    ['M'] = {make_unsigned, .width = 2},                       /* BININT2 */
    ['J'] = {make_signed, .width = 4},                         /* BININT */
    [0x8a] = {make_signed, .length_width = 1},                 /* LONG1 */
    [0x8b] = {make_signed, .length_width = 4},                 /* LONG4 */
    ['G'] = {make_constant, PICKLE_OTHER, .width = 8},         /* BINFLOAT */
    [0x8c] = {make_string, .length_width = 1},                 /* SHORT_BINUNICODE */
    ['X'] = {make_string, .length_width = 4},                  /* BINUNICODE */
    [0x8d] = {make_string, .length_width = 8},                 /* BINUNICODE8 */
    ['U'] = {make_string, .length_width = 1},                  /* SHORT_BINSTRING, of Python 2 */
    ['T'] = {make_string, .length_width = 4},                  /* BINSTRING, of Python 2 */
    ['C'] = {make_constant, PICKLE_OTHER, .length_width = 1},  /* SHORT_BINBYTES */
    ['B'] = {make_constant, PICKLE_OTHER, .length_width = 4},  /* BINBYTES */
    [0x8e] = {make_constant, PICKLE_OTHER, .length_width = 8}, /* BINBYTES8 */
    [0x96] = {make_constant, PICKLE_OTHER, .length_width = 8}, /* BYTEARRAY8 */
    [0x8f] = {make_constant, PICKLE_OTHER},                    /* EMPTY_SET */
    [0x90] = {ignore, .takes = TO_MARK},                       /* ADDITEMS */
    [0x91] = {make_constant, PICKLE_OTHER, TO_MARK},           /* FROZENSET */
    [')'] = {make_container, PICKLE_TUPLE},                    /* EMPTY_TUPLE */
    [0x85] = {make_container, PICKLE_TUPLE, 1},                /* TUPLE1 */
    [0x86] = {make_container, PICKLE_TUPLE, 2},                /* TUPLE2 */
    [0x87] = {make_container, PICKLE_TUPLE, 3},                /* TUPLE3 */
    ['t'] = {make_container, PICKLE_TUPLE, TO_MARK},           /* TUPLE */
    [']'] = {make_container, PICKLE_LIST},                     /* EMPTY_LIST */
    ['a'] = {add_items, PICKLE_LIST, 1},                       /* APPEND */
    ['e'] = {add_items, PICKLE_LIST, TO_MARK},                 /* APPENDS */
    ['}'] = {make_container, PICKLE_DICT},                     /* EMPTY_DICT */
    ['s'] = {add_items, PICKLE_DICT, 2},                       /* SETITEM */
    ['u'] = {add_items, PICKLE_DICT, TO_MARK},                 /* SETITEMS */
    ['c'] = {make_global},                                     /* GLOBAL */
    [0x93] = {make_global, .takes = 2},                        /* STACK_GLOBAL */
    ['R'] = {make_object, .takes = 2},                         /* REDUCE */
    [0x81] = {make_object, .takes = 2},                        /* NEWOBJ */
    [0x92] = {make_object, .takes = 3},                        /* NEWOBJ_EX */
    ['o'] = {make_constant, PICKLE_OTHER, TO_MARK},            /* OBJ, of Python 2 */
    ['b'] = {set_state, .takes = 1},                           /* BUILD */
    ['Q'] = {make_persistent, .takes = 1},                     /* BINPERSID */
    ['q'] = {memo_put, .width = 1},                            /* BINPUT */
    ['r'] = {memo_put, .width = 4},                            /* LONG_BINPUT */
    [0x94] = {memo_put},                                       /* MEMOIZE */
    ['h'] = {memo_get, .width = 1},                            /* BINGET */
    ['j'] = {memo_get, .width = 4},                            /* LONG_BINGET */
};

static enum status take_values(struct unpickler *machine, struct pickle_step *step,
                               struct error *err)
{
    size_t height = count_of(&machine->stack), above = height - floor_of(machine);
    bool to_mark = step->opcode->takes == TO_MARK;
    step->count = to_mark ? above : (size_t)step->opcode->takes;
    if (to_mark ? !machine->marks.size : step->count > above)
        return malformed("an opcode lacks its values", err);
    if (to_mark)
        machine->marks.size -= sizeof(uint64_t);
    if (step->count)
        step->values = values_of(&machine->stack) + height - step->count;
    machine->stack.size -= step->count * sizeof(void *);
    return STATUS_OK;
}

/* The caller looks at whether the input ran out. */
static enum status run_opcode(struct unpickler *machine, unsigned code, struct error *err)
{
    struct reader *input = &machine->input;
    struct pickle_step step = {&OPCODES[code]};
    if (!step.opcode->run)
        return error_set(err, STATUS_BAD_FILE, "opcode 0x%02x is not one that torch.save writes",
                         code);
    uint64_t length = little_endian(reader_take(input, step.opcode->length_width));
    step.operand = reader_take(input, length + step.opcode->width);
    if (input->failed)
        return STATUS_OK;
    TRY(take_values(machine, &step, err));
    return step.opcode->run(machine, &step, err);
}

static enum status run_all(struct unpickler *machine, struct error *err)
{
    struct pickle *pickle = machine->pickle;
    size_t size = machine->input.rest.size, memory_before = machine->arena->bytes;
    for (;;) {
        size_t offset = size - machine->input.rest.size;
        unsigned code = (unsigned)little_endian(reader_take(&machine->input, 1));
        pickle->is_cut_short = machine->input.failed;
        if (pickle->is_cut_short)
            return malformed("the pickle is cut short", err);
        enum status status =
            code == STOP ? peek(machine, &pickle->root, err) : run_opcode(machine, code, err);
        if (status != STATUS_OK)
            return error_context(err, "byte %zu of the pickle", offset);
        pickle->size = offset + 1;
        if (code == STOP)
            return STATUS_OK;
        size_t arrays = machine->stack.size + machine->memo.size + machine->marks.size;
        if (machine->arena->bytes - memory_before + arrays > PICKLE_MAX_MEMORY)
            return error_set(err, STATUS_BAD_FILE,
                             "the pickle's values would take more than %d MiB of memory",
                             PICKLE_MAX_MEMORY >> 20);
    }
}

enum status pickle_parse(struct view text, struct arena *arena, struct pickle *pickle,
                         struct error *err)
{
    struct unpickler machine = {{text}, arena, pickle};
    *pickle = (struct pickle){0};
    enum status status = run_all(&machine, err);
    bytes_close(&machine.stack);
    bytes_close(&machine.memo);
    bytes_close(&machine.marks);
    return status;
}

struct pickle_value *pickle_item(const struct pickle_value *sequence, size_t index)
{
    return sequence && !sequence->has_pairs && index < sequence->items.count
               ? sequence->items.at[index]
               : NULL;
}

bool pickle_is_string(const struct pickle_value *value, const char *text)
{
    return value && value->kind == PICKLE_STRING && view_is(value->string, text);
}

bool pickle_is_global(const struct pickle_value *value, const char *module, const char *name)
{
    return value && value->kind == PICKLE_GLOBAL && view_is(value->module, module) &&
           view_is(value->name, name);
}

bool pickle_to_u64(const struct pickle_value *value, uint64_t *number)
{
    if (!value || value->kind != PICKLE_INTEGER || value->integer < 0)
        return false;
    *number = (uint64_t)value->integer;
    return true;
}
