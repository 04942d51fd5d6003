#include "src/ps/server/coordinator.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "src/ps/protocol/barrier_terms.h"

/* More timers and openings than this at one instant mean that the barrier is going in circles. */
enum { SPINS_MAX = 1000 };

struct answer {
    struct psim_arrival arrival;
    enum psim_verdict verdict;
};

struct coordinator {
    struct psim_server api;
    struct server *server;
    step_decided *on_decided;
    server_step *on_fetched;
    const struct psim_barrier_type *type;
    void *barrier;

    uint32_t *arrived_for; /* Per trainer: the step whose send barrier it is at, or 0. */
    uint32_t decided;      /* The last step whose contributors are fixed. */
    enum psim_phase phase;
    bool is_updating;
    /* The standbys lack the last decision, so a successor may decide otherwise. Nobody may hear of
     * it yet, not even that they are late for it. */
    bool is_tentative;
    VECTOR(struct answer) withheld;
    int64_t called_ns; /* A pause can move the clock on while the barrier runs. */
    /* One that has passed a phase which the barrier may yet open before it returns; or NO_NODE. */
    uint32_t passed_early;
    int64_t timer_ns;
    int64_t spinning_at_ns;
    uint32_t spins;
};

static struct coordinator *from_api(struct psim_server *api)
{
    return OWNER(api, struct coordinator, api);
}

static struct host *host_of(const struct coordinator *coordinator)
{
    return coordinator->server->node.host;
}

/* Ends the job if the barrier has broken the rule. Once the job has ended, nothing is allowed. */
static bool allowed(struct coordinator *coordinator, bool rule_holds, enum misuse misuse)
{
    if (coordinator->server->state != SERVER_SERVING) return false;
    if (rule_holds) return true;
    OBSERVE(host_of(coordinator), OBS_MISUSE, .misuse = (uint8_t)misuse);
    server_abort(coordinator->server);
    return false;
}

static bool may_spin(struct coordinator *coordinator)
{
    const int64_t now_ns = host_of(coordinator)->now_ns;
    if (now_ns != coordinator->spinning_at_ns) coordinator->spins = 0;
    coordinator->spinning_at_ns = now_ns;
    return allowed(coordinator, ++coordinator->spins <= SPINS_MAX, MISUSE_SPINNING);
}

static uint32_t step_of(const struct coordinator *coordinator, enum psim_phase phase)
{
    return coordinator->decided + (phase == PSIM_SEND);
}

static bool waits_at_barrier(const struct peer *peer)
{
    return peer->is_parked && message_is_barrier(peer->latest.kind);
}

static int64_t api_now(struct psim_server *api)
{
    return host_of(from_api(api))->now_ns;
}

static struct payload *list_contributors(const struct coordinator *coordinator)
{
    const uint32_t trainers = coordinator->api.config.trainers;
    const uint32_t step = step_of(coordinator, PSIM_SEND);
    uint32_t count = 0;
    for (uint32_t t = 0; t < trainers; t++) count += coordinator->arrived_for[t] == step;
    struct payload *contributors = payload_new((struct payload_shape){.ids = count});
    uint64_t *next = payload_ids(contributors);
    for (uint32_t t = 0; t < trainers; t++)
        if (coordinator->arrived_for[t] == step) *next++ = t;
    return contributors;
}

static void api_open(struct psim_server *api, enum psim_phase phase)
{
    struct coordinator *coordinator = from_api(api);
    if (!allowed(coordinator, phase == PSIM_SEND || phase == PSIM_FETCH, MISUSE_NO_SUCH_VALUE) ||
        !allowed(coordinator, !coordinator->is_updating, MISUSE_OPEN_DURING_UPDATE) ||
        !may_spin(coordinator))
        return;
    OBSERVE(host_of(coordinator), OBS_OPENED, .step = step_of(coordinator, phase),
            .point = (uint8_t)phase);
    coordinator->passed_early = NO_NODE;
    coordinator->phase = phase == PSIM_SEND ? PSIM_FETCH : PSIM_SEND;
    if (phase == PSIM_FETCH && coordinator->on_fetched)
        coordinator->on_fetched(coordinator->server);
    if (phase == PSIM_FETCH) return;
    struct payload *contributors = list_contributors(coordinator);
    coordinator->decided += contributors->shape.ids > 0;
    coordinator->is_updating = true;
    coordinator->is_tentative = coordinator->server->replica != NULL;
    coordinator->on_decided(coordinator->server, contributors);
}

