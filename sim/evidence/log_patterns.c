#include "sim/evidence/log_patterns.h"

/* clang-format off */
const struct log_pattern LOG_PATTERNS[] = {
    /* NCCL's watchdog. */
    {"Watchdog caught", "Rank #\\] Watchdog caught collective operation timeout: WorkNCCL\\(SeqNum=#, "
     "OpType=([A-Z_]+)(, NumelIn=#)?.*Timeout\\(ms\\)=#", "lso-em", NOTE_TIMED_OUT},
    {"Watchdog caught", "Rank #\\] Watchdog caught collective operation timeout", "l",
     NOTE_TIMED_OUT},
    {"ast enqueued", "[Ll]ast enqueued (NCCL )?work: #,.*last completed (NCCL )?work: (-?[0-9]+)",
     "-q-c", NOTE_PROGRESS},

    /* monitored_barrier, and TORCH_DISTRIBUTED_DEBUG=DETAIL. */
    {"failed to pass monitoredBarrier", "Ranks? ([0-9][0-9, ]*) failed to pass monitoredBarrier in #",
     "Nm", NOTE_MISSES_RANK},
    {"successfully reached monitoredBarrier", "Rank # successfully reached", "R", NOTE_LOST_PEER},
    {"Detected mismatch", "Rank # is running collective: CollectiveFingerPrint\\((SequenceNumber=#)?"
     "[, ]*OpType=([A-Z_]+)(, TensorShape=(\\[[^]]*\\](, TensorDtypes=[A-Za-z0-9]+)?))?.*, but Rank",
     "r-so-x", NOTE_FINGERPRINT, .goes_on = true},
    {"Detected mismatch", "but Rank # is running collective: CollectiveFingerPrint\\("
     "(SequenceNumber=#)?[, ]*OpType=([A-Z_]+)(, TensorShape=(\\[[^]]*\\](, TensorDtypes=[A-Za-z0-9]+)?))?",
     "r-so-x", NOTE_FINGERPRINT},
    {"Detected mismatch between collectives", "", "", NOTE_SAW_MISMATCH},

    /* Gloo. */
    {"operation to complete", "Timed out waiting #ms for (send|recv) operation", "m", NOTE_TIMED_OUT},
    {"op.preamble.length <= op.nbytes", "", "", NOTE_SAW_MISMATCH},
    {"Connection closed by peer", "Connection closed by peer \\[", "", NOTE_LOST_PEER},
    {"Connection reset by peer", "(Read error|[Ww]rite error|writev) \\[|gloo|c10d|Dist[A-Za-z]+Error",
     "", NOTE_LOST_PEER},

    /* The store. */
    {"clients joined", "Timed out after # seconds waiting for clients. #/# clients", "t-w",
     NOTE_TIMED_OUT},
    {"wait timeout after", "wait timeout after #ms, (keys: .*)", "mx", NOTE_TIMED_OUT},
    {"The client socket has timed out", "(trying to connect to \\([^)]*\\))", "x", NOTE_TIMED_OUT},
    {"store based barrier", "Timed out initializing.* on rank: #.*world_size=#", "Rw", NOTE_TIMED_OUT},

    /* torchrun. The rank that exits first is usually one that waited, unless a signal killed it. */
    {"Root Cause (first observed failure):", "", "", .effect = EFFECT_CONTEXT, .then = IN_ROOT_CAUSE},
    {"Failures:", "Failures:$", "", .effect = EFFECT_CONTEXT, .then = IN_FAILURES},
    {"(local_rank:", "rank +: # \\(local_rank:", "r", .effect = EFFECT_SUBJECT},
    {"exitcode", "exitcode +: (-(4|7|8|9|11)) \\(pid", "x", NOTE_KILLED, IN_ROOT_CAUSE},
    {"exitcode", "exitcode +: (-?[0-9]+) \\(pid", "x", NOTE_EXITED_FIRST, IN_ROOT_CAUSE},
    {"exitcode", "exitcode +: (-?[0-9]+) \\(pid", "x", NOTE_EXITED, IN_FAILURES},
    /* mpirun. */
    {"exited on signal", "noticed that process rank # .*exited on signal (4|7|8|9|11) ", "rx",
     NOTE_KILLED},

    /* Horovod. Before 0.17 it listed ranks by tensor. */
    {"waiting for remainder of ranks", "", "", .effect = EFFECT_CONTEXT, .then = IN_STALL_REPORT,
     .goes_on = true},
    {"Missing ranks:", "", "", .effect = EFFECT_CONTEXT, .then = IN_STALL_REPORT},
    {"[missing ranks:", "([^ :]+) \\[missing ranks: ([0-9][0-9, ]*)\\]", "xN", NOTE_MISSES_RANK},
    {": [", "#!?: \\[([^] ]+(, [^] ]+)*)( \\.\\.\\.)?\\] *$", "nx", NOTE_MISSES_RANK, IN_STALL_REPORT},
    {"Mismatched ", "Mismatched [A-Za-z ]+: One rank", "", NOTE_SAW_MISMATCH},
    {"Horovod has been shut down", "", "", NOTE_LOST_PEER},

    /* PaddlePaddle. An RPC names the server, even when that only waits for a trainer. */
    {"Find timeout", "group_key:([^,]*),group_ranks:([][0-9, ]*),global_rank:#,.*comm_count:#,"
     "op:([A-Za-z_]+),.*numel:#", "gMrsoe", NOTE_TIMED_OUT},
    {"Find timeout", "Find timeout (start|init) but not.*global_rank:#", "-r", NOTE_TIMED_OUT},
    {"Deadline Exceeded", "RPC name:\\[[^]]*\\.trainer_#\\]", "R", NOTE_TIMED_OUT},
    {"Deadline Exceeded", "grpc error", "", NOTE_TIMED_OUT},
    {"[E1008]", "Reached timeout=#ms", "m", NOTE_TIMED_OUT},
    {"[E112]", "Not connected to ([^ ]+) yet", "x", NOTE_MISSES_SERVER},

    /* TensorFlow's parameter servers. */
    {"still waiting for response", "from worker: /job:ps/replica:[0-9]+/task:#", "n",
     NOTE_MISSES_SERVER},
    {"still waiting for response", "from worker: /job:worker/replica:[0-9]+/task:#", "n",
     NOTE_MISSES_RANK},
    {"Parameter server failure detected", "at PS task #", "n", NOTE_MISSES_SERVER},
    {"failed with", "Worker /job:worker/replica:[0-9]+/task:#[^ ]* failed with .*/job:ps", "r",
     NOTE_LOST_PEER},
    {"failed with", "Worker /job:worker/replica:[0-9]+/task:#[^ ]* failed with", "n",
     NOTE_MISSES_RANK},

    /* Python. An error of the communication layer is a victim's, and any other is the rank's own. */
    {"Traceback (most recent call last):", "", "", .effect = EFFECT_CONTEXT, .then = IN_TRACEBACK},
    {"", "ChildFailedError|SignalException|KeyboardInterrupt|ProcessRaisedException|"
     "ProcessExitedException|CalledProcessError|Rendezvous[A-Za-z]*Error", "",
     .within = IN_TRACEBACK, .effect = EFFECT_NOTHING},
    {"Error: ", "Dist[A-Za-z]*Error: |Error: .*(NCCL|nccl|[Gg]loo|TCPStore|Socket Timeout|"
     "Broken pipe|Connection re)|PSUnavailableError|HorovodInternalError", "", NOTE_LOST_PEER,
     IN_TRACEBACK},
    {"", "(^|: |:)(([A-Za-z_.]+\\.)?([A-Z][A-Za-z]*)?(Error|Exception)(: .*)?|StopIteration)$", "-x",
     NOTE_RAISED, IN_TRACEBACK},
    {"terminated with exception: CUDA error", "(CUDA error.*)", "x", NOTE_RAISED},
};

const char *const LOG_PREFIXES[] = {
    "\\[rank#\\]:",             /* PyTorch itself */
    "^\\[[0-9]+,#\\]<std",      /* mpirun --tag-output */
    "^\\[default#\\]:",         /* torchrun --tee */
    "^\\[#\\](<std| )",         /* horovodrun, and MPICH's -prepend-rank */
    "^ *#: ",                   /* srun --label */
    "^\\[?[Rr]ank ?#[] ]",      /* a script's own */
};

const struct log_pattern GROUP_PATTERNS[] = {
    {"PG GUID", "PG GUID ([^ (]+)(\\(([^)]*)\\))? Rank #\\]", "g-dl"},
    {"[PG ", "\\[PG #[^]]* Rank #\\]", "Gl"},
};
/* clang-format on */

const size_t LOG_PATTERN_COUNT = COUNT_OF(LOG_PATTERNS);
const size_t SURE_PREFIX_COUNT = 3;
const size_t LOG_PREFIX_COUNT = COUNT_OF(LOG_PREFIXES);
const size_t GROUP_PATTERN_COUNT = COUNT_OF(GROUP_PATTERNS);
