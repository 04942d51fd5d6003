#include "sim/result/explain.h"

#include "src/base/duration.h"

#include <inttypes.h>
#include <string.h>

#define NAME(node) (node_label(&result->cluster, (node)).text)

static void add_wait_point(struct text *text, const struct incident_report *incident)
{
    if (incident->phase == AT_SSP_BOUND)
        text_add(text, "for the slowest trainer to finish step %" PRId64, incident->step);
    else if (incident->phase == AT_RING)
        text_add(text, "for its neighbour's chunk of step %" PRId64, incident->step);
    else if (incident->phase == AT_RENDEZVOUS)
        text_add(text, "for the ring to form for step %" PRId64, incident->step);
    else if (incident->phase == AT_HEARTBEAT)
        text_add(text, "for a heartbeat");
    else
        text_add(text, "at the %s barrier of step %" PRId64,
                 incident->phase == AT_SEND_BARRIER ? "send" : "fetch", incident->step);
}

static void head_timeout(struct text *text, const struct result *result)
{
    const struct incident_report *incident = result->incident;
    const char *title = incident->phase == AT_HEARTBEAT ? "heartbeat timeout" : "barrier timeout";
    const bool is_warning = incident->kind == INCIDENT_WARNING;
    text_add(text, "%s at %s: %s %s %s ", is_warning ? "barrier warning" : title,
             label_time(incident->time_ns).text, NAME(incident->node),
             is_warning ? "had waited" : "waited",
             label_duration(incident->time_ns - incident->opened_ns).text);
    add_wait_point(text, incident);
}

static void head_gave_up(struct text *text, const struct result *result)
{
    const struct incident_report *incident = result->incident;
    const char *request = incident->request ? incident->request : "";
    const struct label time = label_time(incident->time_ns);
    if (incident->reason == REASON_DEADLINE)
        text_add(text, "deadline at %s: %s ran out of attempts at its %s request to %s", time.text,
                 NAME(incident->node), request, NAME(incident->peer));
    else if (incident->reason == REASON_INVALID)
        text_add(text, "out of retries at %s: %s's %s was answered \"invalid\" too often",
                 time.text, NAME(incident->node), request);
    else if (incident->reason == REASON_RESET)
        text_add(text, "connection reset at %s: %s ran out of attempts at its %s request to %s",
                 time.text, NAME(incident->node), request, NAME(incident->peer));
    else if (result->cluster.servers == 0 && strcmp(request, "join") == 0)
        text_add(text, "broken ring at %s: %s %s", time.text, NAME(incident->node),
                 result->cluster.managers > 0
                     ? "came to join, and no trainer is left that holds the parameters"
                     : "restarted, and a ring cannot take a trainer back");
    else
        text_add(text, "refusal at %s: %s would not carry out %s's %s", time.text,
                 NAME(incident->peer), NAME(incident->node), request);
    if (incident->phase == NO_WORD) return;
    text_add(text, ", held up ");
    add_wait_point(text, incident);
}

static void head_hang(struct text *text, const struct result *result)
{
    const struct incident_report *incident = result->incident;
    text_add(text, "hang at %s: ", label_time(incident->time_ns).text);
    if (result->rollbacks > 2 && incident->reason == REASON_STALLED &&
        result->updates_rolled_back > result->updates) {
        text_add(text, "there have been %" PRId64 " rollbacks, and ", result->rollbacks);
    } else if (incident->phase != NO_WORD) {
        text_add(text, "server:0 waits ");
        add_wait_point(text, incident);
        text_add(text, ", and ");
    } else if (incident->node != NO_NODE) {
        text_add(text, "%s has waited in step %" PRId64 " since %s, and ", NAME(incident->node),
                 incident->step, label_time(incident->opened_ns).text);
    }
    text_add(text, incident->reason == REASON_SILENT ? "nothing more will happen"
                                                     : "the job makes no progress");
}

