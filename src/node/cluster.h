/* cluster.h: the nodes of a job. They are numbered by role, in the order of the roles. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum role { ROLE_SERVER, ROLE_TRAINER, ROLE_HETER, ROLE_STANDBY, ROLE_MANAGER, ROLE_COUNT };

enum { NO_NODE = INT32_MAX, NODE_INDEX_BITS = 24 };

struct role_names {
    const char *one;  /* As in "trainer:2". */
    const char *many; /* As in [cluster]. */
};

extern const struct role_names ROLES[];

struct cluster {
    uint32_t servers;
    uint32_t trainers;
    uint32_t heters;
    uint32_t standbys; /* Standby n has a copy of server (n mod servers)'s shard. */
    uint32_t managers; /* One, if there are standbys or an elastic ring. No fault hits it. */
};

static inline uint32_t cluster_size(const struct cluster *cluster)
{
    return cluster->servers + cluster->trainers + cluster->heters + cluster->standbys +
           cluster->managers;
}

static inline enum role cluster_role(const struct cluster *cluster, uint32_t node)
{
    if (node < cluster->servers) return ROLE_SERVER;
    if (node < cluster->servers + cluster->trainers) return ROLE_TRAINER;
    const uint32_t beyond = node - cluster->servers - cluster->trainers;
    if (beyond < cluster->heters) return ROLE_HETER;
    return beyond < cluster->heters + cluster->standbys ? ROLE_STANDBY : ROLE_MANAGER;
}

static inline uint32_t cluster_count(const struct cluster *cluster, enum role role)
{
    switch (role) {
    case ROLE_SERVER: return cluster->servers;
    case ROLE_TRAINER: return cluster->trainers;
    case ROLE_HETER: return cluster->heters;
    case ROLE_STANDBY: return cluster->standbys;
    default: return cluster->managers;
    }
}

static inline uint32_t cluster_node(const struct cluster *cluster, enum role role, uint32_t index)
{
    for (enum role earlier = 0; earlier < role; earlier++) index += cluster_count(cluster, earlier);
    return index;
}

static inline uint32_t cluster_index(const struct cluster *cluster, uint32_t node)
{
    return node - cluster_node(cluster, cluster_role(cluster, node), 0);
}

/* A node's link has the node's number, and the racks' uplinks have numbers beyond all nodes. */
enum { FIRST_UPLINK = 1 << NODE_INDEX_BITS };

static inline uint32_t uplink_id(uint32_t rack)
{
    return FIRST_UPLINK + rack;
}

static inline bool link_is_uplink(uint32_t link)
{
    return link >= FIRST_UPLINK && link != NO_NODE;
}

/* The shard of which a server or a standby has a copy; NO_NODE for any other role. */
static inline uint32_t cluster_shard(const struct cluster *cluster, uint32_t node)
{
    if (node < cluster->servers) return node;
    const uint32_t standby = node - cluster_node(cluster, ROLE_STANDBY, 0);
    return standby < cluster->standbys && cluster->servers > 0 ? standby % cluster->servers
                                                               : NO_NODE;
}

/* Each shard has so many copies. Copy 0 is its server's. */
static inline uint32_t cluster_copies(const struct cluster *cluster)
{
    return cluster->servers > 0 ? 1 + cluster->standbys / cluster->servers : 0;
}

static inline uint32_t cluster_copy(const struct cluster *cluster, uint32_t shard, uint32_t copy)
{
    if (copy == 0) return shard;
    return cluster_node(cluster, ROLE_STANDBY, (copy - 1) * cluster->servers + shard);
}

static inline uint32_t cluster_copy_number(const struct cluster *cluster, uint32_t node)
{
    if (node < cluster->servers || cluster->servers == 0) return 0;
    return 1 + (node - cluster_node(cluster, ROLE_STANDBY, 0)) / cluster->servers;
}

/* Whether the updates that the node reports are those by which the job's are counted. */
static inline bool cluster_counts_updates_of(const struct cluster *cluster, uint32_t node)
{
    if (cluster->managers == 0) return node == 0;
    return cluster->servers == 0 || cluster_shard(cluster, node) == 0;
}

/* Whose random draws they are. Adding a node of one role changes no draw of another. */
static inline uint32_t cluster_random_owner(const struct cluster *cluster, uint32_t node)
{
    return (uint32_t)cluster_role(cluster, node) << NODE_INDEX_BITS | cluster_index(cluster, node);
}
