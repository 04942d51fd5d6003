#include "sim/result/explain.h"

#include <string.h>

static bool says(const json_t *object, const char *key, const char *word)
{
    return strcmp(json_text_at(object, key), word) == 0;
}

static bool has(const json_t *object, const char *key)
{
    return json_object_get(object, key) && !json_is_null(json_object_get(object, key));
}

static struct label time_at(const json_t *object, const char *key)
{
    return label_time(json_time_at(object, key));
}

static void add_wait_point(struct text *text, const json_t *incident)
{
    const double step = json_number_at(incident, "step");
    if (says(incident, "phase", "ssp"))
        text_add(text, "for the slowest trainer to finish step %.0f", step);
    else if (says(incident, "phase", "ring"))
        text_add(text, "for its neighbour's chunk of step %.0f", step);
    else if (says(incident, "phase", "heartbeat"))
        text_add(text, "for a heartbeat");
    else
        text_add(text, "at the %s barrier of step %.0f", json_text_at(incident, "phase"), step);
}

static void head_timeout(struct text *text, const json_t *incident)
{
    const char *title =
        says(incident, "phase", "heartbeat") ? "heartbeat timeout" : "barrier timeout";
    const bool is_warning = says(incident, "kind", "warning");
    text_add(
        text, "%s at %s: %s %s %s ", is_warning ? "barrier warning" : title,
        time_at(incident, "time").text, json_text_at(incident, "node"),
        is_warning ? "had waited" : "waited",
        label_duration(json_time_at(incident, "time") - json_time_at(incident, "opened")).text);
    add_wait_point(text, incident);
}

static void head_gave_up(struct text *text, const json_t *summary, const json_t *incident)
{
    const char *node = json_text_at(incident, "node");
    const char *request = json_text_at(incident, "request");
    const char *peer = json_text_at(incident, "peer");
    const struct label time = time_at(incident, "time");
    if (says(incident, "reason", "deadline"))
        text_add(text, "deadline at %s: %s ran out of attempts at its %s request to %s", time.text,
                 node, request, peer);
    else if (says(incident, "reason", "invalid"))
        text_add(text, "out of retries at %s: %s's %s was answered \"invalid\" too often",
                 time.text, node, request);
    else if (says(summary, "mode", "allreduce") && says(incident, "request", "join"))
        text_add(text, "broken ring at %s: %s restarted, and a ring cannot take a trainer back",
                 time.text, node);
    else
        text_add(text, "refusal at %s: %s would not carry out %s's %s", time.text, peer, node,
                 request);
    if (!has(incident, "phase")) return;
    text_add(text, ", held up ");
    add_wait_point(text, incident);
}

static void head_hang(struct text *text, const json_t *incident)
{
    text_add(text, "hang at %s: ", time_at(incident, "time").text);
    if (has(incident, "phase")) {
        text_add(text, "server:0 waits ");
        add_wait_point(text, incident);
        text_add(text, ", and ");
    } else if (has(incident, "node")) {
        text_add(text, "%s has waited in step %.0f since %s, and ", json_text_at(incident, "node"),
                 json_number_at(incident, "step"), time_at(incident, "opened").text);
    }
    text_add(text, says(incident, "reason", "silent") ? "nothing more will happen"
                                                      : "the job makes no progress");
}

static void add_heading(struct text *text, const json_t *summary, const json_t *incident)
{
    if (says(incident, "kind", "gave_up"))
        head_gave_up(text, summary, incident);
    else if (says(incident, "kind", "hang"))
        head_hang(text, incident);
    else if (says(incident, "kind", "deserted"))
        text_add(text, "ended at %s: no trainer is left running, and the job is not complete",
                 time_at(incident, "time").text);
    else if (says(incident, "kind", "diverged"))
        text_add(text,
                 "diverged at %s: update %.0f on %s left a parameter that is not finite; its "
                 "gradient's staleness was %.0f",
                 time_at(incident, "time").text, json_number_at(incident, "step"),
                 json_text_at(incident, "node"), json_number_at(incident, "staleness"));
    else
        head_timeout(text, incident);
    text_add(text, "\n");
}

static void add_message(struct text *text, const json_t *finding)
{
    if (says(finding, "state", "finished"))
        text_add(text, " finished at %s, after step %.0f, but the", time_at(finding, "since").text,
                 json_number_at(finding, "step"));
    else
        text_add(text, "%s: the",
                 says(finding, "state", "cut_off") ? " is cut off" : " is held up");
    text_add(text, " %s message", json_text_at(finding, "message"));
    if (json_number_at(finding, "message_step") > 0)
        text_add(text, " of step %.0f", json_number_at(finding, "message_step"));
    text_add(text, " from %s to %s was %s at %s", json_text_at(finding, "message_from"),
             json_text_at(finding, "message_to"), has(finding, "until") ? "delayed" : "lost",
             time_at(finding, "message_time").text);
}

/* A trainer's first join and pull belong to no step. */
static void add_request(struct text *text, const json_t *finding)
{
    text_add(text, "%s request", json_text_at(finding, "request"));
    if (json_number_at(finding, "step") > 0)
        text_add(text, " of step %.0f", json_number_at(finding, "step"));
}

static void add_transit(struct text *text, const json_t *finding)
{
    text_add(text, has(finding, "busy_link") ? "'s " : " was late: its ");
    add_request(text, finding);
    if (has(finding, "busy_link"))
        text_add(text, " is held up by %s's link, which is busy until %s",
                 json_text_at(finding, "busy_link"), time_at(finding, "busy_until").text);
    else
        text_add(text, " left at %s, and is still on its way", time_at(finding, "since").text);
}

