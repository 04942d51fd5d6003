#include "sim/forecast/call_times.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <xxhash.h>

/* That are followed of one call, and looked back at of one node. */
enum { ATTEMPTS_MAX = 256, BEATS_MAX = 128 };

/* One message on its way. */
struct trip {
    int64_t ends_ns; /* NEVER if it is lost. */
    bool is_reset;   /* Then it ends when the caller learns of that. */
};

static const struct trip LOST = {NEVER};

/* A fault's `count` goes to the earliest messages, in whatever order they are looked up. */
static bool is_within_count(struct fault_timelines *all, struct window_source *source,
                            struct counted_hit hit)
{
    struct counted_hit *latest = source->hits.items;
    all->effort_left -= (int64_t)source->hits.count / 16;
    for (size_t i = 0; i < source->hits.count; i++) {
        if (source->hits.items[i].message == hit.message) return true;
        if (source->hits.items[i].at_ns > latest->at_ns) latest = &source->hits.items[i];
    }
    if (source->hits.count < source->schedule.fault->count) {
        VECTOR_PUSH(source->hits, hit);
        return true;
    }
    if (!latest || latest->at_ns <= hit.at_ns) return false;
    *latest = hit;
    all->revision++;
    return true;
}

static bool hits(struct fault_timelines *all, struct window_source *source, struct random *chance,
                 int64_t at_ns)
{
    const struct fault *fault = source->schedule.fault;
    const struct counted_hit hit = {chance->counter, at_ns, all->call};
    all->is_random |= fault->probability < 1 ||
                      (fault->kind == FAULT_DELAY && fault->by.kind != DISTRIBUTION_CONSTANT);
    if (fault->probability < 1 && random_unit(chance) >= fault->probability) return false;
    return fault->count == COUNT_WORD || is_within_count(all, source, hit);
}

/* Attempts that an earlier look at the call expected may now never be made. */
static void forget_hits(struct fault_timeline *line, uint32_t call)
{
    for (size_t s = 0; s < line->sources.count; s++) {
        struct window_source *source = &line->sources.items[s];
        for (size_t i = source->hits.count; i-- > 0;)
            if (source->hits.items[i].call == call)
                source->hits.items[i] = source->hits.items[--source->hits.count];
    }
}

/* Draws are keyed by the message, so that asking again changes nothing. */
static struct random draws_for(const struct fault_timelines *all, const struct fault_timeline *line,
                               uint32_t topic, uint32_t peer, unsigned type, int64_t at_ns)
{
    struct random random = random_stream(all->seed, RANDOM_FAULT, line->node, topic);
    const uint64_t message[] = {(uint64_t)at_ns, peer, type};
    random.counter = XXH3_64bits(message, sizeof message);
    return random;
}

static void strike(struct fault_timelines *all, const struct fault_timeline *line,
                   enum direction direction, uint32_t peer, unsigned type, int64_t at_ns,
                   struct trip *trip)
{
    FOR_EACH_WINDOW (window, line) {
        const struct fault *fault = window->source->schedule.fault;
        const bool is_concerned =
            window_holds(window, at_ns) && fault_acts_on_messages(fault) &&
            (fault->direction == direction || fault->direction == DIRECTION_BOTH) &&
            fault->messages >> type & 1 &&
            (fault->peers.count == 0 || node_set_has(&fault->peers, peer));
        if (!is_concerned || trip->ends_ns == NEVER || trip->is_reset) continue;
        const uint32_t number = (uint32_t)(fault - all->plan->scenario->faults.items) + 1;
        struct random chance = draws_for(all, line, number, peer, type, at_ns);
        if (!hits(all, window->source, &chance, at_ns)) continue;
        if (fault->kind == FAULT_DROP) *trip = LOST;
        if (fault->kind == FAULT_PARTITION)
            trip->ends_ns =
                all->plan->workload.retransmits ? MAX(trip->ends_ns, window->until_ns) : NEVER;
        if (fault->kind == FAULT_RESET) trip->is_reset = true;
        if (fault->kind == FAULT_DELAY)
            trip->ends_ns =
                time_add(trip->ends_ns, distribution_draw(&fault->by, &chance, line->index));
    }
}

