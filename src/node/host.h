/* host.h: all that a node can do to the outside. A node knows nothing of ranks, clocks or faults.
 * One host serves many nodes, and each call is on behalf of the node whose event is running. */
#pragma once

#include "src/node/message.h"
#include "src/node/observation.h"

enum duration_kind {
    DURATION_COMPUTE, /* A trainer's step, or a heter's micro-batch. */
    DURATION_UPDATE,
    DURATION_SAVE,
    DURATION_RESTORE,
    DURATION_WAKEUP,
    DURATION_SLEEP, /* A script's, which gives its length. */
    DURATION_KINDS,
};

/* Arithmetic that the host runs during a piece of work, perhaps on another thread. It owns what
 * it reads, so it can outlive its node. */
struct task {
    void (*run)(struct task *task);
    void (*destroy)(struct task *task);
};

struct work {
    enum duration_kind kind;
    uint32_t token; /* Comes back with the result. A node cancels work by forgetting it. */
    int64_t duration_ns;
    struct task *task; /* May be NULL. The host destroys it. */
};

struct disk;

struct host {
    /* Read it afresh after each call: a node can be frozen in the middle of an event. */
    int64_t now_ns;
    int64_t unslowed_ns; /* What the latest `draw` would have given with no fault. */
    /* The host takes its own reference to the payload. */
    void (*send)(struct host *host, const struct message *message);
    /* Asks for a `wake` no later than `at_ns`. A wake uses up all requests made before it. */
    void (*wake_by)(struct host *host, int64_t at_ns);
    int64_t (*draw)(struct host *host, enum duration_kind kind);
    /* A latency like that of the node's messages. */
    int64_t (*draw_latency)(struct host *host);
    /* How long work of that length takes this node just now. A draw has this in it already. */
    int64_t (*stretch)(struct host *host, int64_t ns);
    void (*start_work)(struct host *host, const struct work *work);
    void (*observe)(struct host *host, const struct observation *observation);
    /* A number that this node has not been given before, in any incarnation. Counts from 1. */
    uint32_t (*next_serial)(struct host *host);
    /* Where the node keeps what survives a crash: a pointer that is NULL at first. The result is
     * NULL if the node will not live to see the end of this event. */
    struct disk **(*disk)(struct host *host);
    /* The number of the fault that strikes the forward pass which begins now, or 0. */
    uint16_t (*take_pass_fault)(struct host *host);
};

#define OBSERVE(host, ...) ((host)->observe((host), &(struct observation){.kind = __VA_ARGS__}))

static inline void host_reply(struct host *host, const struct message *request, enum status status)
{
    const struct message reply = message_reply(request, status);
    host->send(host, &reply);
}
