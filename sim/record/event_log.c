#include "sim/record/event_log.h"

#include "sim/record/events.h"
#include "sim/record/step_filter.h"
#include "src/base/duration.h"

#include <inttypes.h>

/* In a sentence, {p} is the peer, {s} the step, {g} the generation, {v} the staleness, {m} a
 * message's type, {r} a request's, {w} a place of waiting, {o} the other end of a message, {b} its
 * size, and {u} the time that it lasts until. */
static const char *const SENTENCES[OBS_KINDS] = {
    [OBS_STARTED] = "starts",
    [OBS_STEP] = "begins step {s}",
    [OBS_WORKING] = "works{u}",
    [OBS_COMPUTED] = "has the gradient of step {s}",
    [OBS_CANCELLED] = "abandons its step",
    [OBS_SENT] = "sends {m} {o}{b}",
    [OBS_DELIVERED] = "receives {m} {o}{b}",
    [OBS_APPLIED] = "applies step {s} of {p}, with staleness {v}",
    [OBS_DISCARDED] = "discards step {s} of {p}",
    [OBS_UPDATED] = "completes update {s}",
    [OBS_ARRIVED] = "sees {p} arrive at the {w} of step {s}",
    [OBS_TURNED_BACK] = "tells {p} to arrive again at the {w} of step {s}",
    [OBS_OPENED] = "opens the {w} of step {s}",
    [OBS_TIMED_OUT] = "times out at the {w} of step {s}",
    [OBS_JOINED] = "lets {p} join after step {s}",
    [OBS_LEFT] = "lets {p} leave",
    [OBS_EXCUSED] = "goes on without {p}",
    [OBS_SPENT] = "has had all of the job's steps",
    [OBS_EVICTED] = "evicts {p}, missed at the {w}",
    [OBS_REJOINING] = "drops its work and joins again",
    [OBS_GAVE_UP] = "gives up on its {r} to {p}",
    [OBS_ABORTED] = "aborts the job",
    [OBS_DIVERGED] = "diverges at update {s}",
    [OBS_FINISHED] = "finishes",
    [OBS_SAVED] = "saves checkpoint {s}",
    [OBS_RECOVERING] = "begins rollback {g}",
    [OBS_LOADED] = "loads checkpoint {s}",
    [OBS_RECOVERED] = "has all servers back at checkpoint {s}",
    [OBS_TOOK_OVER] = "takes over its shard",
    [OBS_CAUGHT_UP] = "serves from update {s}",
    [OBS_STEPPED_DOWN] = "learns that it has been replaced",
    [OBS_COPYING] = "begins to copy its shard to {p}",
    [OBS_IN_SYNC] = "changes which copies of {p}'s shard are in sync",
    [OBS_CRASHED] = "crashes{u}",
    [OBS_PAUSED] = "pauses{u}",
    [OBS_RESUMED] = "resumes",
    [OBS_FAULT_BEGAN] = "comes under a fault",
    [OBS_FAULT_ENDED] = "is rid of a fault",
    [OBS_DROPPED] = "loses {m} {o}",
    [OBS_DELAYED] = "has {m} {o} delayed{u}",
    [OBS_DUPLICATED] = "has {m} {o} duplicated",
};

struct event_log {
    struct listener listener;
    FILE *file;
    const struct description *description;
    struct step_filter filter;
};

static void print_field(const struct event_log *event_log, char field,
                        const struct observation *observation)
{
    FILE *file = event_log->file;
    const struct cluster *cluster = &event_log->description->cluster;
    const struct protocol *protocol = event_log->description->protocol;
    switch (field) {
    case 'p': fputs(node_label(cluster, observation->peer).text, file); break;
    case 's': fprintf(file, "%u", observation->step); break;
    case 'g': fprintf(file, "%u", observation->generation); break;
    case 'v': fprintf(file, "%" PRId64, observation->staleness); break;
    case 'm': fputs(protocol_type_name(protocol, observation->message_type), file); break;
    case 'r': fputs(protocol->messages[observation->request].name, file); break;
    case 'w': fputs(wait_point_name(observation->point), file); break;
    case 'o':
        fprintf(file, "%s %s", observation->is_incoming ? "from" : "to",
                node_label(cluster, observation->peer).text);
        break;
    case 'b':
        if (observation->bytes > 0) fprintf(file, ", %" PRId64 " bytes", observation->bytes);
        break;
    default:
        if (observation->until_ns != NEVER)
            fprintf(file, " until %.6fs", time_seconds(observation->until_ns));
    }
}

static void on_observation(struct listener *listener, const struct observation *observation)
{
    struct event_log *event_log = OWNER(listener, struct event_log, listener);
    if (!step_filter_passes(&event_log->filter, observation)) return;

    fprintf(event_log->file, "%12.6fs  %-11s ", time_seconds(observation->time_ns),
            node_label(&event_log->description->cluster, observation->node).text);
    for (const char *next = SENTENCES[observation->kind]; *next; next += *next == '{' ? 3 : 1) {
        if (*next == '{')
            print_field(event_log, next[1], observation);
        else
            fputc(*next, event_log->file);
    }
    if (observation->fault)
        fprintf(event_log->file, "  [fault %s]",
                description_fault(event_log->description, observation->fault)->name);
    fputc('\n', event_log->file);
}

struct listener *event_log_begin(FILE *file, const struct description *description,
                                 struct step_range steps)
{
    struct event_log *event_log = NEW(struct event_log);
    *event_log = (struct event_log){.listener.observe = on_observation,
                                    .file = file,
                                    .description = description,
                                    .filter = step_filter_make(&description->cluster, steps)};
    for (unsigned kind = 0; kind < OBS_KINDS; kind++)
        if (SENTENCES[kind]) event_log->listener.kinds |= OBS_BIT(kind);
    return &event_log->listener;
}

void event_log_end(struct listener *listener)
{
    struct event_log *event_log = OWNER(listener, struct event_log, listener);
    step_filter_free(&event_log->filter);
    free(event_log);
}
