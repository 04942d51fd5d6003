#include "sim/engine/window_exchange.h"

#include "src/base/fatal.h"

#include <limits.h>
#include <string.h>

enum { WINDOW_TAG = 1 };

/* A packet is a header, messages, and then stamped observations to its end. */
struct header {
    struct outlook outlook;
    uint64_t message_count;
    uint64_t size; /* Of the packet, less its padding. */
};

/* MPI counts in an int, so packets are counted in words. */
enum { WORD_SIZE = sizeof(uint64_t) };

struct stamped {
    struct event_key key;
    struct observation observation;
};

struct partner {
    struct wire_writer packet; /* To it. */
    uint64_t message_count;
    struct payload *last_payload;
    VECTOR(struct stamped) heard; /* From it. For this rank: its own. */
    size_t merged;
};

struct window_exchange {
    struct engine_run *run;
    struct termination *termination;
    struct event_key stamp;
    struct outlook exported; /* What the messages on their way add to this rank's outlook. */
    VECTOR(char) inbox;
    MPI_Request *requests;
    struct partner partners[];
};

static void begin_packets(struct window_exchange *exchange)
{
    exchange->exported = (struct outlook){.next_ns = INT64_MAX};
    for (uint32_t r = 0; r < exchange->run->ranks.count; r++) {
        struct partner *partner = &exchange->partners[r];
        partner->packet.count = partner->heard.count = partner->merged = partner->message_count = 0;
        wire_put(&partner->packet, &(struct header){0}, sizeof(struct header));
    }
}

struct window_exchange *window_exchange_create(struct engine_run *run,
                                               struct termination *termination)
{
    struct window_exchange *exchange =
        memory_zeroed(1, sizeof *exchange + run->ranks.count * sizeof(struct partner));
    exchange->run = run;
    exchange->termination = termination;
    exchange->requests = NEW_ARRAY(MPI_Request, run->ranks.count);
    begin_packets(exchange);
    return exchange;
}

void window_exchange_destroy(struct window_exchange *exchange)
{
    for (uint32_t r = 0; r < exchange->run->ranks.count; r++) {
        free(exchange->partners[r].packet.items);
        free(exchange->partners[r].heard.items);
    }
    free(exchange->inbox.items);
    free(exchange->requests);
    free(exchange);
}

void window_exchange_export(struct window_exchange *exchange, const struct event *event)
{
    struct partner *partner =
        &exchange->partners[world_rank_of(&exchange->run->world, event->node)];
    wire_put_message(&partner->packet, event, &partner->last_payload);
    partner->message_count++;
    exchange->exported.next_ns = MIN(exchange->exported.next_ns, event->key.time_ns);
    exchange->exported.liveness.pending += event_keeps_alive(event);
}

void window_exchange_stamp(struct window_exchange *exchange, struct event_key key)
{
    struct world *world = &exchange->run->world;
    /* An event can make one that sorts before it, such as work of no length. That runs next on any
     * number of ranks, so it shares its maker's stamp. */
    if (key_before(exchange->stamp, key)) exchange->stamp = key;
    for (size_t i = 0; i < world->observations.count; i++)
        VECTOR_PUSH(exchange->partners[world->rank].heard,
                    (struct stamped){exchange->stamp, world->observations.items[i]});
    world->observations.count = 0;
}

static void send_packet(struct window_exchange *exchange, uint32_t to,
                        const struct outlook *outlook)
{
    const struct ranks *ranks = &exchange->run->ranks;
    const struct partner *self = &exchange->partners[ranks->rank];
    struct partner *partner = &exchange->partners[to];
    payload_replace(&partner->last_payload, NULL);

    for (size_t i = 0; i < self->heard.count; i++) {
        const struct stamped *stamped = &self->heard.items[i];
        if (to != 0 && !observation_is(&stamped->observation, LIFECYCLE_KINDS)) continue;
        wire_put(&partner->packet, &stamped->key, sizeof stamped->key);
        wire_put_observation(&partner->packet, &stamped->observation);
    }
    const size_t size = partner->packet.count;
    memcpy(partner->packet.items, &(struct header){*outlook, partner->message_count, size},
           sizeof(struct header));
    const size_t words = (size + WORD_SIZE - 1) / WORD_SIZE;
    wire_put(&partner->packet, &(uint64_t){0}, words * WORD_SIZE - size);
    if (words > INT_MAX)
        fatal_environment(
            "over 17 GB would cross between two ranks at once; run on one rank, or on more");
    MPI_Isend(partner->packet.items, (int)words, MPI_UINT64_T, (int)to, WINDOW_TAG, ranks->comm,
              &exchange->requests[to]);
}

