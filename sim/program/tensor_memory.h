/* tensor_memory.h: the memory through which psim and a script's ranks pass tensors, so that each is
 * copied as few times as can be. The ranks take turns, and all see all of it.
 *
 * A large request is written into a slot, where it stays as the call's payload, and so is a large
 * result. Other requests go through one area and replies through another. What fits nowhere goes
 * through the socket. */
#pragma once

#include "sim/program/adapter_frame.h"
#include "src/collective/endpoint.h"

struct tensor_memory;

struct tensor_memory *tensor_memory_create(void);
/* No payload from it may be left. */
void tensor_memory_destroy(struct tensor_memory *self);
/* What the adapter maps. */
int tensor_memory_descriptor(const struct tensor_memory *self);

struct call_allocator *tensor_memory_allocator(struct tensor_memory *self);

/* Tells a reply where the results' bytes are, and where the next request's may go. False if they
 * must follow it on the socket. */
bool tensor_memory_reply(struct tensor_memory *self, json_t *reply,
                         const struct call_result *results, size_t count);
/* The call data of a request that follows such a reply; NULL if its bytes are on the socket. */
struct payload *tensor_memory_request(struct tensor_memory *self, const json_t *request,
                                      const uint64_t *sizes, uint32_t parts);
