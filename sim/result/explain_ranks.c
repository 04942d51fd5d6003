/* The incident of a collective job: where each group of ranks stands, the culprits first. */
#include "sim/result/explain.h"

#include "src/base/duration.h"

#include <inttypes.h>
#include <string.h>

#define NAME(node) (node_label(&result->cluster, (node)).text)

enum { HEADED_GROUPS = 3, GROUPS_SHOWN = 10, FRAMES_SHOWN = 6 };

static bool is_operation(const struct diagnosis_link *link, const char *name)
{
    return link->operation && strcmp(link->operation, name) == 0;
}

static void add_source(struct text *text, const struct diagnosis_link *link)
{
    if (link->source) text_add(text, " (%s)", link->source);
}

/* "in all_reduce #15 of group 3 (TENSOR_PARALLEL)", or in brief only "in all_reduce". */
static void add_call(struct text *text, const struct result *result,
                     const struct diagnosis_link *link, bool is_brief)
{
    if (is_operation(link, "wait"))
        text_add(text, "waiting for %s", link->peer != NO_NODE ? NAME(link->peer) : "another rank");
    else if (is_operation(link, "store_wait"))
        text_add(text, "waiting at the store");
    else
        text_add(text, "in %s", link->operation);
    if (link->sequence != NO_COUNT && !is_brief) text_add(text, " #%" PRId64, link->sequence);
    if (link->peer != NO_NODE && !is_operation(link, "wait"))
        text_add(text, " %s %s", is_operation(link, "send") ? "to" : "from", NAME(link->peer));
    const char *description = link->group_description;
    const bool is_world = description && strcmp(description, "default_pg") == 0;
    if (is_brief || is_world || is_operation(link, "new_group")) return;
    if (link->group) text_add(text, " of group %s", link->group);
    /* PyTorch's word for a group that was given none. */
    if (description && strcmp(description, "undefined") != 0)
        text_add(text, link->group ? " [%s]" : " of %s", description);
}

static void add_terms(struct text *text, const struct diagnosis_link *link)
{
    if (link->terms) text_add(text, ", with %s", link->terms);
    if (link->detail) text_add(text, link->terms ? "; %s" : ": %s", link->detail);
}

static void add_absence(struct text *text, const struct diagnosis_link *link, bool is_many)
{
    const char *is = is_many ? "are" : "is";
    switch (link->state) {
    case STATE_CRASHED: text_add(text, link->detail ? "died" : "crashed"); break;
    case STATE_PAUSED: text_add(text, "paused"); break;
    case STATE_FINISHED: text_add(text, "ended"); break;
    case STATE_NOT_STARTED: text_add(text, "had not started"); return;
    case STATE_UNKNOWN:
        text_add(text, "left no record of %s calls", is_many ? "their" : "its");
        return;
    case STATE_STUCK:
        if (link->spinning || link->stack || link->source)
            text_add(text, "%s %s", is, link->spinning ? "spinning" : "blocked");
        else
            text_add(text, "%s not come", is_many ? "have" : "has");
        break;
    default: text_add(text, "%s outside any call", is);
    }
    add_source(text, link);
    if (link->step != NO_COUNT) text_add(text, " in step %" PRId64, link->step);
    if (link->after && !link->source) text_add(text, ", after %s", link->after);
    if (link->detail) text_add(text, ": %s", link->detail);
}

static void add_stand(struct text *text, const struct result *result,
                      const struct diagnosis_link *link, const char *nodes, bool is_many)
{
    text_add(text, "%s ", nodes);
    const bool is_in_call = link->state == STATE_WAITING || link->state == STATE_CUT_OFF;
    if (is_operation(link, "replica")) {
        text_add(text, "%s %s", is_many ? "hold" : "holds",
                 link->detail ? link->detail : "a replica");
    } else if (link->operation && is_in_call) {
        text_add(text, is_many ? "are " : "is ");
        add_call(text, result, link, false);
        add_source(text, link);
        if (result->incident->kind == INCIDENT_MISMATCH || !link->terms) add_terms(text, link);
        if (link->left_behind) text_add(text, ", which the others have finished");
    } else {
        add_absence(text, link, is_many);
        if (link->operation) {
            text_add(text, ", ");
            add_call(text, result, link, false);
        }
    }
    if (link->message)
        text_add(text, "; the %s message from %s to %s was %s at %s", link->message,
                 NAME(link->message_from), NAME(link->message_to),
                 link->until_ns != NEVER ? "delayed" : "lost",
                 label_time(link->message_time_ns).text);
    if (link->fault)
        text_add(text, ", %sby [fault %s] (%s:%" PRId64 ")",
                 link->state == STATE_COMPUTING ? "slowed " : "", link->fault, result->scenario,
                 link->line);
    explain_rack(text, link);
    text_add(text, "\n");
}

