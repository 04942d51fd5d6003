/* combination.h: what each member gets from a collective, and what that costs on a ring. */
#pragma once

#include "src/collective/collective_protocol.h"

struct share {
    struct payload *data; /* Call data, or NULL. */
    uint64_t wire_bytes;  /* What a ring would take through this member's link. */
    float far_share;      /* How much of that comes from other racks. */
};

/* Both arrays are by place in the group. Members that give no data get none. The allocator may
 * be NULL. */
void combine(enum operation_kind kind, struct payload *const *given, uint32_t members,
             struct call_allocator *allocator, struct share *shares);

/* How many latencies the ring would take. */
uint32_t combination_hops(enum operation_kind kind, uint32_t members);
/* Whether the data goes from each member to the next. */
bool combination_is_ring(enum operation_kind kind);
