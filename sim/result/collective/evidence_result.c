#include "sim/result/collective/evidence_result.h"

#include "sim/evidence/settlement.h"
#include "sim/observe/collective/rank_names.h"
#include "sim/text/printable.h"
#include "src/base/duration.h"

#include <string.h>

enum { RANKS_QUOTED = 8, WAITERS_QUOTED = 2, QUOTE_BYTES = 240, FILES_LISTED = 100 };

static void add_quote(struct result *result, uint32_t node, const char *file, uint64_t line,
                      uint32_t entry, const char *words)
{
    struct evidence_report *report = result->evidence;
    /* Gloo's point comes after the path of its own source. */
    const char *path = strstr(words, "/gloo/");
    if (path && strstr(path, "] ")) words = strstr(path, "] ") + 2;
    size_t length = MIN(strlen(words), QUOTE_BYTES);
    while (length > 0 && (words[length] & 0xc0) == 0x80) length--;
    char *cut = text_format("%.*s%s", (int)length, words, words[length] ? "..." : "");
    const struct quote quote = {node, printable_copy(file), line ? (int64_t)line : NO_COUNT,
                                entry ? (int64_t)entry : NO_COUNT, printable_copy(cut)};
    free(cut);
    for (size_t i = 0; i < report->quotes.count && line; i++) {
        if (report->quotes.items[i].line != quote.line ||
            strcmp(report->quotes.items[i].file, quote.file) != 0)
            continue;
        free(quote.file);
        free(quote.text);
        return;
    }
    VECTOR_PUSH(report->quotes, quote);
}

static void quote_note(struct result *result, uint32_t node, const struct log_note *note)
{
    if (note) add_quote(result, node, note->file, note->line, 0, note->text);
}

/* The call that it is known by: the disputed one, the one that it waits in, or its last. */
static const struct recorded_call *telling_call(const struct evidence *evidence,
                                                const struct recorded_rank *rank,
                                                const struct rank_call *call)
{
    for (size_t i = rank->calls.count; call->known && i-- > 0;) {
        const struct recorded_call *own = &rank->calls.items[i];
        const struct recorded_operation *operation = evidence_operation_of(evidence, own);
        if (own->entry > 0 && own->sequence == call->sequence &&
            operation->kind == call_kind(call) &&
            strcmp(evidence->groups.items[operation->group].name, call->known->group->group.name) ==
                0)
            return own;
    }
    for (size_t i = rank->calls.count; i-- > 0;)
        if (rank->calls.items[i].entry > 0) return &rank->calls.items[i];
    return NULL;
}

static void quote_dump(struct result *result, const struct evidence *evidence, uint32_t node,
                       const struct rank_call *stand)
{
    const struct recorded_rank *rank = &evidence->ranks.items[node - evidence->servers];
    const struct recorded_call *call = telling_call(evidence, rank, stand);
    if (!call) {
        add_quote(result, node, rank->dump, 0, 0, "no unfinished call");
        return;
    }
    const struct recorded_operation *operation = evidence_operation_of(evidence, call);
    struct text words = {0};
    text_add(&words, "%s", OPERATION_NAMES[operation->kind]);
    if (operation_is_collective(operation->kind)) text_add(&words, " #%u", call->sequence);
    text_add(&words, " of group %s", evidence->groups.items[operation->group].name);
    if (operation->elements > 0)
        text_add(&words, ", %s elements", label_count(operation->elements - 1).text);
    text_add(&words, ", entered at %s%s", label_time(call->entered_ns).text,
             call->state == CALL_UNFINISHED ? " and not finished" : "");
    if (rank->late_ns > 0)
        text_add(&words, "; the next came at %s", label_time(rank->late_ns).text);
    add_quote(result, node, rank->dump, 0, call->entry, words.items);
    free(words.items);
}

static void quote_node(struct result *result, const struct evidence *evidence,
                       const struct collective_checks *checks, uint32_t node)
{
    const struct recorded_rank *rank =
        node < evidence->servers ? NULL : &evidence->ranks.items[node - evidence->servers];
    if (rank && rank->dump) quote_dump(result, evidence, node, &checks->scenes[node].stand.call);
    if (rank)
        quote_note(result, node,
                   rank->death       ? rank->death
                   : rank->missed_by ? rank->missed_by
                                     : rank->complaint);
    if (rank && (rank->death || rank->missed_by || rank->complaint || rank->dump)) return;
    for (size_t i = 0; i < evidence->notes.count; i++) {
        const struct log_note *note = &evidence->notes.items[i];
        if (rank ? note->rank != node - evidence->servers
                 : note->kind != NOTE_MISSES_SERVER || note->named != node)
            continue;
        quote_note(result, node, note);
        return;
    }
}

static void add_quotes(struct result *result, const struct evidence *evidence,
                       const struct collective_checks *checks)
{
    uint32_t blamed = 0;
    uint32_t waiters = 0;
    FOR_EACH_NODE (node, &checks->blame.nodes)
        if (blamed++ < RANKS_QUOTED) quote_node(result, evidence, checks, node);
    if (checks->witness != NO_NODE && !node_set_has(&checks->blame.nodes, checks->witness))
        quote_node(result, evidence, checks, checks->witness), waiters++;
    for (uint32_t node = 0; node < checks->ledger.nodes && waiters < WAITERS_QUOTED; node++)
        if (node != checks->witness && checks->scenes[node].stand.call.known &&
            !node_set_has(&checks->blame.nodes, node))
            quote_node(result, evidence, checks, node), waiters++;
    for (size_t i = 0; i < evidence->notes.count && result->evidence->quotes.count < WAITERS_QUOTED;
         i++)
        quote_note(result, NO_NODE, &evidence->notes.items[i]);
}

