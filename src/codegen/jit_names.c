/* Neither is on by default, since named code is never freed, and perf's map stays behind. */
#include "codegen/jit_names.h"

#include "support/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <llvm-c/Core.h>
#include <llvm-c/LLJITUtils.h>
#include <llvm-c/Object.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_asked_for(const char *tool)
{
    const char *tools = secure_getenv("TGRAPH_JIT_NAMES");
    return tools && strstr(tools, tool);
}

bool tg_serves_gdb(void)
{
    return is_asked_for("gdb");
}

/* The list serves only to show leak checkers that the linkers are meant to stay. */
bool tg_keep_if_named(LLVMOrcLLJITRef linker)
{
    static struct kept {
        LLVMOrcLLJITRef linker;
        struct kept *next;
    } *_Atomic latest;
    if (!is_asked_for("perf") && !tg_serves_gdb())
        return false;
    struct kept *kept = malloc(sizeof *kept);
    if (kept)
        *kept = (struct kept){linker, atomic_exchange(&latest, kept)};
    return true;
}

LLVMErrorRef tg_name_for_gdb(LLVMOrcLLJITRef linker)
{
    if (!tg_serves_gdb())
        return NULL;
    /* LLVM seeks its own hook among the global symbols, and a plug-in's libraries are not there. */
    Dl_info llvm;
    if (dladdr((const void *)LLVMOrcLLJITEnableDebugSupport, &llvm))
        dlopen(llvm.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    return LLVMOrcLLJITEnableDebugSupport(linker);
}

static void dispose_buffer(void *buffer)
{
    LLVMDisposeMemoryBuffer(buffer);
}

static void dispose_binary(void *binary)
{
    LLVMDisposeBinary(binary);
}

static void dispose_symbols(void *symbols)
{
    LLVMDisposeSymbolIterator(symbols);
}

static LLVMBinaryRef open_object(tg_arena *arena, tg_code object)
{
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(object.bytes, object.size, "tgraph", false);
    tg_arena_defer(arena, dispose_buffer, buffer);
    char *message = NULL;
    LLVMBinaryRef binary = LLVMCreateBinary(buffer, NULL, &message);
    LLVMDisposeMessage(message);
    if (!binary)
        tg_fail(TG_ERR_INTERNAL, "cannot read the symbols of compiled code");
    tg_arena_defer(arena, dispose_binary, binary);
    return binary;
}

/* A line of the map is the start and the size in hexadecimal, then the name. */
static void list_routines(tg_text *lines, LLVMOrcLLJITRef linker, tg_code object)
{
    LLVMBinaryRef binary = open_object(lines->arena, object);
    LLVMSymbolIteratorRef symbol = LLVMObjectFileCopySymbolIterator(binary);
    tg_arena_defer(lines->arena, dispose_symbols, symbol);
    for (; !LLVMObjectFileIsSymbolIteratorAtEnd(binary, symbol); LLVMMoveToNextSymbol(symbol)) {
        uint64_t size = LLVMGetSymbolSize(symbol);
        if (!size)
            continue;
        const char *name = LLVMGetSymbolName(symbol);
        LLVMOrcExecutorAddress start;
        LLVMErrorRef is_local = LLVMOrcLLJITLookup(linker, &start, name); /* such as a table */
        if (is_local)
            LLVMConsumeError(is_local);
        else
            tg_text_add(lines, "%" PRIx64 " %" PRIx64 " %s\n", start, size, name);
    }
}

void tg_name_for_perf(tg_arena *arena, LLVMOrcLLJITRef linker, tg_code object)
{
    if (!is_asked_for("perf"))
        return;
    tg_text lines = {arena};
    list_routines(&lines, linker, object);

    /* perf looks nowhere else. Anyone may write to that folder, so a link is not followed. */
    const char *path = tg_format(arena, "/tmp/perf-%d.map", (int)getpid());
    int map = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool is_written = map >= 0 && write(map, lines.bytes, lines.length) == (ssize_t)lines.length;
    int cause = errno;
    if (map >= 0)
        close(map);
    if (!is_written)
        tg_fail(TG_ERR_IO, "cannot write %s: %s", path, strerror(cause));
}
