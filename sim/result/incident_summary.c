/* Timeouts, the chief incident and its diagnosis. */
#include "sim/result/summary.h"
#include "src/base/duration.h"

enum { RANGES_SHOWN = 6 };

static const char *const POINT_NAMES[] = {"send", "fetch", "ssp", "ring", "heartbeat"};

static void add_list(json_t *summary, const char *key, const struct incident_list *list,
                     const struct cluster *cluster)
{
    json_t *items = json_array();
    for (size_t i = 0; i < list->kept.count; i++) {
        const struct incident *incident = &list->kept.items[i];
        json_array_append_new(
            items, json_pack("{so ss so so so so so}", "server", json_node(cluster, incident->node),
                             "phase", POINT_NAMES[incident->point], "step",
                             json_count(incident->step), "opened", json_time(incident->opened_ns),
                             "time", json_time(incident->time_ns), "missing",
                             json_nodes(cluster, &incident->missing, NAMES_KEPT), "missing_count",
                             json_count(incident->missing_count)));
    }
    summary_put_list(summary, key, items, list->count);
}

static void add_message_fault(json_t *item, const struct finding *finding,
                              const struct cluster *cluster)
{
    const struct message_fault *message_fault = &finding->message_fault;
    json_put(item, "message", json_string(message_type_name(message_fault->type)));
    json_put(item, "message_from", json_node(cluster, message_fault->from));
    json_put(item, "message_to", json_node(cluster, message_fault->to));
    json_put(item, "message_step", json_count(message_fault->step));
    json_put(item, "message_time", json_time(message_fault->time_ns));
}

static json_t *describe_finding(const struct observer *observer, const struct finding *finding)
{
    static const char *const states[] = {"computing", "waiting",     "crashed", "paused",
                                         "cut_off",   "not_started", "finished"};
    static const char *const work[] = {"compute", "update", "save", "restore"};
    const struct cluster *cluster = &observer->plan->job.cluster;
    json_t *item = json_object();
    json_put(item, "node", json_node(cluster, finding->node));
    json_put(item, "state", json_string(states[finding->state]));
    json_put(item, "since", json_time(finding->since_ns));
    json_put(item, "step", json_count(finding->step));
    const uint16_t fault = finding->fault ? finding->fault : finding->restarted_by;
    if (fault > 0) {
        json_put(item, "fault", json_text(observer->plan->scenario->faults.items[fault - 1].name));
        json_put(item, "line", json_count(observer->plan->scenario->faults.items[fault - 1].line));
    }
    if (fault != finding->fault) json_put(item, "restarted_after", json_time(finding->crashed_ns));
    if (finding->waits_for != NO_NODE)
        json_put(item, "waiting_for", json_node(cluster, finding->waits_for));
    if (finding->has_request)
        json_put(item, "request", json_string(message_type_name(2U * finding->request)));
    if (finding->has_given_up) json_put(item, "gave_up", json_true());
    if (finding->is_in_transit) json_put(item, "in_transit", json_true());
    if (finding->busy_link != NO_NODE) {
        json_put(item, "busy_link", json_node(cluster, finding->busy_link));
        json_put(item, "busy_until", json_time(finding->link_free_ns));
    }
    if (finding->message_fault.fault > 0)
        add_message_fault(item, finding, cluster);
    else if (finding->state == STATE_COMPUTING)
        json_put(item, "work", json_string(work[finding->work]));
    if (finding->until_ns != NEVER) {
        json_put(item, "until", json_time(finding->until_ns));
        json_put(item, "late_by",
                 json_time(MAX(0, finding->until_ns - observer->incidents.chief.time_ns)));
    }
    return item;
}

/* The chain comes last, so that the root cause ends the list. Others who are missing precede it. */
static json_t *describe_diagnosis(const struct observer *observer)
{
    const struct diagnosis *diagnosis = &observer->incidents.diagnosis;
    json_t *list = json_array();
    for (uint32_t i = 0; i < diagnosis->other_count; i++)
        json_array_append_new(list, describe_finding(observer, &diagnosis->others[i]));
    for (uint32_t i = 0; i < diagnosis->length; i++)
        json_array_append_new(list, describe_finding(observer, &diagnosis->chain[i]));
    return list;
}

static json_t *name_nodes(const struct observer *observer, const struct node_set *set)
{
    return json_owned_text(node_set_print(set, &observer->plan->job.cluster, RANGES_SHOWN));
}

