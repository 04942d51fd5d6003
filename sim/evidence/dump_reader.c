/* PyTorch's flight recorder: each rank's last calls, in any version from 1.4 on. */
#include "sim/evidence/evidence_readers.h"

#include "src/base/duration.h"

#include <inttypes.h>
#include <xxhash.h>

enum {
    ENTRIES_MAX = 10 * 1000 * 1000,
    GROUPS_MAX = 4096,
    TENSORS_MAX = 256,
    DIMENSIONS_MAX = 16,
    FRAMES_MAX = 256,
    FRAMES_KEPT = 32
};

/* A group as this rank knows it. */
struct dump_group {
    struct datum name;
    uint32_t number;
    int64_t id; /* The rank's own, or -1. */
    bool has_entries;
    uint32_t pairs;     /* Its sends and recvs so far. */
    size_t batch_start; /* The call that began the batch that may be open. */
    int64_t batch_counters[2];
};

struct dump {
    struct evidence *evidence;
    struct datum top;
    struct recorded_rank rank;
    VECTOR(struct dump_group) groups;
    struct id_map group_places; /* From 1, by the hash of the name. */
    struct id_map name_facts;   /* What a profiling_name means, by its hash. */
    struct id_map sources;      /* The evidence's string, by the hash of a frame. */
    bool has_open_call;
};

bool datum_is_dump(struct datum top)
{
    return DATUM_GET(top, "version").type == DATUM_STRING &&
           (DATUM_GET(top, "pg_config").type == DATUM_DICT ||
            DATUM_GET(top, "pg_status").type == DATUM_DICT ||
            DATUM_GET(top, "comm_lib_version").type == DATUM_STRING ||
            DATUM_GET(datum_item(DATUM_GET(top, "entries"), 0), "profiling_name").type ==
                DATUM_STRING);
}

static uint64_t hash_of(struct datum string, uint64_t seed)
{
    return string.type == DATUM_STRING
               ? XXH3_64bits_withSeed(string.string, MIN(string.length, sizeof(struct datum_text)),
                                      seed)
               : seed;
}

/* NULL once there are too many. */
static struct dump_group *find_group(struct dump *dump, struct datum name, struct datum description,
                                     struct datum members)
{
    int64_t *place = id_map_at(&dump->group_places, hash_of(name, 0));
    if (*place > 0) return &dump->groups.items[*place - 1];
    if (dump->groups.count == GROUPS_MAX) return NULL;
    struct text list = {0};
    for (size_t i = 0; i < MIN(datum_count(members), EVIDENCE_RANKS_MAX); i++)
        text_add(&list, "%s%" PRId64 "%s", i ? ", " : "[", datum_integer(datum_item(members, i), 0),
                 i + 1 == datum_count(members) ? "]" : "");
    if (members.type != DATUM_STRING)
        members = (struct datum){.length = (uint32_t)list.count, .string = list.items};
    const uint32_t number = evidence_group(dump->evidence, DATUM_TEXT(name),
                                           DATUM_TEXT(description), members.string, members.length);
    free(list.items);
    VECTOR_PUSH(dump->groups, (struct dump_group){name, number, -1});
    *place = (int64_t)dump->groups.count;
    return &dump->groups.items[*place - 1];
}

static void read_groups(struct dump *dump)
{
    const struct datum config = DATUM_GET(dump->top, "pg_config");
    for (size_t i = 0; i < MIN(datum_count(config), GROUPS_MAX); i++) {
        const struct datum group = datum_item(config, i);
        const struct datum name = datum_key(config, i);
        /* Gloo in 2.13 lists one group of no name. It need not be the world, but is in it. */
        const struct dump_group *found =
            find_group(dump, name, DATUM_GET(group, "desc"), DATUM_GET(group, "ranks"));
        if (found && name.length == 0)
            dump->groups.items[dump->groups.count - 1].has_entries = true;
    }
}

static uint64_t count_elements(struct datum shapes)
{
    uint64_t total = 0;
    for (size_t i = 0; i < MIN(datum_count(shapes), TENSORS_MAX); i++) {
        const struct datum shape = datum_item(shapes, i);
        uint64_t elements = 1;
        for (size_t d = 0; d < MIN(datum_count(shape), DIMENSIONS_MAX); d++)
            elements *= (uint64_t)datum_integer(datum_item(shape, d), 0);
        total += elements;
    }
    return total % (UINT64_C(1) << 48);
}

static uint64_t element_bytes(const char *dtype)
{
    if (strstr(dtype, "Double") || strstr(dtype, "Long")) return 8;
    if (strstr(dtype, "Half") || strstr(dtype, "16") || strstr(dtype, "Short")) return 2;
    return strcmp(dtype, "Float") == 0 || strcmp(dtype, "Int") == 0 || !*dtype ? 4 : 1;
}

