#include "sim/world/link.h"

int64_t link_occupy(struct world *world, const struct machine *machine, struct link *link,
                    enum direction direction, uint64_t bytes)
{
    const int64_t duration_ns = carrying_time(link->bandwidth, bytes);
    if (duration_ns == 0) return world->now_ns;
    const int64_t start_ns = MAX(world->now_ns, link->free_ns[direction]);
    link->free_ns[direction] = time_add(start_ns, duration_ns);
    MACHINE_OBSERVE(world, machine, OBS_CARRIED, .link = link->id, .duration_ns = duration_ns,
                    .is_incoming = direction == DIRECTION_IN);
    return start_ns;
}

/* When the last message from one node to another passes that stage. */
static int64_t *last_passing(struct world *world, uint32_t from, uint32_t to, enum stage stage)
{
    const uint32_t hub = MIN(from, to);
    if (hub >= world->workload->hubs)
        return id_map_at(&world->last_passings, (uint64_t)from << 32 | (to * STAGES + stage));
    /* A hub talks to nearly everyone, so its pairs get a plain array. */
    int64_t **passings = &world->hub_passings[(size_t)hub * STAGES + stage];
    if (!*passings)
        *passings = NEW_ARRAY(int64_t, 2 * (size_t)cluster_size(&world->workload->cluster));
    return &(*passings)[(size_t)MAX(from, to) << 1 | (from == hub)];
}

void link_keep_order(struct world *world, struct event *event, enum stage stage)
{
    if (event->is_delayed || world_is_out_of_band(world, &event->message)) return;
    int64_t *last_ns = last_passing(world, event->message.from, event->message.to, stage);
    event->key.time_ns = *last_ns = MAX(*last_ns, event->key.time_ns);
}

void links_create(struct world *world)
{
    const struct scenario *scenario = world->plan->scenario;
    const struct racks *racks = &scenario->racks;
    world->hub_passings = NEW_ARRAY(int64_t *, (size_t)STAGES * world->workload->hubs);
    if (!scenario_limits_bandwidth(scenario)) return;
    for (uint32_t i = 0; i < world->machine_count; i++) {
        struct machine *machine = &world->machines[i];
        machine->link = NEW(struct link);
        machine->link->id = machine->id;
        machine->link->bandwidth = plan_node_setup(world->plan, machine->id).bandwidth;
    }
    if (!racks->uplinks || world_rank_of(world, SWITCH_NODE) != world->rank) return;
    world->uplinks = NEW_ARRAY(struct link, racks->count);
    for (uint32_t rack = 0; rack < racks->count; rack++)
        world->uplinks[rack] = (struct link){racks->uplinks[rack], .id = uplink_id(rack)};
}

void links_free(struct world *world)
{
    for (uint32_t i = 0; i < world->machine_count; i++) free(world->machines[i].link);
    for (size_t i = 0; i < (size_t)STAGES * world->workload->hubs; i++)
        free(world->hub_passings[i]);
    free(world->hub_passings);
    free(world->uplinks);
    id_map_free(&world->last_passings);
}
