/* exchange.h: one request to several nodes, which is over when all have answered. */
#pragma once

#include "src/ps/trainer/trainer.h"

/* One gradient, or several that travel as one. */
struct gradient {
    struct payload *values;
    uint32_t step;   /* The last. */
    uint32_t serial; /* The last. */
    uint32_t count;
    uint32_t version; /* The oldest parameters that any was computed on. */
};

struct exchange;
typedef void exchange_done(struct exchange *exchange);

/* Set `trainer`, leave the rest zero, and use it for one request after another. */
struct exchange {
    struct trainer *trainer;
    exchange_done *then;
    struct payload **parts;
    struct payload *ids; /* Of the last pull, if its failure must be made up for. */
    uint32_t awaited;
    bool in_background; /* The trainer is not waiting for it. */

    /* The results. */
    bool has_failed;  /* Some part of the pull never came, and is stale. */
    uint8_t status;   /* server:0's. */
    uint32_t version; /* server:0's. */
    uint32_t oldest_version;
    uint32_t newest_version;
    struct payload *values;
};

/* Sends one of the exchange's requests, whose payload it takes over. */
void exchange_call(struct exchange *exchange, struct message *request,
                   const struct rpc_policy *policy, exchange_done *then);

/* `part` is one server's share of `gradient`; takes it over. */
void exchange_push_part(struct exchange *exchange, const struct gradient *gradient, uint32_t server,
                        uint32_t variable, struct payload *part, exchange_done *then);
void exchange_push(struct exchange *exchange, const struct gradient *gradient, exchange_done *then);

struct pull {
    struct payload *ids;    /* The sparse rows wanted, or NULL. The exchange takes it over. */
    struct step_span steps; /* Whose rows of a pretended table are wanted. */
    uint32_t version;       /* The least that will do. */
    enum pull_scope scope;
};

void exchange_pull(struct exchange *exchange, struct pull pull, exchange_done *then);

/* To every heter. It fails if any of them fails. `parameters` may be NULL. */
void exchange_command_heters(struct exchange *exchange, uint32_t table, enum command_id command,
                             const char *parameters, exchange_done *then);

void exchange_free(struct exchange *exchange);

/* Makes `total` stand for `more` too. Leaves the values alone. */
static inline void gradient_include(struct gradient *total, const struct gradient *more)
{
    total->version = total->count > 0 ? MIN(total->version, more->version) : more->version;
    total->step = MAX(total->step, more->step);
    total->serial = MAX(total->serial, more->serial);
    total->count += more->count;
}
