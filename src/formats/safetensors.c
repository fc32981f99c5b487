/* safetensors: the length of a header in 8 bytes, the header, then the elements of each tensor.
 * The header is JSON: {"name": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, ...},
 * where the offsets count from its end and the tensors fill the rest of the file. */
#include "api/check.h"
#include "api/graph.h"
#include "api/handle.h"
#include "api/realize.h"
#include "formats/buffer.h"
#include "formats/identify.h"
#include "formats/json.h"
#include "support/file.h"
#include "support/limits.h"
#include "tgraph/tensor.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char metadata_key[] = "__metadata__";

static const char *const type_codes[TG_DTYPE_COUNT] = {
    [TG_F16] = "F16", [TG_BF16] = "BF16", [TG_F32] = "F32", [TG_F64] = "F64", [TG_BOOL] = "BOOL",
    [TG_I8] = "I8",   [TG_I16] = "I16",   [TG_I32] = "I32", [TG_I64] = "I64", [TG_U8] = "U8",
    [TG_U16] = "U16", [TG_U32] = "U32",   [TG_U64] = "U64", [TG_C64] = "C64",
};

typedef struct {
    const char *name, *code;
    tg_buffer array; /* of the dtype TG_DTYPE_COUNT if we lack that of the file */
    json_int_t start, end;
} entry;

typedef struct {
    tg_arena arena;
    tg_safetensors *file;
    tg_tensor *holder; /* an empty tensor whose blob owns the table, so that scopes release it */
    tg_file_options options;
    tg_reader *reader;
    size_t elements_offset;
    json_t *metadata;
    TG_VEC(entry) entries;
    tg_map entries_by_name;
} table;

/* It lasts as long as the graph, so a closed file is never taken for one that was opened later. */
struct tg_safetensors {
    tg_graph *graph;
    table *table; /* NULL once it is closed */
};

static tg_shape parse_shape(const char *name, json_t *lengths)
{
    if (!json_is_array(lengths))
        tg_fail(TG_ERR_FORMAT, "the shape of \"%s\" is not a list", name);
    if (json_array_size(lengths) > TG_MAX_RANK)
        tg_fail(TG_ERR_UNSUPPORTED, "\"%s\" has rank %zu, past the limit of %d", name,
                json_array_size(lengths), TG_MAX_RANK);
    tg_shape shape = {(int)json_array_size(lengths)};
    for (int axis = 0; axis < shape.count; axis++) {
        const json_t *length = json_array_get(lengths, (size_t)axis);
        shape.at[axis] = json_integer_value(length);
        if (!json_is_integer(length) || shape.at[axis] < 0)
            tg_fail(TG_ERR_FORMAT, "axis %d of \"%s\" is not a length", axis, name);
    }
    return shape;
}

static void check_size(void *data)
{
    const entry *tensor = data;
    size_t needed = tg_checked_bytes(&tensor->array);
    if (needed != (size_t)(tensor->end - tensor->start))
        tg_fail(TG_ERR_FORMAT, "its shape takes %zu bytes but its offsets span %lld", needed,
                tensor->end - tensor->start);
}

static entry parse_entry(const char *name, json_t *fields)
{
    entry tensor = {name};
    json_t *lengths = NULL;
    json_error_t fault;
    if (json_unpack_ex(fields, &fault, 0, "{s:s, s:o, s:[II!]}", "dtype", &tensor.code, "shape",
                       &lengths, "data_offsets", &tensor.start, &tensor.end))
        tg_fail(json_error_code(&fault) == json_error_out_of_memory ? TG_ERR_MEMORY : TG_ERR_FORMAT,
                "the entry \"%s\" is malformed: %s", name, fault.text);
    if (tensor.start < 0 || tensor.end < tensor.start)
        tg_fail(TG_ERR_FORMAT, "\"%s\" has the offsets %lld and %lld", name, tensor.start,
                tensor.end);

    tensor.array = (tg_buffer){NULL, TG_DTYPE_COUNT, parse_shape(name, lengths)};
    for (tg_dtype dtype = 0; dtype < TG_DTYPE_COUNT; dtype++)
        if (type_codes[dtype] && strcmp(tensor.code, type_codes[dtype]) == 0)
            tensor.array.dtype = dtype;
    tg_error error;
    if (tensor.array.dtype != TG_DTYPE_COUNT && tg_try(&error, check_size, &tensor))
        tg_fail(TG_ERR_FORMAT, "\"%s\": %s", name, error.message);
    return tensor;
}

