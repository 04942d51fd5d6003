#include "src/collective/combination.h"

#include "src/base/memory.h"
#include "src/collective/reduction.h"

#include <string.h>

/* A stretch of each member's data. */
struct stretches {
    const char **starts;
    uint64_t *sizes;
    uint32_t count;
    struct call_allocator *allocator; /* For what is made of them. */
};

static struct payload *new_result(const struct stretches *stretches, const uint64_t *sizes,
                                  uint32_t parts)
{
    struct call_allocator *allocator = stretches->allocator;
    return allocator ? allocator->make(allocator, sizes, parts) : call_data_new(sizes, parts);
}

static struct payload *concatenate(const struct stretches *stretches)
{
    struct payload *all = new_result(stretches, stretches->sizes, stretches->count);
    char *end = payload_text(all);
    for (uint32_t i = 0; i < stretches->count; i++) {
        memcpy(end, stretches->starts[i], stretches->sizes[i]);
        end += stretches->sizes[i];
    }
    return all;
}

static struct payload *reduce(const struct stretches *stretches, const struct call_header *header)
{
    if (!reduction_applies(header->reduction, header->element_type)) return concatenate(stretches);
    uint64_t size = UINT64_MAX;
    for (uint32_t i = 0; i < stretches->count; i++) size = MIN(size, stretches->sizes[i]);
    struct payload *total = new_result(stretches, &size, 1);
    reduce_terms(header->reduction, header->element_type, payload_text(total), stretches->starts,
                 stretches->count, size);
    return total;
}

/* Every member has cut its data into a part for each member. */
static void deal_parts(enum operation_kind kind, struct payload *const *given,
                       struct stretches *stretches, struct share *shares)
{
    const struct call_header header = call_data_header(given[0]);
    for (uint32_t place = 0; place < stretches->count; place++) {
        for (uint32_t i = 0; i < stretches->count; i++)
            stretches->sizes[i] =
                place < call_data_parts(given[i]) ? call_data_sizes(given[i])[place] : 0;
        shares[place].data =
            kind == OP_REDUCE_SCATTER ? reduce(stretches, &header) : concatenate(stretches);
        for (uint32_t i = 0; i < stretches->count; i++) stretches->starts[i] += stretches->sizes[i];
    }
}

static void deal_whole(enum operation_kind kind, struct payload *const *given,
                       const struct stretches *stretches, struct share *shares)
{
    const struct call_header header = call_data_header(given[0]);
    struct payload *whole = kind == OP_BROADCAST ? payload_retain(given[header.root])
                            : kind == OP_ALL_REDUCE || kind == OP_REDUCE
                                ? reduce(stretches, &header)
                                : concatenate(stretches);
    for (uint32_t place = 0; place < stretches->count; place++) {
        const bool is_root = place == header.root;
        if (kind == OP_BROADCAST ? !is_root : is_root || operation_needs_all(kind))
            shares[place].data = payload_retain(whole);
    }
    payload_release(whole);
}

static uint64_t ring_bytes(enum operation_kind kind, const struct call_header *own, uint64_t total,
                           uint64_t most)
{
    const uint64_t others = own->members - 1;
    switch (kind) {
    case OP_ALL_REDUCE: return 2 * others * most / own->members;
    case OP_BROADCAST:
    case OP_REDUCE: return others > 0 ? most : 0;
    case OP_ALL_GATHER: return total - own->bytes;
    case OP_GATHER: return own->place == own->root ? total - own->bytes : own->bytes;
    default: return others * most / own->members;
    }
}

void combine(enum operation_kind kind, struct payload *const *given, uint32_t members,
             struct call_allocator *allocator, struct share *shares)
{
    struct stretches stretches = {NEW_UNSET(const char *, members), NEW_UNSET(uint64_t, members),
                                  members, allocator};
    uint64_t total = 0;
    uint64_t most = 0;
    bool has_data = false;
    for (uint32_t place = 0; place < members; place++) {
        stretches.starts[place] = payload_text(given[place]);
        stretches.sizes[place] = call_data_size(given[place]);
        has_data |= stretches.sizes[place] > 0;
        total += call_data_header(given[place]).bytes;
        most = MAX(most, call_data_header(given[place]).bytes);
    }
    for (uint32_t place = 0; place < members; place++) {
        const struct call_header own = call_data_header(given[place]);
        shares[place] = (struct share){NULL, ring_bytes(kind, &own, total, most)};
    }
    if (has_data && (kind == OP_REDUCE_SCATTER || kind == OP_ALL_TO_ALL || kind == OP_SCATTER))
        deal_parts(kind, given, &stretches, shares);
    else if (has_data)
        deal_whole(kind, given, &stretches, shares);
    free(stretches.starts);
    free(stretches.sizes);
}

bool combination_is_ring(enum operation_kind kind)
{
    return kind == OP_ALL_REDUCE || kind == OP_BROADCAST || kind == OP_ALL_GATHER ||
           kind == OP_REDUCE_SCATTER || kind == OP_REDUCE;
}

uint32_t combination_hops(enum operation_kind kind, uint32_t members)
{
    if (kind == OP_ALL_REDUCE) return 2 * (members - 1);
    return combination_is_ring(kind) ? members - 1 : 1;
}
