/* Giving memory back to the system.
 *
 * glibc maps large blocks, so that they go when they are freed. But once the process has freed one,
 * it takes all up to that size from the heap, where they stay resident. That suits memory which the
 * next step will want again, and not what a compilation or a whole graph leaves behind. */
#ifndef TG_SUPPORT_PAGES_H
#define TG_SUPPORT_PAGES_H

#include <stddef.h>

/* For a block that is about to be freed. Its contents are lost. Does nothing to a small one. */
void tg_discard_pages(void *bytes, size_t size);

#endif
