#include "support/file.h"

#include "support/numbers.h"
#include "support/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

tg_bytes tg_file_read(tg_arena *arena, const char *path)
{
    tg_reader *file = tg_reader_open(arena, path);
    const void *contents = file->contents;
    if (!contents)
        contents = tg_reader_blob(arena, file, 0, file->size)->bytes;
    tg_close_descriptor(&file->descriptor);
    return (tg_bytes){contents, file->size};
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

/* These return 0 or an errno. They do without stdio, which gives up when a signal arrives. */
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

/* Pipes, devices and the folders of some file systems have nothing to sync, and say so. */
static int sync_descriptor(int descriptor)
{
    return TEMP_FAILURE_RETRY(fsync(descriptor)) && errno != EINVAL && errno != EROFS ? errno : 0;
}

static int open_descriptor(int *descriptor, const char *path, int flags, mode_t mode)
{
    *descriptor = (int)TEMP_FAILURE_RETRY(open(path, flags | O_CLOEXEC, mode));
    return *descriptor < 0 ? errno : 0;
}

/* A folder that may be written to but not listed cannot be opened, and so not synced. */
static int sync_folder(const char *path)
{
    int descriptor, cause = open_descriptor(&descriptor, path, O_RDONLY | O_DIRECTORY, 0);
    if (cause)
        return cause == EACCES ? 0 : cause;
    cause = sync_descriptor(descriptor);
    close(descriptor);
    return cause;
}

typedef struct {
    int descriptor;
    const char *unnamed; /* the descriptor's link in /proc, while the draft has no name */
    const char *path;    /* NULL unless it has one */
    const char *destination;
    const char *folder; /* NULL for a pipe or a device, which is written directly */
} draft;

static void discard(void *data)
{
    draft *unused = data;
    tg_close_descriptor(&unused->descriptor);
    if (unused->path)
        unlink(unused->path);
}

static const char *folder_of(tg_arena *arena, const char *path)
{
    return tg_format(arena, "%.*s.", (int)(basename(path) - path), path);
}

/* Gives the draft a name beside its destination. It is created there, unless it exists unnamed. */
static int name_draft(tg_arena *arena, draft *d, mode_t mode)
{
    static atomic_uint serial;
    int cause = EEXIST;
    while (cause == EEXIST) {
        const char *path = tg_format(arena, "%s.%d-%u.tmp", d->destination, getpid(), serial++);
        if (d->unnamed)
            cause = linkat(AT_FDCWD, d->unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) ? errno : 0;
        else
            cause = open_descriptor(&d->descriptor, path, O_WRONLY | O_CREAT | O_EXCL, mode);
        d->path = cause ? NULL : path;
    }
    return cause;
}

/* A draft without a name goes with a process that is killed. NFS and FAT have no such files. */
static int open_draft(tg_arena *arena, draft *d, mode_t mode)
{
    d->folder = folder_of(arena, d->destination);
    if (!open_descriptor(&d->descriptor, d->folder, O_WRONLY | O_TMPFILE, mode)) {
        d->unnamed = tg_format(arena, "/proc/thread-self/fd/%d", d->descriptor);
        if (!access(d->unnamed, F_OK))
            return 0;
        d->unnamed = NULL;
        tg_close_descriptor(&d->descriptor);
    }
    return name_draft(arena, d, mode);
}

static void write_draft(tg_arena *arena, const tg_file *file, draft *d)
{
    struct stat status;
    bool exists = !stat(file->path, &status), is_special = exists && !S_ISREG(status.st_mode);
    /* What replaces a private file must never be readable by others, even as a draft. */
    mode_t mode = exists ? status.st_mode & ACCESSPERMS : DEFFILEMODE;
    d->descriptor = -1;
    tg_arena_defer(arena, discard, d);
    int cause = is_special ? open_descriptor(&d->descriptor, file->path, O_WRONLY, 0)
                           : open_draft(arena, d, mode);
    if (!cause && exists && !is_special)
        (void)fchmod(d->descriptor, mode); /* gives back what the umask took */
    for (int i = 0; i < file->contents.count && !cause; i++)
        cause = write_fully(d->descriptor, file->contents.at[i]);
    if (!cause)
        cause = sync_descriptor(d->descriptor);
    if (!cause && !d->unnamed) {
        cause = close(d->descriptor) ? errno : 0;
        d->descriptor = -1;
    }
    if (cause)
        tg_fail_to("write", file->path, cause);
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
    const char *folder = resolve(arena, folder_of(arena, path));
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
        int cause = drafts[i].unnamed ? name_draft(arena, &drafts[i], 0) : 0;
        if (cause)
            tg_fail_to("write", files->at[i].path, cause);
    }
    for (int i = 0; i < files->count; i++) {
        if (drafts[i].path && rename(drafts[i].path, drafts[i].destination))
            tg_fail_to("write", files->at[i].path, errno);
        drafts[i].path = NULL;
    }
    for (int i = 0; i < files->count; i++) {
        int cause = drafts[i].folder ? sync_folder(drafts[i].folder) : 0;
        if (cause)
            tg_fail_to("sync the folder of", files->at[i].path, cause);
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