static void add_groups(json_t *item, const struct observer *observer)
{
    const struct diagnosis *diagnosis = &observer->incidents.diagnosis;
    if (diagnosis->group_count == 0) return;
    json_put(item, "chain_starts_at", json_count(diagnosis->other_count));
    json_put(item, "alike", name_nodes(observer, &diagnosis->groups[0].nodes));
    json_put(item, "links_skipped", json_count(diagnosis->skipped));
    json_put(item, "ungrouped", json_count(diagnosis->ungrouped));
    json_t *others = json_array();
    for (uint32_t i = 1; i < diagnosis->group_count; i++)
        json_array_append_new(
            others, json_pack("{so so}", "nodes", name_nodes(observer, &diagnosis->groups[i].nodes),
                              "cause", describe_finding(observer, &diagnosis->groups[i].root)));
    json_put(item, "other_causes", others);
}

/* Which parameters went down with a server. */
static void add_holdings(json_t *item, const struct observer *observer)
{
    const struct diagnosis *diagnosis = &observer->incidents.diagnosis;
    const struct job *job = &observer->plan->job;
    if (diagnosis->length == 0) return;
    const struct finding *root = &diagnosis->chain[diagnosis->length - 1];
    if (root->state != STATE_CRASHED || root->node >= job->cluster.servers) return;
    struct text names = {0};
    for (uint32_t v = 0; v < job->model->variable_count; v++) {
        const uint32_t count = layout_dense_count(&job->layout, root->node, v);
        if (count > 0)
            text_add(&names, "%s%s%s", names.count > 0 ? ", " : "",
                     count < model_variable_size(job->model, v) ? "part of " : "",
                     job->model->variables[v].name);
    }
    if (job->model->embedding > 0)
        text_add(&names, "%sits rows of the embedding", names.count > 0 ? ", " : "");
    if (names.count > 0) json_put(item, "holds", json_owned_text(text_take(&names)));
}

static json_t *describe_chief(const struct observer *observer)
{
    static const char *const kinds[] = {NULL,   "warning",  "timeout", "gave_up",
                                        "hang", "deserted", "diverged"};
    const struct incident *chief = &observer->incidents.chief;
    const struct cluster *cluster = &observer->plan->job.cluster;
    if (chief->kind == INCIDENT_NONE) return json_null();
    json_t *item = json_pack("{ss so so so}", "kind", kinds[chief->kind], "node",
                             json_node(cluster, chief->node), "step", json_count(chief->step),
                             "time", json_time(chief->time_ns));
    if (chief->has_point) json_put(item, "phase", json_string(POINT_NAMES[chief->point]));
    if (chief->has_point || (chief->kind == INCIDENT_HANG && chief->node != NO_NODE))
        json_put(item, "opened", json_time(chief->opened_ns));
    if (chief->arrived.count > 0) json_put(item, "arrived", name_nodes(observer, &chief->arrived));
    if (chief->missing.count > 0) json_put(item, "missing", name_nodes(observer, &chief->missing));
    if (chief->kind == INCIDENT_DIVERGED)
        json_put(item, "staleness", json_integer(chief->report.value));
    if (chief->kind == INCIDENT_HANG)
        json_put(item, "reason", json_string(observer->verdict.is_silent ? "silent" : "stalled"));
    if (chief->kind == INCIDENT_GAVE_UP) {
        const int64_t status = chief->report.value;
        json_put(item, "request", json_string(message_type_name(2U * chief->report.detail)));
        json_put(item, "peer", json_node(cluster, chief->report.peer));
        json_put(item, "reason",
                 json_string(status == STATUS_TIMED_OUT ? "deadline"
                             : status == STATUS_INVALID ? "invalid"
                                                        : "refused"));
    }
    add_groups(item, observer);
    add_holdings(item, observer);
    return item;
}

void summary_add_incidents(json_t *summary, const struct observer *observer)
{
    const struct incidents *incidents = &observer->incidents;
    const struct cluster *cluster = &observer->plan->job.cluster;
    add_list(summary, "barrier_timeouts", &incidents->barrier_timeouts, cluster);
    add_list(summary, "heartbeat_timeouts", &incidents->heartbeat_timeouts, cluster);
    add_list(summary, "barrier_warnings", &incidents->barrier_warnings, cluster);
    json_put(summary, "missing", json_nodes(cluster, &incidents->first_missing, NAMES_KEPT));
    json_put(summary, "missing_count", json_count(incidents->first_missing.count));
    json_put(summary, "incident", describe_chief(observer));
    json_put(summary, "diagnosis", describe_diagnosis(observer));
}
