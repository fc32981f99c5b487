/* Loads and stores, each in the form that suits its mask and the target. */
#include "codegen/emit.h"

#include <llvm/Config/llvm-config.h>
#include <string.h>

static unsigned element_bytes(tg_value_type type)
{
    return type.dtype == TG_POINTER ? sizeof(uint64_t) : (unsigned)tg_dtype_size(type.dtype);
}

static unsigned alignment(tg_value_type type)
{
    return element_bytes(type) / (is_complex(type.dtype) ? 2 : 1);
}

static tg_value_type with_lanes(tg_value_type type, int lanes)
{
    return (tg_value_type){type.dtype, lanes};
}

static tg_value load(tg_emitter *e, tg_value_type type, tg_value pointer)
{
    tg_value loaded = LLVMBuildLoad2(e->builder, tg_llvm_type(e, type), pointer, "");
    LLVMSetAlignment(loaded, alignment(type));
    return loaded;
}

static void store(tg_emitter *e, tg_value_type type, tg_value pointer, tg_value x)
{
    LLVMSetAlignment(LLVMBuildStore(e->builder, x, pointer), alignment(type));
}

/* A vector of `elements` gives a vector of addresses. */
static tg_value address_of(tg_emitter *e, const tg_access *access, tg_value elements)
{
    LLVMTypeRef element = tg_llvm_type(e, with_lanes(access->type, 1));
    return LLVMBuildGEP2(e->builder, element, access->pointer, &elements, 1, "");
}

static tg_value lane_of(tg_emitter *e, tg_value x, int lane)
{
    return LLVMBuildExtractElement(e->builder, x, index_of(e, lane), "");
}

