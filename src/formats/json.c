#include "formats/json.h"

static void release_json(void *json)
{
    json_decref(json);
}

json_t *tg_json_defer(tg_arena *arena, json_t *json)
{
    if (!json)
        tg_fail(TG_ERR_MEMORY, "out of memory");
    tg_arena_defer(arena, release_json, json);
    return json;
}
