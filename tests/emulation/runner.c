/* Runs net.o on the image that is open as standard input. It has no C library, which keeps linking
 * quick and shows that an object needs little of one. */
#include "image.h"

#include <stddef.h>

typedef struct {
    void (*parallel_for)(void *pool, int tasks, void (*task)(void *data, int index), void *data);
    void *pool;
    int count;
} threads;

size_t net_workspace_bytes(const void *args, int thread_count);
int net_run(const void *args, void *workspace, const threads *hook);
const char *net_error(int code);

#if defined(__x86_64__)
enum { CALL_MMAP = 9, CALL_EXIT = 60 };
#define ENTRY __attribute__((force_align_arg_pointer))

static void *system_call(long number, long a, long b, long c, long d, long e)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
    void *result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}
#else
enum { CALL_MMAP = 222, CALL_EXIT = 93 };
#define ENTRY

static void *system_call(long number, long a, long b, long c, long d, long e)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = 0;
    register void *result __asm__("x0");
    __asm__ volatile("svc 0"
                     : "=r"(result)
                     : "r"(x8), "r"(x0), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return result;
}
#endif

enum { READ_WRITE = 3, SHARED = 0x01, PRIVATE_ANONYMOUS = 0x22, THREAD_COUNT = 3 };

/* The one function of the C library that kernels call. */
void *memcpy(void *to, const void *from, size_t size);

void *memcpy(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

static void run_in_reverse(void *pool, int tasks, void (*task)(void *, int), void *data)
{
    (void)pool;
    while (tasks--)
        task(data, tasks);
}

ENTRY void start(void); /* NOLINT(misc-use-internal-linkage): the linker's entry point */

ENTRY void start(void)
{
    image *run = system_call(CALL_MMAP, 0, MOST_IMAGE_BYTES, READ_WRITE, SHARED, 0);
    for (int64_t i = run->dimension_count; i < run->word_count; i++)
        run->words[i] += (uintptr_t)run;

    size_t bytes = net_workspace_bytes(run->words, THREAD_COUNT);
    char *workspace = system_call(CALL_MMAP, 0, (long)bytes, READ_WRITE, PRIVATE_ANONYMOUS, -1);
    for (size_t i = 0; i < bytes; i++)
        workspace[i] = -1;

    int code = net_run(run->words, workspace, &(threads){run_in_reverse, NULL, THREAD_COUNT});
    const char *error = code ? net_error(code) : "";
    for (size_t i = 0; error[i] && i + 1 < sizeof run->error; i++)
        run->error[i] = error[i];
    system_call(CALL_EXIT, 0, 0, 0, 0, 0);
}
