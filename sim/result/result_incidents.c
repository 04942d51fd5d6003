/* Timeouts, the chief incident and its diagnosis. */
#include "sim/result/result_builder.h"

#include "src/base/duration.h"

enum { RANGES_SHOWN = 6 };

static void list_timeouts(struct timeout_entries *entries, const struct incident_list *list)
{
    for (size_t i = 0; i < list->kept.count; i++) {
        const struct incident *incident = &list->kept.items[i];
        struct timeout_entry entry = {.server = incident->node,
                                      .phase = incident->point,
                                      .step = incident->step,
                                      .opened_ns = incident->opened_ns,
                                      .time_ns = incident->time_ns,
                                      .missing_count = incident->missing_count};
        FOR_EACH_NODE (node, &incident->missing) VECTOR_PUSH(entry.missing, node);
        VECTOR_PUSH(*entries, entry);
    }
}

static char *name_type(const struct observer *observer, unsigned type)
{
    return text_copy(protocol_type_name(observer->description->protocol, type));
}

static char *name_nodes(const struct observer *observer, const struct node_set *set)
{
    return set->count > 0 ? node_set_print(set, &observer->description->cluster, RANGES_SHOWN)
                          : NULL;
}

/* NULL unless the fault strikes whole racks at once. */
static char *name_racks(const struct description *description, const struct fault *fault)
{
    if (fault->picked < fault->nodes.count || fault->history || fault->nodes.count < 2 ||
        fault->nodes.count + description->cluster.managers >= cluster_size(&description->cluster))
        return NULL;
    struct node_set racks =
        racks_making_up(&description->racks, &description->cluster, &fault->nodes);
    struct text names = {0};
    for (size_t i = 0; i < MIN(racks.ranges.count, RANGES_SHOWN); i++) {
        const struct node_range range = racks.ranges.items[i];
        text_add(&names, "%srack:%u", i > 0 ? ", " : "", range.first);
        if (range.last > range.first) text_add(&names, "-%u", range.last);
    }
    if (racks.ranges.count > RANGES_SHOWN) text_add(&names, " and more");
    node_set_free(&racks);
    return names.items;
}

struct diagnosis_link result_link(const struct observer *observer, const struct finding *finding)
{
    struct diagnosis_link link;
    fields_clear(LINK_FIELDS, &link);
    link.node = finding->node;
    link.state = (int)finding->state;
    link.since_ns = finding->since_ns;
    link.step = finding->step;
    const uint16_t fault = finding_fault(finding);
    if (fault > 0) {
        link.fault = text_copy(description_fault(observer->description, fault)->name);
        link.line = description_fault(observer->description, fault)->line;
        link.rack =
            name_racks(observer->description, description_fault(observer->description, fault));
    }
    if (fault != finding->fault && fault == finding->restarted_by)
        link.restarted_after_ns = finding->crashed_ns;
    else if (fault != finding->fault)
        link.held_up_ns = finding->held_up_ns;
    link.waiting_for = finding->waits_for;
    if (finding->has_request)
        link.request = name_type(observer, message_type_of(finding->request, false));
    if (finding->bearing != BEARING_AWAITED) link.bearing = (int)finding->bearing;
    link.duplicated = finding->message_fault.is_duplicate;
    link.gave_up = finding->has_given_up;
    link.in_transit = finding->is_in_transit;
    link.busy_link = finding->busy_link;
    if (finding->behind_ns > 0)
        link.behind_ns = finding->behind_ns;
    else if (finding->busy_link != NO_NODE)
        link.busy_until_ns = finding->link_free_ns;
    if (finding->started_ns > 0) link.started_ns = finding->started_ns;

    const struct message_fault *hit = &finding->message_fault;
    if (hit->fault > 0) {
        link.message = name_type(observer, hit->type);
        link.message_from = hit->from;
        link.message_to = hit->to;
        link.message_step = hit->step;
        link.message_time_ns = hit->time_ns;
    } else if (finding->state == STATE_COMPUTING) {
        link.work = finding->work;
    }
    link.until_ns = finding->until_ns;
    if (finding->until_ns != NEVER)
        link.late_by_ns = MAX(0, finding->until_ns - observer->incidents.chief.time_ns);
    return link;
}

