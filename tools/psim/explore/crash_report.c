#include "tools/psim/explore/crash_report.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static const int FATAL_SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

static struct sigaction handlers_before[COUNT_OF(FATAL_SIGNALS)];
static const struct document *volatile running;

static bool say(const char *text)
{
    return write(STDERR_FILENO, text, strlen(text)) >= 0 && write(STDERR_FILENO, "\n", 1) >= 0;
}

static void speak(int number)
{
    const struct document *document = running;
    for (size_t i = 0; i < COUNT_OF(FATAL_SIGNALS); i++)
        sigaction(FATAL_SIGNALS[i], &handlers_before[i], NULL);
    bool is_heard = document && say("# psim crashed while it ran this scenario:");
    for (size_t i = 0; is_heard && i < document->lines.count; i++)
        is_heard = say(document->lines.items[i]);
    raise(number);
}

void crash_report_install(void)
{
    const struct sigaction action = {.sa_handler = speak};
    for (size_t i = 0; i < COUNT_OF(FATAL_SIGNALS); i++)
        sigaction(FATAL_SIGNALS[i], &action, &handlers_before[i]);
}

void crash_report_set(const struct document *document)
{
    running = document;
}
