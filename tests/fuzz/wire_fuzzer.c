/* What the decoder accepts must encode to as many bytes as it took. */
#include "sim/engine/wire.h"
#include "src/ps/protocol/messages.h"
#include "tests/fuzz/fuzz.h"

static const struct workload WORKLOAD = {.protocol = &PS_PROTOCOL, .cluster.trainers = 1000};

static bool echo_message(struct wire_reader *reader, struct wire_writer *writer,
                         struct payload *last[2])
{
    struct event event;
    if (!wire_get_message(reader, &WORKLOAD, &event, &last[0])) return false;
    wire_put_message(writer, &event, &last[1]);
    payload_release(event.message.payload);
    return true;
}

static bool echo_observation(struct wire_reader *reader, struct wire_writer *writer)
{
    struct observation observation;
    if (!wire_get_observation(reader, &observation)) return false;
    wire_put_observation(writer, &observation);
    observation_release(&observation);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    for (int is_message = 0; is_message < 2; is_message++) {
        struct wire_reader reader = {(const char *)bytes, size};
        struct wire_writer writer = {0};
        struct payload *last[2] = {NULL, NULL};
        while (is_message ? echo_message(&reader, &writer, last)
                          : echo_observation(&reader, &writer))
            ASSERT(writer.count == size - reader.left);
        payload_release(last[0]);
        payload_release(last[1]);
        free(writer.items);
    }
    return 0;
}