static void head_lost_time(struct text *text, const struct result *result)
{
    const struct diagnosis_link *cause = result_root_cause(result);
    text_add(text, "lost time");
    for (size_t i = 0; cause && cause->fault && i < result->costs.count; i++) {
        const struct cost_entry *cost = &result->costs.items[i];
        const char *fault = cost_fault_name(cost->what);
        if (!fault || strcmp(fault, cause->fault) != 0) continue;
        const int64_t unit_ns = duration_unit(result->time_ns);
        text_add(text, ": [%s] cost the trainers %s of their %s", cost->what,
                 label_duration_in(cost->lost_ns, unit_ns).text,
                 label_duration_in(result->time_ns, unit_ns).text);
    }
}

static void add_heading(struct text *text, const struct result *result)
{
    const struct incident_report *incident = result->incident;
    switch (incident->kind) {
    case INCIDENT_GAVE_UP: head_gave_up(text, result); break;
    case INCIDENT_HANG: head_hang(text, result); break;
    case INCIDENT_DESERTED:
        text_add(text, "ended at %s: no trainer is left running, and the job is not complete",
                 label_time(incident->time_ns).text);
        break;
    case INCIDENT_DIVERGED:
        text_add(
            text,
            "diverged at %s: update %" PRId64
            " on %s left a parameter that is not finite; its gradient's staleness was %" PRId64,
            label_time(incident->time_ns).text, incident->step, NAME(incident->node),
            incident->staleness);
        break;
    case INCIDENT_LOST_TIME: head_lost_time(text, result); break;
    default: head_timeout(text, result);
    }
    text_add(text, "\n");
}

static bool is_culprit(const struct result *result, uint32_t node)
{
    for (size_t i = 0; i < result->culprits.count; i++)
        if (result->culprits.items[i] == node) return true;
    return false;
}

/* A cause that the waits do not lead to may be long past. */
static bool is_past(const struct result *result, const struct diagnosis_link *link)
{
    return link->bearing != NO_WORD &&
           (link->until_ns == NEVER || link->until_ns < result->incident->time_ns);
}

static void add_message(struct text *text, const struct result *result,
                        const struct diagnosis_link *link)
{
    if (link->state == STATE_FINISHED)
        text_add(text, " finished at %s, after step %" PRId64 ", but the",
                 label_time(link->since_ns).text, link->step);
    else if (link->bearing == BEARING_MISCOUNTED)
        text_add(text, " arrived twice: the");
    else
        text_add(text, " %s %s: the", is_past(result, link) ? "was" : "is",
                 link->state == STATE_CUT_OFF && is_culprit(result, link->node) ? "cut off"
                                                                                : "held up");
    text_add(text, " %s message", link->message);
    if (link->message_step > 0) text_add(text, " of step %" PRId64, link->message_step);
    text_add(text, " from %s to %s was %s at %s", NAME(link->message_from), NAME(link->message_to),
             link->duplicated          ? "duplicated"
             : link->until_ns != NEVER ? "delayed"
                                       : "lost",
             label_time(link->message_time_ns).text);
}

/* A trainer's first join and pull belong to no step. */
static void add_request(struct text *text, const struct diagnosis_link *link)
{
    text_add(text, "%s request", link->request);
    if (link->step > 0) text_add(text, " of step %" PRId64, link->step);
}

static void add_transit(struct text *text, const struct result *result,
                        const struct diagnosis_link *link)
{
    if (text_equal(link->request, "heartbeat")) {
        text_add(text, " is up, but its heartbeat is late in the network");
        return;
    }
    if (link->gave_up)
        text_add(text, " ran out of attempts: its ");
    else
        text_add(text, link->busy_link != NO_NODE ? "'s " : " was late: its ");
    add_request(text, link);
    if (link->busy_link != NO_NODE)
        text_add(text, " is held up by %s's %slink, which is busy until %s", NAME(link->busy_link),
                 link_is_uplink(link->busy_link) ? "up" : "", label_time(link->busy_until_ns).text);
    else
        text_add(text, " left at %s, and is still on its way", label_time(link->since_ns).text);
}

