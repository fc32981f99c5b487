/* The file is read into the outline in order, and a cut skips ahead in the file:
 *
 *     file      graph 9000{ node 40{...} initializer 8950{ dims name raw_data 8192{...} } }
 *     outline   graph  823{ node 40{...} initializer  773{ dims name NOTE 12{extent} } }
 *
 * A varint may be padded, so each shorter length fits in the place of the old one. */
#include "formats/onnx/outline.h"

#include <string.h>

enum {
    SMALLEST_CUT = 4096,
    READ_AHEAD = 16 << 10,
    DEEPEST = 64,               /* messages further in stay whole */
    NOTE_FIELD = (1 << 29) - 1, /* the highest number, which no schema will use */
    TAG_BYTES = 5,
    VARINT_BYTES = 10,
    NOTE_BYTES = TAG_BYTES + 1 + sizeof(tg_onnx_extent),
};

/* Byte `at` of the outline is byte `at + skipped` of the file. */
typedef struct {
    const tg_reader *file;
    uint8_t *bytes;
    size_t at, skipped;
    size_t filled; /* bytes of the outline that have been read */
} cursor;

static size_t offset_in_file(const cursor *c)
{
    return c->at + c->skipped;
}

static void advance(cursor *c, size_t count)
{
    c->at += count;
    if (c->at <= c->filled)
        return;
    size_t end = c->file->size - c->skipped;
    end = c->at + READ_AHEAD < end ? c->at + READ_AHEAD : end;
    tg_reader_read(c->file, c->filled + c->skipped, c->bytes + c->filled, end - c->filled);
    c->filled = end;
}

/* Here and below, `end` is the offset in the file where the enclosing message ends. */
static bool take_varint(cursor *c, size_t end, uint64_t *value)
{
    *value = 0;
    for (int i = 0; i < VARINT_BYTES && offset_in_file(c) < end; i++) {
        advance(c, 1);
        uint8_t byte = c->bytes[c->at - 1];
        *value |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static void put_varint(uint8_t *bytes, size_t width, uint64_t value)
{
    for (size_t i = 0; i < width; i++, value >>= 7)
        bytes[i] = (uint8_t)((value & 0x7f) | (i + 1 < width ? 0x80 : 0));
}

typedef struct {
    uint32_t number;
    size_t start, length_at; /* in the outline */
    uint64_t size;           /* of what is left of it */
} field;

static bool take_head(cursor *c, size_t end, field *f)
{
    *f = (field){.start = c->at};
    uint64_t tag, value;
    if (!take_varint(c, end, &tag))
        return false;
    f->number = (uint32_t)(tag >> 3);
    f->length_at = c->at;
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        return take_varint(c, end, &value);
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        if (!take_varint(c, end, &f->size))
            return false;
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        f->size = sizeof(uint64_t);
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        f->size = sizeof(uint32_t);
        break;
    default:
        return false;
    }
    return f->number && f->size <= end - offset_in_file(c);
}

static void cut(cursor *c, const field *f)
{
    tg_onnx_extent extent = {f->number, (uint32_t)offset_in_file(c), (uint32_t)f->size};
    uint8_t *note = c->bytes + f->start;
    put_varint(note, TAG_BYTES, (uint64_t)NOTE_FIELD << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    note[TAG_BYTES] = sizeof extent;
    memcpy(note + TAG_BYTES + 1, &extent, sizeof extent);
    c->at = c->filled = f->start + NOTE_BYTES;
    c->skipped = (size_t)extent.offset + extent.size - c->at;
}

static bool outline_tensor(cursor *c, size_t end)
{
    const cursor start = *c;
    int pieces = 0;
    for (field f; offset_in_file(c) < end;) {
        if (!take_head(c, end, &f))
            return false;
        bool holds_elements = f.number == TG_ONNX_RAW_DATA || f.number == TG_ONNX_FLOAT_DATA ||
                              f.number == TG_ONNX_DOUBLE_DATA;
        pieces += holds_elements;
        if (holds_elements && f.size >= SMALLEST_CUT)
            cut(c, &f);
        else
            advance(c, f.size);
    }
    if (pieces > 1) { /* joining them is left to protobuf-c */
        *c = start;
        c->filled = c->at;
        advance(c, end - offset_in_file(c));
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): only to the depth DEEPEST */
static bool outline_message(cursor *c, size_t end, const ProtobufCMessageDescriptor *type,
                            int depth)
{
    if (type == &tg_onnx__tensor_proto__descriptor)
        return outline_tensor(c, end);
    for (field f; offset_in_file(c) < end;) {
        if (!take_head(c, end, &f))
            return false;
        const ProtobufCFieldDescriptor *known =
            f.size < SMALLEST_CUT ? NULL : protobuf_c_message_descriptor_get_field(type, f.number);
        if (!known || known->type != PROTOBUF_C_TYPE_MESSAGE || depth == DEEPEST) {
            advance(c, f.size);
            continue;
        }
        size_t inside = c->at;
        if (!outline_message(c, offset_in_file(c) + f.size, known->descriptor, depth + 1))
            return false;
        put_varint(c->bytes + f.length_at, inside - f.length_at, c->at - inside);
    }
    return true;
}

/* There is room for the whole file, but only the pages that are written take memory. */
tg_bytes tg_onnx_outline(tg_arena *arena, const tg_reader *file,
                         const ProtobufCMessageDescriptor *type)
{
    cursor c = {file, tg_alloc(arena, file->size, 1)};
    return outline_message(&c, file->size, type, 0) ? (tg_bytes){c.bytes, c.at} : (tg_bytes){};
}

tg_onnx_extent tg_onnx_extent_of(const TgOnnx__TensorProto *tensor, const tg_reader *file)
{
    tg_onnx_extent extent = {};
    for (unsigned i = 0; i < tensor->base.n_unknown_fields; i++) {
        /* Its bytes begin with their length. */
        const ProtobufCMessageUnknownField *note = &tensor->base.unknown_fields[i];
        if (note->tag == NOTE_FIELD && note->len == 1 + sizeof extent)
            memcpy(&extent, note->data + 1, sizeof extent);
    }
    return (size_t)extent.offset + extent.size <= file->size ? extent : (tg_onnx_extent){};
}
