/* modes.h: every mode. A row X(name) stands for the `struct mode name_mode` of its own file. */
#pragma once

#include "src/ps/protocol/mode.h"

#define FOR_EACH_MODE(X) X(sync) X(async) X(half_async) X(geo) X(ssp) X(allreduce)

#define DECLARE_MODE(name) extern const struct mode name##_mode;
FOR_EACH_MODE(DECLARE_MODE)

/* In the same order, and each followed by NULL. */
extern const struct mode *const MODES[];
extern const char *const MODE_NAMES[];
