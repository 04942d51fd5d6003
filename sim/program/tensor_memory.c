#include "sim/program/tensor_memory.h"

#include "src/base/fatal.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* As in tools/python/psim_adapter/channel.py. A slot holds one of DDP's buckets. Pages that are
 * never written cost nothing. */
enum { AREA_BYTES = 128 << 20, SLOT_BYTES = 32 << 20, SLOTS = 12, SLOT_LEAST_BYTES = 1 << 16 };
enum { SLOT_MARGIN = 4096 };
enum { REPLIES_AT = AREA_BYTES, SLOTS_AT = 2 * AREA_BYTES };
enum { ALL_BYTES = SLOTS_AT + SLOTS * SLOT_BYTES };

struct tensor_memory {
    struct call_allocator allocator;
    int descriptor;
    char *bytes;
    /* NULL until it is used. It keeps a reference, so the last of the others frees nothing. */
    struct payload *slots[SLOTS];
    size_t offered;
    struct payload *staged; /* What the replies' area holds, which most ranks of a group all get. */
};

struct tensor_memory *tensor_memory_create(void)
{
    struct tensor_memory *self = NEW(struct tensor_memory);
    self->descriptor = memfd_create("psim_tensors", MFD_CLOEXEC);
    if (self->descriptor < 0 || ftruncate(self->descriptor, ALL_BYTES) != 0 ||
        (self->bytes = mmap(NULL, ALL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, self->descriptor,
                            0)) == MAP_FAILED)
        fatal_environment(text_format("cannot share memory with Python: %s", strerror(errno)));
    return self;
}

static bool is_free(const struct payload *slot)
{
    return !slot || slot->references == 1;
}

void tensor_memory_destroy(struct tensor_memory *self)
{
    if (!self) return;
    payload_release(self->staged);
    for (size_t i = 0; i < SLOTS; i++) ASSERT(is_free(self->slots[i]));
    munmap(self->bytes, ALL_BYTES);
    close(self->descriptor);
    free(self);
}

int tensor_memory_descriptor(const struct tensor_memory *self)
{
    return self->descriptor;
}

/* SLOTS if there is none. */
static size_t find_free_slot(const struct tensor_memory *self)
{
    size_t slot = 0;
    while (slot < SLOTS && !is_free(self->slots[slot])) slot++;
    return slot;
}

static size_t head_bytes(uint32_t parts)
{
    return payload_bytes(&(struct payload_shape){.ids = CALL_HEADER_WORDS + parts});
}

/* So that the bytes of a single part begin a cache line, as a tensor's do. */
static size_t slot_at(size_t slot)
{
    return SLOTS_AT + slot * SLOT_BYTES + SLOT_MARGIN - head_bytes(1);
}

static struct payload *fill_slot(struct tensor_memory *self, size_t slot, const uint64_t *sizes,
                                 uint32_t parts)
{
    ASSERT(slot < SLOTS && is_free(self->slots[slot]));
    self->slots[slot] = call_data_place(self->bytes + slot_at(slot), sizes, parts);
    ASSERT(slot_at(slot) % SLOT_BYTES + payload_bytes(&self->slots[slot]->shape) <= SLOT_BYTES);
    return payload_retain(self->slots[slot]);
}

static struct payload *make_result(struct call_allocator *allocator, const uint64_t *sizes,
                                   uint32_t parts)
{
    struct tensor_memory *self = OWNER(allocator, struct tensor_memory, allocator);
    uint64_t size = head_bytes(parts);
    for (uint32_t i = 0; i < parts; i++) size += sizes[i];
    const size_t slot = find_free_slot(self);
    const bool fits = slot < SLOTS && size >= SLOT_LEAST_BYTES && size <= SLOT_BYTES - SLOT_MARGIN;
    return fits ? fill_slot(self, slot, sizes, parts) : call_data_new(sizes, parts);
}

struct call_allocator *tensor_memory_allocator(struct tensor_memory *self)
{
    self->allocator.make = make_result;
    return &self->allocator;
}

static bool is_in_slot(const struct tensor_memory *self, const struct payload *data)
{
    for (size_t slot = 0; slot < SLOTS && data; slot++)
        if (self->slots[slot] == data) return true;
    return false;
}

/* The adapter adds a word for each part's size. */
static void offer_slot(struct tensor_memory *self, json_t *reply)
{
    self->offered = find_free_slot(self);
    if (self->offered == SLOTS) return;
    json_put(reply, "slot", json_count(slot_at(self->offered) + head_bytes(0)));
}

bool tensor_memory_reply(struct tensor_memory *self, json_t *reply,
                         const struct call_result *results, size_t count)
{
    offer_slot(self, reply);
    if (count == 1 && is_in_slot(self, results[0].data)) {
        const ptrdiff_t at = payload_text(results[0].data) - self->bytes;
        json_put(reply, "shared", json_count((uint64_t)at));
        return true;
    }
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++) size += call_result_size(&results[i]);
    if (size > AREA_BYTES) return false;
    json_put(reply, "shared", json_count(REPLIES_AT));
    char *const area = self->bytes + REPLIES_AT;
    for (size_t i = 0, at = 0; i < count; at += call_result_size(&results[i++])) {
        struct payload *data = results[i].data;
        if (call_result_size(&results[i]) == 0 || (at == 0 && data == self->staged)) continue;
        memcpy(area + at, payload_text(data), call_data_size(data));
        if (at == 0) payload_replace(&self->staged, payload_retain(data));
    }
    return true;
}

struct payload *tensor_memory_request(struct tensor_memory *self, const json_t *request,
                                      const uint64_t *sizes, uint32_t parts)
{
    if (!json_object_get(request, "shared")) return NULL;
    const uint64_t at = frame_count(request, "shared");
    if (at == 0) {
        struct payload *data = call_data_new(sizes, parts);
        ASSERT(call_data_size(data) <= AREA_BYTES);
        memcpy(payload_text(data), self->bytes, call_data_size(data));
        return data;
    }
    struct payload *data = fill_slot(self, self->offered, sizes, parts);
    ASSERT(payload_text(data) == self->bytes + at);
    return data;
}
