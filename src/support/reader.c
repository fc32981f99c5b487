#include "support/reader.h"

#include "support/file.h"
#include "support/numbers.h"
#include "tgraph/threads.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static void open_descriptor(tg_arena *arena, tg_reader *file, const char *path)
{
    file->descriptor = (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC));
    if (file->descriptor < 0)
        tg_fail_to("read", file->path, errno);
    tg_arena_defer(arena, tg_close_descriptor, &file->descriptor);
}

static void read_stream(tg_reader *file)
{
    size_t capacity = 4096;
    char *bytes = tg_alloc(file->arena, capacity, 1);
    for (;;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(read(file->descriptor, bytes + file->size, capacity - file->size));
        if (count < 0)
            tg_fail_to("read", file->path, errno);
        if (count == 0)
            break;
        file->size += (size_t)count;
        if (file->size == capacity) {
            capacity *= 2;
            bytes = memcpy(tg_alloc(file->arena, capacity, 1), bytes, file->size);
        }
    }
    file->contents = bytes;
    tg_close_descriptor(&file->descriptor);
}

tg_reader *tg_reader_open(tg_arena *arena, const char *path)
{
    tg_reader *file = TG_NEW(arena, tg_reader, 1);
    *file = (tg_reader){arena, tg_format(arena, "%s", path)};
    open_descriptor(arena, file, path);
    if (fstat(file->descriptor, &file->status))
        tg_fail_to("read", path, errno);
    if (S_ISCHR(file->status.st_mode))
        tg_fail(TG_ERR_IO, "cannot read %s: it is a device", path);
    if (S_ISREG(file->status.st_mode) && file->status.st_size > 0)
        file->size = (size_t)file->status.st_size;
    else
        read_stream(file);
    return file;
}

/* The lowest free descriptor is always the next, so a high one tells that most are in use. */
void tg_reader_spare_descriptor(tg_reader *file)
{
    struct rlimit limit;
    if (file->descriptor < 0 || getrlimit(RLIMIT_NOFILE, &limit) ||
        (rlim_t)file->descriptor < limit.rlim_cur / 2)
        return;
    char *absolute = realpath(file->path, NULL);
    if (!absolute)
        tg_fail_to("read", file->path, errno);
    tg_arena_defer(file->arena, free, absolute);
    file->spared = absolute;
    tg_close_descriptor(&file->descriptor);
}

[[noreturn]] static void fail_as_changed(const tg_reader *file)
{
    tg_fail(TG_ERR_IO, "cannot read %s: it has changed since it was opened", file->path);
}

/* Not the time of the last change of status, which a rename or a new link moves too. */
static void check_version(const tg_reader *file)
{
    const struct stat *then = &file->status;
    struct stat now;
    if (fstat(file->descriptor, &now))
        tg_fail_to("read", file->path, errno);
    if (now.st_dev != then->st_dev || now.st_ino != then->st_ino || now.st_size != then->st_size ||
        now.st_mtim.tv_sec != then->st_mtim.tv_sec || now.st_mtim.tv_nsec != then->st_mtim.tv_nsec)
        fail_as_changed(file);
}

/* Clearing fresh pages and copying into them keeps a core busy, so a large range is read by
 * several, a huge page at a time. */
enum { PIECE_BYTES = 2 << 20, MOST_THREADS = 8, CUT_SHORT = -1 };

typedef struct {
    tg_reader file;
    size_t offset;
    char *bytes;
    size_t size;
    atomic_int cause; /* of a failure: an errno, or CUT_SHORT */
} transfer;

static void read_piece(void *data, int piece)
{
    transfer *job = data;
    int64_t done = (int64_t)piece * PIECE_BYTES;
    int64_t end = tg_lesser(done + PIECE_BYTES, (int64_t)job->size);
    while (done < end && !job->cause) {
        ssize_t count = TEMP_FAILURE_RETRY(pread(job->file.descriptor, job->bytes + done,
                                                 (size_t)(end - done), (off_t)job->offset + done));
        if (count <= 0)
            job->cause = count ? errno : CUT_SHORT;
        done += count;
    }
}

/* The pool is a temporary one, since a host with threads of its own wants no others left behind. */
static void read_pieces(transfer *job)
{
    int pieces = (int)tg_ceil_div((int64_t)job->size, PIECE_BYTES);
    int useful = (int)tg_lesser((int64_t)job->size / PIECE_BYTES, MOST_THREADS);
    tg_threads *threads =
        useful > 1 ? tg_threads_new((int)tg_lesser(useful, tg_core_count())) : NULL;
    if (threads)
        threads->parallel_for(threads->pool, pieces, read_piece, job);
    for (int piece = 0; !threads && piece < pieces; piece++)
        read_piece(job, piece);
    tg_threads_free(threads);
}

/* A write stamps the file before it changes any byte, so the check comes last. */
static void read_range(transfer *job)
{
    read_pieces(job);
    if (job->cause == CUT_SHORT)
        fail_as_changed(&job->file);
    if (job->cause)
        tg_fail_to("read", job->file.path, job->cause);
    check_version(&job->file);
}

static void reopen_and_read(tg_arena *scratch, void *data)
{
    transfer *job = data;
    open_descriptor(scratch, &job->file, job->file.spared);
    read_range(job);
}

void tg_reader_read(const tg_reader *file, size_t offset, void *bytes, size_t size)
{
    assert(offset <= file->size && size <= file->size - offset);
    transfer job = {*file, offset, bytes, size};
    if (file->spared)
        tg_with_scratch(reopen_and_read, &job);
    else if (!file->contents)
        read_range(&job);
    else if (size)
        memcpy(bytes, file->contents + offset, size);
}

void tg_reader_check(const tg_reader *file)
{
    tg_reader_read(file, 0, NULL, 0);
}

/* Mapping */

typedef struct {
    void *at;
    size_t size;
    tg_blob *whole; /* NULL for the mapping itself */
} pages;

/* A part takes no memory once it is released, though others keep the file mapped. */
static void release_pages(void *owner)
{
    pages *range = owner;
    size_t lead = (uintptr_t)range->at % (size_t)sysconf(_SC_PAGESIZE);
    if (range->whole)
        (void)madvise((char *)range->at - lead, lead + range->size, MADV_DONTNEED);
    else if (range->at)
        munmap(range->at, range->size);
    tg_blob_release(range->whole);
    free(range);
}

static tg_blob *new_pages(tg_arena *owner, void *at, size_t size, tg_blob *whole)
{
    pages *range = malloc(sizeof *range);
    if (!range)
        tg_fail(TG_ERR_MEMORY, "out of memory");
    *range = (pages){at, size, whole ? tg_blob_retain(whole) : NULL};
    return tg_blob_defer(owner, tg_blob_wrap(at, size, release_pages, range));
}

void tg_reader_map(tg_reader *file)
{
    if (file->contents)
        return;
    tg_blob *mapping = new_pages(file->arena, NULL, file->size, NULL);
    void *at = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
    if (at == MAP_FAILED)
        tg_fail_to("read", file->path, errno);
    ((pages *)mapping->owner)->at = at;
    file->mapping = mapping;
    file->contents = at;
    tg_close_descriptor(&file->descriptor);
}

tg_blob *tg_reader_blob(tg_arena *owner, const tg_reader *file, size_t offset, size_t size)
{
    if (file->mapping)
        return new_pages(owner, (char *)file->contents + offset, size, file->mapping);
    tg_blob *blob = tg_blob_defer(owner, tg_blob_new(size));
    tg_reader_read(file, offset, blob->bytes, size);
    return blob;
}
