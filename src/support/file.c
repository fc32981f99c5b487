#include "support/file.h"

#include "support/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void tg_fail_to(const char *verb, const char *path, int cause)
{
    tg_fail(cause == ENOMEM ? TG_ERR_MEMORY : TG_ERR_IO, "cannot %s %s: %s", verb, path,
            strerror(cause));
}

void tg_close_descriptor(void *descriptor)
{
    int *number = descriptor;
    if (*number >= 0)
        close(*number);
    *number = -1;
}

static void unmap(void *mapping)
{
    const tg_bytes *bytes = mapping;
    munmap((void *)bytes->at, bytes->size);
}

static tg_bytes map_file(tg_arena *arena, int descriptor, size_t size, const char *path)
{
    tg_bytes *mapping = TG_NEW(arena, tg_bytes, 1);
    *mapping = (tg_bytes){mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0), size, true};
    if (mapping->at == MAP_FAILED)
        tg_fail_to("read", path, errno);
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
            tg_fail_to("read", path, errno);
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
    *descriptor = (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC));
    if (*descriptor < 0)
        tg_fail_to("read", path, errno);
    tg_arena_defer(arena, tg_close_descriptor, descriptor);

    struct stat status;
    if (fstat(*descriptor, &status))
        tg_fail_to("read", path, errno);
    if (S_ISCHR(status.st_mode))
        tg_fail(TG_ERR_IO, "cannot read %s: it is a device", path);
    tg_bytes bytes = S_ISREG(status.st_mode) && status.st_size > 0
                         ? map_file(arena, *descriptor, (size_t)status.st_size, path)
                         : read_stream(arena, *descriptor, path);
    /* A model may keep more files mapped than a process can have open. */
    tg_close_descriptor(descriptor);
    return bytes;
}

int64_t tg_pieces_size(tg_pieces pieces)
{
    int64_t size = 0;
    TG_EACH (piece, pieces)
        size += (int64_t)piece->size;
    return size;
}

int64_t tg_pieces_align(tg_arena *arena, tg_pieces *pieces, int64_t size, int64_t alignment)
{
    size_t gap = (size_t)(tg_round_up(size, alignment) - size);
    if (gap)
        TG_PUSH(arena, *pieces, (tg_bytes){tg_alloc(arena, gap, 1), gap});
    return size + (int64_t)gap;
}

void tg_file_forget(tg_bytes bytes)
{
    size_t lead = (uintptr_t)bytes.at % (size_t)sysconf(_SC_PAGESIZE);
    if (bytes.is_mapped)
        (void)madvise((char *)bytes.at - lead, lead + bytes.size, MADV_DONTNEED);
}

/* These two return 0 or an errno. They do without stdio, which gives up when a signal arrives. */
static int write_fully(int descriptor, tg_bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(write(descriptor, (const char *)bytes.at + done, bytes.size - done));
        if (count < 0)
            return errno;
        done += (size_t)count;
    }
    return 0;
}

static int write_pieces(const char *path, int flags, mode_t mode, tg_pieces pieces)
{
    int descriptor = (int)TEMP_FAILURE_RETRY(open(path, flags | O_WRONLY | O_CLOEXEC, mode));
    if (descriptor < 0)
        return errno;
    int cause = 0;
    for (int i = 0; i < pieces.count && !cause; i++)
        cause = write_fully(descriptor, pieces.at[i]);
    if (close(descriptor) && !cause)
        cause = errno;
    return cause;
}

typedef struct {
    const char *path; /* NULL unless a draft is waiting */
    const char *destination;
} draft;

static void discard(void *data)
{
    const draft *unused = data;
    if (unused->path)
        unlink(unused->path);
}

static void write_draft(tg_arena *arena, const tg_file *file, draft *written)
{
    static atomic_uint serial;
    struct stat status;
    bool exists = !stat(file->path, &status), special = exists && !S_ISREG(status.st_mode);
    /* What replaces a private file must never be readable by others, even as a draft. */
    mode_t mode = exists ? status.st_mode & ACCESSPERMS : DEFFILEMODE;
    int cause = special ? write_pieces(file->path, 0, mode, file->contents) : EEXIST;
    tg_arena_defer(arena, discard, written);
    while (cause == EEXIST) {
        written->path = tg_format(arena, "%s.%d-%u.tmp", written->destination, getpid(), serial++);
        cause = write_pieces(written->path, O_CREAT | O_EXCL, mode, file->contents);
    }
    if (cause)
        tg_fail_to("write", file->path, cause);
    if (exists && !special)
        (void)chmod(written->path, mode); /* gives back what the umask took */
}

/* NULL if there is no such file. */
static const char *resolve(tg_arena *arena, const char *path)
{
    char *resolved = realpath(path, NULL);
    if (!resolved && errno == ENOMEM)
        tg_fail_to("find", path, errno);
    tg_arena_defer(arena, free, resolved);
    return resolved;
}

/* One spelling for all the paths of a file, whether or not it exists yet. */
static const char *destination_of(tg_arena *arena, const char *path)
{
    const char *existing = resolve(arena, path), *name = basename(path);
    if (existing)
        return existing;
    const char *folder = resolve(arena, tg_format(arena, "%.*s.", (int)(name - path), path));
    return folder && *name ? tg_format(arena, "%s/%s", folder, name) : path;
}

typedef struct {
    const tg_file *at;
    int count;
} file_list;

static void write_all(tg_arena *arena, void *data)
{
    const file_list *files = data;
    draft *drafts = TG_NEW(arena, draft, files->count);
    for (int i = 0; i < files->count; i++) {
        drafts[i].destination = destination_of(arena, files->at[i].path);
        for (int j = 0; j < i; j++)
            if (!strcmp(drafts[i].destination, drafts[j].destination))
                tg_fail(TG_ERR_ARG, "two files would both be written to %s", files->at[i].path);
    }
    for (int i = 0; i < files->count; i++)
        write_draft(arena, &files->at[i], &drafts[i]);
    for (int i = 0; i < files->count; i++) {
        if (drafts[i].path && rename(drafts[i].path, drafts[i].destination))
            tg_fail_to("write", files->at[i].path, errno);
        drafts[i].path = NULL;
    }
}

void tg_files_write(const tg_file *files, int count)
{
    tg_with_scratch(write_all, &(file_list){files, count});
}

void tg_file_write(tg_arena *arena, const char *path, const tg_bytes *parts, int part_count)
{
    tg_bytes *copy = tg_arena_copy(arena, parts, (size_t)part_count * sizeof *parts);
    tg_files_write(&(tg_file){path, {copy, part_count}}, 1);
}
