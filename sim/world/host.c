/* The host interface as the world provides it. A fault can strike in the middle of an event: what
 * the node does after a crash is dropped, and what it does after a pause waits for the resume. */
#include "sim/world/faults.h"
#include "src/base/duration.h"
#include "src/server/disk.h"

static struct world *world_of(struct host *host)
{
    return OWNER(host, struct world, host);
}

static bool acts_freely(const struct station *station)
{
    return station->state == STATION_UP && !station->is_paused;
}

OUT_OF_LINE static void send_afflicted(struct world *world, struct station *station,
                                       const struct message *message)
{
    if (station->afflictions) faults_before_message(world, station, message);
    if (acts_freely(station))
        network_send(world, station, message);
    else
        faults_defer(station, (struct action){ACTION_SEND, .message = *message});
}

static void send(struct host *host, const struct message *message)
{
    struct world *world = world_of(host);
    if (world->current->is_carefree)
        network_send(world, world->current, message);
    else
        send_afflicted(world, world->current, message);
}

OUT_OF_LINE static void wake_sooner(struct world *world, struct station *station, int64_t at_ns)
{
    at_ns = MAX(at_ns, world->now_ns);
    if (at_ns == station->wake_ns) return;
    station->later_wake_ns = station->wake_ns;
    station->wake_ns = at_ns;
    world_schedule(world, station_event(world, station, CLASS_WAKE, EVENT_WAKE, at_ns));
}

static void wake_by(struct host *host, int64_t at_ns)
{
    struct world *world = world_of(host);
    if (at_ns < world->current->wake_ns) wake_sooner(world, world->current, at_ns);
}

static int64_t draw(struct host *host, enum duration_kind kind)
{
    struct world *world = world_of(host);
    struct station *station = world->current;
    const struct distribution *distribution =
        kind <= DURATION_UPDATE ? station->work : &world->plan->scenario->durations[kind];
    int64_t ns = distribution->shift_ns;
    if (distribution->kind != DISTRIBUTION_CONSTANT) {
        struct random random = station_random(world, station, RANDOM_DURATION, kind);
        random.counter = station->draws[kind]++;
        ns = station_draw(station, distribution, &random);
    }
    if (!station->afflictions || kind == DURATION_WAKEUP) return ns;
    const double factor = faults_slowdown(station);
    return factor == 1 ? ns : time_from_double((double)ns * factor);
}

void station_start_work(struct world *world, struct station *station, const struct work *work)
{
    struct event *event = station_event(world, station, CLASS_WORK, EVENT_WORK,
                                        time_add(world->now_ns, work->duration_ns));
    event->keeps_alive = true;
    event->work.task = work->task;
    event->work.frozen_ns = faults_frozen_ns(station);
    event->work.token = work->token;
    event->work.incarnation = station->incarnation;
    const uint16_t slowed_by = station->afflictions ? station->afflictions->slowed_by : 0;
    STATION_OBSERVE(world, station, OBS_WORKING, .detail = (uint8_t)work->kind,
                    .value = event->key.time_ns, .fault = slowed_by);
    if (work->task && world->hooks->run_task)
        world->hooks->run_task(world, event);
    else
        world_schedule(world, event);
}

static void start_work(struct host *host, const struct work *work)
{
    struct world *world = world_of(host);
    if (acts_freely(world->current))
        station_start_work(world, world->current, work);
    else
        faults_defer(world->current, (struct action){ACTION_WORK, .work = *work});
}

/* It is no sign of life beyond the event that brought it. */
static bool is_only_news(const struct observation *observation)
{
    return observation->kind > OBS_STEP && observation->kind <= OBS_ARRIVED;
}

/* For a step, this is where the faults that wait for it begin. */
OUT_OF_LINE static void note(struct world *world, struct station *station,
                             const struct observation *observation)
{
    if (!acts_freely(station)) {
        faults_defer(station, (struct action){ACTION_OBSERVE, .observation = *observation});
        return;
    }
    if (observation->kind == OBS_SNAPSHOT && observation->detail != SNAPSHOT_LAST &&
        !world->takes_snapshots) {
        parcel_release(observation->parcel);
        return;
    }
    station_observe(world, station, observation);
    if (is_only_news(observation)) return;
    world->signs.active_ns = world->now_ns;
    if (observation->kind == OBS_JOINED || observation->kind == OBS_EVICTED) {
        world->signs.progress_ns = world->now_ns;
        world->signs.churn += CHURN_PER_RESTART;
    }
    if (observation->kind != OBS_STEP) return;
    world->signs.progress_ns = world->now_ns;
    station->step = observation->step;
    if (station->step > station->furthest_step) {
        station->furthest_step = station->step;
        world->signs.advance_ns = world->now_ns;
    }
    if (station->afflictions) faults_at_step(world, station);
}

static void observe(struct host *host, const struct observation *observation)
{
    struct world *world = world_of(host);
    if (is_only_news(observation) && world->current->is_carefree &&
        world_has_room_to_observe(world))
        station_observe(world, world->current, observation);
    else
        note(world, world->current, observation);
}

static uint32_t next_serial(struct host *host)
{
    return ++world_of(host)->current->serial;
}

static struct disk *disk(struct host *host)
{
    struct station *station = world_of(host)->current;
    if (station->state != STATION_UP) return NULL;
    if (!station->disk) station->disk = NEW(struct disk);
    return station->disk;
}

void host_install(struct host *host)
{
    *host = (struct host){.send = send,
                          .wake_by = wake_by,
                          .draw = draw,
                          .start_work = start_work,
                          .observe = observe,
                          .next_serial = next_serial,
                          .disk = disk};
}
