/* endpoint.h: one rank of a collective job, for a node to drive: its groups and its unfinished
 * calls. It makes the observations of operation.h. A call on which the ranks disagree never
 * completes; saying so is left to the checks. */
#pragma once

#include "src/collective/key_store.h"
#include "src/node/workload.h"

struct endpoint_settings {
    uint32_t nodes;
    int64_t resend_ns;     /* An unanswered request is sent again so often, until its timeout. */
    int64_t hop_ns;        /* The mean latency. */
    const uint32_t *racks; /* By node; NULL if there is one. */
    struct call_allocator *allocator; /* For the results of collectives, or NULL. */
};

struct call_request {
    struct operation operation; /* A collective, a send, a recv or OP_STORE_WAIT. */
    uint32_t peer;              /* Of a send or recv; otherwise, or for any sender, NO_NODE. */
    int64_t timeout_ns;         /* A collective's runs from its issue; another's from the await. */
    bool fails_fast;            /* A peer that has ended fails it at once, as on Gloo. */
    enum store_verb verb;
    uint32_t step;
    uint32_t hash;        /* Of whatever should show in the run's digest. */
    struct payload *data; /* Call data, which it takes over; NULL if only time matters. */
};

struct call_result {
    uint32_t call;
    enum operation_kind kind;
    bool has_failed;
    bool fails_fast;
    enum call_failure failure;
    uint32_t peer;        /* Whom a recv heard from, or who was lost; otherwise NO_NODE. */
    struct payload *data; /* Call data, or NULL. The caller releases it. */
};

static inline size_t call_result_size(const struct call_result *result)
{
    return result->data ? call_data_size(result->data) : 0;
}

struct rank_endpoint;

struct rank_endpoint *endpoint_create(struct host *host, uint32_t node,
                                      struct endpoint_settings settings);
void endpoint_destroy(struct rank_endpoint *self);

/* Defines a group that this node is in, and returns its id. The members may be in any order, which
 * is then that of reductions and gathers. Joining again does nothing. */
uint64_t endpoint_join(struct rank_endpoint *self, const struct group *group);
/* Defines an operation, and returns its id. */
uint64_t endpoint_define(struct rank_endpoint *self, const struct operation *operation);

/* Returns the call's number. They count from 1. */
uint32_t endpoint_issue(struct rank_endpoint *self, const struct call_request *request);
/* False if it is over already. A `timeout_ns` other than 0 replaces the call's own. */
bool endpoint_await(struct rank_endpoint *self, uint32_t call, int64_t timeout_ns);
bool endpoint_is_pending(const struct rank_endpoint *self, uint32_t call);
/* Hands over the calls that are over, in the order in which they ended. */
bool endpoint_take_result(struct rank_endpoint *self, struct call_result *result);

/* The node passes these events on. */
void endpoint_receive(struct rank_endpoint *self, const struct message *message);
void endpoint_wake(struct rank_endpoint *self);
/* Tells the others that its program has ended, or that it is crashing. */
void endpoint_close(struct rank_endpoint *self, bool has_crashed);
/* Whether all others are known to have finished. */
bool endpoint_is_last(const struct rank_endpoint *self);

/* For a workload of endpoints. The job completes when all have finished, and is aborted by an
 * OBS_ABORTED, or when the rest have finished without some. */
struct completion *collective_completion_create(const struct workload *workload);
