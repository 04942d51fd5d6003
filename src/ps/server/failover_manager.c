#include "src/ps/server/failover_manager.h"

#include "src/base/duration.h"
#include "src/base/memory.h"
#include "src/ps/server/view.h"

struct watched_copy {
    int64_t lost_ns; /* Unless it is heard from before. */
    uint32_t sequence;
    bool has_shard;
    bool has_crashed;
};

struct watched_shard {
    struct view view;
    struct watched_copy copies[REPLICAS_MAX + 1];
    int64_t vacant_ns; /* Once the primary has restarted: when it counts as lost. */
};

struct failover_manager {
    struct node node;
    struct watched_shard *shards;
    struct payload *routes;
    uint32_t routes_version;
};

static struct failover_manager *as_manager(struct node *node)
{
    return OWNER(node, struct failover_manager, node);
}

static void send_view(struct failover_manager *self, uint32_t shard, uint32_t to)
{
    send_struct(&self->node, (struct message){.kind = MESSAGE_VIEW, .to = to},
                &self->shards[shard].view, sizeof(struct view));
}

static void send_routes(struct failover_manager *self, uint32_t to)
{
    self->node.host->send(self->node.host, &(struct message){.from = self->node.id,
                                                             .to = to,
                                                             .kind = MESSAGE_ROUTES,
                                                             .version = self->routes_version,
                                                             .payload = self->routes});
}

static void publish_route(struct failover_manager *self, uint32_t shard, uint32_t primary)
{
    const struct cluster *cluster = &self->node.job->cluster;
    const uint64_t route = rpc_route(primary, self->shards[shard].view.epoch);
    if (payload_ids(self->routes)[shard] == route) return;
    payload_replace(&self->routes, payload_clone(self->routes));
    payload_ids(self->routes)[shard] = route;
    self->routes_version++;
    for (uint32_t node = 0; node < self->node.id; node++)
        if (cluster_role(cluster, node) != ROLE_HETER) send_routes(self, node);
}

/* One that still has the shard, if there is one. Any other has its checkpoints. */
static void appoint(struct watched_shard *shard, uint32_t copies)
{
    struct view *view = &shard->view;
    uint32_t chosen = NO_NODE;
    for (uint32_t c = 0; c < copies; c++) {
        const struct watched_copy *copy = &shard->copies[c];
        if (view->in_sync & view->alive & copy_bit(c) && !copy->has_crashed &&
            (chosen == NO_NODE || copy->has_shard > shard->copies[chosen].has_shard))
            chosen = c;
    }
    if (chosen == NO_NODE) return;
    view->epoch++;
    view->primary = chosen;
    view->appointed = view->incarnations[chosen];
    view->proposal = 0;
}

/* `before` is the view that the copies were last told. */
static void review(struct failover_manager *self, uint32_t number, struct view before)
{
    const struct cluster *cluster = &self->node.job->cluster;
    const uint32_t copies = cluster_copies(cluster);
    struct host *host = self->node.host;
    struct watched_shard *shard = &self->shards[number];
    struct view *view = &shard->view;
    view->alive = 0;
    for (uint32_t c = 0; c < copies; c++) {
        if (shard->copies[c].lost_ns <= host->now_ns) continue;
        view->alive |= copy_bit(c);
        host->wake_by(host, shard->copies[c].lost_ns);
    }
    const bool has_restarted = view->incarnations[view->primary] != view->appointed;
    const int64_t lost_ns = has_restarted ? shard->vacant_ns : shard->copies[view->primary].lost_ns;
    if (lost_ns <= host->now_ns)
        appoint(shard, copies);
    else
        host->wake_by(host, lost_ns);
    if (memcmp(view, &before, sizeof before) == 0) return;
    view->number++;
    if (view->in_sync != before.in_sync)
        OBSERVE(host, OBS_IN_SYNC, .peer = number, .copies = view->in_sync);
    for (uint32_t c = 0; c < copies; c++) send_view(self, number, cluster_copy(cluster, number, c));
}

static void note_restart(struct watched_shard *shard, uint32_t c, uint32_t incarnation)
{
    struct view *view = &shard->view;
    /* With no standby to hand over to, there is nothing to wait for. */
    if (c == view->primary && view->incarnations[c] == view->appointed)
        shard->vacant_ns = view->in_sync == copy_bit(c) ? 0 : shard->copies[c].lost_ns;
    view->incarnations[c] = incarnation;
    shard->copies[c].sequence = 0;
}

static void hear(struct failover_manager *self, const struct message *beat)
{
    const struct job *job = self->node.job;
    const uint32_t number = cluster_shard(&job->cluster, beat->from);
    const uint32_t c = cluster_copy_number(&job->cluster, beat->from);
    struct watched_shard *shard = &self->shards[number];
    struct view *view = &shard->view;
    const struct view before = *view;
    if (beat->incarnation > view->incarnations[c]) note_restart(shard, c, beat->incarnation);
    if (beat->incarnation < view->incarnations[c] || beat->sequence <= shard->copies[c].sequence)
        return;
    struct copy_report report;
    memcpy(&report, payload_text(beat->payload), sizeof report);
    shard->copies[c] = (struct watched_copy){time_add(self->node.host->now_ns, report.grace_ns),
                                             beat->sequence, report.has_shard, report.has_crashed};
    const bool is_primary =
        c == view->primary && beat->incarnation == view->appointed && report.epoch == view->epoch;
    if (is_primary && report.proposal > view->proposal) {
        view->proposal = report.proposal;
        view->in_sync = report.proposed;
    }
    if (is_primary && report.is_ready) publish_route(self, number, beat->from);
    review(self, number, before);
    if (view->number == before.number && report.view != view->number)
        send_view(self, number, beat->from);
}

static void receive(struct node *node, const struct message *message)
{
    struct failover_manager *self = as_manager(node);
    if (message->kind == MESSAGE_HEARTBEAT)
        hear(self, message);
    else if (message->version < self->routes_version)
        send_routes(self, message->from);
}

static void wake(struct node *node)
{
    struct failover_manager *self = as_manager(node);
    for (uint32_t s = 0; s < node->job->cluster.servers; s++) review(self, s, self->shards[s].view);
}

static void start(struct node *node)
{
    struct failover_manager *self = as_manager(node);
    const struct job *job = node->job;
    const int64_t lost_ns = time_add(node->host->now_ns, job->manager.silence_ns);
    for (uint32_t s = 0; s < job->cluster.servers; s++) {
        self->shards[s].view = view_first(&job->cluster);
        for (uint32_t c = 0; c <= job->replicas; c++)
            self->shards[s].copies[c] = (struct watched_copy){lost_ns, .has_shard = true};
        payload_ids(self->routes)[s] = rpc_route(s, 0);
    }
    wake(node);
}

static void destroy(struct node *node)
{
    struct failover_manager *self = as_manager(node);
    payload_release(self->routes);
    free(self->shards);
    free(self);
}

struct node *failover_manager_create(struct node identity)
{
    static const struct node_type type = {
        .start = start, .receive = receive, .wake = wake, .destroy = destroy};
    const uint32_t shards = identity.job->cluster.servers;
    struct failover_manager *self = NEW(struct failover_manager);
    self->node = identity;
    self->node.type = &type;
    self->shards = NEW_ARRAY(struct watched_shard, shards);
    self->routes = payload_new((struct payload_shape){.ids = shards});
    return &self->node;
}
