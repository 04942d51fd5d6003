/* The one table behind the JSON, [expect] and the reference. Rows are added, and never renamed. */
#include "sim/result/result.h"

static const char *const PHASE_NAMES[] = {[AT_SEND_BARRIER] = "send",
                                          [AT_FETCH_BARRIER] = "fetch",
                                          [AT_SSP_BOUND] = "ssp",
                                          [AT_RING] = "ring",
                                          [AT_HEARTBEAT] = "heartbeat",
                                          [AT_RENDEZVOUS] = "rendezvous",
                                          NULL};
ASSERT_ROWS(PHASE_NAMES, WAIT_POINTS + 1);

static const char *const STATE_NAMES[] = {
    [STATE_COMPUTING] = "computing", [STATE_WAITING] = "waiting",
    [STATE_CRASHED] = "crashed",     [STATE_PAUSED] = "paused",
    [STATE_CUT_OFF] = "cut_off",     [STATE_NOT_STARTED] = "not_started",
    [STATE_FINISHED] = "finished",   [STATE_STUCK] = "stuck",
    [STATE_UNKNOWN] = "unknown",     NULL};
ASSERT_ROWS(STATE_NAMES, NODE_STATES + 1);

static const char *const BEARING_NAMES[] = {
    [BEARING_AWAITED] = "awaited",       [BEARING_FATAL] = "fatal",
    [BEARING_PROLONGED] = "prolonged",   [BEARING_EARLIER] = "earlier",
    [BEARING_MISCOUNTED] = "miscounted", NULL};
ASSERT_ROWS(BEARING_NAMES, BEARINGS + 1);

const char *const WORK_NAMES[] = {[DURATION_COMPUTE] = "compute",
                                  [DURATION_UPDATE] = "update",
                                  [DURATION_SAVE] = "save",
                                  [DURATION_RESTORE] = "restore",
                                  [DURATION_WAKEUP] = "wakeup",
                                  [DURATION_SLEEP] = "sleep",
                                  NULL};
ASSERT_ROWS(WORK_NAMES, DURATION_KINDS + 1);

const char *const INCIDENT_NAMES[] = {[INCIDENT_NONE] = "none",
                                      [INCIDENT_WARNING] = "warning",
                                      [INCIDENT_TIMEOUT] = "timeout",
                                      [INCIDENT_GAVE_UP] = "gave_up",
                                      [INCIDENT_HANG] = "hang",
                                      [INCIDENT_DESERTED] = "deserted",
                                      [INCIDENT_DIVERGED] = "diverged",
                                      [INCIDENT_MISMATCH] = "mismatch",
                                      [INCIDENT_DEADLOCK] = "deadlock",
                                      [INCIDENT_DRIFT] = "drift",
                                      [INCIDENT_PEER_LOST] = "peer_lost",
                                      [INCIDENT_LOST_TIME] = "lost_time",
                                      NULL};
ASSERT_ROWS(INCIDENT_NAMES, INCIDENT_KINDS + 1);

static const char *const REASON_NAMES[] = {[REASON_SILENT] = "silent",
                                           [REASON_STALLED] = "stalled",
                                           [REASON_DEADLINE] = "deadline",
                                           [REASON_INVALID] = "invalid",
                                           [REASON_REFUSED] = "refused",
                                           [REASON_RESET] = "reset",
                                           NULL};
ASSERT_ROWS(REASON_NAMES, INCIDENT_REASONS + 1);

static const char *const BOTTLENECK_NAMES[] = {[BOTTLENECK_COMPUTE] = "compute",
                                               [BOTTLENECK_STRAGGLER] = "straggler",
                                               [BOTTLENECK_SERVER] = "server",
                                               [BOTTLENECK_HETER] = "heter",
                                               [BOTTLENECK_BANDWIDTH] = "bandwidth",
                                               [BOTTLENECK_LATENCY] = "latency",
                                               [BOTTLENECK_WAITING] = "waiting",
                                               [BOTTLENECK_MESSAGES] = "messages",
                                               [BOTTLENECK_CHECKPOINTS] = "checkpoints",
                                               [BOTTLENECK_FAILURES] = "failures",
                                               NULL};
