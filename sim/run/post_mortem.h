/* post_mortem.h: the diagnosis of a real job from its evidence, as run.h is that of a simulated
 * one. */
#pragma once

#include "sim/evidence/evidence.h"
#include "sim/observe/collective/collective_checks.h"
#include "sim/result/result.h"

struct post_mortem {
    struct observer *observer;
    const struct collective_checks *checks;
    struct result *result;
};

/* Of settled evidence. */
struct description evidence_description(const struct evidence *evidence);

/* `description` must outlive it. */
struct post_mortem post_mortem_run(const struct evidence *evidence,
                                   const struct description *description,
                                   struct listener *listeners);
void post_mortem_free(struct post_mortem *post_mortem);
