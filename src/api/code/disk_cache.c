/* An entry is FOLDER/SHELF/HASH.tgcode, and holds a header, the value and the whole key. It is
 * written under another name and then renamed, and never changed, so processes need no locks. */
#include "api/code/disk_cache.h"

#include "support/table.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define SUFFIX ".tgcode"

typedef struct {
    uint64_t value_size;
    uint64_t checksum; /* of the value */
} header;

const char *tg_disk_cache_folder(tg_arena *arena)
{
    const char *chosen = secure_getenv("TGRAPH_CACHE_DIR");
    if (chosen)
        return *chosen ? tg_format(arena, "%s", chosen) : NULL;
    const char *caches = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    if (caches && *caches == '/')
        return tg_format(arena, "%s/tgraph", caches);
    return home && *home == '/' ? tg_format(arena, "%s/.cache/tgraph", home) : NULL;
}

/* A descriptor that the arena closes, or -1. Whoever could write to the file could choose the code
 * that we run. It is checked once it is open, so that nobody can swap it in between. */
static int open_private(tg_arena *arena, int folder, const char *name, int flags,
                        struct stat *status)
{
    int *descriptor = TG_NEW(arena, int, 1);
    *descriptor = openat(folder, name, flags | O_CLOEXEC | O_NONBLOCK, S_IRUSR | S_IWUSR);
    tg_arena_defer(arena, tg_close_descriptor, descriptor);
    bool is_private = *descriptor >= 0 && !fstat(*descriptor, status) &&
                      status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
    return is_private ? *descriptor : -1;
}

static void make_folders(tg_arena *arena, const char *folder)
{
    if (!mkdir(folder, S_IRWXU) || errno != ENOENT)
        return;
    char *path = tg_format(arena, "%s/", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        (void)mkdir(path, S_IRWXU);
    }
}

typedef struct {
    int shelf; /* or -1 */
    const char *name;
} location;

static location locate(tg_arena *arena, const char *folder, tg_bytes key, bool creates)
{
    uint64_t hash = tg_hash(key.at, key.size, 0);
    const char *shelf = tg_format(arena, "shelf-%02d", (int)(hash % TG_SHELF_COUNT));
    struct stat status;
    if (creates)
        make_folders(arena, folder);
    int root = open_private(arena, AT_FDCWD, folder, O_DIRECTORY, &status);
    if (root < 0)
        return (location){-1};
    if (creates)
        (void)mkdirat(root, shelf, S_IRWXU);
    return (location){open_private(arena, root, shelf, O_DIRECTORY | O_NOFOLLOW, &status),
                      tg_format(arena, "%016" PRIx64 SUFFIX, hash)};
}

/* It is read, not mapped, so the bytes that were checked are the bytes that are used. */
tg_bytes tg_disk_cache_find(tg_arena *arena, const char *folder, tg_bytes key)
{
    location where = locate(arena, folder, key, false);
    struct stat status;
    int file =
        where.shelf < 0 ? -1 : open_private(arena, where.shelf, where.name, O_NOFOLLOW, &status);
    if (file < 0 || status.st_size > TG_SHELF_BYTES ||
        (size_t)status.st_size < sizeof(header) + key.size)
        return (tg_bytes){};

    header *entry = tg_alloc(arena, (size_t)status.st_size, 1);
    tg_bytes value = {entry + 1, (size_t)status.st_size - sizeof *entry - key.size};
    if (read(file, entry, (size_t)status.st_size) != status.st_size ||
        entry->value_size != value.size || entry->checksum != tg_hash(value.at, value.size, 0) ||
        memcmp((const char *)value.at + value.size, key.at, key.size) != 0)
        return (tg_bytes){};
    (void)futimens(file, NULL);
    return value;
}

typedef struct {
    const char *name;
    int64_t size;
    struct timespec used_at;
} shelved_file;

static int latest_first(const void *a, const void *b)
{
    struct timespec x = ((const shelved_file *)a)->used_at, y = ((const shelved_file *)b)->used_at;
    if (x.tv_sec != y.tv_sec)
        return x.tv_sec < y.tv_sec ? 1 : -1;
    return (int)(y.tv_nsec - x.tv_nsec);
}

static void close_listing(void *listing)
{
    closedir(listing);
}

static bool is_ours(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return suffix && !strcmp(suffix, SUFFIX);
}

/* Drafts count too, so those that a killed process left go in their turn. */
static bool make_room(tg_arena *arena, int shelf, int64_t size)
{
    int descriptor = fcntl(shelf, F_DUPFD_CLOEXEC, 0);
    DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!listing) {
        tg_close_descriptor(&descriptor);
        return false;
    }
    tg_arena_defer(arena, close_listing, listing);

    TG_VEC(shelved_file) files = {};
    for (const struct dirent *file; (file = readdir(listing));) {
        struct stat status;
        if (is_ours(file->d_name) && !fstatat(shelf, file->d_name, &status, AT_SYMLINK_NOFOLLOW))
            TG_PUSH(arena, files,
                    (shelved_file){tg_format(arena, "%s", file->d_name), status.st_size,
                                   status.st_mtim});
    }
    if (files.count)
        qsort(files.at, (size_t)files.count, sizeof *files.at, latest_first);
    for (int i = 0; i < files.count; i++) {
        size += files.at[i].size;
        if (size > TG_SHELF_BYTES || i + 1 >= TG_SHELF_ENTRIES)
            (void)unlinkat(shelf, files.at[i].name, 0);
    }
    return true;
}

/* A write past the process's limit would end it with a signal. */
static bool may_write(size_t size)
{
    struct rlimit limit;
    return size <= TG_SHELF_BYTES && !getrlimit(RLIMIT_FSIZE, &limit) && size <= limit.rlim_cur;
}

/* Nothing is synced: what a power cut leaves of an entry fails its checksum. */
void tg_disk_cache_add(tg_arena *arena, const char *folder, tg_bytes key, tg_bytes value)
{
    header head = {value.size, tg_hash(value.at, value.size, 0)};
    struct iovec parts[] = {
        {&head, sizeof head}, {(void *)value.at, value.size}, {(void *)key.at, key.size}};
    size_t size = sizeof head + value.size + key.size;
    if (!may_write(size))
        return;
    location where = locate(arena, folder, key, true);
    if (where.shelf < 0 || !make_room(arena, where.shelf, (int64_t)size))
        return;

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const char *draft = tg_format(arena, "draft-%d-%ld" SUFFIX, gettid(), now.tv_nsec);
    struct stat status;
    int file = open_private(arena, where.shelf, draft, O_WRONLY | O_CREAT | O_EXCL, &status);
    if (file < 0 || writev(file, parts, TG_COUNT_OF(parts)) != (ssize_t)size ||
        renameat(where.shelf, draft, where.shelf, where.name))
        (void)unlinkat(where.shelf, draft, 0);
}
