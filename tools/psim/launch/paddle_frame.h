/* paddle_frame.h: the frames of brpc in which Paddle's trainers and servers talk: "PRPC", the sizes
 * of the body and of its first part, and then two protocol buffers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FRAME_HEADER_BYTES = 12, FRAME_BYTES_MAX = 1 << 30 };

enum paddle_command {
    PADDLE_PULL_DENSE = 0,
    PADDLE_PUSH_DENSE = 1,
    PADDLE_PULL_SPARSE = 2,
    PADDLE_PUSH_SPARSE = 3,
    PADDLE_PULL_GEO = 24,
    PADDLE_BARRIER = 25,
};

struct paddle_frame {
    bool is_reply;
    uint64_t call; /* A reply names nothing but this. */
    /* Of a request. */
    uint64_t command;
    char barrier_type;
    size_t data_bytes;
};

/* The size of the frame that these bytes begin. Until they hold a header, that of the header. 0 if
 * they begin no frame. */
size_t paddle_frame_size(const uint8_t *bytes, size_t count);

/* Of a whole frame. False if it is damaged, or another service's. */
bool paddle_frame_read(const uint8_t *bytes, size_t size, struct paddle_frame *frame);
