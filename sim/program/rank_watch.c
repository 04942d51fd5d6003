#include "sim/program/rank_watch.h"

#include "sim/system/clock.h"

#include <ctype.h>
#include <dirent.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { LOOK_EVERY_MS = 250 };
/* Threads that poll use a little. */
enum { IDLE_SHARE = 10 };
/* Counted from the state, which follows the name in /proc/PID/stat. */
enum { FIELD_GROUP = 2, FIELD_FIRST_TIME = 11, FIELD_LAST_TIME = 14 };

struct group_usage {
    int64_t cpu_ns;
    bool is_held_up; /* One waits for a core or a disk. */
};

static void add_process(struct group_usage *usage, const char *pid, pid_t group)
{
    char text[1024];
    snprintf(text, sizeof text, "/proc/%s/stat", pid);
    FILE *file = fopen(text, "re");
    char *at = file && fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
    if (file) fclose(file);
    if (!at || strlen(at) < 3) return;
    const char state = at[2];
    at += 3;
    int64_t ticks = 0;
    for (int field = 1; field <= FIELD_LAST_TIME; field++) {
        const int64_t value = strtoll(at, &at, 10);
        if (field == FIELD_GROUP && value != group) return;
        ticks += field >= FIELD_FIRST_TIME ? value : 0;
    }
    usage->cpu_ns += ticks * (SECOND / sysconf(_SC_CLK_TCK));
    usage->is_held_up |= state == 'R' || state == 'D';
}

static struct group_usage measure(pid_t group)
{
    struct group_usage usage = {0};
    DIR *processes = opendir("/proc");
    if (!processes) return usage;
    for (const struct dirent *entry; (entry = readdir(processes));)
        if (isdigit((unsigned char)entry->d_name[0])) add_process(&usage, entry->d_name, group);
    closedir(processes);
    return usage;
}

enum rank_state rank_watch(struct rank_process process, const struct watch_limits *limits)
{
    struct pollfd channel = {process.socket, POLLIN, 0};
    int64_t looked_ns = monotonic_ns();
    int64_t cpu_ns = -1;
    int64_t idle_ns = 0;
    int64_t busy_ns = 0;
    while (poll(&channel, 1, LOOK_EVERY_MS) <= 0) {
        if (limits->should_stop && limits->should_stop(limits->stop_context))
            return RANK_INTERRUPTED;
        const struct group_usage usage = measure(process.pid);
        /* More has passed if psim itself was stopped, which says nothing of the rank. */
        const int64_t passed_ns = MIN(monotonic_ns() - looked_ns, SECOND);
        const int64_t used_ns = cpu_ns < 0 ? 0 : MAX(0, usage.cpu_ns - cpu_ns);
        looked_ns = monotonic_ns();
        cpu_ns = usage.cpu_ns;
        busy_ns += used_ns;
        if (used_ns > passed_ns / IDLE_SHARE)
            idle_ns = 0;
        else if (!usage.is_held_up)
            idle_ns += passed_ns;
        if (idle_ns >= limits->blocked_ns) return RANK_BLOCKED;
        if (busy_ns >= limits->spinning_ns) return RANK_SPINNING;
    }
    return RANK_SPEAKS;
}
