/* view.h: what the manager and the copies of a shard tell each other. Both say how things stand,
 * not what has changed, so the next heartbeat makes up for a lost message. */
#pragma once

#include "src/ps/protocol/job.h"

#include <string.h>

/* A set of copies has a bit for each. */
typedef uint32_t copy_set;

/* The payload of a MESSAGE_VIEW. */
struct view {
    uint32_t number; /* Counts the changes. */
    uint32_t epoch;  /* Counts the appointments. */
    uint32_t primary;
    uint32_t appointed; /* The incarnation that was made primary. */
    uint32_t proposal;  /* The primary's newest that `in_sync` follows. */
    /* Those that have all that was ever acknowledged, or had it when they crashed. Only they can
     * become primary, and only the primary has the set changed. */
    copy_set in_sync;
    copy_set alive;
    uint32_t incarnations[REPLICAS_MAX + 1];
};

/* The payload of a copy's MESSAGE_HEARTBEAT. */
struct copy_report {
    int64_t grace_ns; /* It is lost unless it is heard from again within this time. */
    uint32_t view;    /* The number of the newest that it has. */
    /* From a primary. */
    uint32_t epoch;
    uint32_t proposal;
    copy_set proposed;
    bool is_ready;

    bool has_shard;
    bool has_crashed; /* Its system has closed the connection. */
};

static inline copy_set copy_bit(uint32_t copy)
{
    return 1U << copy;
}

static inline struct view view_first(const struct cluster *cluster)
{
    const copy_set all = copy_bit(cluster_copies(cluster)) - 1;
    return (struct view){.in_sync = all, .alive = all};
}

static inline void send_struct(struct node *node, struct message message, const void *contents,
                               uint32_t size)
{
    message.from = node->id;
    message.incarnation = node->incarnation;
    message.payload = payload_new((struct payload_shape){.text = size});
    memcpy(payload_text(message.payload), contents, size);
    node->host->send(node->host, &message);
    payload_release(message.payload);
}
