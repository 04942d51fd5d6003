#include "tools/psim/cli/interrupt.h"

#include "sim/run/crash_report.h"
#include "sim/system/clock.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static _Atomic int64_t first_signal_ns = NEVER;

/* timeout(1) and batch systems send a signal twice at once, which is not yet impatience. */
static void on_signal(int number)
{
    const int64_t now_ns = monotonic_ns();
    if (first_signal_ns == NEVER) {
        first_signal_ns = now_ns;
        crash_report_watch(0);
    }
    if (now_ns - first_signal_ns <= SECOND) return;
    signal(number, SIG_DFL);
    raise(number);
}

void interrupt_catch(void)
{
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool interrupt_should_stop(void *unused)
{
    (void)unused;
    crash_report_note_progress();
    return first_signal_ns != NEVER;
}
