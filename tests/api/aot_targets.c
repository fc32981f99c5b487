/* Objects for other processors and systems: run under QEMU where it can, and otherwise linked. */
#include "objects.h"

#include <sys/stat.h>

static void shell_with(const char *format, const char *first, const char *second)
{
    char command[512];
    snprintf(command, sizeof command, format, first, second);
    shell(command);
}

/* Prints what the product loses to rounding, which only a fused multiply-add can tell. */
static const char fused_or_not[] =
    "#include \"net.h\"\n"
    "int puts(const char *);\n"
    "static _Alignas(64) char workspace[NET_WORKSPACE_BYTES];\n"
    "int main(void) {\n"
    "    float x = 1 + 0x1p-12f, rounded = 1 + 0x1p-11f, lost;\n"
    "    int code = net_run(&(net_args){&x, &rounded, &lost}, workspace, 0);\n"
    "    puts(code ? net_error(code) : lost ? \"fused\" : \"plain\");\n"
    "}\n";

static const struct {
    const char *cpus, *emulated, *outcome;
} choices[] = {
    {NULL, "qemu64", "plain"},
    {NULL, "SandyBridge", "plain"},
    {NULL, "Haswell", "fused"},
    {NULL, "Haswell,-xsave", "plain"},
    {NULL, "Haswell,-bmi2", "plain"},
    {"x86-64,znver2", "Haswell", "fused"},
    {"x86-64-v2", "Nehalem", "plain"},
    {"x86-64-v2,haswell", "qemu64", "this processor lacks instructions of x86-64-v2"},
    {"sandybridge", "SandyBridge", "plain"},
    {"sandybridge", "Nehalem", "this processor lacks instructions of sandybridge"},
    {"x86-64-v4", "Haswell", "this processor lacks instructions of x86-64-v4"},
};

START_TEST(a_run_takes_the_best_code_that_its_processor_allows)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = tg_input(g, "x", TG_F32, TG_SHAPE(1));
    tg_output(g, "lost", tg_sub(tg_mul(x, x), tg_input(g, "rounded", TG_F32, TG_SHAPE(1))));
    write_object(g, "net.o", &(tg_compile_options){.target = "x86_64", .cpu = choices[_i].cpus});
    write_text("main.c", fused_or_not);
    shell("x86_64-linux-gnu-gcc -static main.c net.o");
    shell_with("test \"$(qemu-x86_64 -cpu %s a.out 2>warnings)\" = '%s'", choices[_i].emulated,
               choices[_i].outcome);
    tg_graph_free(g);
}
END_TEST

static int64_t size_of(const char *path)
{
    struct stat status;
    ck_assert(!stat(path, &status));
    return status.st_size;
}

/* Compares with the interpreter's result, which the test has left in the file `data`. */
static const char checked_run[] =
    "#include \"net.h\"\n"
    "#include <stdio.h>\n"
    "static _Alignas(64) char workspace[NET_WORKSPACE_BYTES];\n"
    "static float data[2][37 * 72], y[37 * 72];\n"
    "int main(void) {\n"
    "    volatile float tiny = 0x1p-130f;\n"
    "    if (!fread(data, sizeof data, 1, stdin)) return 1;\n"
    "    if (net_run(&(net_args){37, data[0], y}, workspace, 0)) return 2;\n"
    "    for (int i = 0; i < 37 * 72; i++)\n"
    "        if (!(__builtin_fabsf(y[i] - data[1][i]) < 1e-5f)) return 3;\n"
    "    return tiny * 0x1p100f == 0;\n"
    "}\n";

START_TEST(every_variant_is_right_on_one_copy_of_the_weights)
{
    enum { ROWS = 37, COUNT = ROWS * WIDTH };
    tg_graph *g = new_network(2);
    tg_program *program = compile_or_fail(g, NULL);
    float *data = random_floats(INT64_C(2) * COUNT);
    float *expected = network_output(tg_program_interpret, program, data, ROWS);
    memcpy(data + COUNT, expected, COUNT * sizeof *data);
    write_bytes("data", data, sizeof *data * 2 * COUNT);
    write_text("main.c", checked_run);

    tg_compile_options options = bounded;
    options.flush_denormals = true;
    options.target = "aarch64";
    write_object(g, "net.o", &options);
    shell("aarch64-linux-gnu-gcc -static main.c net.o && qemu-aarch64 a.out <data");
    options.target = "x86_64";
    write_object(g, "net.o", &options);
    shell("x86_64-linux-gnu-gcc -static main.c net.o && for cpu in qemu64 Haswell; do "
          "qemu-x86_64 -cpu $cpu a.out <data 2>warnings || exit; done");

    options.weights = "all";
    write_object(g, "net.o", &options);
    options.weights = "one";
    options.cpu = "x86-64-v3";
    write_object(g, "net.o", &options);
    ck_assert_int_eq(size_of("all"), size_of("one"));

    free(data);
    free(expected);
    tg_program_free(program);
    tg_graph_free(g);
}
END_TEST

