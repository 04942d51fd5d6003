/* server:0 listens for heartbeats. They come from a trainer's timer and not from its progress, so
 * a slow trainer still beats and a dead one does not. */
#include "src/base/duration.h"
#include "src/ps/server/server.h"

static void act_on_silence(struct server *server, uint32_t trainer)
{
    OBSERVE(server->node.host, OBS_TIMED_OUT, .point = AT_HEARTBEAT, .step = server->version + 1,
            .peer = server_trainer_node(server, trainer),
            .since_ns = server->peers[trainer].heard_ns);
    if (server->node.job->heartbeat.on_timeout == SILENCE_ABORT) {
        server_abort(server);
        return;
    }
    server_evict(server, trainer, AT_HEARTBEAT);
    server->mode->membership_changed(server, trainer, true);
}

void server_check_silence(struct server *server)
{
    const struct job *job = server->node.job;
    struct host *host = server->node.host;
    if (job->heartbeat.every_ns == NEVER || !server_is_coordinator(server)) return;
    if (host->now_ns >= server->next_silence_check_ns) {
        int64_t next_ns = time_add(host->now_ns, job->heartbeat.timeout_ns);
        for (uint32_t t = 0; t < job->cluster.trainers && server->state == SERVER_SERVING; t++) {
            if (!server->peers[t].is_member) continue;
            const int64_t due_ns = time_add(server->peers[t].heard_ns, job->heartbeat.timeout_ns);
            if (due_ns <= host->now_ns)
                act_on_silence(server, t);
            else
                next_ns = MIN(next_ns, due_ns);
        }
        server->next_silence_check_ns = next_ns;
    }
    host->wake_by(host, server->next_silence_check_ns);
}
