/* What [expect] may name. A star stands for any item of a list, or any key. */
#include "sim/result/expectation.h"

#define TIMEOUT_PATHS(list)                                                                        \
    (list ".*.server"), (list ".*.phase"), (list ".*.step"), (list ".*.opened"), (list ".*.time"), \
        (list ".*.missing.*"), (list ".*.missing_count")

/* clang-format off */
const char *const RUN_SUMMARY_PATHS[] = {
    "scenario", "seed", "clock", "mode", "barrier", "outcome", "time", "digest",
    "parameters_digest", "updates", "trainer_steps", "messages", "loss", "accuracy", "test_loss",
    "test_accuracy",
    "cluster.servers", "cluster.trainers", "cluster.heters",
    "model.kind", "model.parameters", "model.sparse_rows",
    "data.*", "data.*.*", "data.*.*.*",
    "traces.*.*", "traces.*.*.*",
    "convergence.first_loss", "convergence.best_loss", "convergence.last_change",
    "step_time.mean", "step_time.p50", "step_time.p99", "step_time.max",
    "staleness.mean", "staleness.max", "staleness.variance", "staleness.fresh_share",
    "gradients.computed", "gradients.applied", "gradients.discarded", "gradients.lost",
    "gradients.rolled_back", "gradients.pending", "gradients.cancelled",
    "time_split.useful", "time_split.saving", "time_split.detecting", "time_split.restarting",
    "time_split.redone",
    "restarts", "evictions", "checkpoints", "rollbacks", "updates_rolled_back",
    TIMEOUT_PATHS("barrier_timeouts"), TIMEOUT_PATHS("heartbeat_timeouts"),
    TIMEOUT_PATHS("barrier_warnings"),
    "missing.*",
    "missing_count",
    "incident.kind", "incident.node", "incident.phase", "incident.step", "incident.opened",
    "incident.time", "incident.arrived", "incident.missing", "incident.request", "incident.peer",
    "incident.reason", "incident.staleness", "incident.links_skipped", "incident.holds",
    "incident.other_causes.*", "incident.other_causes.*.*", "incident.ungrouped", "incident.alike",
    "incident.chain_starts_at", "incident.other_causes.*.*.*",
    "diagnosis.*.node", "diagnosis.*.state", "diagnosis.*.since", "diagnosis.*.step",
    "diagnosis.*.fault", "diagnosis.*.line", "diagnosis.*.waiting_for", "diagnosis.*.request",
    "diagnosis.*.gave_up", "diagnosis.*.until", "diagnosis.*.late_by", "diagnosis.*.work",
    "diagnosis.*.message", "diagnosis.*.message_from", "diagnosis.*.message_to",
    "diagnosis.*.message_step", "diagnosis.*.message_time", "diagnosis.*.restarted_after",
    "diagnosis.*.in_transit", "diagnosis.*.busy_link", "diagnosis.*.busy_until",
    "faults.*.name", "faults.*.kind", "faults.*.line", "faults.*.fired",
    "nodes.*.node", "nodes.*.step", "nodes.*.computing", "nodes.*.transferring", "nodes.*.waiting",
    "nodes.*.down", "nodes.*.link_busy", "nodes.*.kept_waiting", "nodes.*.computed",
    "nodes.*.applied", "nodes.*.discarded", "nodes.*.lost", "nodes.*.stopped",
    "heter_profile.*.node", "heter_profile.*.micro_batches", "heter_profile.*.computing",
    "heter_profile.*.queued", "heter_profile.*.span",
    "bottleneck.kind", "bottleneck.node", "bottleneck.share",
    "warnings.*",
    "violations.*.invariant", "violations.*.time", "violations.*.message",
    "host.ranks", "host.seconds", "host.mpi_messages", "host.kernels",
    "same_parameters_as",
    NULL,
};
/* clang-format on */
