/* What profiles, statistics and pictures say of a kernel. */
#ifndef TG_API_KERNEL_SUMMARY_H
#define TG_API_KERNEL_SUMMARY_H

#include "ir/walk.h"

typedef struct {
    const char *operations;
    const char *types;
    tg_dim flops, wide_flops;   /* the latter are those on 64 bits */
    tg_dim bytes, weight_bytes; /* the latter are those of constants */
} tg_kernel_summary;

/* Of a kernel or an opaque op. The work inside a branch or loop is not counted. */
tg_kernel_summary tg_summarize_step(tg_ir *ir, const tg_node *step);

/* The body of a kernel without its fallbacks. */
const tg_region *tg_usual_work(tg_ir *ir, const tg_node *kernel);

/* Such as "dot_general add*2 maximum", without views and leaves; "copy" if there is no more. */
const char *tg_list_operations(tg_ir *ir, const tg_order *order);

#endif
