/* cluster.h: the nodes of a job. They are numbered by role, in the order of the roles. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum role { ROLE_SERVER, ROLE_TRAINER, ROLE_HETER, ROLE_COUNT };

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
};

static inline uint32_t cluster_size(const struct cluster *cluster)
{
    return cluster->servers + cluster->trainers + cluster->heters;
}

static inline enum role cluster_role(const struct cluster *cluster, uint32_t node)
{
    if (node < cluster->servers) return ROLE_SERVER;
    return node < cluster->servers + cluster->trainers ? ROLE_TRAINER : ROLE_HETER;
}

static inline uint32_t cluster_count(const struct cluster *cluster, enum role role)
{
    if (role == ROLE_SERVER) return cluster->servers;
    return role == ROLE_TRAINER ? cluster->trainers : cluster->heters;
}

static inline uint32_t cluster_node(const struct cluster *cluster, enum role role, uint32_t index)
{
    if (role == ROLE_SERVER) return index;
    return cluster->servers + (role == ROLE_HETER ? cluster->trainers : 0) + index;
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

/* Whose random draws they are. Adding a node of one role changes no draw of another. */
static inline uint32_t cluster_random_owner(const struct cluster *cluster, uint32_t node)
{
    return (uint32_t)cluster_role(cluster, node) << NODE_INDEX_BITS | cluster_index(cluster, node);
}