static void advise(struct result *result, char *words)
{
    VECTOR_PUSH(result->evidence->advice, words);
}

static void add_advice(struct result *result, const struct evidence *evidence,
                       const struct collective_checks *checks)
{
    struct node_set dumpless = {0};
    bool has_frames = false;
    for (uint32_t rank = 0; rank < evidence->ranks.count; rank++) {
        if (!evidence->ranks.items[rank].dump) node_set_append(&dumpless, evidence->servers + rank);
        has_frames |= evidence->ranks.items[rank].has_frames;
    }
    if (evidence->dumps > 0 && dumpless.count > 0)
        result->evidence->without_dump = rank_names(&dumpless, &result->cluster);
    node_set_free(&dumpless);
    const enum doubt doubt = checks->blame.doubt;
    if (!result->incident) return;
    if (doubt != DOUBT_NONE && evidence->dumps == 0 && evidence->spares_silent)
        advise(result, text_copy("give every process's log, each in a file named for its rank or "
                                 "with the rank before each "
                                 "line (torchrun --tee 3, mpirun --tag-output, srun --label)"));
    if (doubt != DOUBT_NONE && (evidence->dumps == 0 || result->evidence->without_dump))
        advise(
            result,
            text_copy(
                "have every rank dump its calls: in PyTorch, set TORCH_FR_BUFFER_SIZE=2000 (before "
                "2.8, "
                "TORCH_NCCL_TRACE_BUFFER_SIZE) and TORCH_NCCL_DUMP_ON_TIMEOUT=1, or on Gloo save "
                "_dump_fr_trace() when a call fails"));
    if (doubt == DOUBT_NO_MAJORITY)
        advise(result,
               text_copy(
                   "TORCH_DISTRIBUTED_DEBUG=DETAIL makes each rank say what it was about to call"));
    if (doubt == DOUBT_ALL_INSIDE)
        advise(result, text_copy("TORCH_NCCL_ENABLE_TIMING=1 records whose kernel never started, "
                                 "and NCCL_DEBUG=INFO "
                                 "which connection failed"));
    if (doubt == DOUBT_CIRCLE && evidence->dumps > 0)
        advise(
            result,
            text_copy(
                "dump finished calls too, with a TORCH_FR_BUFFER_SIZE that holds the whole run"));
    if (evidence->dumps > 0 && !has_frames)
        advise(result, text_copy("these dumps have no frames; a pickle with stack traces would "
                                 "show each rank's line"));
}

static void forget_times(struct diagnosis_link *link)
{
    link->since_ns = NEVER;
}

/* A file says when a call began, and when it timed out only if it did. */
static void drop_guesses(struct result *result, const struct evidence *evidence)
{
    struct incident_report *incident = result->incident;
    free(result->parameters_digest);
    result->parameters_digest = NULL;
    result->restarts = NO_COUNT;
    if (!evidence->is_from_traces) {
        free(result->step_time);
        result->step_time = NULL;
    }
    if (!evidence->is_timed) result->time_ns = NEVER;
    if (!incident) return;
    const bool has_timed_out =
        evidence->failed_rank != NO_RANK && evidence->failure == FAILURE_TIMEOUT;
    incident->reason = NO_WORD;
    if (!evidence->is_timed || !(has_timed_out || incident->kind == INCIDENT_MISMATCH))
        incident->time_ns = NEVER;
    if (evidence->is_timed) return;
    incident->opened_ns = NEVER;
    if (incident->call) forget_times(incident->call);
    for (size_t i = 0; i < result->diagnosis.count; i++) forget_times(&result->diagnosis.items[i]);
    for (size_t i = 0; i < incident->ranks.count; i++)
        forget_times(&incident->ranks.items[i].stand);
    for (size_t i = 0; i < incident->other_causes.count; i++)
        forget_times(&incident->other_causes.items[i].cause);
    for (size_t i = 0; i < result->violations.count; i++)
        result->violations.items[i].time_ns = NEVER;
}

void result_add_evidence(struct result *result, const struct evidence *evidence,
                         const struct collective_checks *checks)
{
    struct evidence_report *report = result->evidence =
        RESULT_PART(struct evidence_report, (int64_t)evidence->dumps, (int64_t)evidence->logs,
                    (int64_t)evidence->traces, (int64_t)evidence->passed_over,
                    (int64_t)evidence->unusable.count);
    for (size_t i = 0; i < MIN(evidence->unusable.count, FILES_LISTED); i++)
        VECTOR_PUSH(report->unusable,
                    (struct unusable_entry){printable_copy(evidence->unusable.items[i].file),
                                            printable_copy(evidence->unusable.items[i].why)});
    for (size_t i = 0; i < MIN(evidence->warnings.count, FILES_LISTED); i++)
        result_warn(result, printable_copy(evidence->warnings.items[i]));
    if (checks->scenes) add_quotes(result, evidence, checks);
    /* In a job that hangs, the last calls' lateness is the hang's. */
    if (result->incident && result->bottleneck) {
        fields_free(BOTTLENECK_FIELDS, result->bottleneck);
        free(result->bottleneck);
        result->bottleneck = NULL;
    }
    if (result->bottleneck) {
        const struct recorded_rank *rank =
            &evidence->ranks.items[result->bottleneck->node - evidence->servers];
        const char *file = evidence->is_from_traces ? rank->trace : rank->dump;
        if (file)
            add_quote(result, result->bottleneck->node, file, 0, 0,
                      evidence->is_from_traces ? "it spends the most time outside collectives"
                                               : "it enters collectives last, by its host's clock");
    }
    add_advice(result, evidence, checks);
    drop_guesses(result, evidence);
    if (result->incident && result->outcome != OUTCOME_HUNG) result->outcome = OUTCOME_ABORTED;
    result->passed = !result->incident && !result->bottleneck;
}
