/* devices.h: the accelerators that this pod's children use, found by Paddle's rules. */
#pragma once

#include "tools/psim/launch/flags.h"

enum { DEVICES_MAX = 1024 };

struct devices {
    char kind[32];           /* "cpu", "gpu", "xpu", or a custom device's own name. */
    bool is_custom;          /* PADDLE_XCCL_BACKEND names it. */
    bool were_counted;       /* No flag or variable lists them. */
    struct strings labels;   /* Those to use, as the driver names them. */
    struct strings selected; /* Their places among the visible ones. */
};

struct devices devices_find(struct flag_reader reader);
void devices_free(struct devices *devices);