static struct trip travel(struct fault_timelines *all, const struct fault_timeline *from,
                          const struct fault_timeline *to, unsigned type, int64_t sent_ns)
{
    all->effort_left -= 1 + (int64_t)(from->windows.count + to->windows.count) / 4;
    const int64_t leaves_ns = timeline_awake_ns(from, sent_ns);
    if (leaves_ns == NEVER || !timeline_survives(from, sent_ns, leaves_ns)) return LOST;
    struct random random = draws_for(all, from, 0, to->node, type, leaves_ns);
    const int64_t latency_ns = distribution_draw(&all->plan->scenario->latency, &random, 0);
    all->is_random |= all->plan->scenario->latency.kind != DISTRIBUTION_CONSTANT;
    struct trip trip = {time_add(leaves_ns, MAX(1, latency_ns))};
    strike(all, from, DIRECTION_OUT, to->node, type, leaves_ns, &trip);
    strike(all, to, DIRECTION_IN, from->node, type, trip.ends_ns, &trip);
    if (trip.is_reset) return trip;
    const int64_t taken_ns = timeline_awake_ns(to, trip.ends_ns);
    return timeline_survives(to, trip.ends_ns, taken_ns) ? (struct trip){taken_ns} : LOST;
}

int64_t message_arrives_ns(struct fault_timelines *all, struct call_route route, int64_t sent_ns)
{
    const struct trip trip =
        travel(all, route.from, route.to, message_type_of(route.kind, false), sent_ns);
    return trip.is_reset ? NEVER : trip.ends_ns;
}

/* ---- Calls ---- */

/* What a caller has coming, from all its attempts so far. */
struct replies {
    int64_t arrives_ns;
    int64_t answer_ns;
    int64_t reset_ns;
    int64_t still_waiting_ns[ATTEMPTS_MAX];
    uint32_t still_waiting_count;
};

static int64_t reply_ns(struct fault_timelines *all, struct call_route route, int64_t sent_ns,
                        struct replies *replies)
{
    const struct trip reply =
        travel(all, route.to, route.from, message_type_of(route.kind, true), sent_ns);
    if (reply.is_reset) replies->reset_ns = MIN(replies->reset_ns, reply.ends_ns);
    return reply.is_reset ? NEVER : reply.ends_ns;
}

static void attempt(struct fault_timelines *all, struct call_route route, struct call_delays delays,
                    int64_t sent_ns, bool is_repeat, struct replies *replies)
{
    const struct trip request =
        travel(all, route.from, route.to, message_type_of(route.kind, false), sent_ns);
    if (request.is_reset) replies->reset_ns = MIN(replies->reset_ns, request.ends_ns);
    if (request.is_reset || request.ends_ns == NEVER) return;
    const bool is_taken = request.ends_ns >= delays.listens_ns;
    if (!is_taken || (is_repeat && request.ends_ns < delays.answers_ns)) {
        const int64_t heard_ns = reply_ns(all, route, request.ends_ns, replies);
        replies->still_waiting_ns[replies->still_waiting_count++] = heard_ns;
    }
    if (!is_taken) return;
    const bool is_first = replies->arrives_ns == NEVER;
    replies->arrives_ns = MIN(replies->arrives_ns, request.ends_ns);
    const int64_t answers_ns = MAX(request.ends_ns, delays.answers_ns);
    if (answers_ns != NEVER && (is_first || answers_ns == request.ends_ns) &&
        timeline_survives(route.to, request.ends_ns, answers_ns)) {
        const int64_t heard_ns = reply_ns(all, route, answers_ns, replies);
        replies->answer_ns = MIN(replies->answer_ns, heard_ns);
    }
}

static bool is_told_to_wait(const struct replies *replies, int64_t from_ns, int64_t until_ns)
{
    for (uint32_t i = 0; i < replies->still_waiting_count; i++)
        if (replies->still_waiting_ns[i] > from_ns && replies->still_waiting_ns[i] <= until_ns)
            return true;
    return false;
}

