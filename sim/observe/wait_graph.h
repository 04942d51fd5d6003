/* wait_graph.h: who waits for whom at one moment, and a search for the roots of those waits: the
 * nodes that wait for nobody, or else a cycle. Its cost is linear in the nodes that it reaches. */
#pragma once

#include "sim/observe/finding.h"
#include "sim/scenario/node_set.h"

/* A protocol's checks embed it. */
struct wait_graph {
    struct finding (*examine)(const struct wait_graph *graph, uint32_t node);
    /* Whom a meeting lacks. */
    void (*list_absent)(const struct wait_graph *graph, uint32_t meeting, struct node_set *absent);
    /* What the protocol knows to be the cause, if it has a fault. It leads the diagnosis. */
    struct finding cause;
};

struct wait_search {
    const struct wait_graph *graph;
    struct node_set roots; /* With every member of a cycle that has no other root. */
    bool has_cycle;

    VECTOR(struct wait_vertex) vertices;
    VECTOR(struct wait_edge) edges;
    struct id_map vertex_numbers;
};

/* Follows the waits from `starts`. The graph must not change while the search is in use. */
struct wait_search wait_search_run(const struct wait_graph *graph, const struct node_set *starts);
void wait_search_free(struct wait_search *search);

/* Of a node that the search has reached: the deepest root that its waits lead to, and the next
 * node on the shortest way there, which is NO_NODE at the root. */
uint32_t wait_search_root(const struct wait_search *search, uint32_t node);
uint32_t wait_search_next(const struct wait_search *search, uint32_t node);
