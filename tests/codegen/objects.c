/* Code for targets that this machine may be unable to run: its symbols and its instructions. */
#include "harness.h"
#include "map.h"
#include "support/text.h"

#include <elf.h>
#include <string.h>

static const struct {
    const char *triple, *cpu;
    int vector_bytes;
    const char *multiply_add, *vector_register;
} machines[] = {
    {"x86_64-linux-gnu", "x86-64-v3", 32, "vfmadd", "%ymm"},
    {"x86_64-pc-linux-gnu", "skylake-avx512", 64, "vfmadd", "%zmm"},
    {"arm64", NULL, 16, "fmla", ".4s"},
    {"amd64-linux", NULL, 16},
    {"x86_64", "sandybridge", 32},
};

enum { MACHINES_WITH_FMA = 3 };

static tg_ir ir;

static const tg_target *target_of(int machine)
{
    return tg_find_target(&ir.arena, machines[machine].triple, machines[machine].cpu);
}

static tg_code emit(const tg_target *target, const tg_routine *routine, tg_code_format format)
{
    tg_unit unit = {.routines = {&routine, 1}};
    return tg_emit_unit(&ir.arena, target, &unit, format);
}

typedef struct {
    tg_text undefined, global; /* names, each followed by a space */
    const char *weights;       /* what TG_WEIGHTS points at, if it is read-only */
    bool has_safe_stack;
} summary;

static void summarize_symbols(summary *found, const char *bytes, const Elf64_Shdr *sections,
                              const Elf64_Shdr *table)
{
    const Elf64_Sym *symbols = (const void *)(bytes + table->sh_offset);
    for (size_t i = 1; i < table->sh_size / sizeof *symbols; i++) {
        const char *name = bytes + sections[table->sh_link].sh_offset + symbols[i].st_name;
        if (symbols[i].st_shndx == SHN_UNDEF)
            tg_text_add(&found->undefined, "%s ", name);
        else if (ELF64_ST_BIND(symbols[i].st_info) != STB_LOCAL)
            tg_text_add(&found->global, "%s ", name);
        else if (!strcmp(name, TG_WEIGHTS) && sections[symbols[i].st_shndx].sh_flags == SHF_ALLOC)
            found->weights = bytes + sections[symbols[i].st_shndx].sh_offset + symbols[i].st_value;
    }
}

static summary summarize(tg_code object)
{
    summary found = {{&ir.arena}, {&ir.arena}};
    const char *bytes = tg_arena_copy(&ir.arena, object.bytes, object.size);
    const Elf64_Ehdr *header = (const void *)bytes;
    const Elf64_Shdr *sections = (const void *)(bytes + header->e_shoff);
    const char *section_names = bytes + sections[header->e_shstrndx].sh_offset;
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        if (!strcmp(section_names + section->sh_name, ".note.GNU-stack"))
            found.has_safe_stack = !(section->sh_flags & SHF_EXECINSTR);
        if (section->sh_type == SHT_SYMTAB)
            summarize_symbols(&found, bytes, sections, section);
    }
    return found;
}

START_TEST(no_op_calls_a_library)
{
    const tg_target *target = target_of(_i);
    ck_assert_int_eq(target->vector_bytes, machines[_i].vector_bytes);
    map_list specs = {};
    for (tg_dtype dtype = 0; dtype < TG_C64; dtype++) {
        add_every_op(&ir, &specs, dtype, target->vector_bytes / 4);
        if (tg_dtype_is(dtype, TG_FLOAT) || dtype == TG_U64)
            add_every_op(&ir, &specs, dtype, 1);
    }
    tg_unit unit = build_maps(&ir, specs);
    summary found = summarize(tg_emit_unit(&ir.arena, target, &unit, TG_CODE_OBJECT));
    ck_assert_str_eq(tg_text_string(&found.undefined), "");
    tg_ir_free(&ir);
}
END_TEST

/* Everything besides elementwise ops for which LLVM might want a library. */
static tg_routine *build_worker(int lanes)
{
    tg_builder b = tg_begin_routine(&ir, "worker", TG_NO_VALUE);
    tg_instr *local = tg_do_local(&b, 1 << 20), *weights = tg_do_address(&b, TG_WEIGHTS);
    tg_instr *turn = tg_do_atomic_add(&b, local, tg_do_int(&b, 1));
    tg_do_await(&b, local, turn);
    tg_do_prefetch(&b, weights);
    tg_instr *elements = tg_do_load(&b, (tg_value_type){TG_I32, lanes}, weights, NULL);
    tg_instr *mask = tg_do_binary(&b, TG_OP_LT, elements, tg_do_cast(&b, turn, TG_I32));
    tg_instr *x = tg_do_gather(&b, TG_F32, weights, elements, mask);
    x = tg_do_mul_add(&b, x, x, tg_do_load(&b, x->type, local, mask));
    tg_do_scatter(&b, local, elements, x, mask);
    tg_do_store(&b, local, tg_do_cast(&b, x, TG_U8), mask);
    tg_do_call(&b, TG_NO_VALUE, tg_do_address(&b, TG_C_SYMBOL "worker"), &local, 1);
    return b.routine;
}

