#include "sim/run/crash_report.h"
#include "src/base/fatal.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static const int FATAL_SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

static struct sigaction handlers_before[COUNT_OF(FATAL_SIGNALS)];
static const struct document *volatile running;
static volatile sig_atomic_t is_installed, has_plugins, has_progressed;

static bool say(const char *text)
{
    return write(STDERR_FILENO, text, strlen(text)) >= 0 && write(STDERR_FILENO, "\n", 1) >= 0;
}

static void say_scenario(const struct document *document, const char *heading)
{
    bool is_heard = document && say(heading);
    for (size_t i = 0; is_heard && i < document->lines.count; i++)
        is_heard = say(document->lines.items[i]);
}

static void speak(int number)
{
    for (size_t i = 0; i < COUNT_OF(FATAL_SIGNALS); i++)
        sigaction(FATAL_SIGNALS[i], &handlers_before[i], NULL);
    say_scenario(running, "# psim crashed while it ran this scenario:");
    raise(number);
}

static void on_alarm(int number)
{
    (void)number;
    if (running && !has_progressed) {
        say_scenario(running,
                     "# psim was to stop, but a plugin has not returned in this scenario:");
        _exit(EXIT_ENVIRONMENT);
    }
    has_progressed = false;
    alarm(STUCK_SECONDS);
}

void crash_report_install(bool is_for_plugins)
{
    has_plugins |= is_for_plugins;
    if (is_installed) return;
    is_installed = true;
    const struct sigaction action = {.sa_handler = speak};
    for (size_t i = 0; i < COUNT_OF(FATAL_SIGNALS); i++)
        sigaction(FATAL_SIGNALS[i], &action, &handlers_before[i]);
}

void crash_report_set(const struct document *document)
{
    has_progressed = true;
    running = document;
}

void crash_report_note_progress(void)
{
    has_progressed = true;
}

void crash_report_watch(unsigned seconds)
{
    if (!has_plugins) return;
    has_progressed = true;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    alarm(MAX(1, seconds));
}
