#include "tools/psim/cli/progress.h"

#include "sim/system/clock.h"
#include "sim/text/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SILENCE_NS (2 * SECOND)
#define REDRAW_NS (200 * MILLISECOND)
#define LONGEST_GAP_NS (60 * SECOND)

struct progress progress_start(const char *unit, uint64_t total, bool is_shown)
{
    const char *terminal = getenv("TERM");
    return (struct progress){.unit = unit,
                             .total = total,
                             .limit_ns = NEVER,
                             .started_ns = monotonic_ns(),
                             .due_ns = is_shown ? SILENCE_NS : NEVER,
                             .is_terminal = isatty(STDERR_FILENO) && terminal &&
                                            strcmp(terminal, "dumb") != 0};
}

int64_t progress_elapsed_ns(const struct progress *progress)
{
    return monotonic_ns() - progress->started_ns;
}

/* NEVER if there is nothing to go by. */
static int64_t time_left_ns(const struct progress *progress, uint64_t done, int64_t elapsed_ns)
{
    const int64_t allowed_ns =
        progress->limit_ns == NEVER ? NEVER : MAX(0, progress->limit_ns - elapsed_ns);
    if (done == 0 || done >= progress->total) return allowed_ns;
    const int64_t needed_ns =
        time_from_double((double)elapsed_ns * (double)(progress->total - done) / (double)done);
    return MIN(needed_ns, allowed_ns);
}

static void add_rough_duration(struct text *line, int64_t ns)
{
    const int64_t seconds = ns / SECOND + 1;
    if (seconds < 120)
        text_add(line, "%" PRId64 "s", seconds);
    else if (seconds < 7200)
        text_add(line, "%" PRId64 "min", (seconds + 30) / 60);
    else
        text_add(line, "%.1fh", (double)seconds / 3600);
}

void progress_update(struct progress *progress, uint64_t done)
{
    if (progress->due_ns == NEVER) return;
    const int64_t elapsed_ns = progress_elapsed_ns(progress);
    if (elapsed_ns < progress->due_ns) return;
    progress->due_ns =
        elapsed_ns + (progress->is_terminal ? REDRAW_NS : MIN(elapsed_ns, LONGEST_GAP_NS));

    struct text line = {0};
    text_add(&line, "psim: %" PRIu64, done);
    if (done <= progress->total && progress->total > 0)
        text_add(&line, " of %" PRIu64 " %s (%d%%)", progress->total, progress->unit,
                 (int)(100 * (double)done / (double)progress->total));
    else
        text_add(&line, " %s", progress->unit);
    const int64_t left_ns = time_left_ns(progress, done, elapsed_ns);
    if (left_ns != NEVER) {
        text_add(&line, ", about ");
        add_rough_duration(&line, left_ns);
        text_add(&line, " left");
    }
    fprintf(stderr, progress->is_terminal ? "\r%s\033[K" : "%s\n", line.items);
    progress->is_on_screen = progress->is_terminal;
    free(line.items);
}

void progress_clear(struct progress *progress)
{
    if (progress->is_on_screen) fputs("\r\033[K", stderr);
    progress->is_on_screen = false;
}