/* The first `lanes` lanes of `x`, continued with zeros. */
static tg_value resize(tg_emitter *e, tg_value x, int lanes)
{
    int *picks = TG_NEW(e->arena, int, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = i < tg_llvm_lanes(x) ? i : tg_llvm_lanes(x);
    return tg_llvm_shuffle(e, x, zero(x), picks, lanes);
}

/* How many lanes are on, if the mask is constant and they are the first ones. Else 0. */
static int prefix_length(tg_value mask)
{
    if (!LLVMIsAConstantVector(mask))
        return 0;
    int length = 0;
    for (int i = 0; i < tg_llvm_lanes(mask); i++) {
        tg_value lane = LLVMGetAggregateElement(mask, (unsigned)i);
        if (i == length && tg_llvm_is_always(lane))
            length++;
        else if (!LLVMIsNull(lane))
            return 0;
    }
    return length;
}

/* Calls a masked intrinsic. Until LLVM 22 the alignment is an operand that follows the address. */
static tg_value masked(tg_emitter *e, const char *name, const tg_access *access, tg_value stored)
{
    LLVMTypeRef type = tg_llvm_type(e, access->type);
    tg_value address = access->elements ? address_of(e, access, access->elements) : access->pointer;
    tg_value in[4];
    int count = 0;
    if (stored)
        in[count++] = stored;
    in[count++] = address;
    unsigned address_index = (unsigned)count;
    if (LLVM_VERSION_MAJOR < 22)
        in[count++] = index_of(e, (int)alignment(access->type));
    in[count++] = access->mask ? access->mask : LLVMConstAllOnes(type_like(e, address, TG_BOOL));
    if (!stored)
        in[count++] = LLVMConstNull(type);

    tg_value call =
        tg_llvm_intrinsic(e, name, (LLVMTypeRef[]){type, LLVMTypeOf(address)}, 2, in, count);
    LLVMAddCallSiteAttribute(call, address_index,
                             tg_llvm_attribute(e, "align", alignment(access->type)));
    return call;
}

/* Points what `mask` turns off at zeros, so that reading `type` there needs no branch. */
static tg_value divert(tg_emitter *e, tg_value_type type, tg_value address, tg_value mask)
{
    uint64_t lines = (element_bytes(type) * (uint64_t)type.lanes + 63) / 64;
    LLVMTypeRef bytes = LLVMArrayType2(LLVMInt8TypeInContext(e->context), lines * 64);
    const char *name = tg_format(e->arena, "tg.zeros.%d", (int)lines);
    tg_value zeros = tg_llvm_table(e, name, LLVMConstNull(bytes));
    tg_value chosen = choose(e, mask, address, tg_llvm_splat(e, zeros, tg_llvm_lanes(address)));

    /* Or LLVM would turn the choice back into a branch. */
    static const char kind[] = "unpredictable";
    if (LLVMIsAInstruction(chosen))
        LLVMSetMetadata(chosen, LLVMGetMDKindIDInContext(e->context, kind, strlen(kind)),
                        LLVMMetadataAsValue(e->context, LLVMMDNodeInContext2(e->context, NULL, 0)));
    return chosen;
}

/* LLVM 19 turns its own masked load into a plain one where it finds a register's mask to be all
 * off, so this names AVX's instruction, a register at a time. */
static tg_value read_by_avx_masks(tg_emitter *e, const tg_access *access)
{
    int lanes = access->type.lanes, each = 32 / (int)element_bytes(access->type);
    int *picks = TG_NEW(e->arena, int, lanes + each);
    LLVMTypeRef words = tg_llvm_type(e, (tg_value_type){TG_I32, 8});
    LLVMTypeRef flags = tg_llvm_type(e, (tg_value_type){each == 8 ? TG_I32 : TG_I64, each});
    tg_value all = LLVMConstNull(tg_llvm_type(e, access->type));
    for (int first = 0; first < lanes; first += each) {
        for (int i = 0; i < each; i++)
            picks[i] = first + i < lanes ? first + i : lanes;
        tg_value mask = tg_llvm_shuffle(e, access->mask, zero(access->mask), picks, each);
        mask = LLVMBuildBitCast(e->builder, LLVMBuildSExt(e->builder, mask, flags, ""), words, "");
        tg_value part =
            tg_llvm_intrinsic(e, "llvm.x86.avx.maskload.ps.256", NULL, 0,
                              TG_VALUES(address_of(e, access, index_of(e, first)), mask));
        part =
            LLVMBuildBitCast(e->builder, part, tg_llvm_type(e, with_lanes(access->type, each)), "");
        for (int i = 0; i < lanes; i++)
            picks[i] = i >= first && i < first + each ? lanes + i - first : i;
        all = tg_llvm_shuffle(e, all, resize(e, part, lanes), picks, lanes);
    }
    return all;
}

static tg_value read_row(tg_emitter *e, const tg_access *access)
{
    tg_value_type type = access->type;
    if (!access->mask)
        return load(e, type, access->pointer);
    if (tg_llvm_lanes(access->mask) == 1)
        return load(e, type, divert(e, type, access->pointer, access->mask));

    int length = prefix_length(access->mask);
    bool can_mask = e->has.mask_registers || (e->has.masked_loads && element_bytes(type) >= 4);
    bool is_one_piece = !(length & (length - 1));
    if (length && (is_one_piece || !can_mask))
        return resize(e, load(e, with_lanes(type, length), access->pointer), type.lanes);
    if (can_mask && !e->has.mask_registers)
        return read_by_avx_masks(e, access);
    return masked(e, "llvm.masked.load", access, NULL);
}

/* Before AVX-512, a gather instruction is no quicker than these loads on many CPUs. */
static tg_value read_lane_by_lane(tg_emitter *e, const tg_access *access)
{
    tg_value_type element = with_lanes(access->type, 1);
    tg_value addresses = NULL;
    if (access->mask)
        addresses = divert(e, element, address_of(e, access, access->elements), access->mask);

    tg_value all = LLVMGetPoison(tg_llvm_type(e, access->type));
    for (int i = 0; i < access->type.lanes; i++) {
        tg_value address = addresses ? lane_of(e, addresses, i)
                                     : address_of(e, access, lane_of(e, access->elements, i));
        all =
            LLVMBuildInsertElement(e->builder, all, load(e, element, address), index_of(e, i), "");
    }
    return all;
}

static tg_value read_scattered(tg_emitter *e, const tg_access *access)
{
    if (e->has.mask_registers && element_bytes(access->type) >= 4)
        return masked(e, "llvm.masked.gather", access, NULL);
    return read_lane_by_lane(e, access);
}

static void write_row(tg_emitter *e, const tg_access *access, tg_value x)
{
    if (!access->mask) {
        store(e, access->type, access->pointer, x);
    } else if (tg_llvm_lanes(access->mask) == 1) {
        tg_branch branch = tg_llvm_begin_if(e, access->mask, false);
        store(e, access->type, access->pointer, x);
        tg_llvm_end_if(e, &branch);
    } else if (prefix_length(access->mask) && !e->has.mask_registers) {
        /* AVX's masked store is slow on AMD, so plain pieces win. */
        store(e, access->type, access->pointer, resize(e, x, prefix_length(access->mask)));
    } else {
        masked(e, "llvm.masked.store", access, x);
    }
}

/* Leaves fewer cases: bools are bytes, a scalar has no `elements`, a mask turns something off,
 * and a mask beside `elements` has their lanes. */
static tg_access normalize(tg_emitter *e, tg_access access)
{
    if (access.type.dtype == TG_BOOL)
        access.type.dtype = TG_U8;
    if (access.mask && tg_llvm_is_always(access.mask))
        access.mask = NULL;
    if (access.elements && access.type.lanes == 1) {
        access.pointer = address_of(e, &access, access.elements);
        access.elements = NULL;
    }
    if (access.elements && access.mask && tg_llvm_lanes(access.mask) == 1)
        access.mask = tg_llvm_splat(e, access.mask, access.type.lanes);
    return access;
}

/* LLVM has no vectors of 128-bit lanes, so a row of complex numbers moves as a row of its parts. */
static tg_access by_parts(tg_emitter *e, tg_access row)
{
    if (!is_complex(row.type.dtype))
        return row;
    row.type = (tg_value_type){tg_dtype_part(row.type.dtype), 2 * row.type.lanes};
    if (row.mask && tg_llvm_lanes(row.mask) > 1) {
        int *picks = TG_NEW(e->arena, int, row.type.lanes);
        for (int i = 0; i < row.type.lanes; i++)
            picks[i] = i / 2;
        row.mask = tg_llvm_shuffle(e, row.mask, row.mask, picks, row.type.lanes);
    }
    return row;
}

static tg_value retyped(tg_emitter *e, tg_value x, tg_value_type type)
{
    return LLVMBuildBitCast(e->builder, x, tg_llvm_type(e, type), "");
}

tg_value tg_emit_read(tg_emitter *e, tg_access access)
{
    tg_access normal = normalize(e, access);
    tg_access row = by_parts(e, normal);
    tg_value x =
        normal.elements ? read_scattered(e, &normal) : retyped(e, read_row(e, &row), normal.type);
    return tg_emit_cast(e, x, normal.type.dtype, access.type.dtype);
}

void tg_emit_write(tg_emitter *e, tg_access access, tg_value x)
{
    tg_access normal = normalize(e, access);
    x = tg_emit_cast(e, x, access.type.dtype, normal.type.dtype);
    tg_access row = by_parts(e, normal);
    if (normal.elements)
        masked(e, "llvm.masked.scatter", &normal, x);
    else
        write_row(e, &row, retyped(e, x, row.type));
}

void tg_emit_prefetch(tg_emitter *e, tg_value pointer)
{
    enum { FOR_READING = 0, INTO_ALL_LEVELS = 3, OF_DATA = 1 };
    intrinsic(e, "llvm.prefetch",
              TG_VALUES(pointer, index_of(e, FOR_READING), index_of(e, INTO_ALL_LEVELS),
                        index_of(e, OF_DATA)));
}

tg_value tg_emit_local(tg_emitter *e, int64_t bytes)
{
    /* Only in the entry block is it a fixed part of the frame. */
    LLVMBasicBlockRef current = LLVMGetInsertBlock(e->builder);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(current));
    LLVMPositionBuilder(e->builder, entry, LLVMGetFirstInstruction(entry));
    LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(e->context), (uint64_t)bytes);
    tg_value local = LLVMBuildAlloca(e->builder, type, "");
    LLVMSetAlignment(local, 64);
    LLVMPositionBuilderAtEnd(e->builder, current);
    return local;
}

static void emit_pause(tg_emitter *e)
{
    enum { ARM_YIELD = 1 };
    if (e->has.is_x86)
        tg_llvm_intrinsic(e, "llvm.x86.sse2.pause", NULL, 0, NULL, 0);
    else
        tg_llvm_intrinsic(e, "llvm.aarch64.hint", NULL, 0, TG_VALUES(index_of(e, ARM_YIELD)));
}

void tg_emit_await(tg_emitter *e, tg_value pointer, tg_value least, bool is_signed)
{
    tg_repeat repeat = tg_llvm_begin_repeat(e);
    tg_value seen = LLVMBuildLoad2(e->builder, LLVMTypeOf(least), pointer, "");
    LLVMSetOrdering(seen, LLVMAtomicOrderingAcquire);
    tg_value is_early = compare_ints(e, seen, is_signed ? LLVMIntSLT : LLVMIntULT, least);

    tg_branch waiting = tg_llvm_begin_if(e, is_early, false);
    emit_pause(e);
    LLVMBuildBr(e->builder, repeat.head);
    LLVMPositionBuilderAtEnd(e->builder, waiting.after);
}
