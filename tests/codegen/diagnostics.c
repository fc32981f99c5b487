#include "codegen/emit.h"
#include "codegen/target.h"
#include "harness.h"

#include <string.h>

/* The attribute makes the back end report an error at each call. */
static void emit_forbidden_call(tg_arena *arena, void *unused)
{
    (void)unused;
    LLVMTargetMachineRef machine = tg_create_machine(arena, tg_host_target());
    tg_emitter e = tg_begin_module(arena, tg_host_target(), machine);
    LLVMTypeRef signature = LLVMFunctionType(LLVMVoidTypeInContext(e.context), NULL, 0, false);
    tg_value callee = tg_add_function(&e, "callee", signature);
    tg_set_option(&e, callee, "dontcall-error", "it is forbidden");
    tg_value caller = tg_add_function(&e, "caller", signature);
    LLVMPositionBuilderAtEnd(e.builder, LLVMAppendBasicBlockInContext(e.context, caller, ""));
    LLVMBuildCall2(e.builder, signature, callee, NULL, 0, "");
    LLVMBuildRetVoid(e.builder);
    tg_finish_module(arena, &e, machine, TG_CODE_OBJECT);
}

START_TEST(an_error_in_the_back_end_is_returned)
{
    tg_error error;
    ck_assert_int_eq(tg_try_in_arena(&error, emit_forbidden_call, NULL), TG_ERR_INTERNAL);
    ck_assert_ptr_nonnull(strstr(error.message, "it is forbidden"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_error_in_the_back_end_is_returned);
}