static tg_code emit_object(const tg_target *target, tg_unit unit, tg_pieces weights)
{
    tg_object object = tg_emit_object(&ir.arena, &(tg_scoped_unit){"own", target, unit}, 1,
                                      (tg_object_data){weights});
    ck_assert_int_gt(object.stack_bytes, 1 << 20);
    size_t size = (size_t)tg_pieces_size(object.file);
    char *bytes = tg_alloc(&ir.arena, size, 1), *next = bytes;
    TG_EACH (piece, object.file)
        next = piece->size ? mempcpy(next, piece->at, piece->size) : next;
    return (tg_code){bytes, size};
}

START_TEST(an_object_holds_its_weights_and_shows_only_its_exports)
{
    static const char weights[] =
        "bytes\0that must reach the object unchanged, whatever they are \xff";
    const tg_target *target = target_of(_i);
    tg_unit unit = {};
    TG_PUSH(&ir.arena, unit.globals, (tg_global){"short", "abc", 3});
    TG_PUSH(&ir.arena, unit.routines, build_worker(target->vector_bytes / 4));
    TG_PUSH(&ir.arena, unit.routines,
            build_map(&ir, (map_spec){TG_OP_SIN, TG_F32, TG_F32, 4}, "entry"));

    tg_bytes pieces[] = {{weights, 7}, {NULL, 0}, {weights + 7, sizeof weights - 7}};
    tg_code object = emit_object(target, unit, (tg_pieces){pieces, TG_COUNT_OF(pieces)});
    summary found = summarize(object);
    ck_assert_str_eq(tg_text_string(&found.undefined), "worker ");
    ck_assert_str_eq(tg_text_string(&found.global), "entry ");
    ck_assert(found.has_safe_stack);
    ck_assert_ptr_nonnull(found.weights);
    ck_assert_mem_eq(found.weights, weights, sizeof weights);

    tg_code again = emit_object(target, unit, (tg_pieces){&(tg_bytes){weights, sizeof weights}, 1});
    ck_assert(again.size == object.size && !memcmp(again.bytes, object.bytes, object.size));
    tg_ir_free(&ir);
}
END_TEST

static void emit_huge_weights(tg_arena *arena, void *bytes)
{
    tg_pieces weights = {&(tg_bytes){bytes, (size_t)2 << 30}, 1};
    tg_emit_object(arena, &(tg_scoped_unit){"own", tg_host_target()}, 1, (tg_object_data){weights});
}

START_TEST(weights_past_the_reach_of_code_are_refused_unread)
{
    tg_error error;
    ck_assert_int_eq(tg_try_in_arena(&error, emit_huge_weights, NULL), TG_ERR_UNSUPPORTED);
    ck_assert_str_eq(error.message,
                     "2048 MiB of weights are more than the 1920 MiB that an object holds: "
                     "ask for a separate file of weights");
}
END_TEST

static int occurrences(const char *text, const char *word)
{
    int count = 0;
    for (; (text = strstr(text, word)); text++)
        count++;
    return count;
}

/* The instructions from the head of the only loop to the next label, a line each. */
static const char *loop_body(const tg_target *target, const tg_routine *routine)
{
    const char *text = emit(target, routine, TG_CODE_ASSEMBLY).bytes;
    const char *start = strstr(text, "\n.LBB");
    ck_assert_ptr_nonnull(start);
    start = strchr(start + 1, '\n') + 1;
    const char *branch = strstr(start, ".LBB");
    ck_assert_ptr_nonnull(branch);
    return tg_format(&ir.arena, "%.*s\n", (int)(branch - start), start);
}

static tg_routine *build_tile(int lanes)
{
    enum { ROWS = 6, VECTORS = 2, DEPTH = 384 };
    tg_value_type vector = {TG_F32, lanes};
    tg_builder b = tg_begin_routine(&ir, "tile", TG_NO_VALUE);
    tg_instr *left = tg_do_argument(&b, TG_POINTER), *right = tg_do_argument(&b, TG_POINTER);
    tg_instr *out = tg_do_argument(&b, TG_POINTER), *sums[ROWS * VECTORS];

    tg_instr *k = tg_begin_loop(&b, tg_do_int(&b, 0), tg_do_int(&b, DEPTH), 1);
    left = tg_do_offset(&b, left, k, 4L * ROWS);
    right = tg_do_offset(&b, right, k, 4L * lanes * VECTORS);
    for (int i = 0; i < ROWS * VECTORS; i++) {
        sums[i] = tg_do_carry(&b, tg_do_bits(&b, vector, 0));
        tg_instr *row = tg_do_offset(&b, left, tg_do_int(&b, i / VECTORS), 4);
        tg_instr *columns = tg_do_offset(&b, right, tg_do_int(&b, i % VECTORS), 4L * lanes);
        tg_set_next(&b, sums[i],
                    tg_do_mul_add(&b, tg_do_load(&b, TG_SCALAR_OF(TG_F32), row, NULL),
                                  tg_do_load(&b, vector, columns, NULL), sums[i]));
    }
    tg_end(&b);
    for (int i = 0; i < ROWS * VECTORS; i++)
        tg_do_store(&b, tg_do_offset(&b, out, tg_do_int(&b, i), 4L * lanes),
                    tg_do_final(&b, sums[i]), NULL);
    return b.routine;
}