static bool is_users_file(const char *file)
{
    static const char *const libraries[] = {
        "site-packages/", "dist-packages/",  "/lib/python", "torch/distributed/",
        "torch/nn/",      "torch/autograd/", "torch/_",     "torch/utils/"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (strstr(file, libraries[i])) return false;
    const char *extension = strrchr(file, '.');
    return extension && strcmp(extension, ".py") == 0;
}

/* The innermost frame comes first. */
static const char *find_source(struct dump *dump, struct datum frames)
{
    enum { IN_A_LIBRARY = -1 };
    for (size_t i = 0; i < MIN(datum_count(frames), FRAMES_MAX); i++) {
        const struct datum file = DATUM_GET(datum_item(frames, i), "filename");
        const int64_t line = datum_integer(DATUM_GET(datum_item(frames, i), "line"), 0);
        int64_t *known = id_map_at(&dump->sources, hash_of(file, (uint64_t)line));
        if (*known == 0 && is_users_file(DATUM_TEXT(file))) {
            char *source = text_format("%s:%" PRId64, DATUM_TEXT(file), line);
            *known = (intptr_t)evidence_string(dump->evidence, source);
            free(source);
        }
        if (*known == 0) *known = IN_A_LIBRARY;
        if (*known != IN_A_LIBRARY)
            return (const char *)(intptr_t)*known; /* NOLINT(performance-no-int-to-ptr) */
    }
    return NULL;
}

static const char *write_stack(struct dump *dump, struct datum frames)
{
    struct text stack = {0};
    for (size_t i = MIN(datum_count(frames), FRAMES_KEPT); i-- > 0;) {
        const struct datum frame = datum_item(frames, i);
        text_add(&stack, "%s:%" PRId64 " in %s%s", DATUM_TEXT(DATUM_GET(frame, "filename")),
                 datum_integer(DATUM_GET(frame, "line"), 0), DATUM_TEXT(DATUM_GET(frame, "name")),
                 i > 0 ? "\n" : "");
    }
    const char *kept = stack.items ? evidence_string(dump->evidence, stack.items) : NULL;
    free(stack.items);
    return kept;
}

/* What a name such as "nccl:recv 3<-1" says. It fits a value of an id_map. */
struct name_facts {
    uint32_t peer;
    uint8_t kind;
    bool has_one_size, is_gloo;
    bool ends_batch : 1;
    bool is_known : 1;
};

static struct name_facts study_name(struct dump *dump, struct datum name)
{
    int64_t *known = id_map_at(&dump->name_facts, hash_of(name, 0));
    struct name_facts facts;
    _Static_assert(sizeof facts == sizeof *known, "the facts fit");
    memcpy(&facts, known, sizeof facts);
    if (facts.is_known) return facts;
    const char *text = DATUM_TEXT(name);
    const char *arrow = strstr(text, "->") ? strstr(text, "->") : strstr(text, "<-");
    facts = (struct name_facts){.peer = arrow ? (uint32_t)MIN(strtoul(arrow + 2, NULL, 10), NO_RANK)
                                              : NO_RANK,
                                .kind = (uint8_t)operation_kind_named(text),
                                .has_one_size = operation_has_one_size(text),
                                .is_gloo = strncmp(text, "gloo", 4) == 0,
                                .ends_batch = strstr(text, ":coalesced") != NULL,
                                .is_known = true};
    memcpy(known, &facts, sizeof facts);
    return facts;
}

static enum recorded_state read_state(struct datum entry, struct name_facts facts)
{
    if (datum_is(DATUM_GET(entry, "state"), "completed")) return CALL_COMPLETED;
    return facts.is_gloo && datum_integer(DATUM_GET(entry, "retired"), 0) ? CALL_RETIRED
                                                                          : CALL_UNFINISHED;
}

static uint32_t read_operation(struct dump *dump, struct datum entry, uint32_t group,
                               struct name_facts facts, bool wants_stack)
{
    struct datum_text dtype;
    datum_copy_text(datum_item(DATUM_GET(entry, "input_dtypes"), 0), &dtype);
    const struct datum shapes = DATUM_GET(entry, "input_sizes");
    const struct datum frames = DATUM_GET(entry, "frames");
    const uint64_t elements = count_elements(shapes);
    const bool is_sized = facts.has_one_size && datum_count(shapes) > 0;
    uint64_t bytes = elements * element_bytes(dtype.text);
    /* Sizes that differ from call to call are rounded, or each would be an operation of its own. */
    if (!is_sized && bytes > 0) bytes = UINT64_C(1) << (63 - __builtin_clzll(bytes));
    const int64_t timeout_ms = datum_integer(DATUM_GET(entry, "timeout_ms"), 0);
    dump->rank.has_frames |= datum_count(frames) > 0;
    return evidence_operation(
        dump->evidence,
        (struct recorded_operation){
            .group = group,
            .kind = facts.kind,
            .elements = is_sized ? 1 + elements : 0,
            .bytes = bytes,
            .timeout_ns = time_from_double((double)timeout_ms * (double)MILLISECOND),
            .dtype = is_sized ? evidence_string(dump->evidence, dtype.text) : NULL,
            .source = find_source(dump, frames),
            .stack = wants_stack ? write_stack(dump, frames) : NULL});
}

static int64_t read_time_ns(struct datum time)
{
    return MAX(0, MIN(datum_integer(time, 0), TIME_MAX));
}

/* The calls of a batch share their counters and have no state of their own: the entry that ends the
 * batch has it. Returns false if this entry is no call of its own. */
static bool join_batch(struct dump *dump, struct dump_group *group, const int64_t counters[2],
                       struct name_facts facts, struct recorded_call *call)
{
    const size_t count = dump->rank.calls.count;
    struct recorded_call *calls = dump->rank.calls.items;
    const bool follows =
        count > 0 &&
        evidence_operation_of(dump->evidence, &calls[count - 1])->group == group->number;
    const bool is_same =
        follows && memcmp(counters, group->batch_counters, sizeof group->batch_counters) == 0;
    const bool is_pair = operation_is_point_to_point(facts.kind);
    memcpy(group->batch_counters, counters, sizeof group->batch_counters);
    if (!is_same && !(facts.ends_batch && follows && calls[count - 1].is_batched)) {
        group->batch_start = count;
        return !facts.ends_batch || !dump->evidence->groups.items[group->number].has_pairs;
    }
    for (size_t i = facts.ends_batch ? group->batch_start : count - !is_pair; i < count; i++) {
        calls[i].state = call->state;
        calls[i].ended_ns = call->ended_ns;
    }
    if (facts.ends_batch) group->batch_start = count;
    call->is_batched = true;
    return is_pair;
}

static void read_entry(struct dump *dump, struct datum entry, size_t index, bool is_last)
{
    const struct datum names = DATUM_GET(entry, "process_group");
    const struct datum id = DATUM_GET(entry, "pg_id");
    struct dump_group *group =
        find_group(dump, names.type == DATUM_LIST ? datum_item(names, 0) : names,
                   datum_item(names, 1), (struct datum){DATUM_NONE});
    const struct name_facts facts = study_name(dump, DATUM_GET(entry, "profiling_name"));
    if (!group) return;
    group->id = datum_integer(id, -1);
    group->has_entries = true;
    const bool is_pair = operation_is_point_to_point(facts.kind);
    dump->evidence->groups.items[group->number].has_pairs |= is_pair;

    /* Version 1.4 counts sends and recvs with the collectives. */
    int64_t counters[] = {datum_integer(DATUM_GET(entry, "collective_seq_id"), -1),
                          datum_integer(DATUM_GET(entry, "p2p_seq_id"), 0)};
    const bool has_one_counter = counters[0] < 0;
    if (has_one_counter) counters[0] = datum_integer(DATUM_GET(entry, "seq_id"), 0);
    struct recorded_call call = {
        .entered_ns = read_time_ns(DATUM_GET(entry, "time_created_ns")),
        .ended_ns = read_time_ns(DATUM_GET(entry, "time_discovered_completed_ns")),
        .sequence = is_pair ? (uint32_t)index : (uint32_t)counters[0] - group->pairs,
        .peer = is_pair ? facts.peer : NO_RANK,
        .entry = (index + 1) & 0xffffff,
        .state = read_state(entry, facts) & 3,
        .is_gloo = facts.is_gloo};
    if (!join_batch(dump, group, counters, facts, &call)) return;
    group->pairs += has_one_counter && is_pair && !call.is_batched;
    const bool is_first_open = call.state == CALL_UNFINISHED && !dump->has_open_call;
    dump->has_open_call |= is_first_open;
    call.operation = read_operation(dump, entry, group->number, facts, is_first_open || is_last);
    /* Where the two cannot be told apart, its place among the collectives is unknown. */
    const bool is_lost =
        has_one_counter && !is_pair && group->pairs > 0 && dump->rank.lacks_early_calls;
    if (!is_lost && (is_pair || call.sequence > 0)) VECTOR_PUSH(dump->rank.calls, call);
}

static int compare_numbers(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left;
    const int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* `pg_status` goes by the rank's own ids, and only an entry ties an id to a name. But ids and names
 * both count up as groups are made, so they pair off in order, if the entries bear that out. */
static void guess_ids(struct dump *dump, struct datum status)
{
    const size_t count = dump->groups.count;
    if (count == 0 || count != datum_count(status)) return;
    int64_t *ids = NEW_ARRAY(int64_t, count);
    int64_t(*names)[2] = memory_zeroed(count, sizeof *names);
    bool holds = true;
    for (size_t i = 0; i < count; i++) {
        ids[i] = datum_integer(datum_key(status, i), -1);
        names[i][0] = datum_integer(dump->groups.items[i].name, -1);
        names[i][1] = (int64_t)i;
        holds &= ids[i] >= 0 && names[i][0] >= 0;
    }
    qsort(ids, count, sizeof *ids, compare_numbers);
    qsort(names, count, sizeof *names, compare_numbers);
    for (size_t i = 0; i < count; i++) {
        const int64_t known = dump->groups.items[names[i][1]].id;
        holds &= known < 0 || known == ids[i];
    }
    for (size_t i = 0; holds && i < count; i++) dump->groups.items[names[i][1]].id = ids[i];
    free(ids);
    free(names);
}

static void read_status(struct dump *dump)
{
    const struct datum status = DATUM_GET(dump->top, "pg_status");
    guess_ids(dump, status);
    for (size_t i = 0; i < MIN(datum_count(status), GROUPS_MAX); i++) {
        const int64_t id = datum_integer(datum_key(status, i), -1);
        const int64_t completed =
            datum_integer(DATUM_GET(datum_item(status, i), "last_completed_collective"), -1);
        for (size_t g = 0; g < dump->groups.count && id >= 0 && completed > 0; g++) {
            const struct dump_group *group = &dump->groups.items[g];
            if (group->id != id || group->has_entries) continue;
            VECTOR_PUSH(dump->rank.progress,
                        (struct recorded_progress){group->number, (uint32_t)completed});
            dump->rank.lacks_early_calls = true;
        }
    }
}

static int64_t last_time_ns(const struct recorded_rank *rank)
{
    return rank->calls.count > 0 ? rank->calls.items[rank->calls.count - 1].entered_ns : 0;
}

/* Of two dumps of one rank, the later counts; of two of one moment, that with frames. */
static void keep_better(struct evidence *evidence, uint32_t number, struct recorded_rank *read)
{
    struct recorded_rank *rank = evidence_rank(evidence, number);
    const int64_t lead_ns = last_time_ns(read) - last_time_ns(rank);
    const bool is_better =
        !rank->dump || lead_ns > 0 || (lead_ns == 0 && read->has_frames && !rank->has_frames);
    if (rank->dump && lead_ns != 0)
        evidence_warn(evidence, "rank %u has two dumps, and the later is used: %s, not %s", number,
                      is_better ? read->dump : rank->dump, is_better ? rank->dump : read->dump);
    if (is_better) {
        const struct recorded_rank old = *rank;
        *rank = *read;
        rank->trace = old.trace;
        rank->steps = old.steps;
        rank->has_log = old.has_log;
        *read = old;
    }
    free(read->calls.items);
    free(read->progress.items);
}

char *dump_read(struct evidence *evidence, const char *file, uint32_t rank, struct datum top)
{
    const struct datum entries = DATUM_GET(top, "entries");
    const size_t count = datum_count(entries);
    if (rank == NO_RANK)
        return text_copy("a dump's name must give its rank, below 262,144, as `rank3` or by the "
                         "digits that end it");
    if (count > ENTRIES_MAX) return text_copy("a dump is limited to 10,000,000 entries");
    for (size_t i = 0; i < count; i++)
        if (DATUM_GET(datum_item(entries, i), "profiling_name").type != DATUM_STRING)
            return text_format("entry %zu names no operation", i + 1);

    struct dump dump = {evidence, top, {.dump = file}};
    const int64_t last_record =
        datum_integer(DATUM_GET(datum_item(entries, count - 1), "record_id"), 0);
    dump.rank.lacks_early_calls = count > 0 && last_record >= (int64_t)count;
    dump.rank.calls.items = NEW_UNSET(struct recorded_call, dump.rank.calls.capacity = count + 1);
    read_groups(&dump);
    for (size_t i = 0; i < count; i++) read_entry(&dump, datum_item(entries, i), i, i + 1 == count);
    read_status(&dump);
    keep_better(evidence, rank, &dump.rank);
    evidence->dumps++;
    free(dump.groups.items);
    id_map_free(&dump.group_places);
    id_map_free(&dump.name_facts);
    id_map_free(&dump.sources);
    return NULL;
}
