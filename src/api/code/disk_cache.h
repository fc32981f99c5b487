/* Bytes that are kept on disk between processes, and found by a key. Whatever goes wrong with the
 * folder or an entry is a miss, so only a lack of memory fails. */
#ifndef TG_API_CODE_DISK_CACHE_H
#define TG_API_CODE_DISK_CACHE_H

#include "support/file.h"

/* Entries are spread over shelves with bounds of their own, so that making room reads little. */
enum { TG_SHELF_COUNT = 64, TG_SHELF_ENTRIES = 64, TG_SHELF_BYTES = 8 << 20 };

/* The folder that the environment asks for, or NULL for none. */
const char *tg_disk_cache_folder(tg_arena *arena);

/* The value, aligned for any type, or NULL bytes. */
tg_bytes tg_disk_cache_find(tg_arena *arena, const char *folder, tg_bytes key);

/* Makes the folder if need be, and room by removing the entries that went unused for longest. */
void tg_disk_cache_add(tg_arena *arena, const char *folder, tg_bytes key, tg_bytes value);

#endif
