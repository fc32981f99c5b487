/* What profiles and statistics say of a kernel. */
#ifndef TG_API_KERNEL_SUMMARY_H
#define TG_API_KERNEL_SUMMARY_H

#include "ir/graph.h"

typedef struct {
    const char *operations; /* without views and leaves, such as "dot_general add*2 maximum" */
    const char *types;
    tg_dim flops, bytes;
} tg_kernel_summary;

/* Of a kernel or an opaque op. The work inside a branch or loop is not counted. */
tg_kernel_summary tg_summarize_step(tg_ir *ir, const tg_node *step);

#endif
