#include "tools/psim/explore/sites.h"

#include "src/base/duration.h"

#include <xxhash.h>

struct node_history {
    uint32_t step;
    bool is_gone;
    uint32_t messages[2 * MESSAGE_KINDS_MAX]; /* By type: how many it has sent or received. */
};

static void add(struct site_survey *survey, struct site site, enum site_kind kind)
{
    site.kind = kind;
    site.history = survey->history;
    VECTOR_PUSH(survey->sites, site);
}

static void settle_latest(struct site_survey *survey)
{
    if (survey->has_latest) add(survey, survey->latest, SITE_AFTER);
    survey->has_latest = false;
}

static bool follows_at_once(const struct site_survey *survey, const struct observation *observation)
{
    return survey->latest.node == observation->node &&
           survey->latest.time_ns == observation->time_ns;
}

static void note_message(struct site_survey *survey, const struct observation *observation)
{
    struct node_history *node = &survey->nodes[observation->node];
    const bool is_sent = observation->kind == OBS_SENT;
    if (!is_sent || !follows_at_once(survey, observation)) settle_latest(survey);
    survey->latest = (struct site){.node = observation->node,
                                   .peer = observation->peer,
                                   .step = node->step,
                                   .ordinal = ++node->messages[observation->message_type],
                                   .message_type = observation->message_type,
                                   .time_ns = observation->time_ns};
    survey->has_latest = true;
    if (is_sent) add(survey, survey->latest, SITE_BEFORE);
    survey->history = XXH3_64bits_withSeed(observation, sizeof *observation, survey->history);
    if (is_sent)
        add(survey, survey->latest,
            survey->nodes[observation->peer].is_gone ? SITE_VAIN_MESSAGE : SITE_MESSAGE);
}

static void note_step(struct site_survey *survey, const struct observation *observation)
{
    if (!follows_at_once(survey, observation)) settle_latest(survey);
    survey->nodes[observation->node].step = observation->step;
    add(survey,
        (struct site){
            .node = observation->node, .step = observation->step, .time_ns = observation->time_ns},
        SITE_STEP);
}

/* A node that a fault has stopped does not get to the end of what it was doing. */
static void note_stop(struct site_survey *survey, const struct observation *observation)
{
    if (follows_at_once(survey, observation)) survey->has_latest = false;
    if (observation->kind != OBS_CRASHED) return;
    survey->nodes[observation->node].step = 0;
    survey->nodes[observation->node].is_gone = observation->until_ns == NEVER;
}

static void note_strike(struct site_survey *survey, const struct observation *observation)
{
    const struct site *placed = &survey->placed;
    survey->fault = 0;
    survey->has_struck =
        survey->history == placed->history && observation->time_ns == placed->time_ns;
    if (placed->kind == SITE_BEFORE || placed->kind == SITE_AFTER) {
        if (placed->kind == SITE_BEFORE && follows_at_once(survey, observation))
            survey->has_latest = false;
        settle_latest(survey);
    }
    survey->first_later = survey->sites.count;
    if (survey->fault_kind == FAULT_DUPLICATE) add(survey, survey->latest, SITE_COPY);
}

static bool is_strike(const struct site_survey *survey, const struct observation *observation)
{
    /* A fault of messages begins as it lies in wait. */
    return survey->fault > 0 && observation->fault == survey->fault &&
           (observation->kind == OBS_FAULT_BEGAN) !=
               FAULT_TRAITS[survey->fault_kind].acts_on_messages;
}

static void observe(struct listener *listener, const struct observation *observation)
{
    struct site_survey *survey = OWNER(listener, struct site_survey, listener);
    if (observation->kind == OBS_SENT || observation->kind == OBS_DELIVERED)
        note_message(survey, observation);
    else if (observation->kind == OBS_STEP)
        note_step(survey, observation);
    else if (observation->kind == OBS_CRASHED || observation->kind == OBS_PAUSED)
        note_stop(survey, observation);
    else if (is_strike(survey, observation))
        note_strike(survey, observation);
}

void site_survey_begin(struct site_survey *survey, uint32_t nodes)
{
    survey->listener = (struct listener){
        .kinds = OBS_BIT(OBS_SENT) | OBS_BIT(OBS_DELIVERED) | OBS_BIT(OBS_STEP) |
                 OBS_BIT(OBS_CRASHED) | OBS_BIT(OBS_PAUSED) | OBS_BIT(OBS_FAULT_BEGAN) |
                 OBS_BIT(OBS_DROPPED) | OBS_BIT(OBS_DELAYED) | OBS_BIT(OBS_DUPLICATED),
        .observe = observe};
    survey->has_struck = survey->fault == 0;
    survey->nodes = NEW_ARRAY(struct node_history, nodes);
}

void site_survey_end(struct site_survey *survey)
{
    settle_latest(survey);
    free(survey->nodes);
}