static int by_offsets(const void *a, const void *b)
{
    const entry *x = a, *y = b;
    if (x->start != y->start)
        return x->start < y->start ? -1 : 1;
    return x->end != y->end ? (x->end < y->end ? -1 : 1) : strcmp(x->name, y->name);
}

static void locate_entries(tg_arena *arena, table *file)
{
    size_t size = file->reader->size - file->elements_offset;
    if (file->entries.count)
        qsort(file->entries.at, (size_t)file->entries.count, sizeof(entry), by_offsets);
    json_int_t end = 0;
    TG_EACH (tensor, file->entries) {
        if (tensor->start != end)
            tg_fail(TG_ERR_FORMAT, "\"%s\" starts at byte %lld, but what precedes it ends at %lld",
                    tensor->name, tensor->start, end);
        end = tensor->end;
        if ((size_t)end > size)
            tg_fail(TG_ERR_FORMAT, "the file is truncated: \"%s\" ends at byte %lld of %zu",
                    tensor->name, end, size);
        tg_map_set(arena, &file->entries_by_name, tensor->name, strlen(tensor->name), tensor);
    }
    if ((size_t)end != size)
        tg_fail(TG_ERR_FORMAT, "%zu bytes follow the last tensor", size - (size_t)end);
}

static void parse_file(tg_arena *arena, table *file)
{
    const tg_reader *reader = file->reader;
    uint64_t length;
    char start[sizeof length + 1] = {};
    if (reader->size >= sizeof start)
        tg_reader_read(reader, 0, start, sizeof start);
    if (start[sizeof length] != '{')
        tg_refuse_reader(reader, "a safetensors file");
    memcpy(&length, start, sizeof length);
    size_t rest = reader->size - sizeof length;
    if (length > TG_MAX_SAFETENSORS_HEADER)
        tg_fail(TG_ERR_FORMAT, "the header claims %" PRIu64 " bytes, past the limit of %d", length,
                TG_MAX_SAFETENSORS_HEADER);
    if (length > rest)
        tg_fail(TG_ERR_FORMAT, "the file is truncated: it has %zu of the %zu bytes of its header",
                rest, (size_t)length);

    char *text = tg_alloc(arena, length, 1);
    tg_reader_read(reader, sizeof length, text, length);
    file->elements_offset = sizeof length + length;

    json_error_t fault;
    errno = 0; /* Jansson reports a lack of memory as bad syntax */
    json_t *header = json_loadb(text, length, JSON_REJECT_DUPLICATES, &fault);
    if (!header && errno == ENOMEM)
        tg_fail(TG_ERR_MEMORY, "out of memory");
    if (!header)
        tg_fail(TG_ERR_FORMAT, "the header is corrupt at byte %d: %s", fault.position, fault.text);
    tg_json_defer(arena, header);

    const char *name;
    json_t *fields;
    json_object_foreach (header, name, fields) {
        if (strcmp(name, metadata_key) == 0)
            file->metadata = fields;
        else
            TG_PUSH(arena, file->entries, parse_entry(name, fields));
    }
    locate_entries(arena, file);
}

static void free_table(void *owner)
{
    table *closed = owner;
    closed->file->table = NULL;
    tg_arena_free(&closed->arena);
    free(closed);
}

static void release_blob(void *blob)
{
    tg_blob_release(blob);
}

/* A tensor that still lacks its elements. After a failure, the caller releases `leaf`. */
static void add_leaf(tg_graph *g, const tg_buffer *array, tg_tensor **leaf)
{
    const tg_type *type = tg_checked_type(&g->ir, array->dtype, &array->shape);
    *leaf = tg_handle_new(g);
    tg_handle_bind(*leaf, tg_value_new(&g->values, TG_VALUE_DATA, type));
}

typedef struct {
    tg_graph *graph;
    const char *path;
    tg_file_options options;
    tg_tensor *holder;
    tg_safetensors *file;
} opening;

