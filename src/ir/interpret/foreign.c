/* Calls to the user's C functions, by their declared signatures. */
#include "ir/interpret/compute.h"

#include "ir/regions.h"

#include <ffi.h>
#include <string.h>

static ffi_type *const scalar_types[TG_DTYPE_COUNT] = {
    [TG_F32] = &ffi_type_float,  [TG_F64] = &ffi_type_double, [TG_BOOL] = &ffi_type_uint8,
    [TG_I8] = &ffi_type_sint8,   [TG_I16] = &ffi_type_sint16, [TG_I32] = &ffi_type_sint32,
    [TG_I64] = &ffi_type_sint64, [TG_U8] = &ffi_type_uint8,   [TG_U16] = &ffi_type_uint16,
    [TG_U32] = &ffi_type_uint32, [TG_U64] = &ffi_type_uint64,
};

static ffi_cif prepare(ffi_type *returned, ffi_type **types, int count)
{
    ffi_cif interface;
    if (ffi_prep_cif(&interface, FFI_DEFAULT_ABI, (unsigned)count, returned, types) != FFI_OK)
        tg_fail(TG_ERR_INTERNAL, "libffi refuses the signature of a C function");
    return interface;
}

/* libffi widens a small integer result to a word, whose low bytes come first on all our targets. */
static void call_into(ffi_cif *interface, tg_c_address address, void **arguments, void *result,
                      size_t size)
{
    ffi_arg word = 0;
    ffi_call(interface, address, &word, arguments);
    if (size)
        memcpy(result, &word, size);
}

void tg_compute_apply_c(tg_arena *arena, const tg_array *out, const tg_array *in, int in_count,
                        const tg_function *function)
{
    tg_c_address address = tg_address_of(function);
    ffi_type *types[] = {scalar_types[out->dtype], scalar_types[out->dtype]};
    ffi_cif interface = prepare(types[0], types, in_count);
    char *dense[2];
    for (int i = 0; i < in_count; i++)
        dense[i] = tg_array_dense(arena, &in[i]).blob->bytes;

    size_t size = tg_dtype_size(out->dtype);
    for (size_t offset = 0; offset < out->blob->size; offset += size) {
        void *arguments[2];
        for (int i = 0; i < in_count; i++)
            arguments[i] = dense[i] + (in[i].shape.count ? offset : 0);
        call_into(&interface, address, arguments, (char *)out->blob->bytes + offset, size);
    }
}

void tg_compute_call_c(tg_arena *arena, const tg_array *out, const tg_array *in,
                       const tg_call_c_attrs *call)
{
    ffi_type *types[TG_MAX_RANK];
    void *pointers[TG_MAX_RANK], *arguments[TG_MAX_RANK];
    int count = 0;
    for (; count < call->passing.count && call->passing.at[count] != TG_PASS_RETURN; count++) {
        int64_t passing = call->passing.at[count];
        tg_array array = passing == TG_PASS_OUTPUT ? *out++ : tg_array_dense(arena, in++);
        pointers[count] = array.blob->bytes;
        types[count] = passing == TG_PASS_VALUE ? scalar_types[array.dtype] : &ffi_type_pointer;
        arguments[count] = passing == TG_PASS_VALUE ? pointers[count] : (void *)&pointers[count];
    }
    bool returns = count < call->passing.count;
    ffi_cif interface = prepare(returns ? scalar_types[out->dtype] : &ffi_type_void, types, count);
    call_into(&interface, tg_address_of(&call->function), arguments,
              returns ? out->blob->bytes : NULL, returns ? out->blob->size : 0);
    out += returns;
    if (call->impure)
        memset(out->blob->bytes, 0, out->blob->size);
}
