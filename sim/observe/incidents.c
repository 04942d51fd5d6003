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

void incidents_consider(struct incidents *incidents, const struct incident *incident,
                        const struct node_set *suspects, const struct wait_graph *graph,
                        bool is_final)
{
    const enum incident_kind chief = incidents->chief.kind;
    const bool outranks =
        chief == INCIDENT_NONE || (chief == INCIDENT_WARNING && incident->kind != chief);
    if (incidents->is_final || !(is_final || outranks)) return;
    incident_free(&incidents->chief);
    diagnosis_free(&incidents->diagnosis);
    incidents->chief = *incident;
    incidents->chief.arrived = node_set_copy(&incident->arrived, UINT32_MAX);
    incidents->chief.missing = node_set_copy(&incident->missing, UINT32_MAX);
    incidents->chief.missing_count = incident->missing.count;
    incidents->is_final = is_final;
    incidents->diagnosis = diagnose(graph, suspects);
}

void incidents_close(struct incidents *incidents)
{
    incidents->is_final = true;
    if (!has_timed_out(incidents) && incidents->chief.kind != INCIDENT_WARNING)
        incidents->first_missing = node_set_copy(&incidents->chief.missing, UINT32_MAX);
}