/* Whether the heading can tell the groups apart by their calls' names and lines alone. */
static bool differ_plainly(const struct incident_report *incident)
{
    const struct rank_group *groups = incident->ranks.items;
    for (size_t i = 1; i < incident->ranks.count; i++)
        if (groups[i].stand.operation && groups[0].stand.operation &&
            is_operation(&groups[0].stand, groups[i].stand.operation))
            return false;
    return true;
}

/* Returns how many of the groups it has described. */
static size_t head_dispute(struct text *text, const struct result *result)
{
    const struct incident_report *incident = result->incident;
    const bool is_brief = incident->kind == INCIDENT_DEADLOCK || differ_plainly(incident);
    size_t count = 0;
    for (; count < MIN(incident->ranks.count, HEADED_GROUPS); count++) {
        const struct rank_group *group = &incident->ranks.items[count];
        if (incident->kind == INCIDENT_DEADLOCK && !group->guilty) break;
        if (!group->stand.operation || is_operation(&group->stand, "wait")) break;
        text_add(text, "%s%s %s ", count > 0 ? "; " : "", group->nodes,
                 group->count > 1 ? "are" : "is");
        add_call(text, result, &group->stand, is_brief);
        add_source(text, &group->stand);
        if (!is_brief || !group->stand.terms) add_terms(text, &group->stand);
    }
    if (count == 0) text_add(text, "the ranks did not all make the same call");
    return count;
}

static void head_drift(struct text *text, const struct incident_report *incident)
{
    const struct rank_group *odd = &incident->ranks.items[0];
    const bool is_all = incident->ranks.count == 1 || !incident->ranks.items[1].stand.operation;
    text_add(text, "after step %" PRId64 ", %s %s %s%s", incident->step,
             odd->stand.detail ? odd->stand.detail : "the replica", is_all ? "differs among" : "on",
             odd->nodes, is_all ? "" : " differs from the others'");
}

static void head_wait(struct text *text, const struct result *result)
{
    const struct incident_report *incident = result->incident;
    const struct diagnosis_link *call = incident->call;
    if (!call || !call->operation) {
        text_add(text, incident->kind == INCIDENT_HANG ? "the job makes no progress"
                                                       : "the job did not complete");
        return;
    }
    const bool is_timed = incident->time_ns != NEVER && incident->time_ns > incident->opened_ns;
    text_add(text, "%s ", NAME(call->node));
    if (incident->kind == INCIDENT_PEER_LOST)
        text_add(text, "lost a connection while ");
    else if (is_timed)
        text_add(text, "%s %s ", incident->kind == INCIDENT_HANG ? "has spent" : "spent",
                 label_duration(incident->time_ns - incident->opened_ns).text);
    else
        text_add(text, "was ");
    add_call(text, result, call, false);
    add_source(text, call);
}

static size_t add_heading(struct text *text, const struct result *result)
{
    const struct incident_report *incident = result->incident;
    size_t described = 0;
    text_add(text, "%s",
             incident->kind == INCIDENT_DESERTED    ? "ended"
             : incident->kind == INCIDENT_PEER_LOST ? "lost peer"
                                                    : INCIDENT_NAMES[incident->kind]);
    if (incident->time_ns != NEVER) text_add(text, " at %s", label_time(incident->time_ns).text);
    text_add(text, ": ");
    if (incident->kind == INCIDENT_DRIFT) {
        head_drift(text, incident);
        described = incident->ranks.count;
    } else if (incident->kind == INCIDENT_MISMATCH || incident->kind == INCIDENT_DEADLOCK) {
        described = head_dispute(text, result);
    } else {
        head_wait(text, result);
    }
    text_add(text, "\n");
    return described;
}