static void add_outlook(struct outlook *total, const struct outlook *more)
{
    liveness_add(&total->liveness, &more->liveness);
    total->next_ns = MIN(total->next_ns, more->next_ns);
    total->last_ns = MAX(total->last_ns, more->last_ns);
    total->messages += more->messages;
    total->mpi_messages += more->mpi_messages;
    total->wants_stop |= more->wants_stop;
}

static void receive_packet(struct window_exchange *exchange, uint32_t from, struct outlook *total)
{
    struct world *world = &exchange->run->world;
    MPI_Message handle = MPI_MESSAGE_NULL;
    MPI_Status status;
    int words = 0;
    MPI_Mprobe((int)from, WINDOW_TAG, exchange->run->ranks.comm, &handle, &status);
    MPI_Get_count(&status, MPI_UINT64_T, &words);
    VECTOR_RESERVE(exchange->inbox, (size_t)words * WORD_SIZE);
    MPI_Mrecv(exchange->inbox.items, words, MPI_UINT64_T, &handle, MPI_STATUS_IGNORE);

    struct header header;
    memcpy(&header, exchange->inbox.items, sizeof header);
    ASSERT(header.size <= (size_t)words * WORD_SIZE);
    struct wire_reader reader = {exchange->inbox.items, header.size};
    ASSERT(wire_get(&reader, &header, sizeof header));
    add_outlook(total, &header.outlook);
    struct payload *last_payload = NULL;
    for (uint64_t i = 0; i < header.message_count; i++) {
        struct event *event = event_queue_take(&world->queue);
        ASSERT(wire_get_message(&reader, world->workload, event, &last_payload));
        /* No rank has run past a message that was on its way to it. */
        ASSERT(event->key.time_ns >= world->now_ns);
        world_schedule(world, event);
    }
    payload_release(last_payload);
    for (struct stamped stamped; wire_get(&reader, &stamped.key, sizeof stamped.key);) {
        ASSERT(wire_get_observation(&reader, &stamped.observation));
        VECTOR_PUSH(exchange->partners[from].heard, stamped);
    }
}

static struct stamped *take_earliest(struct window_exchange *exchange)
{
    struct partner *earliest = NULL;
    for (uint32_t r = 0; r < exchange->run->ranks.count; r++) {
        struct partner *partner = &exchange->partners[r];
        if (partner->merged < partner->heard.count &&
            (!earliest || key_before(partner->heard.items[partner->merged].key,
                                     earliest->heard.items[earliest->merged].key)))
            earliest = partner;
    }
    return earliest ? &earliest->heard.items[earliest->merged++] : NULL;
}

void window_exchange_run(struct window_exchange *exchange, struct outlook *outlook)
{
    const struct ranks *ranks = &exchange->run->ranks;
    add_outlook(outlook, &exchange->exported);
    exchange->requests[ranks->rank] = MPI_REQUEST_NULL;
    for (uint32_t r = 0; r < ranks->count; r++)
        if (r != ranks->rank) send_packet(exchange, r, outlook);
    for (uint32_t r = 0; r < ranks->count; r++)
        if (r != ranks->rank) receive_packet(exchange, r, outlook);
    MPI_Waitall((int)ranks->count, exchange->requests, MPI_STATUSES_IGNORE);

    for (const struct stamped *stamped; (stamped = take_earliest(exchange));) {
        termination_observe(exchange->termination, &stamped->observation);
        if (exchange->run->sink)
            exchange->run->sink->take(exchange->run->sink, &stamped->observation, 1);
        else
            observation_release(&stamped->observation);
    }
    begin_packets(exchange);
}
