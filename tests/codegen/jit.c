#include "harness.h"
#include "map.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

typedef int64_t counter(void);

static tg_instr *call(tg_builder *b, const char *name, tg_instr *const *in, int count)
{
    return tg_do_call(b, TG_SCALAR_OF(TG_I64), tg_do_address(b, name), in, count);
}

/* Each routine adds 1 to the one before, and the first measures a global with the C library. */
static tg_unit build_chain(tg_ir *ir, int length, const char *measure, const char *text)
{
    tg_unit unit = {};
    TG_PUSH(&ir->arena, unit.globals, (tg_global){"text", text, strlen(text) + 1});
    for (int i = 0; i < length; i++) {
        const char *name = i == length - 1 ? "last" : tg_format(&ir->arena, "link%d", i);
        tg_builder b = tg_begin_routine(ir, name, TG_SCALAR_OF(TG_I64));
        b.routine->exported = i == length - 1;
        tg_instr *before = i ? call(&b, unit.routines.at[i - 1]->name, NULL, 0)
                             : call(&b, measure, (tg_instr *[]){tg_do_address(&b, "text")}, 1);
        tg_do_return(&b, tg_do_binary(&b, TG_OP_ADD, before, tg_do_int(&b, 1)));
        TG_PUSH(&ir->arena, unit.routines, b.routine);
    }
    return unit;
}

static tg_jit *compile(tg_arena *arena, const tg_unit *unit, int threads)
{
    return tg_jit_load(tg_emit_parts(arena, tg_host_target(), unit, threads), unit->globals);
}

static int64_t run_chain(int length, int threads)
{
    tg_ir ir = {};
    tg_unit unit = build_chain(&ir, length, "strlen", "four");
    tg_jit *jit = compile(&ir.arena, &unit, threads);
    tg_ir_free(&ir);
    int64_t result = ((counter *)tg_jit_find(jit, "last"))();
    tg_jit_free(jit);
    return result;
}

START_TEST(parts_reach_each_other_and_globals_and_the_process)
{
    ck_assert_int_eq(run_chain(100, _i), 104);
}
END_TEST

static void *compile_several(void *right_results)
{
    for (int length = 1; length <= 20; length++)
        *(int *)right_results += run_chain(length, 2) == length + 4;
    return NULL;
}

START_TEST(threads_compile_at_once)
{
    pthread_t threads[4];
    int right_results[4] = {};
    for (int i = 0; i < 4; i++)
        ck_assert(!pthread_create(&threads[i], NULL, compile_several, &right_results[i]));
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(right_results[i], 20);
    }
}
END_TEST

static int executable_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    ck_assert_ptr_nonnull(maps);
    int count = 0;
    for (char line[4096]; fgets(line, sizeof line, maps);)
        count += strstr(line, " r-xp ") != NULL;
    fclose(maps);
    return count;
}

START_TEST(freeing_unmaps_the_code)
{
    tg_ir ir = {};
    tg_unit unit = build_chain(&ir, 1, "strlen", "");
    int before = executable_mappings();
    tg_jit *jit = compile(&ir.arena, &unit, 1);
    ck_assert_int_gt(executable_mappings(), before);
    tg_jit_free(jit);
    ck_assert_int_eq(executable_mappings(), before);
    tg_ir_free(&ir);
}
END_TEST

static void compile_unit(tg_arena *arena, void *unit)
{
    tg_jit_free(compile(arena, unit, 2));
}

START_TEST(a_missing_function_is_named)
{
    tg_ir ir = {};
    tg_unit unit = build_chain(&ir, 30, "no_such_function", "");
    tg_error error;
    ck_assert_int_eq(tg_try_in_arena(&error, compile_unit, &unit), TG_ERR_INTERNAL);
    ck_assert_ptr_nonnull(strstr(error.message, "no_such_function"));
    tg_ir_free(&ir);
}
END_TEST

START_TEST(a_fault_in_any_part_reaches_the_caller)
{
    tg_ir ir = {};
    tg_unit unit = build_chain(&ir, 30, "strlen", "");
    ((tg_routine *)unit.routines.at[_i])->result.dtype = TG_F32;
    tg_error error;
    ck_assert_int_eq(tg_try_in_arena(&error, compile_unit, &unit), TG_ERR_INTERNAL);
    ck_assert_ptr_nonnull(strstr(error.message, unit.routines.at[_i]->name));
    tg_ir_free(&ir);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, parts_reach_each_other_and_globals_and_the_process, 0, 5);
    tcase_add_test(tests, threads_compile_at_once);
    tcase_add_test(tests, freeing_unmaps_the_code);
    tcase_add_test(tests, a_missing_function_is_named);
    tcase_add_loop_test(tests, a_fault_in_any_part_reaches_the_caller, 0, 4);
}
