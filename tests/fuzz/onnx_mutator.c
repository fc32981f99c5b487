/* Changing bytes at random mostly breaks protobuf's nested lengths, and so never reaches the
 * importer. This changes one field of the unpacked model instead. */
#include "choices.h"
#include "formats/onnx/message.h"

#include <stdlib.h>
#include <string.h>

enum { ROOM_TO_GROW = 16, MOST_CHANGES = 3 };

typedef struct {
    ProtobufCMessage *message;
    const ProtobufCFieldDescriptor *field;
} slot;

typedef struct {
    uint8_t *bytes;
    size_t size, capacity;
    tg_arena *arena;
    TG_VEC(slot) filled, empty;
    strings names; /* all that the model holds */
} mutation;

static bool is_list(slot s)
{
    return s.field->label == PROTOBUF_C_LABEL_REPEATED;
}

static void *member(slot s)
{
    return (char *)s.message + s.field->offset;
}

static void *quantifier(slot s)
{
    return (char *)s.message + s.field->quantifier_offset;
}

static size_t item_size(slot s)
{
    switch (s.field->type) {
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_ENUM:
    case PROTOBUF_C_TYPE_FLOAT:
        return sizeof(int32_t);
    default:
        return sizeof(int64_t);
    }
}

static void *item(slot s, size_t index)
{
    return is_list(s) ? *(char **)member(s) + index * item_size(s) : member(s);
}

/* What the quantifier of a field that is no list holds while the field is there. */
static uint32_t presence(slot s)
{
    return s.field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF ? s.field->id : true;
}

static size_t item_count(slot s)
{
    if (is_list(s))
        return *(size_t *)quantifier(s);
    if (s.field->quantifier_offset)
        return *(uint32_t *)quantifier(s) == presence(s);
    return *(void **)member(s) != NULL;
}

static void list_slots(mutation *m, ProtobufCMessage *model)
{
    TG_VEC(ProtobufCMessage *) pending = {};
    TG_PUSH(m->arena, pending, model);
    for (int next = 0; next < pending.count; next++) {
        const ProtobufCMessageDescriptor *type = pending.at[next]->descriptor;
        for (unsigned i = 0; i < type->n_fields; i++) {
            slot s = {pending.at[next], &type->fields[i]};
            if (item_count(s))
                TG_PUSH(m->arena, m->filled, s);
            else
                TG_PUSH(m->arena, m->empty, s);
            for (size_t j = 0; j < item_count(s); j++) {
                if (s.field->type == PROTOBUF_C_TYPE_MESSAGE)
                    TG_PUSH(m->arena, pending, *(ProtobufCMessage **)item(s, j));
                else if (s.field->type == PROTOBUF_C_TYPE_STRING)
                    TG_PUSH(m->arena, m->names, *(char **)item(s, j));
            }
        }
    }
}

static void change_bytes(const mutation *m, ProtobufCBinaryData *bytes)
{
    if (bytes->len >= sizeof(int64_t) && below(2)) {
        size_t at = (size_t)below(bytes->len / sizeof(int64_t)) * sizeof(int64_t);
        memcpy(bytes->data + at, &(int64_t){awkward_integer()}, sizeof(int64_t));
        return;
    }
    const char *word = any_word(m->names);
    ProtobufCBinaryData old = below(2) ? *bytes : (ProtobufCBinaryData){strlen(word), (void *)word};
    uint8_t *copy = tg_alloc(m->arena, old.len + ROOM_TO_GROW, 1);
    if (old.len)
        memcpy(copy, old.data, old.len);
    size_t size = below(2) ? old.len : LLVMFuzzerMutate(copy, old.len, old.len + ROOM_TO_GROW);
    *bytes = (ProtobufCBinaryData){size, copy};
}

static void *copy_of(const mutation *m, const ProtobufCMessage *message)
{
    uint8_t *bytes = tg_alloc(m->arena, protobuf_c_message_get_packed_size(message), 1);
    return tg_onnx_unpack(&(tg_onnx_store){m->arena}, message->descriptor,
                          (tg_bytes){bytes, protobuf_c_message_pack(message, bytes)});
}

/* A copy of one that the model has, or else an empty one. */
static void *any_message(const mutation *m, const ProtobufCMessageDescriptor *type)
{
    for (int tries = 0; tries < m->filled.count; tries++) {
        const ProtobufCMessage *message = ONE_OF(m->filled).message;
        if (message->descriptor == type)
            return copy_of(m, message);
    }
    void *empty = tg_alloc(m->arena, type->sizeof_message, 1);
    protobuf_c_message_init(type, empty);
    return empty;
}

static void change_item(const mutation *m, slot s, void *at)
{
    switch (s.field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        *(void **)at = any_message(m, s.field->descriptor);
        break;
    case PROTOBUF_C_TYPE_STRING:
        *(char **)at = any_word(m->names);
        break;
    case PROTOBUF_C_TYPE_BYTES:
        change_bytes(m, at);
        break;
    case PROTOBUF_C_TYPE_FLOAT:
        *(float *)at = (float)awkward_real();
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        *(double *)at = awkward_real();
        break;
    default:
        memcpy(at, &(int64_t){awkward_integer()}, item_size(s));
    }
}

static void add_item(const mutation *m, slot s)
{
    size_t count = item_count(s);
    void *added = tg_alloc(m->arena, 1, item_size(s));
    change_item(m, s, added);
    if (is_list(s)) {
        void *longer = tg_alloc(m->arena, count + 1, item_size(s));
        *(void **)member(s) = count ? memcpy(longer, item(s, 0), count * item_size(s)) : longer;
        *(size_t *)quantifier(s) = count + 1;
    } else if (s.field->quantifier_offset) {
        *(uint32_t *)quantifier(s) = presence(s);
    }
    memcpy(item(s, count), added, item_size(s));
}

static void remove_item(slot s, size_t index)
{
    if (is_list(s)) {
        size_t count = --*(size_t *)quantifier(s);
        memmove(item(s, index), item(s, index + 1), (count - index) * item_size(s));
        return;
    }
    memset(member(s), 0, item_size(s));
    if (s.field->quantifier_offset)
        *(uint32_t *)quantifier(s) = 0;
}

static void change_field(const mutation *m)
{
    slot s = m->filled.count && below(8) ? ONE_OF(m->filled) : ONE_OF(m->empty);
    size_t count = item_count(s);
    if (!count || (is_list(s) && !below(4)))
        add_item(m, s);
    else if (!below(6))
        remove_item(s, (size_t)below(count));
    else
        change_item(m, s, item(s, (size_t)below(count)));
}

static void change_model(tg_arena *arena, void *data)
{
    mutation *m = data;
    m->arena = arena;
    ProtobufCMessage *model = tg_onnx_unpack(
        &(tg_onnx_store){arena}, &tg_onnx__model_proto__descriptor, (tg_bytes){m->bytes, m->size});
    if (!model)
        tg_fail(TG_ERR_FORMAT, "no model");
    list_slots(m, model);
    for (int changes = 1 + below(MOST_CHANGES); changes; changes--)
        change_field(m);
    if (protobuf_c_message_get_packed_size(model) > m->capacity)
        tg_fail(TG_ERR_UNSUPPORTED, "too long");
    m->size = protobuf_c_message_pack(model, m->bytes);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    srandom(seed);
    mutation m = {bytes, size, capacity};
    if (below(8) && tg_try_in_arena(NULL, change_model, &m) == TG_OK)
        return m.size;
    return LLVMFuzzerMutate(bytes, size, capacity);
}