static void deliver(struct coordinator *coordinator, struct answer answer)
{
    struct peer *peer = &coordinator->server->peers[answer.arrival.trainer];
    if (!waits_at_barrier(peer) || peer->latest.step != answer.arrival.step ||
        barrier_phase_of(peer->latest.kind) != answer.arrival.phase)
        return;
    host_reply(host_of(coordinator), &peer->latest, barrier_status_of(answer.verdict));
    server_unpark(coordinator->server, peer);
}

static void api_answer(struct psim_server *api, struct psim_arrival arrival,
                       enum psim_verdict verdict)
{
    struct coordinator *coordinator = from_api(api);
    if (!allowed(coordinator, arrival.trainer < api->config.trainers, MISUSE_NO_SUCH_TRAINER) ||
        !allowed(coordinator,
                 (unsigned)verdict <= PSIM_INVALID && (unsigned)arrival.phase <= PSIM_FETCH,
                 MISUSE_NO_SUCH_VALUE))
        return;
    if (verdict == PSIM_INVALID) {
        uint32_t *arrived_for = &coordinator->arrived_for[arrival.trainer];
        if (arrival.phase == PSIM_SEND && *arrived_for == arrival.step) *arrived_for = 0;
        OBSERVE(host_of(coordinator), OBS_TURNED_BACK, .step = arrival.step,
                .peer = server_trainer_node(coordinator->server, arrival.trainer),
                .point = (uint8_t)arrival.phase);
    }
    const bool is_closed = arrival.phase == coordinator->phase &&
                           arrival.step == step_of(coordinator, arrival.phase) &&
                           coordinator->arrived_for[arrival.trainer] == arrival.step;
    if (verdict == PSIM_PASS && is_closed) coordinator->passed_early = arrival.trainer;
    const struct answer answer = {arrival, verdict};
    if (coordinator->is_tentative)
        VECTOR_PUSH(coordinator->withheld, answer);
    else
        deliver(coordinator, answer);
}

static void api_set_timer(struct psim_server *api, int64_t at_ns)
{
    struct coordinator *coordinator = from_api(api);
    struct host *host = host_of(coordinator);
    if (!allowed(coordinator, at_ns >= coordinator->called_ns, MISUSE_TIMER_IN_THE_PAST) ||
        !allowed(coordinator, coordinator->type->timer || at_ns == NEVER, MISUSE_NO_TIMER_CALLBACK))
        return;
    coordinator->timer_ns = at_ns;
    host->wake_by(host, at_ns);
}

void coordinator_dump_state(struct coordinator *coordinator)
{
    for (uint32_t t = 0; t < coordinator->api.config.trainers; t++) {
        const struct peer *peer = &coordinator->server->peers[t];
        if (waits_at_barrier(peer))
            OBSERVE(host_of(coordinator), OBS_PARKED, .peer = peer->latest.from,
                    .step = peer->latest.step,
                    .point = (uint8_t)barrier_phase_of(peer->latest.kind));
    }
}

static void api_report_timeout(struct psim_server *api)
{
    struct coordinator *coordinator = from_api(api);
    if (!may_spin(coordinator)) return;
    OBSERVE(host_of(coordinator), OBS_TIMED_OUT, .step = step_of(coordinator, coordinator->phase),
            .point = (uint8_t)coordinator->phase);
    coordinator_dump_state(coordinator);
}

static void api_evict(struct psim_server *api, uint32_t trainer)
{
    struct coordinator *coordinator = from_api(api);
    if (!allowed(coordinator, trainer < api->config.trainers, MISUSE_NO_SUCH_TRAINER)) return;
    coordinator->arrived_for[trainer] = 0;
    server_evict(coordinator->server, trainer, (enum wait_point)coordinator->phase);
}

static void api_abort(struct psim_server *api)
{
    server_abort(from_api(api)->server);
}

static int64_t api_draw_wakeup(struct psim_server *api)
{
    struct host *host = host_of(from_api(api));
    return host->draw(host, DURATION_WAKEUP);
}