static void add_wait(struct text *text, const struct result *result,
                     const struct diagnosis_link *link)
{
    const struct label since = label_time(link->since_ns);
    const struct label peer = node_label(&result->cluster, link->waiting_for);
    if (link->gave_up) {
        text_add(text, " gave up on %s at %s", peer.text, since.text);
    } else if (link->request) {
        text_add(text, " has been waiting for %s to answer its ", peer.text);
        add_request(text, link);
        text_add(text, " since %s", since.text);
    } else if (link->waiting_for != NO_NODE) {
        text_add(text, " is waiting for %s", peer.text);
    } else if (link->node == COORDINATOR && result->barrier && result->violations.count > 0) {
        text_add(text, " is up, but its barrier, %s, is stuck after the violation %s",
                 result->barrier, result->violations.items[0].invariant);
    } else {
        text_add(text, " is up, but has not answered");
    }
}

static void add_state(struct text *text, const struct result *result,
                      const struct diagnosis_link *link)
{
    const struct label since = label_time(link->since_ns);
    if (link->message)
        add_message(text, result, link);
    else if (link->in_transit)
        add_transit(text, result, link);
    else if (link->state == STATE_CRASHED || link->state == STATE_PAUSED)
        text_add(text, " %s at %s", link->state == STATE_CRASHED ? "crashed" : "paused",
                 since.text);
    else if (link->state == STATE_CUT_OFF)
        text_add(text, " was cut off at %s", since.text);
    else if (link->state == STATE_NOT_STARTED)
        text_add(text, link->until_ns != NEVER ? " has not started yet" : " never started");
    else if (link->state == STATE_FINISHED)
        text_add(text,
                 link->fault ? " left at %s, in step %" PRId64
                             : " finished at %s, after step %" PRId64,
                 since.text, link->step);
    else if (link->work == DURATION_COMPUTE && is_past(result, link))
        text_add(text, " began step %" PRId64 " at %s", link->step, since.text);
    else if (link->work != NO_WORD && is_past(result, link))
        text_add(text, " began its %s at %s", WORK_NAMES[link->work], since.text);
    else if (link->work == DURATION_COMPUTE)
        text_add(text, " has been computing step %" PRId64 " since %s", link->step, since.text);
    else if (link->work != NO_WORD)
        text_add(text, " has been busy with its %s since %s", WORK_NAMES[link->work], since.text);
    else
        add_wait(text, result, link);
}

void explain_rack(struct text *text, const struct diagnosis_link *link)
{
    const bool is_of_messages = link->message || link->state == STATE_CUT_OFF;
    if (link->rack)
        text_add(text, is_of_messages ? " on the uplink of %s" : " on all of %s", link->rack);
}

static void add_link(struct text *text, const struct result *result,
                     const struct diagnosis_link *link)
{
    text_add(text, "%s", NAME(link->node));
    add_state(text, result, link);
    if (link->behind_ns != NEVER)
        text_add(text, ", %s after the first, for its transfers over %s's %slink",
                 label_duration(link->behind_ns).text, NAME(link->busy_link),
                 link_is_uplink(link->busy_link) ? "up" : "");
    if (link->started_ns != NEVER)
        text_add(text, ", having started only at %s", label_time(link->started_ns).text);
    const bool has_restarted = link->restarted_after_ns != NEVER;
    if (has_restarted)
        text_add(text, ", having crashed at %s", label_time(link->restarted_after_ns).text);
    const bool was_held_up = link->held_up_ns != NEVER;
    if (was_held_up)
        text_add(text, ", having been held up for %s", label_duration(link->held_up_ns).text);
    if (link->fault)
        text_add(text, ", %sby [fault %s] (%s:%" PRId64 ")",
                 link->work != NO_WORD && !has_restarted && !was_held_up ? "slowed " : "",
                 link->fault, result->scenario, link->line);
    explain_rack(text, link);
    if (link->bearing == BEARING_FATAL)
        text_add(text, "; but for that, the job would probably have completed");
    if (link->bearing == BEARING_MISCOUNTED)
        text_add(text, "; the barrier has been out of step since");
    if (link->bearing == BEARING_PROLONGED)
        text_add(text, "; but for that, the job would probably have ended first");
    text_add(text, "\n");
}

