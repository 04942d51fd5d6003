/* node_set.h: a set of nodes, written "trainer:0-3, server:0". */
#pragma once

#include "sim/text/text.h"
#include "src/node/cluster.h"

struct node_range {
    uint32_t first;
    uint32_t last;
};

/* All zeros is empty. */
struct node_set {
    VECTOR(struct node_range) ranges; /* Ascending, and none touches the next. */
    uint32_t count;
};

/* An uplink's number gives its rack's name. */
struct label node_label(const struct cluster *cluster, uint32_t node);

bool node_set_parse(const char *text, const struct cluster *cluster, struct node_set *set,
                    struct text *why);
/* "3", "0-3" or "*", of `count` things. */
bool node_set_parse_indices(char *text, uint32_t count, uint64_t *first, uint64_t *last,
                            struct text *why);
/* After `most_ranges` it says how many more there are. The empty set is "none". */
char *node_set_print(const struct node_set *set, const struct cluster *cluster, size_t most_ranges);

/* `node` is beyond all that the set holds. */
void node_set_append(struct node_set *set, uint32_t node);
/* Takes out the nodes from `first` on. */
void node_set_cut_off(struct node_set *set, uint32_t first);
bool node_set_has(const struct node_set *set, uint32_t node);
bool node_set_has_role(const struct node_set *set, const struct cluster *cluster, enum role role);
/* The least node of the set that is `from` or more, or NO_NODE. */
uint32_t node_set_next(const struct node_set *set, uint32_t from);
void node_set_free(struct node_set *set);

/* Nodes in any order, perhaps repeated: fill it with VECTOR_PUSH. */
struct node_list {
    uint32_t *items;
    size_t count;
    size_t capacity;
};

/* Empties the list. */
struct node_set node_set_from_list(struct node_list *list);

/* The first `most` of them. */
struct node_set node_set_copy(const struct node_set *set, uint32_t most);

#define FOR_EACH_NODE(node, set)                                   \
    for (uint32_t node = node_set_next(set, 0); (node) != NO_NODE; \
         (node) = node_set_next(set, (node) + 1))
