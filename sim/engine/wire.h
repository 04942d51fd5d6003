/* wire.h: events and observations as bytes between ranks, which all run the same program. */
#pragma once

#include "sim/world/event.h"
#include "src/node/workload.h"

#include <mpi.h>

struct wire_writer {
    char *items;
    size_t count;
    size_t capacity;
};

struct wire_reader {
    const char *bytes;
    size_t left;
};

void wire_put(struct wire_writer *writer, const void *bytes, size_t size);
/* Many messages in a row often carry one payload, which then travels once. `*last` is a reference
 * to the latest that was put or got: NULL at the start of a packet, and released at its end. */
void wire_put_message(struct wire_writer *writer, const struct event *event, struct payload **last);
void wire_put_observation(struct wire_writer *writer, const struct observation *observation);

/* Waits for the next packet from `rank`, with any tag. The reader is good until `inbox` changes. */
struct wire_reader wire_receive(struct wire_writer *inbox, int rank, MPI_Comm comm,
                                MPI_Status *status);

/* These return false, and leave nothing to release, if the bytes are short or make no sense. */
bool wire_get(struct wire_reader *reader, void *bytes, size_t size);
bool wire_get_message(struct wire_reader *reader, const struct workload *workload,
                      struct event *event, struct payload **last);
bool wire_get_observation(struct wire_reader *reader, struct observation *observation);
