/* barriers.h: the barriers that come with psim. They use the public interface alone. */
#pragma once

#include <psim.h>

extern const struct psim_barrier_type sound_barrier, paddle_counter_barrier, paddle_monitor_barrier,
    paddle_table_barrier;
