/* One line on a terminal that says what a tool is doing. */
#include "cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static const char *shown_activity;
static int shown_percent;

void show_progress(void *context, const char *activity, int done, int total)
{
    (void)context;
    int percent = total > 1 ? (int)(100.0 * done / total) : -1;
    if (activity == shown_activity && percent == shown_percent)
        return;
    const char *terminal = getenv("TERM");
    if (!isatty(STDERR_FILENO) || !terminal || strcmp(terminal, "dumb") == 0)
        return;
    shown_activity = activity;
    shown_percent = percent;
    if (percent < 0)
        fprintf(stderr, ERASE_LINE "%s...", activity);
    else
        fprintf(stderr, ERASE_LINE "%s: %d%%", activity, percent);
}

void erase_progress(void)
{
    if (shown_activity)
        fputs(ERASE_LINE, stderr);
    shown_activity = NULL;
}
