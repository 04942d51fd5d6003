#include "tools/psim/explore/trial.h"

#include "src/base/duration.h"

#include <inttypes.h>

struct section_writer {
    struct document *document;
    const char *section;
    const struct protocol *protocol;
};

PRINTF_LIKE(3, 4)
static void put(struct section_writer writer, const char *key, const char *format, ...)
{
    char value[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    document_set(writer.document, writer.section, key, value, NULL);
}

static void put_duration(struct section_writer writer, const char *key, int64_t ns)
{
    put(writer, key, "%s", label_exact_duration(ns).text);
}

static void put_uniform(struct section_writer writer, const char *key, int64_t mean_ns,
                        int64_t spread_ns)
{
    put(writer, key, "uniform(%s, %s)", label_exact_duration(mean_ns - spread_ns).text,
        label_exact_duration(mean_ns + spread_ns).text);
}

static void put_target(struct section_writer writer, const char *key, struct target target)
{
    if (target.rack > 0)
        put(writer, key, "rack:%" PRId64, target.rack - 1);
    else if (target.index == EVERY_NODE)
        put(writer, key, "%s:*", ROLES[target.role].one);
    else
        put(writer, key, "%s:%" PRId64, ROLES[target.role].one, target.index);
}

static void put_schedule(struct section_writer writer, const struct drawn_fault *fault)
{
    if (fault->ordinal > 0 && fault->point > 0)
        put(writer, "at", "%s %s %" PRId64, fault->is_after_point ? "after" : "before",
            protocol_type_name(writer.protocol, (unsigned)fault->point - 1), fault->ordinal);
    else if (fault->step > 0 && fault->point > 0)
        put(writer, "at", "step %" PRId64 " %s %s", fault->step,
            fault->is_after_point ? "after" : "before",
            protocol_type_name(writer.protocol, (unsigned)fault->point - 1));
    else if (fault->step > 0)
        put(writer, "at", "step %" PRId64, fault->step);
    else if (fault->at_ns > 0)
        put_duration(writer, "at", fault->at_ns);
    if (fault->lasts_ns != NEVER)
        put_duration(writer, fault->kind == FAULT_CRASH ? "restart_after" : "for", fault->lasts_ns);
    if (fault->every_ns > 0) put_duration(writer, "every", fault->every_ns);
    if (fault->count > 0) put(writer, "count", "%" PRId64, fault->count);
    if (fault->pick > 0) put(writer, "pick", "%" PRId64, fault->pick);
    if (fault->percent > 0) put(writer, "probability", "%g", (double)fault->percent / 100);
}

static void put_messages(struct section_writer writer, const struct drawn_fault *fault)
{
    static const char *const directions[] = {"out", "in", "both"};
    if (fault->message != ALL_MESSAGES)
        put(writer, "messages", "%s",
            protocol_type_name(writer.protocol, (unsigned)fault->message));
    if (fault->has_peer) put_target(writer, "peer", fault->peer);
    if (fault->direction != (fault->kind == FAULT_PARTITION ? DIRECTION_BOTH : DIRECTION_OUT))
        put(writer, "direction", "%s", directions[fault->direction]);
}

struct label drawn_fault_name(const struct drawn_fault *fault)
{
    struct label name;
    snprintf(name.text, sizeof name.text, "%s-%" PRId64, FAULT_NAMES[fault->kind], fault->number);
    return name;
}

static void write_fault(struct document *document, const struct protocol *protocol,
                        const struct drawn_fault *fault)
{
    char *section = text_format("fault %s", drawn_fault_name(fault).text);
    const struct section_writer writer = {document, section, protocol};
    put(writer, "kind", "%s", FAULT_NAMES[fault->kind]);
    put_target(writer, "node", fault->node);
    put_schedule(writer, fault);
    if (fault->kind == FAULT_SLOW) put(writer, "factor", "%" PRId64, fault->factor);
    if (fault->kind == FAULT_DELAY && fault->by_varies)
        put_uniform(writer, "by", fault->by_ns / 2, fault->by_ns / 2);
    else if (fault->kind == FAULT_DELAY)
        put_duration(writer, "by", fault->by_ns);
    if (FAULT_TRAITS[fault->kind].acts_on_messages) put_messages(writer, fault);
    free(section);
}

static void write_timing(struct document *document, const struct trial *trial)
{
    static const char *const keys[TIMINGS][2] = {[TIMING_COMPUTE] = {"train", "compute"},
                                                 [TIMING_LATENCY] = {"network", "latency"},
                                                 [TIMING_UPDATE] = {"train", "update"},
                                                 [TIMING_WAKEUP] = {"barrier", "wakeup"}};
    for (size_t i = 0; i < TIMINGS; i++)
        if (trial->mean_ns[i] > 0)
            put_uniform((struct section_writer){document, keys[i][0]}, keys[i][1],
                        trial->mean_ns[i], trial->mean_ns[i] / 2);
}

struct document *trial_write(const struct trial *trial, const struct scenario *scenario)
{

    struct document *document = document_clone(scenario->document);
    if ((uint64_t)trial->seed != scenario->seed) {
        put((struct section_writer){document, "run"}, "seed", "%" PRId64, trial->seed);
        /* The same rows in every run, so that they are made once. */
        if (scenario->model.type && !scenario->data.file)
            put((struct section_writer){document, "data"}, "seed", "%" PRIu64, scenario->data.seed);
    }
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (trial->removed[role] > 0)
            put((struct section_writer){document, "cluster"}, ROLES[role].many, "%" PRId64,
                cluster_count(&scenario->job.cluster, role) - trial->removed[role]);
    if (trial->steps > 0) {
        document_remove(document, "train", "epochs");
        put((struct section_writer){document, "train"},
            scenario->job.total_steps > 0 ? "total_steps" : "steps", "%" PRId64, trial->steps);
    }
    write_timing(document, trial);
    for (size_t i = 0; i < trial->fault_count; i++)
        write_fault(document, scenario->protocol, &trial->faults[i]);
    return document;
}
