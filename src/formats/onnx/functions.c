#include "formats/onnx/functions.h"

#include "formats/onnx/newer.pb-c.h"
#include "formats/onnx/operators.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <string.h>

enum { NEWEST_OPSET = 29 };

int tg_onnx_default_opset(TgOnnx__OperatorSetIdProto *const *imports, size_t count, int absent)
{
    int highest = 0;
    for (size_t i = 0; i < count; i++) {
        if (!tg_onnx_is_default_domain(imports[i]->domain))
            continue;
        if (imports[i]->version < 1 || imports[i]->version > NEWEST_OPSET)
            tg_fail(TG_ERR_UNSUPPORTED, "opset %" PRId64 " is not supported; the newest is %d",
                    imports[i]->version, NEWEST_OPSET);
        highest = (int)tg_greater(highest, imports[i]->version);
    }
    return highest ? highest : absent;
}

static void *unpack(tg_onnx_store *store, const ProtobufCMessageDescriptor *type, tg_bytes bytes)
{
    void *message = tg_onnx_unpack(store, type, bytes);
    if (!message)
        tg_fail(TG_ERR_FORMAT, "a function or a call of one is malformed");
    return message;
}

/* Packing keeps the fields that the parser passed over. */
static const void *read_again_as(tg_onnx_store *store, const ProtobufCMessageDescriptor *type,
                                 const ProtobufCMessage *message)
{
    uint8_t *bytes = tg_alloc(store->arena, protobuf_c_message_get_packed_size(message), 1);
    return unpack(store, type, (tg_bytes){bytes, protobuf_c_message_pack(message, bytes)});
}

static const char *full_name(tg_arena *arena, const char *domain, const char *name,
                             const char *overload)
{
    return tg_format(arena, "%s\n%s\n%s", tg_onnx_text(domain), tg_onnx_text(name),
                     tg_onnx_text(overload));
}

static void declare_function(tg_onnx_importer *importer, const TgOnnx__FunctionProto *proto)
{
    tg_onnx_store *store = &importer->store;
    const TgOnnx__NewerFunction *newer =
        read_again_as(store, &tg_onnx__newer_function__descriptor, &proto->base);
    TgOnnx__AttributeProto **defaults =
        TG_NEW(store->arena, TgOnnx__AttributeProto *, newer->n_attribute_proto);
    for (size_t i = 0; i < newer->n_attribute_proto; i++)
        defaults[i] =
            unpack(store, &tg_onnx__attribute_proto__descriptor,
                   (tg_bytes){newer->attribute_proto[i].data, newer->attribute_proto[i].len});

    int opset =
        tg_onnx_default_opset(proto->opset_import, proto->n_opset_import, importer->scope.opset);
    tg_onnx_function function = {proto, opset, defaults, newer->n_attribute_proto};
    const char *name = full_name(store->arena, proto->domain, proto->name, newer->overload);
    tg_map_set(store->arena, &importer->functions, name, strlen(name),
               tg_arena_copy(store->arena, &function, sizeof function));
}

void tg_onnx_declare_functions(tg_onnx_importer *importer, const TgOnnx__ModelProto *model)
{
    for (size_t i = 0; i < model->n_functions; i++)
        declare_function(importer, model->functions[i]);
}

const tg_onnx_function *tg_onnx_find_function(tg_onnx_importer *importer,
                                              const TgOnnx__NodeProto *node)
{
    TgOnnx__NodeProto bare = *node;
    bare.n_attribute = 0;
    const TgOnnx__NewerNode *newer =
        read_again_as(&importer->store, &tg_onnx__newer_node__descriptor, &bare.base);
    const char *name =
        full_name(importer->store.arena, node->domain, node->op_type, newer->overload);
    return tg_map_find(&importer->functions, name, strlen(name));
}

static void add_attributes(tg_arena *arena, tg_map *map, TgOnnx__AttributeProto *const *list,
                           size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = tg_onnx_text(list[i]->name);
        tg_map_set(arena, map, name, strlen(name), list[i]);
    }
}

tg_map tg_onnx_call_attributes(tg_arena *arena, const tg_onnx_function *function,
                               const TgOnnx__NodeProto *call)
{
    tg_map attributes = {};
    add_attributes(arena, &attributes, function->defaults, function->default_count);
    add_attributes(arena, &attributes, call->attribute, call->n_attribute);
    return attributes;
}

const TgOnnx__NodeProto *tg_onnx_resolve_attributes(tg_arena *arena, const TgOnnx__NodeProto *node,
                                                    const tg_map *attributes)
{
    TgOnnx__NodeProto *resolved = tg_arena_copy(arena, node, sizeof *node);
    resolved->attribute = TG_NEW(arena, TgOnnx__AttributeProto *, node->n_attribute);
    resolved->n_attribute = 0;
    for (size_t i = 0; i < node->n_attribute; i++) {
        TgOnnx__AttributeProto *attribute = node->attribute[i];
        const char *reference = tg_onnx_text(attribute->ref_attr_name);
        if (*reference) {
            const TgOnnx__AttributeProto *given =
                tg_map_find(attributes, reference, strlen(reference));
            if (!given)
                continue;
            attribute = tg_arena_copy(arena, given, sizeof *given);
            attribute->name = node->attribute[i]->name;
        }
        resolved->attribute[resolved->n_attribute++] = attribute;
    }
    return resolved;
}
