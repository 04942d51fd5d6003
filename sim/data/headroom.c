#include "sim/data/headroom.h"

#include <math.h>
#include <string.h>
#include <sys/resource.h>

/* Less is not worth the look, which costs as much as a small run. */
static const double UNCHECKED_BYTES = 16e6;

/* The number after `key` at the start of a line of the file, or `fallback`. */
static double read_figure(const char *folder, const char *name, const char *key, double fallback)
{
    char *path = text_format("%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file) return fallback;
    double figure = fallback;
    for (char line[256]; fgets(line, sizeof line, file);) {
        if (strncmp(line, key, strlen(key)) != 0) continue;
        char *end = NULL;
        const double read = strtod(line + strlen(key), &end);
        if (end > line + strlen(key)) figure = strstr(end, "kB") ? read * 1024 : read;
        break;
    }
    fclose(file);
    return figure;
}

static void tighten(struct headroom *headroom, double bytes, const char *limit)
{
    if (bytes < headroom->bytes) *headroom = (struct headroom){MAX(bytes, 0), limit};
}

static double resource_limit(unsigned resource)
{
    struct rlimit limit;
    const bool is_set = getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return is_set ? (double)limit.rlim_cur : HUGE_VAL;
}

/* Every group from ours up to the top may have a limit. Cached files give way, so only anonymous
 * memory counts as used. */
static double cgroup_room(const char *root, const char *group, bool is_version_2)
{
    char *folder = text_format("%s/sys/fs/cgroup%s", root, is_version_2 ? "" : "/memory");
    const size_t top = strlen(folder);
    char *path = text_format("%s%s", folder, group);
    double room = HUGE_VAL;
    for (char *end = path + strlen(path); end && end >= path + top; end = strrchr(path, '/')) {
        *end = '\0';
        const double limit =
            read_figure(path, is_version_2 ? "memory.max" : "memory.limit_in_bytes", "", HUGE_VAL);
        const double used =
            read_figure(path, "memory.stat", is_version_2 ? "anon " : "total_rss ", 0);
        room = MIN(room, limit - used);
    }
    free(path);
    free(folder);
    return room;
}

static double cgroups_room(const char *root)
{
    char *path = text_format("%s/proc/self/cgroup", root);
    FILE *file = fopen(path, "re");
    free(path);
    double room = HUGE_VAL;
    for (char line[4096]; file && fgets(line, sizeof line, file);) {
        const bool is_version_2 = strncmp(line, "0::", 3) == 0;
        char *group = strchr(line, '/');
        if (group && (is_version_2 || strstr(line, ":memory:")))
            room = fmin(room, cgroup_room(root, text_trim(group), is_version_2));
    }
    if (file) fclose(file);
    return room;
}

struct headroom headroom_measure(const char *root)
{
    const char *local_ranks = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    const double sharers = local_ranks ? fmax(1, strtod(local_ranks, NULL)) : 1;
    struct headroom headroom = {HUGE_VAL, "nothing"};
    tighten(&headroom,
            resource_limit(RLIMIT_AS) - read_figure(root, "proc/self/status", "VmSize:", 0),
            "the address-space limit (ulimit -v)");
    tighten(&headroom,
            resource_limit(RLIMIT_DATA) - read_figure(root, "proc/self/status", "VmData:", 0),
            "the data limit (ulimit -d)");
    tighten(&headroom, cgroups_room(root) / sharers,
            sharers > 1 ? "this rank's share of the cgroup's memory limit"
                        : "the cgroup's memory limit");
    const double machine = read_figure(root, "proc/meminfo", "MemAvailable:", HUGE_VAL) +
                           read_figure(root, "proc/meminfo", "SwapFree:", 0);
    tighten(&headroom, machine / sharers,
            sharers > 1 ? "this rank's share of the machine's memory limit"
                        : "the machine's memory limit");
    return headroom;
}

static struct label label_bytes(double bytes)
{
    static const char *const units[] = {"MB", "GB", "TB", "PB"};
    double amount = bytes / 1e6;
    size_t unit = 0;
    for (; amount >= 999.5 && unit + 1 < COUNT_OF(units); unit++) amount /= 1000;
    struct label label;
    snprintf(label.text, sizeof label.text, "%.3g %s", amount, units[unit]);
    return label;
}

bool headroom_allows(double bytes, struct problems *problems, struct place place,
                     const char *format, ...)
{
    if (bytes < UNCHECKED_BYTES) return true;
    const struct headroom headroom = headroom_measure("");
    if (bytes <= headroom.bytes) return true;
    struct text subject = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&subject, format, arguments);
    va_end(arguments);
    problems_environment(problems, place, "%s need about %s of memory, but %s leaves %s",
                         subject.items, label_bytes(bytes).text, headroom.limit,
                         label_bytes(headroom.bytes).text);
    free(subject.items);
    return false;
}
