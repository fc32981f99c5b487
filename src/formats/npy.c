/* NumPy's .npy: a magic string, a version, the length of a header, the header, the elements.
 * The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }. */
#include "api/graph.h"
#include "api/realize.h"
#include "formats/buffer.h"
#include "formats/identify.h"
#include "ir/type.h"
#include "support/file.h"
#include "support/text.h"
#include "support/vec.h"
#include "tgraph/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, VERSION_SIZE = 2, HEADER_ALIGNMENT = 64 };

static const char *const type_codes[TG_DTYPE_COUNT] = {
    [TG_F16] = "f2", [TG_F32] = "f4", [TG_F64] = "f8", [TG_BOOL] = "b1",  [TG_I8] = "i1",
    [TG_I16] = "i2", [TG_I32] = "i4", [TG_I64] = "i8", [TG_U8] = "u1",    [TG_U16] = "u2",
    [TG_U32] = "u4", [TG_U64] = "u8", [TG_C64] = "c8", [TG_C128] = "c16",
};

typedef struct {
    tg_buffer array;
    bool big_endian, column_major;
} npy_header;

/* Moves past `token` and the white space before it, if that is what comes next. */
static bool accept(const char **text, const char *token)
{
    *text += strspn(*text, " \t\r\n");
    if (strncmp(*text, token, strlen(token)) != 0)
        return false;
    *text += strlen(token);
    return true;
}

[[noreturn]] static void fail_to_find(const char *text, const char *expected)
{
    tg_fail(TG_ERR_FORMAT, "the header is corrupt: expected %s before \"%.20s\"", expected, text);
}

static void expect(const char **text, const char *token)
{
    if (!accept(text, token))
        fail_to_find(*text, token);
}

static const char *parse_string(tg_arena *arena, const char **text)
{
    const char *quote = "\"";
    if (!accept(text, quote))
        expect(text, quote = "'");
    size_t length = strcspn(*text, quote);
    const char *string = tg_format(arena, "%.*s", (int)length, *text);
    *text += length;
    expect(text, quote);
    return string;
}

static void parse_dtype(tg_arena *arena, const char **text, npy_header *header)
{
    if (accept(text, "["))
        tg_fail(TG_ERR_UNSUPPORTED, "the array holds records, not numbers");
    const char *description = parse_string(arena, text);
    header->big_endian = description[0] == '>';
    const char *code = description + strspn(description, "<>|=");
    for (tg_dtype dtype = 0; dtype < TG_DTYPE_COUNT; dtype++) {
        if (type_codes[dtype] && strcmp(code, type_codes[dtype]) == 0) {
            header->array.dtype = dtype;
            return;
        }
    }
    tg_fail(TG_ERR_UNSUPPORTED, "NumPy's dtype '%s' is not supported", description);
}

static bool parse_bool(const char **text)
{
    if (accept(text, "True"))
        return true;
    expect(text, "False");
    return false;
}

/* After an item of a tuple or dictionary: whether another follows. */
static bool continues(const char **text, const char *closer)
{
    if (accept(text, ","))
        return !accept(text, closer);
    expect(text, closer);
    return false;
}

static tg_shape parse_shape(const char **text)
{
    tg_shape shape = TG_NO_INTS;
    expect(text, "(");
    for (bool more = !accept(text, ")"); more; more = continues(text, ")")) {
        char *end = NULL;
        tg_ints_push(&shape, strtoll(*text, &end, 10));
        if (end == *text)
            fail_to_find(*text, "a length");
        *text = end;
        accept(text, "L"); /* Python 2 wrote its long integers so. */
    }
    return shape;
}

static npy_header parse_header(tg_arena *arena, const char *text)
{
    npy_header header = {.array = {.dtype = TG_DTYPE_COUNT, .shape.count = -1}};
    expect(&text, "{");
    do {
        const char *key = parse_string(arena, &text);
        expect(&text, ":");
        if (strcmp(key, "descr") == 0)
            parse_dtype(arena, &text, &header);
        else if (strcmp(key, "fortran_order") == 0)
            header.column_major = parse_bool(&text);
        else if (strcmp(key, "shape") == 0)
            header.array.shape = parse_shape(&text);
        else
            tg_fail(TG_ERR_FORMAT, "the header has the unknown key '%s'", key);
    } while (continues(&text, "}"));
    if (header.array.dtype == TG_DTYPE_COUNT || header.array.shape.count < 0)
        tg_fail(TG_ERR_FORMAT, "the header lacks 'descr' or 'shape'");
    return header;
}

typedef struct {
    const tg_reader *file;
    size_t offset;
} cursor;

/* Passes over `size` bytes, and gives their offset. */
static size_t claim(cursor *rest, size_t size, const char *what)
{
    size_t left = rest->file->size - rest->offset;
    if (left < size)
        tg_fail(TG_ERR_FORMAT, "the file is truncated: it has %zu of the %zu bytes of its %s", left,
                size, what);
    rest->offset += size;
    return rest->offset - size;
}

/* A zero follows the bytes. */
static const void *take(tg_arena *arena, cursor *rest, size_t size, const char *what)
{
    size_t offset = claim(rest, size, what);
    void *bytes = tg_alloc(arena, size + 1, 1);
    tg_reader_read(rest->file, offset, bytes, size);
    return bytes;
}

