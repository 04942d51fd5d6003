#include "sim/evidence/evidence.h"

#include "src/base/fatal.h"

#include <ctype.h>
#include <string.h>
#include <xxhash.h>

void evidence_free(struct evidence *evidence)
{
    for (size_t i = 0; i < evidence->ranks.count; i++) {
        free(evidence->ranks.items[i].calls.items);
        free(evidence->ranks.items[i].progress.items);
        free(evidence->ranks.items[i].steps.items);
    }
    for (size_t i = 0; i < evidence->groups.count; i++)
        free(evidence->groups.items[i].members.items);
    for (size_t i = 0; i < evidence->unusable.count; i++) free(evidence->unusable.items[i].why);
    for (size_t i = 0; i < evidence->warnings.count; i++) free(evidence->warnings.items[i]);
    for (size_t i = 0; i < evidence->strings.count; i++) free(evidence->strings.items[i]);
    free(evidence->ranks.items);
    free(evidence->groups.items);
    free(evidence->operations.items);
    free(evidence->notes.items);
    free(evidence->unusable.items);
    free(evidence->warnings.items);
    free(evidence->strings.items);
    id_map_free(&evidence->string_numbers);
    id_map_free(&evidence->group_numbers);
    id_map_free(&evidence->operation_numbers);
    *evidence = (struct evidence){0};
}

const char *evidence_string(struct evidence *evidence, const char *string)
{
    int64_t *number = id_map_at(&evidence->string_numbers, XXH3_64bits(string, strlen(string)));
    if (*number == 0) {
        VECTOR_PUSH(evidence->strings, text_copy(string));
        *number = (int64_t)evidence->strings.count;
    }
    return evidence->strings.items[*number - 1];
}

struct recorded_rank *evidence_rank(struct evidence *evidence, uint32_t rank)
{
    ASSERT(rank < EVIDENCE_RANKS_MAX);
    while (evidence->ranks.count <= rank) VECTOR_PUSH(evidence->ranks, (struct recorded_rank){0});
    return &evidence->ranks.items[rank];
}

static void list_members(struct recorded_group *group, const char *members, size_t length)
{
    for (size_t at = 0; at < length && group->members.count < EVIDENCE_RANKS_MAX; at++) {
        if (!isdigit((unsigned char)members[at])) continue;
        uint32_t rank = 0;
        for (; at < length && isdigit((unsigned char)members[at]); at++)
            rank = MIN(10 * rank + (uint32_t)(members[at] - '0'), EVIDENCE_RANKS_MAX);
        if (rank < EVIDENCE_RANKS_MAX) VECTOR_PUSH(group->members, rank);
    }
    group->is_listed = group->members.count > 0;
}

uint32_t evidence_group(struct evidence *evidence, const char *name, const char *description,
                        const char *members, size_t length)
{
    /* There is one world, whoever lists it. */
    const bool is_world = strcmp(description, "default_pg") == 0 || strcmp(name, "0") == 0;
    const bool is_empty = length <= strlen("[]");
    const uint64_t seed = is_empty ? 0 : XXH3_64bits(members, length);
    int64_t *number = id_map_at(&evidence->group_numbers,
                                is_world ? 0 : XXH3_64bits_withSeed(name, strlen(name), seed));
    if (*number == 0) {
        const struct recorded_group group = {
            evidence_string(evidence, name),
            evidence_string(evidence, is_world                                ? "default_pg"
                                      : strcmp(description, "undefined") == 0 ? ""
                                                                              : description)};
        VECTOR_PUSH(evidence->groups, group);
        *number = (int64_t)evidence->groups.count;
    }
    struct recorded_group *group = &evidence->groups.items[*number - 1];
    if (!group->is_listed && !is_empty) list_members(group, members, length);
    if (is_world)
        evidence->stated_size = MAX(evidence->stated_size, (uint32_t)group->members.count);
    return (uint32_t)*number - 1;
}

uint32_t evidence_world(struct evidence *evidence)
{
    return evidence_group(evidence, "0", "", "", 0);
}

uint32_t evidence_operation(struct evidence *evidence, struct recorded_operation operation)
{
    const uint64_t key[] = {operation.group,
                            operation.kind,
                            operation.elements,
                            operation.bytes,
                            (uint64_t)operation.timeout_ns,
                            (uintptr_t)operation.dtype,
                            (uintptr_t)operation.detail,
                            (uintptr_t)operation.source,
                            (uintptr_t)operation.stack};
    int64_t *number = id_map_at(&evidence->operation_numbers, XXH3_64bits(key, sizeof key));
    if (*number == 0) {
        VECTOR_PUSH(evidence->operations, operation);
        *number = (int64_t)evidence->operations.count;
    }
    return (uint32_t)*number - 1;
}

void evidence_warn(struct evidence *evidence, const char *format, ...)
{
    struct text words = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&words, format, arguments);
    va_end(arguments);
    VECTOR_PUSH(evidence->warnings, text_take(&words));
}

/* In lower case, with no underscores. */
static struct label plain_name(const char *name)
{
    struct label plain = {""};
    const char *colon = strchr(name, ':');
    size_t length = 0;
    for (name = colon ? colon + 1 : name; *name && length + 1 < sizeof plain.text; name++)
        if (*name != '_') plain.text[length++] = (char)tolower((unsigned char)*name);
    return plain;
}

enum operation_kind operation_kind_named(const char *name)
{
    /* The first that the name holds. */
    static const struct {
        const char *word;
        enum operation_kind kind;
    } words[] = {{"barrier", OP_BARRIER},
                 {"allreduce", OP_ALL_REDUCE},
                 {"allgather", OP_ALL_GATHER},
                 {"reducescatter", OP_REDUCE_SCATTER},
                 {"alltoall", OP_ALL_TO_ALL},
                 {"broadcast", OP_BROADCAST},
                 {"reduce", OP_REDUCE},
                 {"gather", OP_GATHER},
                 {"scatter", OP_SCATTER},
                 {"send", OP_SEND},
                 {"recv", OP_RECV}};
    const struct label plain = plain_name(name);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(plain.text, words[i].word)) return words[i].kind;
    return OP_UNKNOWN;
}

bool operation_has_one_size(const char *name)
{
    const enum operation_kind kind = operation_kind_named(name);
    const bool is_uneven = kind == OP_ALL_TO_ALL || kind == OP_GATHER || kind == OP_SCATTER ||
                           kind == OP_BARRIER || kind == OP_UNKNOWN;
    /* An uneven all-gather or reduce-scatter is recorded as "oop" broadcasts or reductions. */
    return !is_uneven && !strcasestr(name, "sparse") && !strcasestr(name, "_oop");
}