/* One that is told to wait is told so again and again, until something changes. This is its last
 * deadline before then. */
static int64_t last_alike_ns(struct call_route route, struct call_delays delays, int64_t sent_ns,
                             int64_t deadline_ns)
{
    const int64_t from_ns = timeline_steady_until(route.from, sent_ns);
    const int64_t to_ns = timeline_steady_until(route.to, sent_ns);
    const int64_t held_ns = sent_ns < delays.listens_ns ? delays.listens_ns : delays.answers_ns;
    const int64_t changes_ns = MIN(held_ns, MIN(from_ns, to_ns));
    if (changes_ns == NEVER) return NEVER;
    const int64_t each_ns = MAX(1, route.policy->deadline_ns);
    return deadline_ns + MAX(0, changes_ns - deadline_ns) / each_ns * each_ns;
}

static struct call_schedule play_attempts(struct fault_timelines *all, struct call_route route,
                                          int64_t sent_ns, struct call_delays delays)
{
    struct replies replies;
    replies.arrives_ns = replies.answer_ns = replies.reset_ns = NEVER;
    replies.still_waiting_count = 0;
    uint32_t resends = 0;
    uint32_t resets = 0;
    for (uint32_t attempts = 0; sent_ns != NEVER; attempts++) {
        if (attempts == ATTEMPTS_MAX)
            return (struct call_schedule){replies.arrives_ns, sent_ns, .is_unknown = true};
        attempt(all, route, delays, sent_ns, attempts > 0, &replies);
        const int64_t deadline_ns =
            timeline_awake_ns(route.from, time_add(timeline_awake_ns(route.from, sent_ns),
                                                   route.policy->deadline_ns));
        const int64_t known_ns = delays.is_undecided ? replies.arrives_ns : replies.answer_ns;
        if (known_ns <= MIN(deadline_ns, replies.reset_ns)) break;
        if (replies.reset_ns <= deadline_ns) {
            if (resets++ == route.policy->reconnects)
                return (struct call_schedule){replies.arrives_ns, replies.reset_ns, true};
            sent_ns = replies.reset_ns;
            replies.reset_ns = NEVER;
            continue;
        }
        const bool goes_on = is_told_to_wait(&replies, sent_ns, deadline_ns);
        if (goes_on) resends = 0;
        if (resends++ == route.policy->retries)
            return (struct call_schedule){replies.arrives_ns, deadline_ns, true};
        sent_ns = goes_on ? last_alike_ns(route, delays, sent_ns, deadline_ns) : deadline_ns;
    }
    return (struct call_schedule){replies.arrives_ns, replies.answer_ns, false};
}

struct call_schedule call_times(struct fault_timelines *all, uint32_t id, struct call_route route,
                                int64_t sent_ns, struct call_delays delays)
{
    forget_hits(route.from, id);
    forget_hits(route.to, id);
    all->call = id;
    const struct call_schedule times = play_attempts(all, route, sent_ns, delays);
    all->call = 0;
    if (times.ends_ns != NEVER && timeline_survives(route.from, sent_ns, times.ends_ns))
        return times;
    return (struct call_schedule){times.arrives_ns, NEVER, false};
}

/* ---- Heartbeats ---- */

int64_t heartbeats_heard_ns(struct fault_timelines *all, struct call_route route,
                            struct heartbeats beats, int64_t now_ns)
{
    const int64_t last_ns = MIN(now_ns, beats.stop_ns);
    if (last_ns < beats.first_ns) return beats.heard_ns;
    ASSERT(beats.every_ns > 0);
    int64_t sent_ns = last_ns - (last_ns - beats.first_ns) % beats.every_ns;
    for (uint32_t i = 0; i < BEATS_MAX && sent_ns >= beats.first_ns; i++) {
        const int64_t heard_ns = message_arrives_ns(all, route, sent_ns);
        if (heard_ns <= now_ns) return MAX(beats.heard_ns, heard_ns);
        if (sent_ns <= beats.heard_ns && heard_ns == NEVER) break;
        sent_ns -= beats.every_ns;
    }
    return beats.heard_ns;
}
