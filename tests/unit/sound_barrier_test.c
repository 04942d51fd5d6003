/* The sound barrier and a model of it get the same random events, and must do the same. */
#include "src/base/memory.h"
#include "src/base/random.h"
#include "src/ps/barrier/barriers.h"
#include "tests/unit/harness.h"

#include <string.h>

enum { TRAINERS_MAX = 5, TIMEOUT_NS = 100, VERDICTS = PSIM_INVALID + 1 };

typedef uint32_t trainer_set;

/* What one event has led to. */
struct effects {
    uint32_t opened[2];
    uint32_t timeouts;
    uint32_t aborts;
    trainer_set evicted;
    trainer_set told[VERDICTS];
};

struct reference {
    struct effects effects;
    enum { SENDING, UPDATING, FETCHING } fake_host;
    uint32_t step;
    uint32_t retries_used;
    int64_t deadline_ns;
    trainer_set members, at_send, released, at_fetch;
};

struct barrier_trial {
    struct psim_server server;
    void *barrier;
    struct effects effects;
    int64_t now_ns, timer_ns;
    struct reference model;

    struct random random;
    trainer_set waiting;
    struct psim_arrival request[TRAINERS_MAX];  /* What each waits at, or will ask next. */
    struct psim_arrival answered[TRAINERS_MAX]; /* An older one; step 0 for none. */
};

static uint32_t coming_step(const struct reference *model)
{
    return model->step + (model->fake_host != SENDING);
}

static void model_open(struct reference *model)
{
    model->effects.opened[model->fake_host == SENDING ? PSIM_SEND : PSIM_FETCH]++;
    model->deadline_ns = PSIM_NEVER;
    model->retries_used = 0;
    if (model->fake_host == SENDING) {
        model->released = model->at_send;
        model->at_send = 0;
        model->fake_host = UPDATING;
    } else {
        model->effects.told[PSIM_PASS] |= model->at_fetch;
        model->released = model->at_fetch = 0;
        model->fake_host = SENDING;
        model->step++;
    }
}

static void model_settle(struct barrier_trial *trial)
{
    struct reference *model = &trial->model;
    if (model->fake_host == FETCHING && model->at_fetch == model->released) model_open(model);
    if (model->fake_host == SENDING && model->at_send &&
        (model->at_send == model->members ||
         (uint32_t)__builtin_popcount(model->at_send) >= trial->server.config.quorum))
        model_open(model);
    if (model->fake_host != UPDATING && model->deadline_ns == PSIM_NEVER &&
        (model->at_send || model->at_fetch))
        model->deadline_ns = trial->now_ns + TIMEOUT_NS;
}

static void model_arrive(struct reference *model, struct psim_arrival arrival)
{
    const trainer_set one = 1U << arrival.trainer;
    const bool is_in_this_step = arrival.step == model->step && model->released & one;
    if (arrival.phase == PSIM_FETCH)
        *(is_in_this_step ? &model->at_fetch : &model->effects.told[PSIM_PASS]) |= one;
    else if (arrival.step == coming_step(model))
        model->at_send |= one;
    else
        model->effects.told[is_in_this_step ? PSIM_PASS : PSIM_LATE] |= one;
}

static void model_forget(struct reference *model, trainer_set gone)
{
    model->members &= ~gone;
    model->at_send &= ~gone;
    model->released &= ~gone;
    model->at_fetch &= ~gone;
}

static void model_expire(struct reference *model, const struct psim_barrier_config *config)
{
    model->deadline_ns = PSIM_NEVER;
    if (!model->at_send && !model->at_fetch) return;
    model->effects.timeouts++;
    trainer_set *present = model->fake_host == SENDING ? &model->at_send : &model->at_fetch;
    if (config->on_timeout == PSIM_PROCEED) {
        model_open(model);
    } else if (config->on_timeout == PSIM_EVICT) {
        model->effects.evicted =
            (model->fake_host == SENDING ? model->members : model->released) & ~*present;
        model_forget(model, model->effects.evicted);
    } else if (config->on_timeout == PSIM_RETRY && model->retries_used++ < config->retries) {
        model->effects.told[PSIM_INVALID] = *present;
        *present = 0;
    } else {
        model->effects.aborts++;
    }
}

static struct barrier_trial *trial_of(struct psim_server *server)
{
    return OWNER(server, struct barrier_trial, server);
}

static int64_t now_ns(struct psim_server *server)
{
    return trial_of(server)->now_ns;
}

static void open_phase(struct psim_server *server, enum psim_phase phase)
{
    trial_of(server)->effects.opened[phase]++;
}

static void answer(struct psim_server *server, struct psim_arrival to, enum psim_verdict verdict)
{
    struct barrier_trial *trial = trial_of(server);
    const struct psim_arrival asked = trial->request[to.trainer];
    if (asked.step != to.step || asked.phase != to.phase) return;
    trial->effects.told[verdict] |= trial->waiting & 1U << to.trainer;
    trial->waiting &= ~(1U << to.trainer);
}

static void set_timer(struct psim_server *server, int64_t at_ns)
{
    trial_of(server)->timer_ns = at_ns;
}

static void report_timeout(struct psim_server *server)
{
    trial_of(server)->effects.timeouts++;
}

static void evict(struct psim_server *server, uint32_t trainer)
{
    trial_of(server)->effects.evicted |= 1U << trainer;
}

static void abort_job(struct psim_server *server)
{
    trial_of(server)->effects.aborts++;
}

