/* Profiler traces of PyTorch and Paddle. Hosts' clocks differ and few traces say which group a
 * collective is in, so each step is reduced to how long the rank was busy outside collectives: the
 * others wait inside them for a straggler. */
#include "sim/evidence/evidence_readers.h"

#include "src/base/duration.h"

enum event_role { EVENT_OTHER, EVENT_STEP, EVENT_HOST_WAIT, EVENT_DEVICE_WAIT, EVENT_ROLES };

struct traced_span {
    int64_t from_ns, to_ns;
    int64_t number; /* Of a step. */
};

struct traced_spans {
    struct traced_span *items;
    size_t count, capacity;
};

static struct datum events_of(struct datum top)
{
    return top.type == DATUM_LIST ? top : DATUM_GET(top, "traceEvents");
}

bool datum_is_trace(struct datum top)
{
    return top.type == DATUM_LIST ? DATUM_GET(datum_item(top, 0), "ph").type == DATUM_STRING
                                  : events_of(top).type == DATUM_LIST;
}

static bool starts_with(struct datum string, const char *start)
{
    return string.type == DATUM_STRING && string.length >= strlen(start) &&
           memcmp(string.string, start, strlen(start)) == 0;
}

static enum event_role role_of(struct datum event)
{
    const struct datum name = DATUM_GET(event, "name");
    const struct datum category = DATUM_GET(event, "cat");
    if (!datum_is(DATUM_GET(event, "ph"), "X") || datum_is(category, "gpu_user_annotation"))
        return EVENT_OTHER;
    if (starts_with(name, "ProfilerStep#") || starts_with(name, "ProfileStep#")) return EVENT_STEP;
    /* NCCL's call on the host only launches the kernel in which the rank waits. */
    if (datum_is(category, "kernel") || datum_is(category, "Kernel"))
        return starts_with(name, "nccl") ? EVENT_DEVICE_WAIT : EVENT_OTHER;
    return starts_with(name, "gloo:") || datum_is(category, "Communication") ? EVENT_HOST_WAIT
                                                                             : EVENT_OTHER;
}

bool trace_event_matters(struct datum event)
{
    return DATUM_GET(event, "ph").type == DATUM_NONE || role_of(event) != EVENT_OTHER;
}

static int compare_starts(const void *left, const void *right)
{
    const struct traced_span *a = left;
    const struct traced_span *b = right;
    return (a->from_ns > b->from_ns) - (a->from_ns < b->from_ns);
}

static void sort_events(struct datum events, struct traced_spans spans[EVENT_ROLES])
{
    for (size_t i = 0; i < datum_count(events); i++) {
        const struct datum event = datum_item(events, i);
        const enum event_role role = role_of(event);
        if (role == EVENT_OTHER) continue;
        struct traced_span span = {
            time_from_double(datum_real(DATUM_GET(event, "ts"), 0) * (double)MICROSECOND)};
        const int64_t length_ns =
            time_from_double(datum_real(DATUM_GET(event, "dur"), 0) * (double)MICROSECOND);
        span.to_ns = span.from_ns + MIN(length_ns, 24 * HOUR);
        if (role == EVENT_STEP)
            span.number = strtoll(strchr(DATUM_TEXT(DATUM_GET(event, "name")), '#') + 1, NULL, 10);
        VECTOR_PUSH(spans[role], span);
    }
    for (size_t role = 0; role < EVENT_ROLES; role++)
        if (spans[role].count > 0)
            qsort(spans[role].items, spans[role].count, sizeof(struct traced_span), compare_starts);
}

/* Without marked steps, each collective ends one. */
static void make_steps(struct traced_spans *steps, const struct traced_spans *waits)
{
    for (size_t i = 1; i < waits->count; i++)
        VECTOR_PUSH(*steps, (struct traced_span){
                                waits->items[i - 1].to_ns,
                                MAX(waits->items[i - 1].to_ns, waits->items[i].to_ns), (int64_t)i});
}

static void measure_steps(struct recorded_rank *rank, const struct traced_spans *steps,
                          const struct traced_spans *waits)
{
    size_t next = 0;
    int64_t covered_ns = 0; /* Waits overlap, and the time up to here has been counted. */
    for (size_t i = 0; i < steps->count; i++) {
        const struct traced_span *step = &steps->items[i];
        int64_t waited_ns = 0;
        for (; next < waits->count && waits->items[next].from_ns < step->to_ns; next++) {
            const struct traced_span *wait = &waits->items[next];
            const int64_t to_ns = MIN(wait->to_ns, step->to_ns);
            waited_ns += MAX(0, to_ns - MAX(MAX(wait->from_ns, step->from_ns), covered_ns));
            covered_ns = MAX(covered_ns, to_ns);
            if (wait->to_ns > step->to_ns) break;
        }
        const int64_t length_ns = step->to_ns - step->from_ns;
        VECTOR_PUSH(rank->steps,
                    (struct traced_step){step->number, length_ns, length_ns - waited_ns});
    }
}

static uint32_t choose_rank(struct evidence *evidence, const char *file, uint32_t named,
                            struct datum top)
{
    const struct datum job = DATUM_GET(top, "distributedInfo");
    const int64_t stated = datum_integer(DATUM_GET(job, "rank"), -1);
    const int64_t size = datum_integer(DATUM_GET(job, "world_size"), 0);
    if (size > 0 && size <= EVIDENCE_RANKS_MAX)
        evidence->stated_size = MAX(evidence->stated_size, (uint32_t)size);
    if (stated >= 0) return stated < EVIDENCE_RANKS_MAX ? (uint32_t)stated : NO_RANK;
    if (named != NO_RANK || evidence->traces >= EVIDENCE_RANKS_MAX) return named;
    if (evidence->traces == 0)
        evidence_warn(evidence,
                      "the traces do not give their ranks, so they are numbered in the order of "
                      "their names, from %s",
                      file);
    return (uint32_t)evidence->traces;
}

char *profile_read(struct evidence *evidence, const char *file, uint32_t rank, struct datum top)
{
    struct traced_spans spans[EVENT_ROLES] = {0};
    sort_events(events_of(top), spans);
    const struct traced_spans *waits =
        &spans[spans[EVENT_DEVICE_WAIT].count > 0 ? EVENT_DEVICE_WAIT : EVENT_HOST_WAIT];
    char *why = NULL;
    if (waits->count == 0)
        why = text_copy("the trace shows no collective; for NCCL, profile the GPU's activity too");
    else if ((rank = choose_rank(evidence, file, rank, top)) == NO_RANK)
        why = text_copy("a rank must be below 262,144");
    if (!why) {
        if (spans[EVENT_STEP].count == 0) make_steps(&spans[EVENT_STEP], waits);
        /* A rank may have a file for each cycle of the profiler. */
        measure_steps(evidence_rank(evidence, rank), &spans[EVENT_STEP], waits);
        evidence_rank(evidence, rank)->trace = file;
        evidence->traces++;
    }
    for (size_t role = 0; role < EVENT_ROLES; role++) free(spans[role].items);
    return why;
}
