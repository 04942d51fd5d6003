/* A meeting is a vertex of its own, so that N nodes that wait for the same M make N + M edges. */
#include "sim/observe/wait_graph.h"

#include "src/base/fatal.h"

enum { NONE = INT32_MAX };

struct wait_vertex {
    uint32_t node; /* NO_NODE for a meeting. */
    uint32_t meeting;
    uint32_t first_awaited; /* A vertex, or NONE. */
    uint32_t last_waiter;   /* An edge, or NONE. */
    /* Vertices, each NONE until a root has claimed this one. */
    uint32_t root;
    uint32_t next;
    bool is_walked;
    bool is_in_cycle;
    uint32_t first_edge; /* Its own edges are in a row. */
};

/* In a list of those that lead to one vertex. */
struct wait_edge {
    uint32_t waiter;
    uint32_t previous;
    uint32_t awaited;
};

static uint64_t key_of(uint32_t node, uint32_t meeting)
{
    return (uint64_t)meeting << 32 | node;
}

static uint32_t vertex_for(struct wait_search *search, uint32_t node, uint32_t meeting)
{
    int64_t *number = id_map_at(&search->vertex_numbers, key_of(node, meeting));
    if (*number == 0) {
        VECTOR_PUSH(search->vertices, (struct wait_vertex){node, meeting, NONE, NONE, NONE, NONE});
        *number = (int64_t)search->vertices.count;
    }
    return (uint32_t)*number - 1;
}

static void add_edge(struct wait_search *search, uint32_t waiter, uint32_t awaited)
{
    struct wait_vertex *vertices = search->vertices.items;
    if (vertices[waiter].first_awaited == NONE) {
        vertices[waiter].first_awaited = awaited;
        vertices[waiter].first_edge = (uint32_t)search->edges.count;
    }
    VECTOR_PUSH(search->edges, (struct wait_edge){waiter, vertices[awaited].last_waiter, awaited});
    vertices[awaited].last_waiter = (uint32_t)search->edges.count - 1;
}

static void add_edges_from(struct wait_search *search, uint32_t from)
{
    const struct wait_graph *graph = search->graph;
    const struct wait_vertex vertex = search->vertices.items[from];
    if (vertex.node == NO_NODE) {
        struct node_set absent = {0};
        graph->list_absent(graph, vertex.meeting, &absent);
        ASSERT(absent.count > 0);
        FOR_EACH_NODE (node, &absent) add_edge(search, from, vertex_for(search, node, 0));
        node_set_free(&absent);
        return;
    }
    const struct finding finding = graph->examine(graph, vertex.node);
    if (finding.meeting > 0)
        add_edge(search, from, vertex_for(search, NO_NODE, finding.meeting));
    else if (finding.waits_for != NO_NODE && !finding.is_root)
        add_edge(search, from, vertex_for(search, finding.waits_for, 0));
}

/* Gives `root` all vertices that lead to it and have no root yet. `queue` has room for all. */
static void claim_waiters(struct wait_search *search, uint32_t root, uint32_t *queue)
{
    struct wait_vertex *vertices = search->vertices.items;
    size_t count = 0;
    vertices[root].root = queue[count++] = root;
    for (size_t i = 0; i < count; i++)
        for (uint32_t edge = vertices[queue[i]].last_waiter; edge != NONE;
             edge = search->edges.items[edge].previous) {
            const uint32_t waiter = search->edges.items[edge].waiter;
            if (vertices[waiter].root != NONE) continue;
            vertices[waiter].root = root;
            vertices[waiter].next = queue[i];
            queue[count++] = waiter;
        }
}

static int compare_depths(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    const int order = finding_is_deeper(b, a) - finding_is_deeper(a, b);
    return order ? order : (a->node > b->node) - (a->node < b->node);
}

