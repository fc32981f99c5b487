/* Streams a WAV file through effect.tg a block at a time, as a plug-in would: with static memory,
 * one thread, and a state for each channel. */
#include "effect.h"

#include <sndfile.h>
#include <stdio.h>
#include <sys/stat.h>

enum { BLOCK = 256, MOST_CHANNELS = 8 };

static _Alignas(64) char workspace[EFFECT_WORKSPACE_BYTES];
static _Alignas(64) effect_state states[MOST_CHANNELS];

static int process(float *frames, int64_t count, int channels)
{
    static const float drive = 4, feedback = 0.4F;
    float dry[BLOCK], wet[BLOCK];
    effect_args args = {
        .samples = count, .dry = dry, .drive = &drive, .feedback = &feedback, .wet = wet};
    for (int channel = 0; channel < channels; channel++) {
        for (int64_t i = 0; i < count; i++)
            dry[i] = frames[i * channels + channel];
        args.state = &states[channel];
        int code = effect_run(&args, workspace, NULL);
        if (code)
            return code;
        for (int64_t i = 0; i < count; i++)
            frames[i * channels + channel] = wet[i];
    }
    return 0;
}

/* Gives the cause of a failure, or NULL. */
static const char *stream(SNDFILE *in, SNDFILE *out, int channels)
{
    for (int channel = 0; channel < channels; channel++)
        effect_reset(&states[channel]);
    float frames[BLOCK * MOST_CHANNELS];
    for (sf_count_t count; (count = sf_readf_float(in, frames, BLOCK)) > 0;) {
        int code = process(frames, count, channels);
        if (code)
            return effect_error(code);
        if (sf_writef_float(out, frames, count) != count)
            return sf_strerror(out);
    }
    return sf_error(in) ? sf_strerror(in) : NULL;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat x, y;
    return !stat(a, &x) && !stat(b, &y) && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static int fail(const char *path, const char *cause)
{
    fprintf(stderr, "audio: %s: %s\n", path, cause);
    return 1;
}

static int write_processed(SNDFILE *in, SF_INFO format, const char *path)
{
    SNDFILE *out = sf_open(path, SFM_WRITE, &format);
    if (!out)
        return fail(path, sf_strerror(NULL));
    const char *cause = stream(in, out, format.channels);
    int status = cause ? fail(path, cause) : 0;
    sf_close(out);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 3 || is_same_file(argv[1], argv[2])) {
        fputs("usage: audio IN.wav OTHER.wav\n", stderr);
        return 2;
    }
    SF_INFO format = {0};
    SNDFILE *in = sf_open(argv[1], SFM_READ, &format);
    if (!in)
        return fail(argv[1], sf_strerror(NULL));
    int status = format.channels > MOST_CHANNELS ? fail(argv[1], "it has more than 8 channels")
                                                 : write_processed(in, format, argv[2]);
    sf_close(in);
    return status;
}
