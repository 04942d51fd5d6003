#include "src/model/model.h"
#include "src/ps/barrier/barriers.h"

const struct psim_plugin *psim_builtins(void)
{
    static const struct psim_barrier_type *const barriers[] = {
        &sound_barrier, &paddle_counter_barrier, &paddle_monitor_barrier, &paddle_table_barrier,
        NULL};
    static const struct psim_model_type *const models[] = {
        &linear_model, &logistic_model, &softmax_model, &mlp_model, &ctr_model, NULL};
    static const struct psim_plugin builtins = {PSIM_PLUGIN_VERSION, barriers, models};
    return &builtins;
}