START_TEST(a_register_tile_is_its_loads_and_multiply_adds)
{
    const tg_target *target = target_of(_i);
    const char *body = loop_body(target, build_tile(target->vector_bytes / 4));
    ck_assert_msg(occurrences(body, machines[_i].multiply_add) == 12, "%s", body);
    ck_assert_msg(occurrences(body, machines[_i].vector_register) >= 24, "%s", body);
    enum { LOADS = 8, STEPPING = 5 }; /* a counter, two pointers, a test and a jump */
    ck_assert_msg(occurrences(body, "\n") <= 12 + LOADS + STEPPING, "%s", body);
    tg_ir_free(&ir);
}
END_TEST

START_TEST(relu_is_one_instruction)
{
    map_spec relu = {TG_OP_MAXIMUM, TG_F32, TG_F32, 8, &(float){}};
    const char *text = emit(target_of(0), build_map(&ir, relu, "relu"), TG_CODE_ASSEMBLY).bytes;
    ck_assert_msg(occurrences(text, "vmaxps") == 1 && !strstr(text, "vcmp"), "%s", text);
    tg_ir_free(&ir);
}
END_TEST

START_TEST(llvm_may_fuse_but_not_ignore_special_values)
{
    tg_routine *sum = build_map(&ir, (map_spec){TG_OP_ADD, TG_F32, TG_F32, 8}, "sum");
    tg_code text = emit(target_of(0), sum, TG_CODE_LLVM_IR);
    ck_assert_uint_eq(strlen(text.bytes), text.size);
    ck_assert_ptr_nonnull(strstr(text.bytes, "fadd contract <8 x float>"));
    tg_ir_free(&ir);
}
END_TEST

static void find_target(tg_arena *arena, void *names)
{
    tg_find_targets(arena, ((const char **)names)[0], ((const char **)names)[1]);
}

START_TEST(an_unknown_target_is_refused_by_name)
{
    static const char *cases[][3] = {
        {"riscv64-linux-gnu", NULL, "unknown target 'riscv64-linux-gnu'"},
        {"x86_64-linux-gnux32", NULL, "unknown target 'x86_64-linux-gnux32'"},
        {"", NULL, "unknown target ''"},
        {"x86_64", "pentium", "unknown CPU 'pentium'"},
        {"aarch64", "haswell", "choose from generic, "},
        {"x86_64", "x86-64,", "unknown CPU ''"},
        {"x86_64", "haswell,x86-64,znver2", "haswell and znver2 get the same instructions"},
        {NULL, "native,native", "stands alone"},
        {"x86_64-apple-macos", "native", "the CPU 'native' belongs to"},
        {NULL, "help", "unknown CPU 'help'"},
    };
    for (int i = 0; i < TG_COUNT_OF(cases); i++) {
        tg_error error;
        ck_assert_int_eq(tg_try_in_arena(&error, find_target, (void *)cases[i]), TG_ERR_ARG);
        ck_assert_msg(strstr(error.message, cases[i][2]), "%s", error.message);
    }
    ck_assert_ptr_eq(tg_find_target(&ir.arena, NULL, "native"), tg_host_target());
}
END_TEST

/* LLVM multiplies vectors of i64 by SVE where it may, and knows these cores to have it. */
START_TEST(a_host_uses_only_the_extensions_that_its_system_reports)
{
    tg_target *host = (tg_target *)tg_host_target(), real = *host;
    *host = *tg_find_target(&ir.arena, "aarch64", _i ? "neoverse-v1" : "neoverse-n2");
    tg_routine *product = build_map(&ir, (map_spec){TG_OP_MUL, TG_I64, TG_I64, 2}, "product");
    const char *text = emit(host, product, TG_CODE_ASSEMBLY).bytes;
    *host = real;
    ck_assert_msg(strstr(text, "mul") && !strstr(text, "z0."), "%s", text);
    tg_ir_free(&ir);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, no_op_calls_a_library, 0, TG_COUNT_OF(machines));
    tcase_add_loop_test(tests, an_object_holds_its_weights_and_shows_only_its_exports, 0,
                        TG_COUNT_OF(machines));
    tcase_add_loop_test(tests, a_register_tile_is_its_loads_and_multiply_adds, 0,
                        MACHINES_WITH_FMA);
    tcase_add_test(tests, weights_past_the_reach_of_code_are_refused_unread);
    tcase_add_test(tests, relu_is_one_instruction);
    tcase_add_test(tests, llvm_may_fuse_but_not_ignore_special_values);
    tcase_add_test(tests, an_unknown_target_is_refused_by_name);
    tcase_add_loop_test(tests, a_host_uses_only_the_extensions_that_its_system_reports, 0, 2);
}
