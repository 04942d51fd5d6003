#include "sim/data/timings.h"

#include "sim/data/headroom.h"
#include "sim/scenario/quantity.h"

#include <string.h>
#include <time.h>

const char *const STEP_NAMES[] = {"trainer/global_step",
                                  "train/global_step",
                                  "global_step",
                                  "step",
                                  "iteration",
                                  "iter",
                                  "_step",
                                  NULL};

const char *const RANK_NAMES[] = {"global_rank", "world_rank", "rank",
                                  "rank_id",     "worker_id",  NULL};

bool timings_add(struct timings *timings, struct timing timing, const char *worker)
{
    const struct place place = {timings->part->path, timing.line};
    /* The list doubles, and the trace is made from it. */
    if (timings->list.count == timings->list.capacity &&
        !headroom_allows((double)timings->list.count * (sizeof timing + 2 * sizeof(int64_t)),
                         timings->problems, place, "on top of those before, the next times"))
        return false;
    timing.part = timings->part_number;
    timing.worker =
        vocabulary_add(&timings->workers, worker ? worker : label_count(timing.part).text);
    VECTOR_PUSH(timings->list, timing);
    if (timing.worker < NODES_MAX) return true;
    problems_error(timings->problems, place, "a trace is limited to 4,000,000 workers");
    return false;
}

void timings_describe(struct timings *timings, const char *name, char *origin)
{
    if (timings->name) {
        free(origin);
        return;
    }
    timings->name = text_copy(name);
    timings->origin = origin;
}

int64_t timings_unit_in_name(const char *name)
{
    char *copy = text_copy(name);
    size_t end = strlen(copy);
    while (end > 0 && strchr(")] :=", copy[end - 1])) copy[--end] = '\0';
    while (end > 0 && !strchr("_-.([/ ", copy[end - 1])) end--;
    const int64_t unit_ns = time_unit_ns(copy + end);
    free(copy);
    return unit_ns;
}

bool timings_parse_date(const char *text, double *seconds)
{
    struct tm time = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &time);
    if (!rest || (*rest != ' ' && *rest != 'T')) return false;
    rest = strptime(rest + 1, "%H:%M:%S", &time);
    if (!rest) return false;
    double fraction = 0;
    if (*rest == '.' || *rest == ',')
        for (double unit = 10; *++rest >= '0' && *rest <= '9'; unit *= 10)
            fraction += (*rest - '0') / unit;
    struct tm zone = {0};
    if (*rest && !text_equal(rest, " UTC") && (!(rest = strptime(rest, "%z", &zone)) || *rest))
        return false;
    *seconds = (double)(timegm(&time) - zone.tm_gmtoff) + fraction;
    return true;
}
