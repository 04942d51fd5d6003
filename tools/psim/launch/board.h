/* board.h: how the launchers of a job talk. Under a topic each keeps one note, a JSON object, up to
 * date, and reads those of all. */
#pragma once

#include "tools/psim/launch/event_loop.h"
#include "tools/psim/launch/settings.h"

#include <jansson.h>

struct board {
    /* Never waits, and is to be called every `pace_ns` or so. Returns a new object of all the
     * topic's notes by key if one has come since the last call, and otherwise NULL. The topic may
     * change only after an object was returned. */
    json_t *(*exchange)(struct board *board, const char *topic, const char *key,
                        const json_t *note);
    /* Waits until no other launcher needs this one, and frees the board. */
    void (*close)(struct board *board);
    int64_t pace_ns;
    bool is_host; /* Of the store. It can become so until the store has first answered. */
    /* Until the store has first answered: its port is taken, or what answers there is no store. */
    bool is_port_busy;
    /* Set by the user: whether all have come, and how many of them have fallen silent since. */
    bool has_met;
    uint32_t lost_count;
};

/* Also for a launcher that is alone. Every rank sees the same objects, in the same order. */
struct board *mpi_board_open(struct ranks ranks);

/* Hosts the store if it `may_host`, and the address is this machine's and free. NULL after an
 * error. */
struct board *http_board_open(struct event_loop *loop, const struct settings *settings,
                              const struct sockaddr_in *master, bool may_host,
                              struct problems *problems);
