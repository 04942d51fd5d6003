/* sites.h: the places in one run where a fault could strike, found by listening to that run. */
#pragma once

#include "sim/observe/listener.h"
#include "sim/scenario/scenario.h"

enum site_kind {
    SITE_BEFORE,       /* A node is about to send a message. */
    SITE_MESSAGE,      /* That message, on its way. */
    SITE_VAIN_MESSAGE, /* The same, if its receiver has crashed for good. */
    SITE_COPY,         /* One of the two that a duplicate has left. */
    SITE_AFTER,        /* A node has sent or received a message, and sends no other at once. */
    SITE_STEP,         /* A node begins a step. */
    SITE_KINDS,
};

struct site {
    enum site_kind kind;
    uint32_t node;
    uint32_t peer;
    uint32_t step;    /* The node's; 0 before its first, and after a restart. */
    uint32_t ordinal; /* The message's among those of its type that the node sends or receives. */
    uint8_t message_type;
    int64_t time_ns;
    uint64_t history; /* A hash of all messages before a fault strikes there. */
};

/* A run is the same as the one without its last fault until that strikes. So a survey checks that
 * the fault strikes where it was placed, and lists the sites from there on. */
struct site_survey {
    struct listener listener;
    struct site placed;
    uint16_t fault; /* That was placed there, as observations number it; 0 for none. */
    enum fault_kind fault_kind;

    bool has_struck; /* There, and nowhere else first. */
    VECTOR(struct site) sites;
    size_t first_later; /* The first of the sites that come after the fault. */

    /* The rest is the survey's own. */
    struct node_history *nodes;
    uint64_t history;
    struct site latest; /* The last message's SITE_AFTER, while a send may still rule it out. */
    bool has_latest;
};

/* Set `placed`, `fault` and `fault_kind`, and the rest to zero. The caller frees `sites`. */
void site_survey_begin(struct site_survey *survey, uint32_t nodes);
void site_survey_end(struct site_survey *survey);
