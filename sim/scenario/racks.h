/* racks.h: which rack each node stands in, and the link that it shares with the rest of its rack.
 */
#pragma once

#include "sim/scenario/node_set.h"

struct scenario;

struct racks {
    uint32_t count;
    double uplink; /* Bytes a second; 0 for no limit. */
    double oversubscription;

    /* What those come to. */
    uint32_t *of_node; /* NULL with one rack. */
    double *uplinks;   /* By rack. NULL if none is limited. */
};

/* Cuts each role into equal blocks, and puts a shard's standbys in the racks after its server's. */
void racks_place(struct racks *racks, const struct cluster *cluster);
/* Once the nodes are placed, and their own links are known. */
void racks_connect(struct scenario *scenario);
void racks_free(struct racks *racks);

/* As node_set_parse, where "rack:3" and "rack:0-2" are sets of nodes too. */
bool racks_parse_nodes(const struct scenario *scenario, const char *text, struct node_set *set,
                       struct text *why);

/* The racks that the set holds whole; none unless it holds nothing else. */
struct node_set racks_making_up(const struct racks *racks, const struct cluster *cluster,
                                const struct node_set *nodes);

static inline uint32_t racks_of(const struct racks *racks, uint32_t node)
{
    return racks->of_node ? racks->of_node[node] : 0;
}

/* Whether a transfer between the two has to pass uplinks that are limited. */
static inline bool racks_separate(const struct racks *racks, uint32_t a, uint32_t b)
{
    return racks->uplinks && racks->of_node[a] != racks->of_node[b];
}
