/* TGRAPH_DUMP, by which any program shows what it compiles. */
#include "api/dump/dump.h"

#include "codegen/codegen.h"
#include "ir/transfer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The input comes first, so that it is there if a pass fails. */
static const struct {
    const char *ending;
    tg_dump_format format;
    const char *after;
} files[] = {
    {"input.tg", TG_DUMP_IR, "input"}, {"changes.txt", TG_DUMP_CHANGES}, {"fused.tg", TG_DUMP_IR},
    {"fused.dot", TG_DUMP_DOT},        {"stats.txt", TG_DUMP_STATS},
};

typedef struct {
    const tg_ir *ir;
    const tg_module *module;
    const char *folder;
    int number, file;
} request;

/* Each has a context of its own, so that the compilation itself goes as it would unobserved. */
static void write_dump(tg_arena *scratch, void *data)
{
    const request *job = data;
    tg_ir *ir = tg_ir_new(scratch);
    tg_module module = tg_transfer_module(&(tg_transfer){ir, job->ir}, job->module);
    const char *text = tg_dump_module(ir, tg_host_target(), &module, files[job->file].format,
                                      files[job->file].after);
    const char *path = tg_format(scratch, "%s/%d-%03d-%s", job->folder, (int)getpid(), job->number,
                                 files[job->file].ending);
    tg_file_write(scratch, path, &(tg_bytes){text, strlen(text)}, 1);
}

void tg_dump_if_asked(const tg_ir *ir, const tg_module *module)
{
    static atomic_int compilations;
    const char *folder = secure_getenv("TGRAPH_DUMP");
    if (!folder || !*folder)
        return;
    if (mkdir(folder, ACCESSPERMS) && errno != EEXIST)
        tg_fail(TG_ERR_IO, "cannot make the folder %s for TGRAPH_DUMP: %s", folder,
                strerror(errno));
    request job = {ir, module, folder, ++compilations};
    for (; job.file < TG_COUNT_OF(files); job.file++)
        tg_with_scratch(write_dump, &job);
}
