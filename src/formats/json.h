/* Jansson's values in arenas. */
#ifndef TG_FORMATS_JSON_H
#define TG_FORMATS_JSON_H

#include "support/arena.h"

#include <jansson.h>

/* Hands a new value to the arena. Fails with TG_ERR_MEMORY if it is NULL. */
json_t *tg_json_defer(tg_arena *arena, json_t *json);

#endif