static void claim_for_roots(struct wait_search *search, uint32_t *queue, struct node_list *roots)
{
    VECTOR(struct finding) findings = {0};
    for (size_t i = 0; i < search->vertices.count; i++)
        if (search->vertices.items[i].first_awaited == NONE)
            VECTOR_PUSH(findings,
                        search->graph->examine(search->graph, search->vertices.items[i].node));
    if (findings.count > 0)
        qsort(findings.items, findings.count, sizeof *findings.items, compare_depths);
    for (size_t i = 0; i < findings.count; i++) {
        claim_waiters(search, vertex_for(search, findings.items[i].node, 0), queue);
        VECTOR_PUSH(*roots, findings.items[i].node);
    }
    free(findings.items);
}

/* All that `root` has claimed lead to it, so those that it leads to as well are in its cycles. */
static void list_cycle(struct wait_search *search, uint32_t root, uint32_t *queue,
                       struct node_list *roots)
{
    struct wait_vertex *vertices = search->vertices.items;
    const struct wait_edge *edges = search->edges.items;
    size_t count = 0;
    vertices[queue[count++] = root].is_in_cycle = true;
    for (size_t i = 0; i < count; i++) {
        if (vertices[queue[i]].node != NO_NODE) VECTOR_PUSH(*roots, vertices[queue[i]].node);
        for (uint32_t edge = vertices[queue[i]].first_edge;
             edge < search->edges.count && edges[edge].waiter == queue[i]; edge++) {
            struct wait_vertex *awaited = &vertices[edges[edge].awaited];
            if (awaited->root != root || awaited->is_in_cycle) continue;
            awaited->is_in_cycle = true;
            queue[count++] = edges[edge].awaited;
        }
    }
}

/* No root has claimed `start`, so every way from it goes round in a circle. The last node before
 * the circle closes stands for it. */
static void claim_for_cycle(struct wait_search *search, uint32_t start, uint32_t *queue,
                            struct node_list *roots)
{
    struct wait_vertex *vertices = search->vertices.items;
    uint32_t entry = start;
    for (; !vertices[entry].is_walked; entry = vertices[entry].first_awaited)
        vertices[entry].is_walked = true;
    uint32_t last = NONE;
    uint32_t at = entry;
    do {
        if (vertices[at].node != NO_NODE) last = at;
        at = vertices[at].first_awaited;
    } while (at != entry);
    claim_waiters(search, last, queue);
    list_cycle(search, last, queue, roots);
    search->has_cycle = true;
}

struct wait_search wait_search_run(const struct wait_graph *graph, const struct node_set *starts)
{
    struct wait_search search = {.graph = graph};
    FOR_EACH_NODE (node, starts) vertex_for(&search, node, 0);
    for (uint32_t i = 0; i < search.vertices.count; i++) add_edges_from(&search, i);

    uint32_t *queue = NEW_UNSET(uint32_t, search.vertices.count);
    struct node_list roots = {0};
    claim_for_roots(&search, queue, &roots);
    for (uint32_t i = 0; i < search.vertices.count; i++)
        if (search.vertices.items[i].root == NONE) claim_for_cycle(&search, i, queue, &roots);
    search.roots = node_set_from_list(&roots);
    free(queue);
    return search;
}

void wait_search_free(struct wait_search *search)
{
    node_set_free(&search->roots);
    free(search->vertices.items);
    free(search->edges.items);
    id_map_free(&search->vertex_numbers);
}

static const struct wait_vertex *vertex_of(const struct wait_search *search, uint32_t node)
{
    const int64_t number = id_map_get(&search->vertex_numbers, key_of(node, 0));
    ASSERT(number > 0);
    return &search->vertices.items[number - 1];
}

uint32_t wait_search_root(const struct wait_search *search, uint32_t node)
{
    return search->vertices.items[vertex_of(search, node)->root].node;
}

uint32_t wait_search_next(const struct wait_search *search, uint32_t node)
{
    const struct wait_vertex *vertex = vertex_of(search, node);
    do {
        if (vertex->next == NONE) return NO_NODE;
        vertex = &search->vertices.items[vertex->next];
    } while (vertex->node == NO_NODE);
    return vertex->node;
}
