/* What a pass did to a graph. */
#ifndef TG_API_DUMP_CHANGES_H
#define TG_API_DUMP_CHANGES_H

#include "ir/graph.h"
#include "support/text.h"

/* Appends a heading, and a line for each kind of operation of which there are now fewer or more.
 * Operations of one kind have the same op and, `with_types`, the same operand and result types. */
void tg_add_changes(tg_text *text, tg_ir *ir, const char *pass, const tg_region *before,
                    const tg_region *after, bool with_types);

#endif
