/* The memory that compiled code works in, kept from run to run. It grows at once, and is given back
 * when TG_WORKSPACE_PATIENCE runs in a row have needed a small part of it. So sizes may alternate,
 * and no pattern of them allocates it more often than that. */
#ifndef TG_API_CODE_WORKSPACE_H
#define TG_API_CODE_WORKSPACE_H

#include "support/blob.h"

enum { TG_WORKSPACE_PATIENCE = 256 };

/* The workspace of each stage. Zeroed, it is empty. One may serve many executables, but one run at
 * a time. */
typedef struct tg_workspace {
    tg_blob *blob;
    struct tg_workspace *next;
    int idle_runs; /* since the last that needed a fair share of the blob */
} tg_workspace;

/* Call it first in each run. */
void tg_workspace_age(tg_workspace *workspace);

/* Room for one stage. What was there is lost. */
void *tg_workspace_reserve(tg_workspace *workspace, size_t bytes);

/* That of the following stage, made if need be. */
tg_workspace *tg_workspace_next(tg_workspace *workspace);

void tg_workspace_free(tg_workspace *workspace);

#endif
