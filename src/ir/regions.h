/* The regions of branches and loops, and the C functions of calls. */
#ifndef TG_IR_REGIONS_H
#define TG_IR_REGIONS_H

#include "ir/graph.h"

typedef const tg_region *tg_region_rewriter(void *data, const tg_region *region);

/* The attributes of a branch or loop, with each region rewritten. */
tg_attrs tg_rewritten_regions(const tg_node *node, tg_region_rewriter *rewrite, void *data);

/* `region` with the regions of its branches and loops rewritten, one level down. */
const tg_region *tg_rewrite_nested(tg_ir *ir, const tg_region *region, tg_region_rewriter *rewrite,
                                   void *data);

bool tg_has_nested(tg_ir *ir, const tg_region *region);

/* Of a branch or loop: the operand that the first parameter of its regions stands for, and the
 * first operand that is passed to them as it is, every time. */
int tg_first_passed(const tg_node *node);
int tg_first_captured(const tg_node *node);

const tg_function *tg_function_called(const tg_node *node); /* NULL if there is none */

/* Fails with TG_ERR_ARG if the function is known only by name. */
tg_c_address tg_address_of(const tg_function *function);

#endif
