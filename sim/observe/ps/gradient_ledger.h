/* gradient_ledger.h: where every gradient went, and the checks that none vanished or counted twice.
 */
#pragma once

#include "sim/observe/checks.h"
#include "sim/observe/violations.h"
#include "src/ps/protocol/job.h"

struct unsettled_gradient {
    uint32_t serial; /* 0 for none. */
    uint32_t rows;
    int64_t compute_ns;
};

struct gradient_account {
    struct effort kept; /* Into those that are `applied`. */
    /* Computed, and neither applied nor discarded. Most trainers never have more than one. */
    struct unsettled_gradient latest;
    struct older_gradients *older;

    uint32_t computed;
    uint32_t applied;
    uint32_t discarded;
    uint32_t rolled_back;
    uint32_t cancelled;
    uint32_t held; /* By server:0, as the run ends. */
    /* Serial numbers. */
    uint32_t newest;
    uint32_t newest_applied;
    uint32_t newest_received;
    uint32_t since_reset; /* Computed since the trainer last dropped what it had. */
    /* How many were unaccounted for when something last happened that explains a loss. */
    uint32_t may_lose;
    bool is_leaving;
};

struct gradient_ledger {
    const struct job *job;
    const struct description *description;
    struct violations *violations;
    struct gradient_account *accounts;
    uint32_t version;
    /* Each trainer's `applied` and `kept` at server:0's last two checkpoints, newest first. */
    struct {
        uint32_t number;
        struct saved_account *saved;
    } checkpoints[2];
};

#define GRADIENT_LEDGER_KINDS                                                                     \
    (OBS_BIT(OBS_COMPUTED) | OBS_BIT(OBS_CANCELLED) | OBS_BIT(OBS_APPLIED) |                      \
     OBS_BIT(OBS_DISCARDED) | OBS_BIT(OBS_HOLDING) | OBS_BIT(OBS_UPDATED) | OBS_BIT(OBS_SAVED) |  \
     OBS_BIT(OBS_LOADED) | OBS_BIT(OBS_CRASHED) | OBS_BIT(OBS_REJOINING) | OBS_BIT(OBS_GAVE_UP) | \
     OBS_BIT(OBS_FINISHED) | OBS_BIT(OBS_FAULT_BEGAN) | OBS_BIT(OBS_RECOVERING) |                 \
     OBS_BIT(OBS_TOOK_OVER))

struct gradient_ledger gradient_ledger_make(const struct job *job,
                                            const struct description *description,
                                            struct violations *violations);
void gradient_ledger_free(struct gradient_ledger *ledger);
void gradient_ledger_observe(struct gradient_ledger *ledger, const struct observation *observation);
/* After the last observation. */
void gradient_ledger_balance(const struct gradient_ledger *ledger, int64_t end_ns);

/* Adds one trainer's figures to `counts`. */
void gradient_ledger_count(const struct gradient_ledger *ledger, uint32_t trainer,
                           struct gradient_counts *counts);
