#include "sim/observe/incidents.h"

#include "src/base/duration.h"

void incident_free(struct incident *incident)
{
    node_set_free(&incident->arrived);
    node_set_free(&incident->missing);
    *incident = (struct incident){0};
}

static void free_list(struct incident_list *list)
{
    for (size_t i = 0; i < list->kept.count; i++) incident_free(&list->kept.items[i]);
    free(list->kept.items);
}

void incidents_free(struct incidents *incidents)
{
    free_list(&incidents->barrier_timeouts);
    free_list(&incidents->heartbeat_timeouts);
    free_list(&incidents->barrier_warnings);

    for (size_t i = 0; i < incidents->survived.count; i++) {
        incident_free(&incidents->survived.items[i].incident);
        diagnosis_free(&incidents->survived.items[i].diagnosis);
    }
    free(incidents->survived.items);
    incident_free(&incidents->chief);
    diagnosis_free(&incidents->diagnosis);
    node_set_free(&incidents->first_missing);
}

static void add_to_list(struct incident_list *list, const struct incident *incident)
{
    if (list->count++ >= INCIDENTS_KEPT) return;
    struct incident brief = *incident;
    brief.arrived = (struct node_set){0};
    brief.missing = node_set_copy(&incident->missing, NAMES_KEPT);
    brief.missing_count = incident->missing.count;
    VECTOR_PUSH(list->kept, brief);
}

static bool has_timed_out(const struct incidents *incidents)
{
    return incidents->barrier_timeouts.count + incidents->heartbeat_timeouts.count > 0;
}

void incidents_list(struct incidents *incidents, const struct incident *incident)
{
    if (incident->kind == INCIDENT_WARNING) {
        add_to_list(&incidents->barrier_warnings, incident);
        return;
    }
    if (!has_timed_out(incidents))
        incidents->first_missing = node_set_copy(&incident->missing, UINT32_MAX);
    add_to_list(incident->point == AT_HEARTBEAT ? &incidents->heartbeat_timeouts
                                                : &incidents->barrier_timeouts,
                incident);
}

void incidents_replace_chief(struct incidents *incidents, struct diagnosed_incident *diagnosed)
{
    incident_free(&incidents->chief);
    diagnosis_free(&incidents->diagnosis);
    incidents->chief = diagnosed->incident;
    incidents->diagnosis = diagnosed->diagnosis;
    *diagnosed = (struct diagnosed_incident){0};
}

static void free_diagnosed(struct diagnosed_incident *diagnosed)
{
    incident_free(&diagnosed->incident);
    diagnosis_free(&diagnosed->diagnosis);
}

static struct diagnosed_incident copy_diagnosed(const struct incident *incident,
                                                const struct node_set *suspects,
                                                const struct wait_graph *graph)
{
    struct diagnosed_incident diagnosed = {.incident = *incident,
                                           .diagnosis = diagnose(graph, suspects)};
    diagnosed.incident.arrived = node_set_copy(&incident->arrived, UINT32_MAX);
    diagnosed.incident.missing = node_set_copy(&incident->missing, UINT32_MAX);
    diagnosed.incident.missing_count = incident->missing.count;
    if (diagnosed.diagnosis.length > 0)
        diagnosed.fault = finding_fault(&diagnosed.diagnosis.chain[diagnosed.diagnosis.length - 1]);
    return diagnosed;
}

/* Waiting for a node that starts late, as planned, is no trouble. */
static bool is_planned(const struct diagnosis *diagnosis)
{
    for (uint32_t i = 0; i < diagnosis->group_count; i++)
        if (diagnosis->groups[i].root.state != STATE_NOT_STARTED ||
            diagnosis->groups[i].root.until_ns == NEVER)
            return false;
    return diagnosis->group_count > 0;
}

static void keep_if_first(struct incidents *incidents, struct diagnosed_incident *diagnosed)
{
    for (size_t i = 0; i < incidents->survived.count; i++) {
        struct diagnosed_incident *kept = &incidents->survived.items[i];
        if (kept->fault != diagnosed->fault) continue;
        const bool outranks =
            kept->incident.kind == INCIDENT_WARNING && diagnosed->incident.kind != INCIDENT_WARNING;
        free_diagnosed(outranks ? kept : diagnosed);
        if (outranks) *kept = *diagnosed;
        return;
    }
    VECTOR_PUSH(incidents->survived, *diagnosed);
}

void incidents_consider(struct incidents *incidents, const struct incident *incident,
                        const struct node_set *suspects, const struct wait_graph *graph,
                        bool is_final)
{
    if (incidents->is_final) return;
    struct diagnosed_incident diagnosed = copy_diagnosed(incident, suspects, graph);
    incidents->latest_root = diagnosis_root(&diagnosed.diagnosis);
    incidents->is_final = is_final;

    if (is_final)
        incidents_replace_chief(incidents, &diagnosed);
    else if (is_planned(&diagnosed.diagnosis))
        free_diagnosed(&diagnosed);
    else
        keep_if_first(incidents, &diagnosed);
}

void incidents_close(struct incidents *incidents)
{
    incidents->is_final = true;
    if (incidents->chief.kind == INCIDENT_NONE && incidents->survived.count > 0) {
        size_t first = 0;
        for (size_t i = incidents->survived.count; i-- > 0;)
            if (incidents->survived.items[i].incident.kind != INCIDENT_WARNING) first = i;
        incidents->chief_fault = incidents->survived.items[first].fault;
        incidents_replace_chief(incidents, &incidents->survived.items[first]);
    }
    if (!has_timed_out(incidents) && incidents->chief.kind != INCIDENT_WARNING)
        incidents->first_missing = node_set_copy(&incidents->chief.missing, UINT32_MAX);
}