static void add_lateness(struct text *text, const struct diagnosis_link *root)
{
    const char *event = "it would have been done";
    if (root->state == STATE_CRASHED) event = "it would have restarted";
    if (root->state == STATE_PAUSED) event = "it would have resumed";
    if (root->state == STATE_CUT_OFF) event = "it would have been back";
    if (root->state == STATE_NOT_STARTED) event = "it would have started";
    if (root->message || root->in_transit) event = "the message would have arrived";
    if (root->until_ns != NEVER && root->late_by_ns > 0)
        text_add(text, "  late     %s at %s, %s later\n", event, label_time(root->until_ns).text,
                 label_duration(root->late_by_ns).text);
}

static void add_chain(struct text *text, const struct result *result)
{
    const struct incident_report *incident = result->incident;
    const struct diagnosis_link *links = result->diagnosis.items;
    const size_t count = result->diagnosis.count;
    const size_t first = (size_t)MAX(0, incident->chain_starts_at);
    if (first >= count) return;
    for (size_t i = first; i < count; i++) {
        if (i + 1 == count && incident->links_skipped > 0)
            text_add(text, "  because  %" PRId64 " more %s for the next\n", incident->links_skipped,
                     incident->links_skipped == 1 ? "node waits" : "nodes each wait");
        text_add(text, i + 1 < count ? "  because  " : "  cause    ");
        add_link(text, result, &links[i]);
        const bool ends_waits = i + 1 == count || links[i + 1].bearing != NO_WORD;
        if (ends_waits && incident->kind != INCIDENT_LOST_TIME) add_lateness(text, &links[i]);
    }
    if (incident->holds) text_add(text, "  lost     the parameters it held: %s\n", incident->holds);
    if (incident->kind != INCIDENT_LOST_TIME && incident->alike &&
        strcmp(incident->alike, NAME(links[first].node)) != 0)
        text_add(text, "  alike    %s\n", incident->alike);
}

static void add_culprits(struct text *text, const struct result *result)
{
    enum { RANGES_SHOWN = 6 };
    struct node_list list = {0};
    for (size_t i = 0; i < result->culprits.count; i++)
        if (result->culprits.items[i] != NO_NODE) VECTOR_PUSH(list, result->culprits.items[i]);
    struct node_set culprits = node_set_from_list(&list);
    char *names = node_set_print(&culprits, &result->cluster, RANGES_SHOWN);
    if (culprits.count > 0) text_add(text, "  culprits %s\n", names);
    free(names);
    node_set_free(&culprits);
}

void explain_diagnosis(struct text *text, const struct result *result)
{
    const struct incident_report *incident = result->incident;
    if (!incident) return;
    if (incident->ranks.count > 0) {
        explain_ranks(text, result);
        return;
    }
    add_heading(text, result);
    if (incident->arrived)
        text_add(text, "  arrived  %s (first at %s)\n", incident->arrived,
                 label_time(incident->opened_ns).text);
    if (incident->missing) text_add(text, "  missing  %s\n", incident->missing);
    add_chain(text, result);
    for (size_t i = 0; i < incident->other_causes.count; i++) {
        const struct other_cause *other = &incident->other_causes.items[i];
        text_add(text, "  also     ");
        if (other->nodes && strcmp(other->nodes, NAME(other->cause.node)) != 0)
            text_add(text, "for %s, ", other->nodes);
        add_link(text, result, &other->cause);
    }
    if (incident->ungrouped > 0)
        text_add(text, "  also     %" PRId64 " more, for other reasons\n", incident->ungrouped);
    add_culprits(text, result);
}