static void add_groups(struct incident_report *report, const struct observer *observer)
{
    const struct diagnosis *diagnosis = &observer->incidents.diagnosis;
    if (diagnosis->group_count == 0) return;
    report->chain_starts_at = diagnosis->other_count;
    report->alike = name_nodes(observer, &diagnosis->groups[0].nodes);
    report->links_skipped = diagnosis->skipped;
    report->ungrouped = diagnosis->ungrouped;
    LIST_OPEN(report->other_causes);
    for (uint32_t i = 1; i < diagnosis->group_count; i++)
        VECTOR_PUSH(report->other_causes,
                    (struct other_cause){name_nodes(observer, &diagnosis->groups[i].nodes),
                                         result_link(observer, &diagnosis->groups[i].root)});
}

static struct incident_report *describe_chief(const struct observer *observer)
{
    const struct incident *chief = &observer->incidents.chief;
    if (chief->kind == INCIDENT_NONE) return NULL;
    struct incident_report *report = FIELDS_NEW(struct incident_report, INCIDENT_FIELDS);
    report->kind = (int)chief->kind;
    report->node = chief->node;
    report->step = chief->step;
    report->time_ns = chief->time_ns;
    if (chief->has_point) report->phase = chief->point;
    if (chief->has_point || (chief->kind == INCIDENT_HANG && chief->node != NO_NODE))
        report->opened_ns = chief->opened_ns;
    report->arrived = name_nodes(observer, &chief->arrived);
    report->missing = name_nodes(observer, &chief->missing);
    if (chief->kind == INCIDENT_DIVERGED) report->staleness = chief->report.staleness;
    if (chief->kind == INCIDENT_HANG)
        report->reason = observer->verdict.is_silent ? REASON_SILENT : REASON_STALLED;
    if (chief->kind == INCIDENT_GAVE_UP) {
        report->request = name_type(observer, message_type_of(chief->report.request, false));
        report->peer = chief->report.peer;
        report->reason = chief->report.status == STATUS_TIMED_OUT ? REASON_DEADLINE
                         : chief->report.status == STATUS_INVALID ? REASON_INVALID
                         : chief->report.status == STATUS_RESET   ? REASON_RESET
                                                                  : REASON_REFUSED;
    }
    add_groups(report, observer);
    return report;
}

void result_add_incidents(struct result *result, const struct observer *observer)
{
    const struct incidents *incidents = &observer->incidents;
    list_timeouts(&result->barrier_timeouts, &incidents->barrier_timeouts);
    list_timeouts(&result->heartbeat_timeouts, &incidents->heartbeat_timeouts);
    list_timeouts(&result->barrier_warnings, &incidents->barrier_warnings);
    RESULT_NOTE_CUT(result, barrier_timeouts, incidents->barrier_timeouts.count);
    RESULT_NOTE_CUT(result, heartbeat_timeouts, incidents->heartbeat_timeouts.count);
    RESULT_NOTE_CUT(result, barrier_warnings, incidents->barrier_warnings.count);

    FOR_EACH_NODE (node, &incidents->first_missing) {
        if (result->missing.count == NAMES_KEPT) break;
        VECTOR_PUSH(result->missing, node);
    }
    result->missing_count = incidents->first_missing.count;
    result->incident = describe_chief(observer);
    LIST_OPEN(result->culprits);
    FOR_EACH_NODE (node, &incidents->diagnosis.culprits) VECTOR_PUSH(result->culprits, node);

    /* The chain comes last, so that the root cause ends the list. */
    const struct diagnosis *diagnosis = &incidents->diagnosis;
    for (uint32_t i = 0; i < diagnosis->other_count; i++)
        VECTOR_PUSH(result->diagnosis, result_link(observer, &diagnosis->others[i]));
    for (uint32_t i = 0; i < diagnosis->length; i++)
        VECTOR_PUSH(result->diagnosis, result_link(observer, &diagnosis->chain[i]));
}