static void swap_bytes(const tg_buffer *array)
{
    size_t size = tg_buffer_bytes(array);
    size_t word = tg_dtype_size(tg_dtype_part(array->dtype));
    char *bytes = array->data, old[sizeof(uint64_t)];
    for (size_t start = 0; start < size; start += word) {
        memcpy(old, bytes + start, word);
        for (size_t i = 0; i < word; i++)
            bytes[start + i] = old[word - 1 - i];
    }
}

static void to_row_major(tg_arena *arena, const tg_buffer *array)
{
    tg_graph *g = tg_scratch_graph(arena);
    const tg_import_options options = {.column_major = true};
    tg_read(tg_import(g, array->dtype, array->shape, array->data, &options), array->data,
            tg_buffer_bytes(array));
    tg_raise_graph_error(g);
}

static void decode_npy(tg_arena *arena, const tg_reader *file, tg_buffer *result)
{
    cursor rest = {file};
    if (file->size < MAGIC_SIZE ||
        memcmp(take(arena, &rest, MAGIC_SIZE, "magic string"), magic, MAGIC_SIZE) != 0)
        tg_refuse_reader(file, "a NumPy array");
    const uint8_t *version = take(arena, &rest, VERSION_SIZE, "version");
    if (version[0] < 1 || version[0] > 3)
        tg_fail(TG_ERR_UNSUPPORTED, "version %d of the .npy format is not supported", version[0]);

    uint32_t length = 0;
    size_t length_size = version[0] == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    memcpy(&length, take(arena, &rest, length_size, "header length"), length_size);
    npy_header header = parse_header(arena, take(arena, &rest, length, "header"));

    size_t size = tg_checked_bytes(&header.array), offset = claim(&rest, size, "elements");
    *result = header.array;
    tg_allocate_elements(result);
    tg_reader_read(file, offset, result->data, size);
    if (header.big_endian)
        swap_bytes(result);
    if (header.column_major)
        to_row_major(arena, result);
}

tg_status tg_buffer_load_npy(tg_buffer *buffer, const char *path, tg_error *error)
{
    return tg_load_array(path, decode_npy, buffer, error);
}

static tg_buffer widen_bf16(tg_arena *arena, const tg_buffer *array)
{
    size_t count = tg_buffer_bytes(array) / sizeof(uint16_t);
    uint32_t *wide = TG_NEW(arena, uint32_t, count);
    for (size_t i = 0; i < count; i++)
        wide[i] = (uint32_t)((const uint16_t *)array->data)[i] << 16;
    return (tg_buffer){wide, TG_F32, array->shape};
}

static tg_bytes format_header(tg_arena *arena, const tg_buffer *array)
{
    tg_text text = {arena};
    tg_text_add(&text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                tg_dtype_size(array->dtype) == 1 ? '|' : '<', type_codes[array->dtype]);
    TG_EACH (length, array->shape)
        tg_text_add(&text, "%" PRId64 ", ", *length);
    tg_text_add(&text, "), }");
    size_t used = MAGIC_SIZE + VERSION_SIZE + sizeof(uint16_t) + text.length + 1;
    tg_text_add(&text, "%*s\n", (int)(-used % HEADER_ALIGNMENT), "");
    return (tg_bytes){text.bytes, text.length};
}

typedef struct {
    const char *path;
    const tg_buffer *array;
} npy_save;

static void save_npy(tg_arena *arena, void *data)
{
    const npy_save *save = data;
    if (!save->path || !save->array || (tg_checked_bytes(save->array) && !save->array->data))
        tg_fail(TG_ERR_ARG, "save_npy: the path, the buffer or its data is NULL");
    tg_buffer array = save->array->dtype == TG_BF16 ? widen_bf16(arena, save->array) : *save->array;

    tg_bytes header = format_header(arena, &array);
    uint16_t length = (uint16_t)header.size;
    const uint8_t version[VERSION_SIZE] = {1, 0};
    const tg_bytes parts[] = {
        {magic, MAGIC_SIZE},
        {version, VERSION_SIZE},
        {&length, sizeof length},
        header,
        {array.data, tg_buffer_bytes(&array)},
    };
    tg_file_write(arena, save->path, parts, TG_COUNT_OF(parts));
}

tg_status tg_buffer_save_npy(const tg_buffer *buffer, const char *path, tg_error *error)
{
    return tg_try_in_arena(error, save_npy, &(npy_save){path, buffer});
}

typedef struct {
    const char *path;
    tg_buffer array;
} npy_transfer;

static void read_array(void *data)
{
    npy_transfer *job = data;
    tg_error error;
    if (tg_buffer_load_npy(&job->array, job->path, &error))
        tg_fail(error.status, "%s", error.message);
}

tg_tensor *tg_load_npy(tg_graph *g, const char *path, const tg_file_options *options)
{
    npy_transfer job = {path};
    if (tg_graph_try(g, "load_npy", read_array, &job))
        return NULL;
    const tg_import_options import = {.constant = options && options->constant,
                                      .borrow = true,
                                      .release = free,
                                      .owner = job.array.data};
    return tg_import(g, job.array.dtype, job.array.shape, job.array.data, &import);
}

tg_status tg_save_npy(tg_tensor *x, const char *path)
{
    tg_status status = tg_realize_for("save_npy", &x, 1);
    if (status)
        return status;
    tg_error error;
    tg_buffer array = {(void *)tg_data(x), tg_dtype_of(x), tg_shape_of(x)};
    if (tg_buffer_save_npy(&array, path, &error))
        return tg_graph_fail(tg_graph_of(x), error.status, "save_npy: %s", error.message);
    return TG_OK;
}