static void add_stack(struct text *text, const char *stack)
{
    size_t frames = 1;
    for (const char *at = stack; (at = strchr(at, '\n')) && *++at;) frames++;
    for (const char *line = stack; *line; frames--) {
        const size_t length = strcspn(line, "\n");
        if (frames <= FRAMES_SHOWN) text_add(text, "  stack    %.*s\n", (int)length, line);
        line += length + (line[length] != '\0');
    }
}

static void add_culprits(struct text *text, const struct result *result, size_t described)
{
    const struct incident_report *incident = result->incident;
    const struct diagnosis_link *root = result_root_cause(result);
    for (size_t i = (size_t)MAX(0, incident->chain_starts_at);
         !described && i + 1 < result->diagnosis.count; i++) {
        const struct diagnosis_link *link = &result->diagnosis.items[i];
        text_add(text, "  because  ");
        add_stand(text, result, link, NAME(link->node), false);
    }
    if (incident->parted_at)
        text_add(text, "  parted   at %s%s%s\n", incident->parted_at,
                 incident->parted_how ? ", " : "",
                 incident->parted_how ? incident->parted_how : "");
    for (size_t i = described; i < MIN(incident->ranks.count, GROUPS_SHOWN); i++) {
        const struct rank_group *group = &incident->ranks.items[i];
        if (!group->guilty) break;
        text_add(text, "  cause    ");
        if (incident->kind == INCIDENT_MISMATCH &&
            (!group->stand.operation || is_operation(&group->stand, "wait")))
            text_add(text, "%s left no record of its call, and all the others agree\n",
                     group->nodes);
        else
            add_stand(text, result, &group->stand, group->nodes, group->count > 1);
        if (i == 0 && group->stand.stack && !group->stand.operation)
            add_stack(text, group->stand.stack);
    }
    if (incident->cause) text_add(text, "  cause    %s\n", incident->cause);
    if (root && root->until_ns != NEVER && root->late_by_ns > 0)
        text_add(text, "  late     %s would have gone on at %s, %s later\n", NAME(root->node),
                 label_time(root->until_ns).text, label_duration(root->late_by_ns).text);
}

void explain_ranks(struct text *text, const struct result *result)
{
    const struct incident_report *incident = result->incident;
    const size_t described = add_heading(text, result);
    if (incident->missing && !described && incident->call)
        text_add(text, "  missing  %s\n", incident->missing);
    add_culprits(text, result, described);
    if (incident->undecided)
        text_add(text, "  unsure   psim cannot tell who is to blame: %s\n", incident->undecided);
    if (incident->suspects) text_add(text, "  suspects %s\n", incident->suspects);

    int64_t left_out = MAX(0, incident->ranks_left_out);
    for (size_t i = described; i < incident->ranks.count; i++) {
        const struct rank_group *group = &incident->ranks.items[i];
        left_out += i >= GROUPS_SHOWN ? group->count : 0;
        if (group->guilty || i >= GROUPS_SHOWN) continue;
        text_add(text, group->stand.state == STATE_WAITING ? "  waiting  " : "  others   ");
        add_stand(text, result, &group->stand, group->nodes, group->count > 1);
    }
    if (left_out > 0) text_add(text, "  others   %" PRId64 " more, in other places\n", left_out);
    explain_quotes(text, result);
}

void explain_straggler(struct text *text, const struct result *result)
{
    const struct bottleneck *bottleneck = result->bottleneck;
    text_add(text, "straggler  %s kept the others waiting ", NAME(bottleneck->node));
    if (bottleneck->per_step_ns != NEVER)
        text_add(text, "%s a step", label_duration(bottleneck->per_step_ns).text);
    else
        text_add(text, "%" PRId64 " times, for %s each", bottleneck->times_late,
                 label_duration(bottleneck->late_by_ns).text);
    text_add(text, ", %.0f%% of the time\n", 100 * bottleneck->share);
    if (bottleneck->stragglers) text_add(text, "stragglers %s\n", bottleneck->stragglers);
    if (!result->incident) explain_quotes(text, result);
}
