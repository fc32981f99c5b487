/* ThreadSanitizer knows only of the accesses and atomics that code tells it about. Where tgraph is
 * built with it, compiled code tells it too, so it reports the driver's races and no false ones. */
#include "codegen/emit.h"
#include "support/sanitizers.h"

#include <llvm-c/Transforms/PassBuilder.h>

static void dispose_text(void *text)
{
    LLVMDisposeErrorMessage(text);
}

void tg_show_to_thread_sanitizer(tg_emitter *e, LLVMTargetMachineRef machine)
{
    if (!TG_HAS_THREAD_SANITIZER)
        return;
    for (tg_value f = LLVMGetFirstFunction(e->module); f; f = LLVMGetNextFunction(f))
        LLVMAddAttributeAtIndex(f, LLVMAttributeFunctionIndex,
                                tg_llvm_attribute(e, "sanitize_thread", 0));

    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(e->module, "function(tsan)", machine, options);
    LLVMDisposePassBuilderOptions(options);
    if (error) {
        char *message = LLVMGetErrorMessage(error);
        tg_arena_defer(e->arena, dispose_text, message);
        tg_fail(TG_ERR_INTERNAL, "LLVM: %s", message);
    }
}