/* These two go round each call to the barrier. */
static void *begin_call(struct coordinator *coordinator)
{
    coordinator->called_ns = host_of(coordinator)->now_ns;
    return coordinator->barrier;
}

static void end_call(struct coordinator *coordinator)
{
    if (coordinator->passed_early == NO_NODE) return;
    OBSERVE(host_of(coordinator), OBS_MISUSE, .misuse = MISUSE_EARLY_RELEASE,
            .peer = server_trainer_node(coordinator->server, coordinator->passed_early));
    coordinator->passed_early = NO_NODE;
}

struct coordinator *coordinator_create(struct server *server, step_decided *on_decided,
                                       server_step *on_fetched)
{
    const struct job *job = server->node.job;
    struct coordinator *coordinator = NEW(struct coordinator);
    *coordinator = (struct coordinator){
        .api = {.config = barrier_config_of(job, server->version + 1),
                .now_ns = api_now,
                .open = api_open,
                .answer = api_answer,
                .set_timer = api_set_timer,
                .report_timeout = api_report_timeout,
                .evict = api_evict,
                .abort_job = api_abort,
                .draw_wakeup_ns = api_draw_wakeup},
        .server = server,
        .on_decided = on_decided,
        .on_fetched = on_fetched,
        .type = job->barrier.type,
        .arrived_for = NEW_ARRAY(uint32_t, job->cluster.trainers),
        .decided = server->version,
        .called_ns = server->node.host->now_ns,
        .passed_early = NO_NODE,
        .timer_ns = NEVER,
    };
    coordinator->barrier = coordinator->type->create(&coordinator->api);
    allowed(coordinator, coordinator->barrier != NULL, MISUSE_CREATE_FAILED);
    return coordinator;
}

void coordinator_destroy(struct coordinator *coordinator)
{
    if (!coordinator) return;
    if (coordinator->barrier) coordinator->type->destroy(coordinator->barrier);
    free(coordinator->withheld.items);
    free(coordinator->arrived_for);
    free(coordinator);
}

void coordinator_arrive(struct coordinator *coordinator, uint32_t trainer,
                        const struct message *request)
{
    struct server *server = coordinator->server;
    struct peer *peer = &server->peers[trainer];
    const struct psim_arrival arrival = {trainer, request->step, barrier_phase_of(request->kind)};
    const bool is_latest = server_park(server, peer, request);
    if (arrival.phase == PSIM_SEND && arrival.step == step_of(coordinator, PSIM_SEND))
        coordinator->arrived_for[trainer] = arrival.step;
    OBSERVE(host_of(coordinator), OBS_ARRIVED, .peer = request->from, .step = arrival.step,
            .point = (uint8_t)arrival.phase);
    coordinator->type->arrive(begin_call(coordinator), arrival);
    end_call(coordinator);
    if (is_latest && request->is_repeat && peer->is_parked)
        host_reply(host_of(coordinator), request, STATUS_STILL_WAITING);
}

void coordinator_membership_changed(struct coordinator *coordinator, uint32_t trainer)
{
    const struct psim_barrier_type *type = coordinator->type;
    void (*tell)(void *, uint32_t) =
        coordinator->server->peers[trainer].is_member ? type->join : type->leave;
    coordinator->arrived_for[trainer] = 0;
    if (tell) tell(begin_call(coordinator), trainer);
    end_call(coordinator);
}

void coordinator_committed(struct coordinator *coordinator)
{
    coordinator->is_tentative = false;
    for (size_t i = 0; i < coordinator->withheld.count; i++)
        deliver(coordinator, coordinator->withheld.items[i]);
    coordinator->withheld.count = 0;
}

void coordinator_updated(struct coordinator *coordinator)
{
    ASSERT(coordinator->is_updating);
    coordinator->is_updating = false;
    if (coordinator->type->updated) coordinator->type->updated(begin_call(coordinator));
    end_call(coordinator);
}

void coordinator_wake(struct coordinator *coordinator)
{
    struct host *host = host_of(coordinator);
    if (coordinator->timer_ns > host->now_ns) {
        host->wake_by(host, coordinator->timer_ns);
    } else if (may_spin(coordinator)) {
        coordinator->timer_ns = NEVER;
        coordinator->type->timer(begin_call(coordinator));
        end_call(coordinator);
    }
}
