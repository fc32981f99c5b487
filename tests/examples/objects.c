/* The examples that link an object, each through the build system that it shows. */
#include "folder.h"

#include <math.h>
#include <sndfile.h>

START_TEST(cmake_builds_the_classifier)
{
    shell("meson install -C '" BUILD_FOLDER "' --no-rebuild --quiet --destdir \"$PWD/root\"");
    shell("cmake -G Ninja -S '" SOURCE_FOLDER "/examples/classify' -B out "
          "-Dtgraph_DIR=\"$(find \"$PWD/root\" -path '*/cmake/tgraph')\" -DMODEL='" SOURCE_FOLDER
          "/tests/examples/classifier.tg' >log && "
          "cmake --build out >log");
    shell("printf 'P6 2 1 255 \\0\\377\\0\\0\\377\\0' >green.ppm && "
          "out/classify green.ppm | head -1 | grep -q '^class   1  *9'");
    shell("! out/classify log 2>error && grep -q '^classify: log: ' error");
}
END_TEST

enum { FRAMES = 30001, CHANNELS = 2, DELAY = 12000 };

static float dry[FRAMES][CHANNELS], wet[FRAMES][CHANNELS];

static double largest_error(int channel)
{
    static const double taps[] = {1 / 32.0, 4 / 32.0, 6 / 32.0, 4 / 32.0, 1 / 32.0};
    static double expected[FRAMES];
    double largest = 0;
    for (int i = 0; i < FRAMES; i++) {
        expected[i] = i < DELAY ? 0 : 0.4 * expected[i - DELAY];
        for (int tap = 0; tap < 5 && tap <= i; tap++)
            expected[i] += taps[tap] * tanh(4.0 * dry[i - tap][channel]);
        double error = fabs(wet[i][channel] - expected[i]);
        largest = error <= largest ? largest : isnan(error) ? INFINITY : error;
    }
    return largest;
}

START_TEST(the_audio_effect_carries_each_channel_across_blocks)
{
    for (int i = 0; i < FRAMES; i++)
        for (int channel = 0; channel < CHANNELS; channel++)
            dry[i][channel] = (float)random_real(-1, 1);
    SF_INFO format = {0, 48000, CHANNELS, SF_FORMAT_WAV | SF_FORMAT_FLOAT};
    SNDFILE *file = sf_open("dry.wav", SFM_WRITE, &format);
    ck_assert(sf_writef_float(file, dry[0], FRAMES) == FRAMES && !sf_close(file));

    shell("'" BUILD_FOLDER "/examples/audio/audio' dry.wav wet.wav");
    file = sf_open("wet.wav", SFM_READ, &format);
    ck_assert(sf_readf_float(file, wet[0], FRAMES) == FRAMES && !sf_close(file));
    for (int channel = 0; channel < CHANNELS; channel++)
        ck_assert_double_le(largest_error(channel), 1e-6);
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_test(tests, cmake_builds_the_classifier);
    tcase_add_test(tests, the_audio_effect_carries_each_channel_across_blocks);
}
