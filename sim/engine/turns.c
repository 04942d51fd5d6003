#include "sim/engine/turns.h"

#include "sim/engine/wire.h"
#include "src/base/fatal.h"

#include <limits.h>
#include <string.h>

/* Rank 0 gets a turn before so much has queued for its sink. */
enum { SINK_BACKLOG_BYTES = 64 * 1024 };
enum turn_tag { TAG_NEWS = 11, TAG_TURN, TAG_END };

static const struct event_key NO_EVENT = {INT64_MAX, 0};

/* A packet starts with the number of the turn that it is from, and ends with items. With the turn
 * itself, a token and each rank's standing lie between. */
enum item_kind { ITEM_MESSAGE, ITEM_OBSERVATION };

struct token {
    struct turn turn;
    struct liveness liveness;
    struct verdict verdict;
    struct advance advance;
    uint64_t messages;
    uint64_t exported_messages;
    uint64_t sink_backlog;
};

struct rank_place {
    struct event_key next;
    uint64_t unread; /* Packets that have been sent to it since its last turn. */
};

struct early_packet {
    uint64_t number;
    struct wire_writer bytes;
};

struct outbox {
    struct wire_writer items;
    struct payload *last_payload;
};

struct turns {
    struct engine_run *run;
    struct termination *termination;
    uint64_t number;
    uint64_t sink_backlog;
    uint32_t first_other; /* Of the other ranks, the one with the earliest event. */
    struct rank_place *places;
    struct outbox *outboxes;
    VECTOR(struct early_packet) packets; /* That have come since this rank's last turn. */
    struct wire_writer buffer;
};

static void find_first_other(struct turns *turns)
{
    const struct ranks *ranks = &turns->run->ranks;
    turns->first_other = ranks->rank == 0;
    for (uint32_t r = 0; r < ranks->count; r++)
        if (r != ranks->rank &&
            key_before(turns->places[r].next, turns->places[turns->first_other].next))
            turns->first_other = r;
}

static struct event_key own_next(const struct turns *turns)
{
    const struct event *earliest = turns->run->world.queue.earliest;
    return earliest ? earliest->key : NO_EVENT;
}

struct turns *turns_create(struct engine_run *run, struct termination *termination)
{
    struct turns *turns = NEW(struct turns);
    *turns =
        (struct turns){run, termination, .places = NEW_ARRAY(struct rank_place, run->ranks.count),
                       .outboxes = NEW_ARRAY(struct outbox, run->ranks.count)};
    const struct rank_place own = {own_next(turns)};
    MPI_Allgather(&own, sizeof own, MPI_BYTE, turns->places, sizeof own, MPI_BYTE, run->ranks.comm);
    MPI_Allreduce(MPI_IN_PLACE, &run->world.liveness.pending, 1, MPI_UINT64_T, MPI_SUM,
                  run->ranks.comm);
    find_first_other(turns);
    return turns;
}

void turns_destroy(struct turns *turns)
{
    ASSERT(turns->packets.count == 0);
    for (uint32_t r = 0; r < turns->run->ranks.count; r++) free(turns->outboxes[r].items.items);
    free(turns->outboxes);
    free(turns->places);
    free(turns->packets.items);
    free(turns->buffer.items);
    free(turns);
}

/* ---- During a turn ---- */

static struct wire_writer *begin_item(struct turns *turns, uint32_t rank, enum item_kind kind)
{
    struct wire_writer *items = &turns->outboxes[rank].items;
    wire_put(items, &(uint8_t){(uint8_t)kind}, 1);
    return items;
}

void turns_export(struct turns *turns, const struct event *event)
{
    struct world *world = &turns->run->world;
    const uint32_t rank = world_rank_of(world, event->node);
    wire_put_message(begin_item(turns, rank, ITEM_MESSAGE), event,
                     &turns->outboxes[rank].last_payload);
    world->liveness.pending += event_keeps_alive(event);
    if (key_before(event->key, turns->places[rank].next)) turns->places[rank].next = event->key;
    if (key_before(event->key, turns->places[turns->first_other].next)) turns->first_other = rank;
}

static void hear(struct turns *turns, const struct observation *observation)
{
    termination_observe(turns->termination, observation);
    if (turns->run->sink)
        turns->run->sink->take(turns->run->sink, observation, 1);
    else
        observation_release(observation);
}

void turns_drain(struct turns *turns)
{
    struct world *world = &turns->run->world;
    for (size_t i = 0; i < world->observations.count; i++) {
        const struct observation *observation = &world->observations.items[i];
        const uint32_t hearers = observation_is(observation, LIFECYCLE_KINDS) ? world->ranks : 1;
        for (uint32_t r = 0; r < hearers; r++)
            if (r != world->rank)
                wire_put_observation(begin_item(turns, r, ITEM_OBSERVATION), observation);
        hear(turns, observation);
    }
    if (world->rank > 0)
        turns->sink_backlog += world->observations.count * sizeof(struct observation);
    world->observations.count = 0;
    world->saw_lifecycle = false;
}

bool turns_may_go_on(const struct turns *turns)
{
    return key_before(own_next(turns), turns->places[turns->first_other].next) &&
           turns->sink_backlog < SINK_BACKLOG_BYTES;
}

int64_t turns_next_time(const struct turns *turns)
{
    return MIN(own_next(turns).time_ns, turns->places[turns->first_other].next.time_ns);
}