static void read_table(void *data)
{
    opening *job = data;
    tg_graph *g = job->graph;
    job->file = TG_NEW(&g->arena, tg_safetensors, 1);
    add_leaf(g, &(tg_buffer){NULL, TG_U8, TG_SHAPE(0)}, &job->holder);
    table *file = calloc(1, sizeof *file);
    if (!file)
        tg_fail(TG_ERR_MEMORY, "out of memory");
    *file = (table){.file = job->file, .holder = job->holder, .options = job->options};
    *job->file = (tg_safetensors){g, file};
    tg_value_fill(&g->values, job->holder->value, tg_blob_wrap(file, 0, free_table, file));

    file->reader = tg_reader_open(&file->arena, job->path);
    parse_file(&file->arena, file);
    if (file->options.map)
        tg_reader_map(file->reader);
    tg_reader_spare_descriptor(file->reader);
}

static void open_file(void *data)
{
    opening *job = data;
    if (!job->path)
        tg_fail(TG_ERR_ARG, "the path is NULL");
    tg_error error;
    if (!tg_try(&error, read_table, job))
        return;
    tg_release(job->holder);
    if (error.status == TG_ERR_IO)
        tg_fail(error.status, "%s", error.message);
    tg_fail(error.status, "%s: %s", job->path, error.message);
}

tg_safetensors *tg_open_safetensors(tg_graph *g, const char *path, const tg_file_options *options)
{
    opening job = {g, path, options ? *options : (tg_file_options){}};
    return tg_graph_try(g, "open_safetensors", open_file, &job) ? NULL : job.file;
}

/* NULL unless the file is open. */
static const table *table_of(const tg_safetensors *file)
{
    return file ? file->table : NULL;
}

void tg_close_safetensors(tg_safetensors *file)
{
    if (table_of(file))
        tg_release(file->table->holder);
}

int tg_safetensors_count(const tg_safetensors *file)
{
    return table_of(file) ? table_of(file)->entries.count : 0;
}

const char *tg_safetensors_name(const tg_safetensors *file, int index)
{
    bool exists = index >= 0 && index < tg_safetensors_count(file);
    return exists ? table_of(file)->entries.at[index].name : NULL;
}

const char *tg_safetensors_metadata(const tg_safetensors *file, const char *key)
{
    const table *open = table_of(file);
    return open && key ? json_string_value(json_object_get(open->metadata, key)) : NULL;
}

static const entry *find_entry(const table *file, const char *name)
{
    if (!file)
        tg_fail(TG_ERR_ARG, "the file was closed, by tg_close_safetensors or with its scope");
    const char *path = file->reader->path;
    const entry *tensor = name ? tg_map_find(&file->entries_by_name, name, strlen(name)) : NULL;
    if (!tensor)
        tg_fail(TG_ERR_ARG, "%s has no tensor \"%s\"", path, name ? name : "(NULL)");
    if (tensor->array.dtype == TG_DTYPE_COUNT)
        tg_fail(TG_ERR_UNSUPPORTED, "\"%s\" in %s has the unsupported dtype %s", name, path,
                tensor->code);
    return tensor;
}

typedef struct {
    tg_graph *graph;
    const table *file;
    const char *name;
    tg_arena arena;
    tg_tensor *tensor;
} fetching;

static void fetch(void *data)
{
    fetching *job = data;
    tg_graph *g = job->graph;
    const table *file = job->file;
    const entry *found = find_entry(file, job->name);
    tg_buffer array = found->array;
    tg_blob *blob =
        tg_reader_blob(&job->arena, file->reader, file->elements_offset + (size_t)found->start,
                       tg_buffer_bytes(&array));
    array.data = blob->bytes;
    /* Data that owns its bytes can be updated in place. */
    if (blob->is_own && !file->options.constant) {
        tg_normalize_bools(&array);
        add_leaf(g, &array, &job->tensor);
        tg_value_fill(&g->values, job->tensor->value, tg_blob_retain(blob));
        return;
    }
    const tg_import_options options = {.constant = file->options.constant,
                                       .borrow = true,
                                       .release = release_blob,
                                       .owner = tg_blob_retain(blob)};
    job->tensor = tg_import(g, array.dtype, array.shape, array.data, &options);
}

tg_tensor *tg_safetensors_tensor(const tg_safetensors *file, const char *name)
{
    if (!file)
        return NULL;
    fetching job = {file->graph, file->table, name};
    tg_status status = tg_graph_try(job.graph, "safetensors_tensor", fetch, &job);
    tg_arena_free(&job.arena);
    if (status)
        tg_release(job.tensor);
    return status ? NULL : job.tensor;
}

