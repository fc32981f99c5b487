/* A host that links neither tgraph nor LLVM, and loads them as it goes. */
#include "folder.h"
#include "work.h"

#include <dlfcn.h>
#include <llvm-c/Core.h>
#include <llvm-c/Support.h>
#include <llvm-c/TargetMachine.h>
#include <string.h>
#include <unistd.h>

#define FROM(library, function) ((typeof(function) *)find(library, #function))

static void *load(const char *path, int scope)
{
    void *library = dlopen(path, RTLD_LAZY | scope);
    ck_assert_msg(library, "%s", dlerror());
    return library;
}

static void *find(void *library, const char *name)
{
    void *address = dlsym(library, name);
    ck_assert_msg(address, "%s", dlerror());
    return address;
}

static void use_tgraph(void *tgraph, int64_t side)
{
    float *ones = new_ones(side * side);
    tg_graph *g = FROM(tgraph, tg_graph_new)(NULL);
    tg_tensor *x = FROM(tgraph, tg_from_data)(g, TG_F32, TG_SHAPE(side, side), ones);
    const float *square = FROM(tgraph, tg_data)(FROM(tgraph, tg_matmul)(x, x));
    ck_assert(square && square[side * side - 1] == (float)side);
    FROM(tgraph, tg_graph_free)(g);
    free(ones);
}

/* As a host does once: it registers a back end, and sets an option, which LLVM keeps globally. */
static void set_up_llvm(void *llvm)
{
    FROM(llvm, LLVMInitializeX86TargetInfo)();
    FROM(llvm, LLVMInitializeX86Target)();
    FROM(llvm, LLVMInitializeX86TargetMC)();
    FROM(llvm, LLVMInitializeX86AsmPrinter)();
    const char *const options[] = {"host", "-x86-asm-syntax=intel"};
    FROM(llvm, LLVMParseCommandLineOptions)(2, options, "");
}

static void use_llvm(void *llvm)
{
    static const char triple[] = "x86_64-unknown-linux-gnu";
    LLVMTargetRef target;
    char *message;
    ck_assert(!FROM(llvm, LLVMGetTargetFromTriple)(triple, &target, &message));
    LLVMTargetMachineRef machine = FROM(llvm, LLVMCreateTargetMachine)(
        target, triple, "", "", LLVMCodeGenLevelDefault, LLVMRelocDefault, LLVMCodeModelDefault);
    LLVMModuleRef module = FROM(llvm, LLVMModuleCreateWithName)("host");
    LLVMMemoryBufferRef text;
    ck_assert(!FROM(llvm, LLVMTargetMachineEmitToMemoryBuffer)(machine, module, LLVMAssemblyFile,
                                                               &message, &text));
    ck_assert(strstr(FROM(llvm, LLVMGetBufferStart)(text), ".intel_syntax"));
    FROM(llvm, LLVMDisposeMemoryBuffer)(text);
    FROM(llvm, LLVMDisposeModule)(module);
    FROM(llvm, LLVMDisposeTargetMachine)(machine);
}

/* Each is loaded for all to see, which is when names can clash. */
START_TEST(the_host_may_use_the_same_llvm_or_another)
{
    bool is_another = _i & 1, comes_first = _i & 2;
    ck_assert_ptr_null(dlsym(RTLD_DEFAULT, "LLVMContextCreate"));
    void *llvm = NULL;
    if (comes_first)
        set_up_llvm(llvm = load(is_another ? OTHER_LLVM : OWN_LLVM, RTLD_GLOBAL));
    void *tgraph = load(TGRAPH_LIBRARY, RTLD_GLOBAL);
    use_tgraph(tgraph, SIDE);
    if (!comes_first)
        set_up_llvm(llvm = load(is_another ? OTHER_LLVM : OWN_LLVM, RTLD_GLOBAL));
    ck_assert((find(llvm, "LLVMContextCreate") != find(tgraph, "LLVMContextCreate")) == is_another);
    use_llvm(llvm);
    use_tgraph(tgraph, SIDE + 1);
    use_llvm(llvm);
}
END_TEST

START_TEST(the_library_exports_only_its_own_names)
{
    shell("nm -D --defined-only --format=just-symbols '" TGRAPH_LIBRARY "' >names && "
          "grep -q '^tg_' names && ! grep -v '^tg_' names");
}
END_TEST

/* After a run the workers still spin, and after any use the library has handlers for fork. */
START_TEST(the_library_may_be_closed_and_opened_again)
{
    for (int round = 0; round < 3; round++) {
        void *tgraph = load(TGRAPH_LIBRARY, RTLD_LOCAL);
        if (round)
            use_tgraph(tgraph, SIDE);
        ck_assert(!dlclose(tgraph));
        void *remains = dlopen(TGRAPH_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
        ck_assert_msg(!remains == !round, "it must stay just if it has threads");
        ck_assert(!remains || !dlclose(remains));

        pid_t child = fork();
        if (!child)
            _exit(0);
        ck_assert_int_gt(child, 0);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_loop_test(tests, the_host_may_use_the_same_llvm_or_another, 0, 4);
    tcase_add_test(tests, the_library_exports_only_its_own_names);
    tcase_add_test(tests, the_library_may_be_closed_and_opened_again);
}