static void add_awaited_answer(struct text *text, const json_t *finding)
{
    text_add(text, " has been waiting for %s to answer its ", json_text_at(finding, "waiting_for"));
    add_request(text, finding);
    text_add(text, " since %s", time_at(finding, "since").text);
}

static void add_state(struct text *text, const json_t *summary, const json_t *finding)
{
    const struct label since = time_at(finding, "since");
    const double step = json_number_at(finding, "step");
    if (has(finding, "message"))
        add_message(text, finding);
    else if (has(finding, "in_transit"))
        add_transit(text, finding);
    else if (says(finding, "state", "crashed") || says(finding, "state", "paused"))
        text_add(text, " %s at %s", json_text_at(finding, "state"), since.text);
    else if (says(finding, "state", "not_started"))
        text_add(text, has(finding, "until") ? " has not started yet" : " never started");
    else if (says(finding, "state", "finished"))
        text_add(text, " finished at %s, after step %.0f", since.text, step);
    else if (says(finding, "work", "compute"))
        text_add(text, " has been computing step %.0f since %s", step, since.text);
    else if (has(finding, "work"))
        text_add(text, " has been busy with its %s since %s", json_text_at(finding, "work"),
                 since.text);
    else if (has(finding, "gave_up"))
        text_add(text, " gave up on %s at %s", json_text_at(finding, "waiting_for"), since.text);
    else if (has(finding, "request"))
        add_awaited_answer(text, finding);
    else if (has(finding, "waiting_for"))
        text_add(text, " is waiting for %s", json_text_at(finding, "waiting_for"));
    else if (says(finding, "node", "server:0") && has(summary, "barrier") &&
             json_array_size(json_object_get(summary, "violations")) > 0)
        text_add(text, " is up, but its barrier, %s, is stuck after the violation %s",
                 json_text_at(summary, "barrier"), json_text_at(summary, "violations.0.invariant"));
    else
        text_add(text, " is up, but has not answered");
}

static void add_finding(struct text *text, const json_t *summary, const json_t *finding)
{
    text_add(text, "%s", json_text_at(finding, "node"));
    add_state(text, summary, finding);
    if (has(finding, "restarted_after"))
        text_add(text, ", having crashed at %s", time_at(finding, "restarted_after").text);
    const bool is_slowed = has(finding, "work") && !has(finding, "restarted_after");
    if (has(finding, "fault"))
        text_add(text, ", %sby [fault %s] (%s:%.0f)", is_slowed ? "slowed " : "",
                 json_text_at(finding, "fault"), json_text_at(summary, "scenario"),
                 json_number_at(finding, "line"));
    text_add(text, "\n");
}

static void add_lateness(struct text *text, const json_t *root)
{
    const char *event = "it would have been done";
    if (says(root, "state", "crashed")) event = "it would have restarted";
    if (says(root, "state", "paused")) event = "it would have resumed";
    if (says(root, "state", "not_started")) event = "it would have started";
    if (has(root, "message") || has(root, "in_transit")) event = "the message would have arrived";
    if (has(root, "until"))
        text_add(text, "  late     %s at %s, %s later\n", event, time_at(root, "until").text,
                 label_duration(json_time_at(root, "late_by")).text);
}

static void add_chain(struct text *text, const json_t *summary, const json_t *incident)
{
    const json_t *diagnosis = json_object_get(summary, "diagnosis");
    const size_t count = json_array_size(diagnosis);
    const size_t first = (size_t)json_number_at(incident, "chain_starts_at");
    if (first >= count) return;
    for (size_t i = first; i < count; i++) {
        if (i + 1 == count && json_number_at(incident, "links_skipped") > 0)
            text_add(text, "  because  %.0f more nodes each wait for the next\n",
                     json_number_at(incident, "links_skipped"));
        text_add(text, i + 1 < count ? "  because  " : "  cause    ");
        add_finding(text, summary, json_array_get(diagnosis, i));
    }
    add_lateness(text, json_array_get(diagnosis, count - 1));
    if (has(incident, "holds"))
        text_add(text, "  lost     the parameters it held: %s\n", json_text_at(incident, "holds"));
    if (!says(incident, "alike", json_text_at(json_array_get(diagnosis, first), "node")))
        text_add(text, "  alike    %s\n", json_text_at(incident, "alike"));
}

void explain_diagnosis(struct text *text, const json_t *summary)
{
    const json_t *incident = json_object_get(summary, "incident");
    if (!json_is_object(incident)) return;
    add_heading(text, summary, incident);
    if (has(incident, "arrived"))
        text_add(text, "  arrived  %s (first at %s)\n", json_text_at(incident, "arrived"),
                 time_at(incident, "opened").text);
    if (has(incident, "missing"))
        text_add(text, "  missing  %s\n", json_text_at(incident, "missing"));
    add_chain(text, summary, incident);
    const json_t *others = json_object_get(incident, "other_causes");
    for (size_t i = 0; i < json_array_size(others); i++) {
        const json_t *other = json_array_get(others, i);
        const json_t *cause = json_object_get(other, "cause");
        text_add(text, "  also     ");
        if (!says(other, "nodes", json_text_at(cause, "node")))
            text_add(text, "for %s, ", json_text_at(other, "nodes"));
        add_finding(text, summary, cause);
    }
    if (json_number_at(incident, "ungrouped") > 0)
        text_add(text, "  also     %.0f more, for other reasons\n",
                 json_number_at(incident, "ungrouped"));
}
