#include "support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static _Noreturn void fail_to(const char *verb, const char *path, int cause)
{
    tg_fail(TG_ERR_IO, "cannot %s %s: %s", verb, path, strerror(cause));
}

static void close_descriptor(void *descriptor)
{
    close(*(int *)descriptor);
}

static void unmap(void *mapping)
{
    const tg_bytes *bytes = mapping;
    munmap((void *)bytes->at, bytes->size);
}

static tg_bytes map_file(tg_arena *arena, int descriptor, size_t size, const char *path)
{
    tg_bytes *mapping = TG_NEW(arena, tg_bytes, 1);
    *mapping = (tg_bytes){mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0), size};
    if (mapping->at == MAP_FAILED)
        fail_to("read", path, errno);
    tg_arena_defer(arena, unmap, mapping);
    return *mapping;
}

static tg_bytes read_stream(tg_arena *arena, int descriptor, const char *path)
{
    size_t size = 0;
    size_t capacity = 4096;
    char *bytes = tg_alloc(arena, capacity, 1);
    for (;;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, bytes + size, capacity - size));
        if (count < 0)
            fail_to("read", path, errno);
        if (count == 0)
            return (tg_bytes){bytes, size};
        size += (size_t)count;
        if (size == capacity) {
            capacity *= 2;
            bytes = memcpy(tg_alloc(arena, capacity, 1), bytes, size);
        }
    }
}

tg_bytes tg_file_read(tg_arena *arena, const char *path)
{
    int *descriptor = TG_NEW(arena, int, 1);
    *descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (*descriptor < 0)
        fail_to("read", path, errno);
    tg_arena_defer(arena, close_descriptor, descriptor);

    struct stat status;
    if (fstat(*descriptor, &status))
        fail_to("read", path, errno);
    if (S_ISREG(status.st_mode) && status.st_size > 0)
        return map_file(arena, *descriptor, (size_t)status.st_size, path);
    if (S_ISCHR(status.st_mode))
        tg_fail(TG_ERR_IO, "cannot read %s: it is a device", path);
    return read_stream(arena, *descriptor, path);
}

/* Returns 0 or an errno. */
static int write_parts(const char *path, const char *mode, const tg_bytes *parts, int part_count)
{
    FILE *file = fopen(path, mode);
    if (!file)
        return errno;
    int cause = 0;
    for (int i = 0; i < part_count && !cause; i++)
        if (parts[i].size && fwrite(parts[i].at, parts[i].size, 1, file) != 1)
            cause = errno;
    if (fclose(file) && !cause)
        cause = errno;
    return cause;
}

static int replace_file(tg_arena *arena, const char *path, const tg_bytes *parts, int part_count)
{
    static atomic_uint serial;
    const char *draft = NULL;
    int cause = EEXIST;
    while (cause == EEXIST) {
        draft = tg_format(arena, "%s.%d-%u.tmp", path, getpid(), serial++);
        cause = write_parts(draft, "wxe", parts, part_count);
    }
    if (!cause && rename(draft, path))
        cause = errno;
    if (cause)
        unlink(draft);
    return cause;
}

void tg_file_write(tg_arena *arena, const char *path, const tg_bytes *parts, int part_count)
{
    char *resolved = realpath(path, NULL);
    tg_arena_defer(arena, free, resolved);

    struct stat status;
    bool special = !stat(path, &status) && !S_ISREG(status.st_mode);
    int cause = special ? write_parts(path, "we", parts, part_count)
                        : replace_file(arena, resolved ? resolved : path, parts, part_count);
    if (cause)
        fail_to("write", path, cause);
}