static void change_membership(struct barrier_trial *trial, uint32_t trainer, bool joins)
{
    model_forget(&trial->model, 1U << trainer);
    trial->model.members |= (trainer_set)joins << trainer;
    trial->waiting &= ~(1U << trainer);
    trial->request[trainer] = (struct psim_arrival){trainer, coming_step(&trial->model), PSIM_SEND};
    trial->answered[trainer].step = 0;
    (joins ? sound_barrier.join : sound_barrier.leave)(trial->barrier, trainer);
}

static void let_time_pass(struct barrier_trial *trial)
{
    trial->now_ns += (int64_t)random_below(&trial->random, TIMEOUT_NS / 2);
    if (trial->now_ns < trial->timer_ns) return;
    trial->now_ns = trial->timer_ns;
    trial->timer_ns = PSIM_NEVER;
    model_expire(&trial->model, &trial->server.config);
    sound_barrier.timer(trial->barrier);
}

/* The model is not shown repeats: they must change nothing. */
static void act_at_random(struct barrier_trial *trial)
{
    struct reference *model = &trial->model;
    const uint32_t trainer = (uint32_t)random_below(&trial->random, trial->server.config.trainers);
    const uint64_t choice = random_below(&trial->random, 100);
    if (choice < 15) {
        let_time_pass(trial);
    } else if (choice < 35 && model->fake_host == UPDATING) {
        model->fake_host = FETCHING;
        model->effects.told[PSIM_PASS] = model->released;
        sound_barrier.updated(trial->barrier);
    } else if (!(model->members & 1U << trainer)) {
        if (choice < 40) change_membership(trial, trainer, true);
    } else if (choice >= 96) {
        change_membership(trial, trainer, choice % 2);
    } else if (choice >= 80 && trial->answered[trainer].step > 0) {
        sound_barrier.arrive(trial->barrier, trial->answered[trainer]);
    } else {
        if (!(trial->waiting & 1U << trainer)) model_arrive(model, trial->request[trainer]);
        trial->waiting |= 1U << trainer;
        sound_barrier.arrive(trial->barrier, trial->request[trainer]);
    }
    if (!model->effects.aborts) model_settle(trial);
}

/* One answer in ten is lost, so that its request comes again. */
static void move_trainers_on(struct barrier_trial *trial)
{
    for (uint32_t t = 0; t < trial->server.config.trainers; t++) {
        struct psim_arrival *request = &trial->request[t];
        const bool is_late = trial->effects.told[PSIM_LATE] >> t & 1;
        if (!is_late && !(trial->effects.told[PSIM_PASS] >> t & 1)) continue;
        if (random_below(&trial->random, 10) == 0) continue;
        if (random_below(&trial->random, 2)) trial->answered[t] = *request;
        if (is_late)
            request->step = coming_step(&trial->model);
        else if (request->phase == PSIM_SEND)
            request->phase = PSIM_FETCH;
        else
            *request = (struct psim_arrival){t, request->step + 1, PSIM_SEND};
    }
}

static void begin(struct barrier_trial *trial, uint64_t seed)
{
    *trial = (struct barrier_trial){.server = {.now_ns = now_ns,
                                               .open = open_phase,
                                               .answer = answer,
                                               .set_timer = set_timer,
                                               .report_timeout = report_timeout,
                                               .evict = evict,
                                               .abort_job = abort_job},
                                    .timer_ns = PSIM_NEVER,
                                    .random.seed = seed};
    struct psim_barrier_config *config = &trial->server.config;
    config->trainers = 1 + (uint32_t)random_below(&trial->random, TRAINERS_MAX);
    config->quorum = 1 + (uint32_t)random_below(&trial->random, 2 * config->trainers);
    config->quorum = MIN(config->quorum, config->trainers);
    config->first_step = 1 + (uint32_t)random_below(&trial->random, 3);
    config->retries = (uint32_t)random_below(&trial->random, 3);
    config->on_timeout = (enum psim_timeout_policy)(seed % (PSIM_EVICT + 1));
    config->timeout_ns = TIMEOUT_NS;
    trial->model = (struct reference){.step = config->first_step,
                                      .deadline_ns = PSIM_NEVER,
                                      .members = (1U << config->trainers) - 1};
    for (uint32_t t = 0; t < config->trainers; t++)
        trial->request[t] = (struct psim_arrival){t, config->first_step, PSIM_SEND};
    trial->barrier = sound_barrier.create(&trial->server);
}

TEST(any_order_of_events_agrees_with_a_simple_model)
{
    uint32_t steps = 0, aborts = 0, evictions = 0, late = 0, turned_back = 0;
    for (uint64_t seed = 1; seed <= 2000; seed++) {
        struct barrier_trial trial;
        begin(&trial, seed);
        bool agrees = true;
        for (int i = 0; i < 400 && agrees && !trial.effects.aborts; i++) {
            trial.effects = trial.model.effects = (struct effects){0};
            act_at_random(&trial);
            agrees = memcmp(&trial.effects, &trial.model.effects, sizeof trial.effects) == 0 &&
                     trial.timer_ns == trial.model.deadline_ns;
            move_trainers_on(&trial);
            steps += trial.effects.opened[PSIM_FETCH];
            aborts += trial.effects.aborts;
            evictions += trial.effects.evicted != 0;
            late += trial.effects.told[PSIM_LATE] != 0;
            turned_back += trial.effects.told[PSIM_INVALID] != 0;
        }
        sound_barrier.destroy(trial.barrier);
        REQUIRE(agrees);
    }
    CU_ASSERT(steps > 10000 && aborts > 100 && evictions > 100 && late > 100 && turned_back > 100);
}
