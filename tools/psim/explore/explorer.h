/* explorer.h: runs trials of one scenario, and says what each came to. */
#pragma once

#include "tools/psim/cli/workspace.h"
#include "tools/psim/explore/draw.h"

enum failure_kind {
    NO_FAILURE,
    FAILURE_VIOLATION,
    FAILURE_HANG,
    FAILURE_EXPECTATION,
    FAILURE_SCRIPT
};

struct failure {
    enum failure_kind kind;
    char name[96]; /* The invariant, "hung", or the expectation's key. */
};

/* What the job had to deal with. */
enum reaction {
    REACTION_TIMEOUT,
    REACTION_EVICTION,
    REACTION_RESTART,
    REACTION_ROLLBACK,
    REACTIONS
};

/* Plain bytes, which can go from rank to rank. */
struct trial_result {
    enum outcome outcome; /* OUTCOME_OPEN if the trial is no valid scenario. */
    struct failure failure;
    uint8_t fired[FAULT_KINDS]; /* How many of the trial's faults took effect. */
    bool reacted[REACTIONS];
    bool was_interrupted; /* A signal came to its rank, so it was not judged. */
};

struct explorer {
    struct workspace *workspace;
    struct dimensions dimensions;
    /* Of a script. */
    bool is_repeatable;
    bool fails_unaided; /* It does not complete, though the scenario has no fault. */
};

/* Runs the prepared scenario once, to learn its scales, and a script twice. The scenario must
 * outlive the explorer; the plan need not. */
struct explorer explorer_make(struct workspace *workspace, const struct prepared *prepared);

/* Unless `listener` is NULL, it follows the run, and hears of every message. */
struct trial_result explorer_try(const struct explorer *explorer, const struct trial *trial,
                                 struct listener *listener);
/* Runs any document to its end, whatever signal comes. NULL if it is no valid scenario. */
struct result *explorer_replay(const struct explorer *explorer, const struct document *document);

/* Whether every wait has a limit, so that nothing excuses a hang. */
bool explorer_forbids_hangs(const struct explorer *explorer);

bool failure_equals(const struct failure *a, const struct failure *b);