ASSERT_ROWS(BOTTLENECK_NAMES, BOTTLENECK_KINDS + 1);

static bool is_heter(const void *node)
{
    return ((const struct node_entry *)node)->is_heter;
}

static bool is_measured(const void *bottleneck)
{
    return ((const struct bottleneck *)bottleneck)->times_late > 0;
}

static bool has_alike(const void *bottleneck)
{
    return ((const struct bottleneck *)bottleneck)->alike > 0;
}

/* clang-format off */
#define FIELD_OWNER struct cluster
static const struct field CLUSTER_FIELDS[] = {
    PLAIN_FIELD(SIZE, servers, "How many."),
    PLAIN_FIELD(SIZE, trainers, "How many."),
    PLAIN_FIELD(SIZE, heters, "How many."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct model_entry
static const struct field MODEL_FIELDS[] = {
    PLAIN_FIELD(TEXT, kind, "Its name, or `none`."),
    PLAIN_FIELD(COUNT, parameters, "The dense ones."),
    PLAIN_FIELD(COUNT, sparse_rows, "Those that an update has touched."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct expectation
const struct field EXPECTATION_FIELDS[] = {
    PLAIN_FIELD(TEXT, key, "The path."),
    PLAIN_FIELD(TEXT, expected, "The claim."),
    PLAIN_FIELD(JSON, found, "The value."),
    PLAIN_FIELD(FLAG, held, "Whether the claim is true of it."),
    PLAIN_FIELD(FLAG, stated, "False for an expectation that goes without saying."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct convergence
static const struct field CONVERGENCE_FIELDS[] = {
    PLAIN_FIELD(FIGURE, first_loss, "Of the snapshots."),
    PLAIN_FIELD(FIGURE, best_loss, "Of the snapshots."),
    PLAIN_FIELD(FIGURE, last_change, "The largest move of a parameter between the last two."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct step_times
static const struct field STEP_TIME_FIELDS[] = {
    PLAIN_FIELD(FIGURE, mean, "The mean."),
    TIME_FIELD(p50, "The median, within 0.4%."),
    TIME_FIELD(p99, "The 99th percentile, within 0.4%."),
    TIME_FIELD(max, "The longest."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct staleness_figures
static const struct field STALENESS_FIELDS[] = {
    PLAIN_FIELD(FIGURE, mean, "The mean."),
    PLAIN_FIELD(COUNT, max, "The most."),
    PLAIN_FIELD(FIGURE, variance, "The variance."),
    PLAIN_FIELD(FIGURE, fresh_share, "The share that is 0."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct gradient_counts
static const struct field GRADIENT_FIELDS[] = {
    PLAIN_FIELD(COUNT, computed, "The sum of the next five."),
    PLAIN_FIELD(COUNT, applied, "And still in the parameters."),
    PLAIN_FIELD(COUNT, discarded, "Too late for their step, or from an evicted trainer."),
    PLAIN_FIELD(COUNT, lost, "In a crash, or dropped by a trainer that joined again."),
    PLAIN_FIELD(COUNT, rolled_back, "Applied, and then undone."),
    PLAIN_FIELD(COUNT, pending, "On their way as the run ended."),
    PLAIN_FIELD(COUNT, cancelled, "Steps that never made one."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct bottleneck
const struct field BOTTLENECK_FIELDS[] = {
    PLAIN_FIELD(WORD, kind, "What it is; `messages` are lost or delayed ones.",
                .words = BOTTLENECK_NAMES),
    PLAIN_FIELD(NODE, node, "The node, if one is to blame; or the rack, for its uplink."),
    PLAIN_FIELD(FIGURE, share, "Of the run's time."),
    PLAIN_FIELD(COUNT, alike, "How many more nodes are as slow or as busy, if any is.", OPTIONAL, .applies = has_alike),
    TIME_FIELD(per_step, "How long a straggler keeps a collective job waiting in each step.",
               OPTIONAL, .applies = is_measured),
    TIME_FIELD(late_by, "How long it does so each time that it is late.", OPTIONAL,
               .applies = is_measured),
    PLAIN_FIELD(COUNT, times_late, "How often that is.", OPTIONAL, .applies = is_measured),
    PLAIN_FIELD(TEXT, stragglers, "All of them, if there are several.", OPTIONAL),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct cost_entry
static const struct field COST_FIELDS[] = {
    PLAIN_FIELD(TEXT, what,
                "`fault NAME`, `bandwidth`, `latency`, `jitter`, `straggler`, `update`, "
                "`checkpoints`, `heter`, `flush`, `late start`, `discarded work`, `finished early`, or other `waiting`."),
    PLAIN_FIELD(NODE, node, "The node most to blame.", OPTIONAL),
    TIME_FIELD(lost, "By the mean trainer."),
    PLAIN_FIELD(FIGURE, share, "Of the trainers' time."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct time_uses
static const struct field TIME_USE_FIELDS[] = {
    TIME_FIELD(useful, "What none of the others covers."),
    TIME_FIELD(saving, "server:0 was writing a checkpoint."),
    TIME_FIELD(detecting,
               "A node that the job needs was dead and unnoticed, or the job was in a wait "
               "that ended in a timeout."),
    TIME_FIELD(restarting, "Such a node was down and due back, or the servers were rolling back."),
    TIME_FIELD(stalled,
               "The job stood still for a fault, such as a pause or a lost message, and no other "
               "part covers it."),
    TIME_FIELD(redone, "It would have been useful, but a rollback undid it."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct node_entry
const struct field NODE_FIELDS[] = {
    PLAIN_FIELD(NODE, node, "Its name."),
    PLAIN_FIELD(COUNT, step, "The last that it began."),
    TIME_FIELD(computing, "Its own work."),
    TIME_FIELD(transferring, "Its pushes and pulls, or its link's work."),
    TIME_FIELD(waiting, "For other nodes."),
    TIME_FIELD(down, "Crashed or paused."),
    TIME_FIELD(link_busy, "In its busier direction."),
    PLAIN_FIELD(FLAG, stopped, "Whether a heter heard from all its trainers that they are done.",
                .applies = is_heter),
    TIME_FIELD(kept_waiting,
               "How long the others waited at barriers that this trainer reached last.", OPTIONAL),
    PLAIN_FIELD(COUNT, computed, "A trainer's gradients.", OPTIONAL),
    PLAIN_FIELD(COUNT, applied, "Of those.", OPTIONAL),
    PLAIN_FIELD(COUNT, discarded, "Of those.", OPTIONAL),
    PLAIN_FIELD(COUNT, lost, "Of those.", OPTIONAL),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct profile_entry
static const struct field PROFILE_FIELDS[] = {
    PLAIN_FIELD(NODE, node, "The heter."),
    PLAIN_FIELD(COUNT, micro_batches, "How many it ran."),
    TIME_FIELD(computing, "How long they took."),
    TIME_FIELD(queued, "How long they waited for their turn."),
    TIME_FIELD(span, "How long the profiler ran."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct timeout_entry
static const struct field TIMEOUT_FIELDS[] = {
    PLAIN_FIELD(NODE, server, "Who waited."),
    PLAIN_FIELD(WORD, phase, "Where.", .words = PHASE_NAMES),
    PLAIN_FIELD(COUNT, step, "In which step."),
    TIME_FIELD(opened, "Since when."),
    TIME_FIELD(time, "Until when."),
    PLAIN_FIELD(LIST, missing, "For whom: the first 100.", WITH_VALUES(uint32_t, NODE)),
    PLAIN_FIELD(COUNT, missing_count, "For how many."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct diagnosis_link
const struct field LINK_FIELDS[] = {
    PLAIN_FIELD(NODE, node, "Whom it is about."),
    PLAIN_FIELD(WORD, state, "What the node is doing.", .words = STATE_NAMES),
    TIME_FIELD(since, "Since when.", OPTIONAL),
    PLAIN_FIELD(COUNT, step, "In which step.", OPTIONAL),
    PLAIN_FIELD(TEXT, fault, "The fault to blame.", OPTIONAL),
    PLAIN_FIELD(COUNT, line, "Its line in the scenario.", OPTIONAL),
    TIME_FIELD(restarted_after,
               "When that fault crashed the node, which is still making up for it.", OPTIONAL),
    PLAIN_FIELD(NODE, waiting_for, "The next node.", OPTIONAL),
    PLAIN_FIELD(TEXT, request, "What that was asked.", OPTIONAL),
    PLAIN_FIELD(FLAG, gave_up, "The node has run out of attempts.", OPTIONAL),
    PLAIN_FIELD(FLAG, in_transit, "No fault is to blame: the request or its reply is on its way.",
                OPTIONAL),
    PLAIN_FIELD(NODE, busy_link, "The node at whose link it queues, or the rack at whose uplink.", OPTIONAL),
    TIME_FIELD(busy_until, "When that link will be free.", OPTIONAL),
    PLAIN_FIELD(TEXT, message, "The kind of message that was lost, delayed or duplicated.", OPTIONAL),
    PLAIN_FIELD(FLAG, duplicated, "It came twice.", OPTIONAL),
    PLAIN_FIELD(NODE, message_from, "Its sender.", OPTIONAL),
    PLAIN_FIELD(NODE, message_to, "Its receiver.", OPTIONAL),
    PLAIN_FIELD(COUNT, message_step, "Its step.", OPTIONAL),
    TIME_FIELD(message_time, "When it was hit.", OPTIONAL),
    PLAIN_FIELD(WORD, work, "What a busy node is doing.", OPTIONAL, .words = WORK_NAMES),
    PLAIN_FIELD(TEXT, rack, "The racks that its fault strikes whole. A lost message was lost on their uplinks.", OPTIONAL),
    PLAIN_FIELD(WORD, bearing,
                "Of a cause that the waits do not lead to: but for its fault the job would probably have completed, or have ended first; or it waited mostly for that fault, or had its barrier count a request twice.",
                OPTIONAL, .words = BEARING_NAMES),
    TIME_FIELD(held_up, "For how long that fault had held the node up in this step.", OPTIONAL),
    TIME_FIELD(behind, "How far `busy_link` has put it behind the others in a step.", OPTIONAL),
    TIME_FIELD(started, "Its planned start, if that is why it is late.", OPTIONAL),
    TIME_FIELD(until, "When the node would have gone on by itself.", OPTIONAL),
    TIME_FIELD(late_by, "How long after the incident that is.", OPTIONAL),
    PLAIN_FIELD(TEXT, operation, "The call that a rank is in, such as `all_reduce`.", OPTIONAL),
    PLAIN_FIELD(TEXT, group, "The name of its process group.", OPTIONAL),
    PLAIN_FIELD(TEXT, group_description, "What the job calls that group.", OPTIONAL),
    PLAIN_FIELD(COUNT, sequence, "Which of the group's collectives it is, from 1.", OPTIONAL),
    PLAIN_FIELD(NODE, peer, "The other end of a send or recv.", OPTIONAL),
    PLAIN_FIELD(TEXT, terms, "Its size, type, reduction and root.", OPTIONAL),
    PLAIN_FIELD(FLAG, left_behind, "Those that it met in the call have finished it.", OPTIONAL),
    PLAIN_FIELD(TEXT, detail, "The keys, ranks or parameter in question, or the error.", OPTIONAL),
    PLAIN_FIELD(TEXT, source, "`FILE:LINE` of the innermost frame of the user's own code.",
                OPTIONAL),
    PLAIN_FIELD(TEXT, stack, "A frame a line, the innermost last.", OPTIONAL),
    PLAIN_FIELD(TEXT, after, "The last call of a rank that is in none.", OPTIONAL),
    PLAIN_FIELD(FLAG, spinning, "A rank that is stuck still uses the CPU.", OPTIONAL),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct other_cause
static const struct field OTHER_CAUSE_FIELDS[] = {
    PLAIN_FIELD(TEXT, nodes, "Missing nodes with one reason."),
    PLAIN_FIELD(STRUCT, cause, "That reason, as a link of the diagnosis.",
                WITH_MEMBERS(struct diagnosis_link, LINK_FIELDS)),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct rank_group
static const struct field RANK_GROUP_FIELDS[] = {
    PLAIN_FIELD(TEXT, nodes, "Ranks that are alike."),
    PLAIN_FIELD(COUNT, count, "How many."),
    PLAIN_FIELD(FLAG, guilty, "Whether they are culprits."),
    PLAIN_FIELD(STRUCT, stand, "What is true of them all, as a link of the diagnosis.",
                WITH_MEMBERS(struct diagnosis_link, LINK_FIELDS)),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct incident_report
const struct field INCIDENT_FIELDS[] = {
    PLAIN_FIELD(WORD, kind, "What happened.", .words = INCIDENT_NAMES),
    PLAIN_FIELD(NODE, node, "Who waited, or diverged."),
    PLAIN_FIELD(COUNT, step, "In which step.", OPTIONAL),
    TIME_FIELD(time, "When.", OPTIONAL),
    PLAIN_FIELD(WORD, phase, "Where it waited.", OPTIONAL, .words = PHASE_NAMES),
    TIME_FIELD(opened, "Since when.", OPTIONAL),
    PLAIN_FIELD(TEXT, arrived, "Who had come.", OPTIONAL),
    PLAIN_FIELD(TEXT, missing, "Who had not.", OPTIONAL),
    PLAIN_FIELD(COUNT, staleness, "Of the gradient that made the run diverge.", OPTIONAL),
    PLAIN_FIELD(TEXT, request, "What was given up on.", OPTIONAL),
    PLAIN_FIELD(NODE, peer, "Who was asked.", OPTIONAL),
    PLAIN_FIELD(WORD, reason, "Why a request failed, or how the job hung.", OPTIONAL,
                .words = REASON_NAMES),
    PLAIN_FIELD(COUNT, chain_starts_at,
                "Where in `diagnosis` the chain begins. Other missing nodes come before it.",
                OPTIONAL),
    PLAIN_FIELD(TEXT, alike, "The missing nodes that have the chain's cause.", OPTIONAL),
    PLAIN_FIELD(COUNT, links_skipped, "Links of a long chain that are left out before its last.",
                OPTIONAL),
    PLAIN_FIELD(COUNT, ungrouped, "Missing nodes with yet other reasons.", OPTIONAL),
    PLAIN_FIELD(LIST, other_causes, "Missing `nodes` that had another `cause`, which is a link.",
                OPTIONAL, WITH_ITEMS(struct other_cause, OTHER_CAUSE_FIELDS)),
    PLAIN_FIELD(TEXT, holds, "The parameters that went down with a server.", OPTIONAL),
    PLAIN_FIELD(OBJECT, call, "In a collective job: the call that `node` was in, as a link.",
                OPTIONAL, WITH_MEMBERS(struct diagnosis_link, LINK_FIELDS)),
    PLAIN_FIELD(LIST, ranks, "Where its ranks stood, in groups of `nodes`, the culprits first.",
                OPTIONAL, WITH_ITEMS(struct rank_group, RANK_GROUP_FIELDS)),
    PLAIN_FIELD(COUNT, ranks_left_out, "Ranks that stood in yet other places.", OPTIONAL),
    PLAIN_FIELD(TEXT, undecided, "Why no culprit can be named. `culprits` is then absent.",
                OPTIONAL),
    PLAIN_FIELD(TEXT, suspects, "Those who cannot be cleared, in that case.", OPTIONAL),
    PLAIN_FIELD(TEXT, parted_at,
                "For a script: `FILE:LINE` of the branch at which the culprit left the others.",
                OPTIONAL),
    PLAIN_FIELD(TEXT, parted_how, "What it did there.", OPTIONAL),
    PLAIN_FIELD(TEXT, cause, "What made it do so.", OPTIONAL),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct fault_entry
const struct field FAULT_FIELDS[] = {
    PLAIN_FIELD(TEXT, name, "As in `[fault NAME]`."),
    PLAIN_FIELD(WORD, kind, "Its kind.", OPTIONAL, .words = FAULT_NAMES),
    PLAIN_FIELD(COUNT, line, "In the scenario.", OPTIONAL),
    PLAIN_FIELD(COUNT, fired, "How often it took effect."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct violation_entry
static const struct field VIOLATION_FIELDS[] = {
    PLAIN_FIELD(TEXT, invariant, "Its name."),
    TIME_FIELD(time, "When it was broken."),
    PLAIN_FIELD(TEXT, message, "How."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct quote
static const struct field QUOTE_FIELDS[] = {
    PLAIN_FIELD(NODE, node, "Whom it is about.", OPTIONAL),
    PLAIN_FIELD(TEXT, file, "Where it stands."),
    PLAIN_FIELD(COUNT, line, "In a log.", OPTIONAL),
    PLAIN_FIELD(COUNT, entry, "In a dump, from 1.", OPTIONAL),
    PLAIN_FIELD(TEXT, text, "What it says."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct unusable_entry
static const struct field UNUSABLE_FIELDS[] = {
    PLAIN_FIELD(TEXT, file, "Its path."),
    PLAIN_FIELD(TEXT, why, "What is wrong with it."),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct evidence_report
static const struct field EVIDENCE_FIELDS[] = {
    PLAIN_FIELD(COUNT, dumps, "Files that were used."),
    PLAIN_FIELD(COUNT, logs, "The same: those with a line that psim knows."),
    PLAIN_FIELD(COUNT, traces, "The same."),
    PLAIN_FIELD(COUNT, passed_over, "Files that are no evidence."),
    PLAIN_FIELD(COUNT, unusable_count, "Files that are cut, damaged or past a limit."),
    PLAIN_FIELD(LIST, unusable, "The first 100 of those: each `file`, and `why`.",
                WITH_ITEMS(struct unusable_entry, UNUSABLE_FIELDS)),
    PLAIN_FIELD(TEXT, without_dump, "Ranks with no usable dump, where others have one.", OPTIONAL),
    PLAIN_FIELD(LIST, quotes,
                "What the diagnosis rests on: `node`, `file`, its `line` or `entry`, and `text`.",
                WITH_ITEMS(struct quote, QUOTE_FIELDS)),
    PLAIN_FIELD(LIST, advice, "How to record next time what is missing.",
                WITH_VALUES(char *, TEXT)),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct cut_lists
const struct field CUT_FIELDS[] = {
    PLAIN_FIELD(COUNT, barrier_timeouts, "Its full length.", OPTIONAL),
    PLAIN_FIELD(COUNT, heartbeat_timeouts, "Its full length.", OPTIONAL),
    PLAIN_FIELD(COUNT, barrier_warnings, "Its full length.", OPTIONAL),
    PLAIN_FIELD(COUNT, violations, "Its full length.", OPTIONAL),
    PLAIN_FIELD(COUNT, nodes, "Its full length.", OPTIONAL),
    PLAIN_FIELD(COUNT, heter_profile, "Its full length.", OPTIONAL),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct host_figures
static const struct field HOST_FIELDS[] = {
    PLAIN_FIELD(COUNT, ranks, "MPI ranks."),
    PLAIN_FIELD(FIGURE, seconds, "Real time from the first event to the last."),
    PLAIN_FIELD(COUNT, mpi_messages, "Messages that crossed between ranks."),
    PLAIN_FIELD(TEXT, kernels, "The vector instructions in use."),
    PLAIN_FIELD(LIST, lost_ranks, "Ranks that died or froze.", OPTIONAL,
                WITH_VALUES(uint32_t, SIZE)),
    {0},
};
#undef FIELD_OWNER

#define FIELD_OWNER struct result
const struct field RESULT_FIELDS[] = {
    PLAIN_FIELD(TEXT, scenario, "The file.", OPTIONAL),
    PLAIN_FIELD(COUNT, seed, "Its seed.", OPTIONAL),
    PLAIN_FIELD(WORD, clock, "Its clock.", OPTIONAL, .words = CLOCK_NAMES),
    PLAIN_FIELD(FLAG, passed, "Whether every expectation held.", .is_unnameable = true),
    PLAIN_FIELD(WORD, outcome, "How it ended.", .words = OUTCOME_NAMES),
    TIME_FIELD(time, "When it ended.", OPTIONAL),
    PLAIN_FIELD(TEXT, digest, "A hash of all that the nodes did.", OPTIONAL),
    PLAIN_FIELD(TEXT, parameters_digest,
                "A hash of the final parameters, however they were sharded.", OPTIONAL),
    PLAIN_FIELD(COUNT, updates, "server:0's; with no server, trainer:0's.", OPTIONAL),
    PLAIN_FIELD(COUNT, trainer_steps, "Over all trainers.", OPTIONAL),
    PLAIN_FIELD(COUNT, messages, "Over all nodes.", OPTIONAL),
    PLAIN_FIELD(FIGURE, loss, "Over all rows, at the final parameters.", OPTIONAL),
    PLAIN_FIELD(FIGURE, accuracy, "The same, of a classifier.", OPTIONAL),
    PLAIN_FIELD(FIGURE, test_loss, "Over the test file's rows.", OPTIONAL),
    PLAIN_FIELD(FIGURE, test_accuracy, "The same, of a classifier.", OPTIONAL),
    PLAIN_FIELD(OBJECT, convergence, "How the snapshots' losses went.", OPTIONAL,
                WITH_MEMBERS(struct convergence, CONVERGENCE_FIELDS)),
    PLAIN_FIELD(OBJECT, step_time, "The time between updates.", OPTIONAL,
                WITH_MEMBERS(struct step_times, STEP_TIME_FIELDS)),
    PLAIN_FIELD(OBJECT, staleness, "Updates between a gradient's pull and its use.", OPTIONAL,
                WITH_MEMBERS(struct staleness_figures, STALENESS_FIELDS)),
    PLAIN_FIELD(FIGURE, goodput,
                "The compute time of the gradients that were applied and kept, at its length "
                "without faults, over the trainers' time from each one's planned start to the end. "
                "With `threads`, over that of all threads.",
                OPTIONAL),
    PLAIN_FIELD(FIGURE, samples_per_second,
                "Their rows, over `time`. With no model, a step has `batch` rows.", OPTIONAL),
    PLAIN_FIELD(LIST, costs,
                "What the rest of the trainers' time was lost to, the greatest first. `psim why` "
                "measures what doing without each would save.",
                OPTIONAL, WITH_ITEMS(struct cost_entry, COST_FIELDS)),
    PLAIN_FIELD(OBJECT, time_split, "The run's time, by what failures and checkpoints cost it.",
                OPTIONAL, WITH_MEMBERS(struct time_uses, TIME_USE_FIELDS)),
    PLAIN_FIELD(COUNT, restarts, "Of any node.", OPTIONAL),
    PLAIN_FIELD(COUNT, evictions, "Of trainers.", OPTIONAL),
    PLAIN_FIELD(COUNT, failovers, "With replicas: standbys that took over.", OPTIONAL),
    PLAIN_FIELD(COUNT, checkpoints, "That server:0 wrote.", OPTIONAL),
    PLAIN_FIELD(COUNT, rollbacks, "To a checkpoint, or to the start.", OPTIONAL),
    PLAIN_FIELD(COUNT, updates_rolled_back, "Updates that those undid.", OPTIONAL),
    PLAIN_FIELD(OBJECT, gradients, "What became of them.", OPTIONAL,
                WITH_MEMBERS(struct gradient_counts, GRADIENT_FIELDS)),
    PLAIN_FIELD(LIST, barrier_timeouts, "At a barrier, at ssp's bound or in a ring.",
                WITH_ITEMS(struct timeout_entry, TIMEOUT_FIELDS)),
    PLAIN_FIELD(LIST, heartbeat_timeouts, "Silences that counted as a death.",
                WITH_ITEMS(struct timeout_entry, TIMEOUT_FIELDS)),
    PLAIN_FIELD(LIST, barrier_warnings, "Waits longer than `[barrier] warn`.",
                WITH_ITEMS(struct timeout_entry, TIMEOUT_FIELDS)),
    PLAIN_FIELD(LIST, missing, "Whom the first timeout, or the hang, waited for: the first 100.",
                WITH_VALUES(uint32_t, NODE)),
    PLAIN_FIELD(COUNT, missing_count, "How many they are."),
    PLAIN_FIELD(LIST, culprits,
                "The nodes at the roots of the incident's waits. Of a lost message, the trainer at "
                "one end.",
                OPTIONAL, WITH_VALUES(uint32_t, NODE)),
    PLAIN_FIELD(OBJECT, incident, "What ended the job, or else its costliest trouble.",
                WITH_MEMBERS(struct incident_report, INCIDENT_FIELDS)),
    PLAIN_FIELD(LIST, diagnosis, "The chain of waits behind the incident. The root cause is last.",
                WITH_ITEMS(struct diagnosis_link, LINK_FIELDS)),
    PLAIN_FIELD(LIST, faults, "The scenario's.", WITH_ITEMS(struct fault_entry, FAULT_FIELDS)),
    PLAIN_FIELD(LIST, violations, "Broken invariants, earliest first.",
                WITH_ITEMS(struct violation_entry, VIOLATION_FIELDS)),
    PLAIN_FIELD(LIST, warnings, "What passed every check and is still worth knowing.",
                WITH_VALUES(char *, TEXT)),
    PLAIN_FIELD(TEXT, mode, "As in `[train]`.", OPTIONAL),
    PLAIN_FIELD(TEXT, barrier, "The barrier's kind, in sync mode.", OPTIONAL),
    PLAIN_FIELD(STRUCT, cluster, "The nodes of each role.",
                WITH_MEMBERS(struct cluster, CLUSTER_FIELDS)),
    PLAIN_FIELD(OBJECT, model, "What was trained.", OPTIONAL,
                WITH_MEMBERS(struct model_entry, MODEL_FIELDS)),
    PLAIN_FIELD(OBJECT, data, "What was read, and how.", OPTIONAL,
                WITH_MEMBERS(struct data_facts, DATA_FIELDS)),
    PLAIN_FIELD(LIST, traces, "The same, for each `trace(...)`.", OPTIONAL,
                WITH_ITEMS(struct trace_facts, TRACE_FIELDS)),
    PLAIN_FIELD(LIST, nodes,
                "Where the time of the first 128 went, and of any that `[expect]` names.", OPTIONAL,
                WITH_ITEMS(struct node_entry, NODE_FIELDS)),
    PLAIN_FIELD(LIST, heter_profile, "For each heter, over the steps of `[heter] profile`.",
                OPTIONAL, WITH_ITEMS(struct profile_entry, PROFILE_FIELDS)),
    PLAIN_FIELD(OBJECT, bottleneck, "What adds most to the critical path.", OPTIONAL,
                WITH_MEMBERS(struct bottleneck, BOTTLENECK_FIELDS)),
    PLAIN_FIELD(OBJECT, evidence, "The files that `psim diagnose` read.", OPTIONAL,
                WITH_MEMBERS(struct evidence_report, EVIDENCE_FIELDS)),
    PLAIN_FIELD(OBJECT, cut, "The lists that were shortened.", OPTIONAL,
                WITH_MEMBERS(struct cut_lists, CUT_FIELDS)),
    PLAIN_FIELD(LIST, expectations, "What `[expect]` came to.", .is_unnameable = true,
                WITH_ITEMS(struct expectation, EXPECTATION_FIELDS)),
    PLAIN_FIELD(OBJECT, host, "What depends on the machine. The record leaves it out.", OPTIONAL,
                WITH_MEMBERS(struct host_figures, HOST_FIELDS)),
    {0},
};
#undef FIELD_OWNER
/* clang-format on */
