#include "sim/data/synthetic.h"

enum { IDS_PER_SLOT = 50 };

struct dataset synthetic_rows(const struct scenario *scenario)
{
    const struct data_settings *settings = &scenario->data;
    struct dataset data = {
        .rows = settings->rows,
        .features = settings->features,
        .slots = scenario->model.type == &ctr_model ? settings->slots : 0,
        .classes = scenario->model.type->task == PSIM_REGRESSION ? 0 : 2,
    };
    const size_t cells = (size_t)data.rows * data.features;
    const size_t id_count = (size_t)data.rows * data.slots;
    data.inputs = NEW_UNSET(float, cells);
    data.labels = NEW_UNSET(float, data.rows);
    data.id_offsets = NEW_UNSET(size_t, id_count + 1);
    data.ids = NEW_UNSET(uint64_t, id_count);
    struct random random = random_stream(scenario->seed, RANDOM_DATA, 0, 0);
    for (size_t i = 0; i < cells; i++)
        data.inputs[i] = (float)(random_bits(&random) >> 40) * 0x1p-24F;
    for (size_t r = 0; r < data.rows; r++) data.labels[r] = (float)random_below(&random, 2);
    for (size_t i = 0; i <= id_count; i++) data.id_offsets[i] = i;
    for (size_t i = 0; i < id_count; i++)
        data.ids[i] = i % data.slots * IDS_PER_SLOT + random_below(&random, IDS_PER_SLOT);
    return data;
}