/* ---- Passing it on ---- */

static void send_packet(struct turns *turns, uint32_t rank, enum turn_tag tag,
                        const struct token *token)
{
    const struct ranks *ranks = &turns->run->ranks;
    struct wire_writer *packet = &turns->buffer;
    struct outbox *outbox = &turns->outboxes[rank];
    packet->count = 0;
    wire_put(packet, &turns->number, sizeof turns->number);
    if (token) wire_put(packet, token, sizeof *token);
    if (token) wire_put(packet, turns->places, ranks->count * sizeof *turns->places);
    wire_put(packet, outbox->items.items, outbox->items.count);
    outbox->items.count = 0;
    payload_replace(&outbox->last_payload, NULL);
    if (packet->count > INT_MAX)
        fatal_environment(
            "over 2 GB would cross between two ranks at once; set run.layout=windows");
    MPI_Send(packet->items, (int)packet->count, MPI_BYTE, (int)rank, (int)tag, ranks->comm);
}

static struct token make_token(const struct turns *turns, struct turn turn)
{
    const struct world *world = &turns->run->world;
    return (struct token){turn,
                          world->liveness,
                          turns->termination->verdict,
                          turns->termination->advance,
                          world->messages,
                          world->exported_messages,
                          turns->sink_backlog};
}

void turns_pass(struct turns *turns, struct turn turn)
{
    const struct ranks *ranks = &turns->run->ranks;
    turns_drain(turns);
    const uint32_t next = turns->sink_backlog >= SINK_BACKLOG_BYTES ? 0 : turns->first_other;
    turns->places[ranks->rank].next = own_next(turns);
    for (uint32_t r = 0; r < ranks->count; r++) {
        if (r == next || turns->outboxes[r].items.count == 0) continue;
        send_packet(turns, r, TAG_NEWS, NULL);
        turns->places[r].unread++;
    }
    const struct token token = make_token(turns, turn);
    send_packet(turns, next, TAG_TURN, &token);
}

void turns_end(struct turns *turns)
{
    turns_drain(turns);
    struct token token = make_token(turns, (struct turn){0});
    token.messages = token.exported_messages = 0;
    for (uint32_t r = 0; r < turns->run->ranks.count; r++)
        if (r != turns->run->ranks.rank) send_packet(turns, r, TAG_END, &token);
}

/* ---- Waiting for it ---- */

static void read_items(struct turns *turns, struct wire_reader reader)
{
    struct world *world = &turns->run->world;
    struct payload *last_payload = NULL;
    for (uint8_t kind = 0; wire_get(&reader, &kind, 1);) {
        if (kind == ITEM_MESSAGE) {
            struct event *event = event_queue_take(&world->queue);
            ASSERT(wire_get_message(&reader, world->workload, event, &last_payload));
            world_schedule(world, event);
        } else {
            struct observation observation;
            ASSERT(wire_get_observation(&reader, &observation));
            hear(turns, &observation);
        }
    }
    payload_release(last_payload);
}

static int compare_packets(const void *left, const void *right)
{
    const uint64_t a = ((const struct early_packet *)left)->number;
    const uint64_t b = ((const struct early_packet *)right)->number;
    return (a > b) - (a < b);
}

/* Returns the tag of the packet that has the token. Those of other ranks may come after it. */
static enum turn_tag collect_packets(struct turns *turns, struct token *token)
{
    const struct ranks *ranks = &turns->run->ranks;
    enum turn_tag tag = TAG_NEWS;
    while (tag == TAG_NEWS || turns->packets.count <= turns->places[ranks->rank].unread) {
        MPI_Status status;
        struct wire_reader reader =
            wire_receive(&turns->buffer, MPI_ANY_SOURCE, ranks->comm, &status);
        struct early_packet packet = {0};
        ASSERT(wire_get(&reader, &packet.number, sizeof packet.number));
        if (status.MPI_TAG != TAG_NEWS) {
            tag = (enum turn_tag)status.MPI_TAG;
            turns->number = packet.number + 1;
            ASSERT(wire_get(&reader, token, sizeof *token) &&
                   wire_get(&reader, turns->places, ranks->count * sizeof *turns->places));
        }
        wire_put(&packet.bytes, reader.bytes, reader.left);
        VECTOR_PUSH(turns->packets, packet);
    }
    return tag;
}

bool turns_await(struct turns *turns, struct turn *turn)
{
    struct world *world = &turns->run->world;
    struct token token;
    const enum turn_tag tag = collect_packets(turns, &token);
    qsort(turns->packets.items, turns->packets.count, sizeof *turns->packets.items,
          compare_packets);
    for (size_t i = 0; i < turns->packets.count; i++) {
        struct wire_writer bytes = turns->packets.items[i].bytes;
        read_items(turns, (struct wire_reader){bytes.items, bytes.count});
        free(bytes.items);
    }
    turns->packets.count = turns->places[world->rank].unread = 0;

    *turn = token.turn;
    world->liveness = token.liveness;
    world->messages = token.messages;
    world->exported_messages = token.exported_messages;
    turns->termination->verdict = token.verdict;
    turns->termination->advance = token.advance;
    turns->sink_backlog = world->rank == 0 ? 0 : token.sink_backlog;
    find_first_other(turns);
    return tag == TAG_TURN;
}
