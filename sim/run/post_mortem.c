#include "sim/run/post_mortem.h"

#include "sim/evidence/playback.h"
#include "sim/evidence/settlement.h"
#include "sim/result/collective/collective_result.h"
#include "sim/result/collective/evidence_result.h"

struct description evidence_description(const struct evidence *evidence)
{
    static const struct protocol silent = {0};
    return (struct description){
        .cluster = evidence_cluster(evidence), .protocol = &silent, .is_real_time = true};
}

struct post_mortem post_mortem_run(const struct evidence *evidence,
                                   const struct description *description,
                                   struct listener *listeners)
{
    struct observer *observer = observer_create(description, listeners);
    const struct collective_checks *checks = collective_checks_create(
        observer, (struct collective_settings){
                      .history = evidence->has_early_calls ? HISTORY_RECORDED : HISTORY_PARTIAL,
                      .spares_unrecorded = evidence->spares_silent});
    evidence_play(evidence, &observer->sink);
    observer_finish(observer);
    struct result *result = result_create(observer);
    if (!evidence->is_from_traces) result->updates = NO_COUNT;
    result_add_collectives(result, checks);
    result_add_evidence(result, evidence, checks);
    return (struct post_mortem){observer, checks, result};
}

void post_mortem_free(struct post_mortem *post_mortem)
{
    observer_destroy(post_mortem->observer);
    result_destroy(post_mortem->result);
}