typedef struct {
    tg_graph *graph;
    const char *path;
    const char *const *names;
    tg_tensor *const *tensors;
    int count;
} saving;

static void check_arguments(void *data)
{
    const saving *job = data;
    if (!job->path || job->count < 0 || (job->count && (!job->names || !job->tensors)))
        tg_fail(TG_ERR_ARG, "the path or a list is NULL, or the count is negative");
    for (int i = 0; i < job->count; i++) {
        if (!job->names[i] || !job->tensors[i])
            tg_fail(TG_ERR_ARG, "name or tensor %d is NULL", i);
        tg_handle_check(job->graph, job->tensors[i]);
        if (!type_codes[tg_dtype_of(job->tensors[i])])
            tg_fail(TG_ERR_DTYPE, "\"%s\" is %s, which the format lacks", job->names[i],
                    tg_dtype_name(tg_dtype_of(job->tensors[i])));
    }
}

static void add_entry(tg_arena *arena, json_t *header, const char *name, const tg_buffer *array,
                      size_t start)
{
    if (json_object_get(header, name) || strcmp(name, metadata_key) == 0)
        tg_fail(TG_ERR_ARG, "the name \"%s\" is taken", name);
    json_t *lengths = tg_json_defer(arena, json_array());
    TG_EACH (length, array->shape)
        if (json_array_append_new(lengths, json_integer(*length)))
            tg_fail(TG_ERR_MEMORY, "out of memory");
    json_t *fields = json_pack("{s:s, s:O, s:[II]}", "dtype", type_codes[array->dtype], "shape",
                               lengths, "data_offsets", (json_int_t)start,
                               (json_int_t)start + (json_int_t)tg_buffer_bytes(array));
    errno = 0;
    if (!json_object_set(header, name, tg_json_defer(arena, fields)))
        return;
    if (errno == ENOMEM)
        tg_fail(TG_ERR_MEMORY, "out of memory");
    tg_fail(TG_ERR_ARG, "the name \"%s\" is not UTF-8", name);
}

/* Wide elements go first, and spaces lengthen the header, so that every tensor is aligned. */
static void write_file(tg_arena *arena, void *data)
{
    enum { PARTS_OF_HEADER = 2 };
    const saving *job = data;
    json_t *header = tg_json_defer(arena, json_object());
    tg_bytes *parts = TG_NEW(arena, tg_bytes, PARTS_OF_HEADER + job->count);
    int part_count = PARTS_OF_HEADER;
    size_t end = 0;
    for (size_t width = sizeof(uint64_t); width; width /= 2)
        for (int i = 0; i < job->count; i++) {
            tg_tensor *x = job->tensors[i];
            if (tg_dtype_size(tg_dtype_of(x)) != width)
                continue;
            tg_buffer array = {(void *)tg_data(x), tg_dtype_of(x), tg_shape_of(x)};
            add_entry(arena, header, job->names[i], &array, end);
            parts[part_count++] = (tg_bytes){array.data, tg_buffer_bytes(&array)};
            end += tg_buffer_bytes(&array);
        }

    size_t used = json_dumpb(header, NULL, 0, JSON_COMPACT);
    uint64_t length = used + -(used + sizeof length) % TG_ALIGNMENT;
    if (length > TG_MAX_SAFETENSORS_HEADER)
        tg_fail(TG_ERR_UNSUPPORTED, "the header would pass the limit of %d bytes",
                TG_MAX_SAFETENSORS_HEADER);
    char *text = memset(tg_alloc(arena, length, 1), ' ', length);
    if (!used || json_dumpb(header, text, length, JSON_COMPACT) != used)
        tg_fail(TG_ERR_MEMORY, "out of memory");
    parts[0] = (tg_bytes){&length, sizeof length};
    parts[1] = (tg_bytes){text, length};
    tg_file_write(arena, job->path, parts, part_count);
}

tg_status tg_save_safetensors(tg_graph *g, const char *path, const char *const *names,
                              tg_tensor *const *tensors, int count)
{
    const char *call = "save_safetensors";
    saving job = {g, path, names, tensors, count};
    tg_error error;
    if (tg_graph_try(g, call, check_arguments, &job) ||
        (count && tg_realize_for(call, tensors, count)))
        return tg_graph_status(g);
    if (tg_try_in_arena(&error, write_file, &job))
        return tg_graph_fail(g, error.status, "%s: %s", call, error.message);
    return TG_OK;
}
