#include "tools/psim/launch/rendezvous.h"

#include "sim/fields/json.h"
#include "tools/psim/launch/roster.h"

#include <arpa/inet.h>
#include <string.h>

enum { PODS_SHOWN = 32 };

/* A launcher that has the master's port answers well within this. */
static const int64_t BUSY_PORT_LIMIT_NS = 10 * SECOND;

struct guest {
    const char *key;
    json_t *offer;
    uint32_t address; /* 0 unless they are sorted by it. */
};

static int compare_guests(const void *first, const void *second)
{
    const struct guest *a = first;
    const struct guest *b = second;
    return a->address != b->address ? (a->address < b->address ? -1 : 1) : strcmp(a->key, b->key);
}

static struct guest *sorted_guests(json_t *notes, bool by_address)
{
    struct guest *guests = NEW_ARRAY(struct guest, json_object_size(notes));
    size_t count = 0;
    const char *key = NULL;
    json_t *offer = NULL;
    json_object_foreach (notes, key, offer) {
        struct in_addr address = {0};
        if (by_address) inet_pton(AF_INET, offer_address(offer).host, &address);
        guests[count++] = (struct guest){key, offer, ntohl(address.s_addr)};
    }
    qsort(guests, count, sizeof *guests, compare_guests);
    return guests;
}

static json_int_t asked_rank(const json_t *offer)
{
    const json_t *rank = json_object_get(offer, "rank");
    return json_is_integer(rank) ? json_integer_value(rank) : -1;
}

/* Those who asked for a rank get it, and the others fill the gaps in their keys' order. */
static struct meeting seat(json_t *notes, const char *own_key, bool by_address,
                           struct problems *problems)
{
    const size_t count = json_object_size(notes);
    struct guest *guests = sorted_guests(notes, by_address);
    const struct guest **seats = NEW_ARRAY(const struct guest *, count);
    for (size_t i = 0; i < count && !by_address; i++) {
        const json_int_t rank = asked_rank(guests[i].offer);
        if (rank >= (json_int_t)count || (rank >= 0 && seats[rank]))
            problems_error(problems, (struct place){0}, "--rank %lld is %s", rank,
                           rank < (json_int_t)count ? "given to two nodes"
                                                    : "beyond the last node");
        else if (rank >= 0)
            seats[rank] = &guests[i];
    }
    struct meeting meeting = {problems->error_count == 0 ? json_array() : NULL};
    for (size_t place = 0, next = 0; meeting.offers && place < count; place++) {
        while (!seats[place] && !by_address && asked_rank(guests[next].offer) >= 0) next++;
        const struct guest *guest = seats[place] ? seats[place] : &guests[next++];
        if (strcmp(guest->key, own_key) == 0) meeting.pod = (uint32_t)place;
        json_array_append(meeting.offers, guest->offer);
    }
    free((void *)seats);
    free(guests);
    return meeting;
}

static char *describe_guests(json_t *notes)
{
    struct text text = {0};
    const size_t count = json_object_size(notes);
    struct guest *guests = sorted_guests(notes, true);
    for (size_t i = 0; i < MIN(count, PODS_SHOWN); i++) {
        const json_t *offer = guests[i].offer;
        text_add(&text, "%s%.20s at %s", i > 0 ? ", " : "", json_text_at(offer, "name"),
                 offer_address(offer).host);
        if (asked_rank(offer) >= 0) text_add(&text, " (rank %lld)", asked_rank(offer));
    }
    if (count > PODS_SHOWN) text_add(&text, " and %zu more", count - PODS_SHOWN);
    free(guests);
    return text_take(&text);
}

static void give_up(const struct board *board, const struct settings *settings, json_t *notes,
                    struct problems *problems)
{
    const struct endpoint *master = &settings->master;
    const struct label waited = label_duration(settings->rendezvous_limit_ns);
    const size_t count = json_object_size(notes);
    char *guests = count > 0 ? describe_guests(notes) : NULL;
    if (board->is_port_busy)
        problems_environment(
            problems, (struct place){0},
            "the master's port, %s:%u, is in use by a program that is no launcher; "
            "stop that, or give every node another port",
            master->host, master->port);
    else if (count == 0)
        problems_environment(problems, (struct place){0},
                             "gave up after %s: no master answered at %s:%u", waited.text,
                             master->host, master->port);
    else if (count < settings->pods)
        problems_environment(problems, (struct place){0},
                             "gave up after %s: %zu of the %u nodes of job '%s' came to %s:%u: %s",
                             waited.text, count, settings->pods, settings->job_id, master->host,
                             master->port, guests);
    else
        problems_error(problems, (struct place){0},
                       "job '%s' has %u nodes, but %zu came to %s:%u: %s", settings->job_id,
                       settings->pods, count, master->host, master->port, guests);
    free(guests);
}

/* Paddle sorts by key, and the store's host takes a name that puts it first. */
static char *own_key(const struct board *board, const struct settings *settings, struct ranks ranks,
                     const json_t *offer)
{
    if (ranks.count > 1) return text_format("%010u", ranks.rank);
    const bool comes_first = board->is_host && settings->rank < 0;
    return text_format("%s/%d", comes_first ? "aaaaaa" : json_text_at(offer, "name"),
                       settings->rank);
}

struct meeting rendezvous_hold(struct event_loop *loop, struct board *board,
                               const struct settings *settings, struct ranks ranks,
                               const json_t *offer, struct problems *problems)
{
    const int64_t deadline_ns = time_add(monotonic_ns(), settings->rendezvous_limit_ns);
    int64_t free_ns = monotonic_ns(); /* When the port was last not seen to be busy. */
    const size_t expected = settings->meets ? settings->pods : 1;
    json_t *notes = NULL;
    char *key = NULL;
    /* A rank cannot leave in the middle of a gather. */
    while (monotonic_ns() < deadline_ns && (loop->signal == 0 || ranks.count > 1)) {
        free(key);
        key = own_key(board, settings, ranks, offer);
        json_t *news = board->exchange(board, "info", key, offer);
        if (news) json_decref(notes), notes = news;
        if (json_object_size(notes) >= expected) break;
        if (!board->is_port_busy) free_ns = monotonic_ns();
        if (monotonic_ns() - free_ns > BUSY_PORT_LIMIT_NS) break;
        loop_wait(loop, board->pace_ns);
    }
    struct meeting meeting = {0};
    board->has_met = key && json_object_size(notes) == expected && json_object_get(notes, key);
    if (board->has_met)
        meeting = seat(notes, key, settings->sorts_by_address, problems);
    else if (loop->signal == 0)
        give_up(board, settings, notes, problems);
    json_decref(notes);
    free(key);
    return meeting;
}