static const struct {
    const char *target, *link;
} systems[] = {
    {"x86_64-linux-gnu", "ld.lld-22 -shared -z defs -z text --fatal-warnings -o linked"},
    {"aarch64-linux-gnu", "ld.lld-22 -shared -z defs -z text --fatal-warnings -o linked"},
    {"x86_64-apple-darwin",
     "ld64.lld-22 -dylib -arch x86_64 -platform_version macos 11 11 -fatal_warnings -o linked"},
    {"arm64-apple-macos14.0",
     "ld64.lld-22 -dylib -arch arm64 -platform_version macos 11 11 -fatal_warnings -o linked"},
    {"x86_64-pc-windows-msvc", "lld-link-22 /dll /noentry /nodefaultlib /wx /out:linked"},
};

/* So many that a run's frame takes several pages. Gives the last. */
static tg_tensor *add_many_inputs(tg_graph *g, tg_shape shape)
{
    tg_tensor *input = NULL;
    for (int i = 0; i < 1100; i++) {
        char name[16];
        snprintf(name, sizeof name, "in%d", i);
        input = tg_input(g, name, TG_F32, shape);
    }
    return input;
}

/* On a baseline CPU, LLVM would turn rounding, remainders and half precision into library calls. */
START_TEST(an_object_links_alone_and_shows_only_its_own_names)
{
    tg_graph *g = new_network(1);
    tg_tensor *x = tg_graph_find_input(g, "x");
    tg_tensor *rounded = tg_add(tg_floor(x), tg_round(tg_cast(tg_cast(x, TG_F16), TG_F32)));
    tg_output(g, "z", tg_pow(tg_fmod(tg_sin(x), rounded), tg_erf(x)));
    add_many_inputs(g, TG_SHAPE(1));
    tg_compile_options options = bounded;
    options.target = systems[_i].target;
    options.flush_denormals = true;
    write_object(g, "net.o", &options);

    write_text("expected", "net_error\nnet_run\nnet_workspace_bytes\n");
    shell("llvm-nm-19 -jg net.o | sed 's/^_//' | diff expected -");
    shell("! llvm-objdump-19 -h net.o | grep -iE 'init|ctor|crt'");
    shell_with("%s %s", systems[_i].link, "net.o");
    tg_graph_free(g);
}
END_TEST

/* A DLL with no imports or relocations whose file is laid out as its memory needs no loader. */
static const char windows_caller[] =
    "#include \"net.h\"\n"
    "#include <stdlib.h>\n"
    "#include <sys/mman.h>\n"
    "#include <unistd.h>\n"
    "#define WINDOWS __attribute__((ms_abi))\n"
    "static _Alignas(64) char workspace[NET_WORKSPACE_BYTES];\n"
    "int main(void) {\n"
    "    int all = PROT_READ | PROT_WRITE | PROT_EXEC;\n"
    "    char *image = mmap(NULL, 1 << 24, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);\n"
    "    if (read(0, image, 1 << 24) <= 0) return 1;\n"
    "    char *header = image + *(uint32_t *)(image + 0x3c);\n"
    "    WINDOWS int (*run)(void *, void *, void *) = (void *)(image + *(uint32_t *)(header + "
    "40));\n"
    "    enum { COUNT = sizeof(net_args) / sizeof(void *) - 1 };\n"
    "    static float x[COUNT][2], y[2];\n"
    "    void *args[COUNT + 1] = {[COUNT] = y};\n"
    "    for (int i = 0; i < COUNT; i++) x[i][1] = i, args[i] = x[i];\n"
    "    return run(args, workspace, NULL) || y[0] != 3 || y[1] != 5 + 2 * (COUNT - 1);\n"
    "}\n";

START_TEST(windows_code_runs_by_its_calling_convention)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *last = add_many_inputs(g, TG_SHAPE(2));
    tg_tensor *shift = tg_constant(g, TG_F32, TG_SHAPE(2), (float[]){3, 5});
    tg_output(g, "y", tg_add(tg_mul_scalar(last, 2), shift));
    write_object(g, "net.obj",
                 &(tg_compile_options){.target = "x86_64-pc-windows", .flush_denormals = true});
    write_text("main.c", windows_caller);
    shell("llvm-objdump-19 -dr net.obj | grep -q 'REL32.*probe_stack' && "
          "lld-link-22 /dll /entry:net_run /nodefaultlib /filealign:4096 /merge:.pdata=.rdata "
          "/out:net.dll net.obj && "
          "x86_64-linux-gnu-gcc -static main.c && "
          "qemu-x86_64 a.out <net.dll");
    tg_graph_free(g);
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_loop_test(tests, a_run_takes_the_best_code_that_its_processor_allows, 0,
                        sizeof choices / sizeof *choices);
    tcase_add_test(tests, windows_code_runs_by_its_calling_convention);
    tcase_add_test(tests, every_variant_is_right_on_one_copy_of_the_weights);
    tcase_add_loop_test(tests, an_object_links_alone_and_shows_only_its_own_names, 0,
                        sizeof systems / sizeof *systems);
}
