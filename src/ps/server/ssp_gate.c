#include "src/ps/server/ssp_gate.h"

#include "src/base/duration.h"

struct ssp_gate ssp_gate_make(const struct server *server)
{
    struct ssp_gate gate = {.slowest = UINT32_MAX, .deadline_ns = NEVER};
    for (uint32_t t = 0; t < server->node.job->cluster.trainers; t++) {
        if (!server->peers[t].is_member || server->progress[t] > gate.slowest) continue;
        if (server->progress[t] < gate.slowest) gate.slowest_count = 0;
        gate.slowest = server->progress[t];
        gate.slowest_count++;
    }
    return gate;
}

static void start_clock(struct ssp_gate *gate, struct server *server)
{
    struct host *host = server->node.host;
    if (gate->deadline_ns != NEVER) return;
    gate->deadline_ns = time_add(host->now_ns, server->node.job->barrier.timeout_ns);
    host->wake_by(host, gate->deadline_ns);
}

bool ssp_gate_admits(struct ssp_gate *gate, struct server *server, const struct message *pull)
{
    const bool admits = pull->step <= (uint64_t)gate->slowest + server->node.job->staleness;
    OBSERVE(server->node.host, admits ? OBS_ADMITTED : OBS_PARKED, .peer = pull->from,
            .step = pull->step, .point = AT_SSP_BOUND);
    if (!admits) start_clock(gate, server);
    return admits;
}

static void move_on(struct ssp_gate *gate, struct server *server)
{
    *gate = ssp_gate_make(server);
    server_serve_parked_pulls(server);
}

void ssp_gate_progressed(struct ssp_gate *gate, struct server *server, uint32_t before)
{
    if (before == gate->slowest && --gate->slowest_count == 0) move_on(gate, server);
}

void ssp_gate_membership_changed(struct ssp_gate *gate, struct server *server, uint32_t trainer,
                                 bool was_member)
{
    const bool is_member = server->peers[trainer].is_member;
    const uint32_t progress = server->progress[trainer];
    if (was_member && !is_member) ssp_gate_progressed(gate, server, progress);
    if (was_member || !is_member || progress > gate->slowest) return;
    if (progress < gate->slowest) gate->slowest_count = 0;
    gate->slowest = progress;
    gate->slowest_count++;
}

void ssp_gate_wake(struct ssp_gate *gate, struct server *server)
{
    const struct job *job = server->node.job;
    struct host *host = server->node.host;
    if (gate->deadline_ns > host->now_ns) {
        host->wake_by(host, gate->deadline_ns);
        return;
    }
    gate->deadline_ns = NEVER;
    if (server->parked_pulls == 0) return;
    OBSERVE(host, OBS_TIMED_OUT, .point = AT_SSP_BOUND, .step = gate->slowest + 1,
            .since_ns = host->now_ns - job->barrier.timeout_ns);
    const enum psim_timeout_policy policy = job->barrier.on_timeout;
    if (policy == PSIM_RETRY && gate->timeouts++ < job->barrier.retries) {
        start_clock(gate, server);
    } else if (policy == PSIM_ABORT || policy == PSIM_RETRY) {
        server_abort(server);
    } else { /* There is no step to skip here, so going on without a trainer is evicting it. */
        for (uint32_t t = 0; t < job->cluster.trainers; t++)
            if (server->progress[t] == gate->slowest) server_evict(server, t, AT_SSP_BOUND);
        move_on(gate, server);
    }
}
