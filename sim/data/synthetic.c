#include "sim/data/synthetic.h"

#include "sim/data/headroom.h"
#include "src/base/exact_math.h"

#include <math.h>

enum { IDS_PER_SLOT = 50, BENDS = 4 };
enum { TOPIC_ROWS, TOPIC_TEACHER, TOPIC_NOISE };

/* A score has a deviation near 1. A quantity is a score plus noise, and a logit is several. */
static const double NOISE_DEVIATION = 0.1;
static const double SCORES_PER_LOGIT = 4;

/* The hidden model. Each output has a direction of its own among the features; for mlp, it also
 * bends along further directions, and for ctr, most of it comes from the row's ids. */
struct teacher {
    const struct dataset *data;
    size_t outputs;
    size_t bends;
    double *directions; /* outputs x (1 + bends) x features, each of length 1. */
    double *id_effects;
};

static struct teacher make_teacher(const struct scenario *scenario, const struct dataset *data)
{
    struct random random = random_stream(scenario->data.seed, RANDOM_DATA, 0, TOPIC_TEACHER);
    struct teacher teacher = {data, data->classes > 2 ? data->classes : 1,
                              scenario->model.type == &mlp_model ? BENDS : 0};
    const size_t count = teacher.outputs * (1 + teacher.bends);
    teacher.directions = NEW_UNSET(double, count * data->features);
    for (size_t d = 0; d < count; d++) {
        double *direction = teacher.directions + d * data->features;
        double squares = 0;
        for (size_t f = 0; f < data->features; f++) {
            direction[f] = random_normal(&random);
            squares += direction[f] * direction[f];
        }
        for (size_t f = 0; f < data->features; f++) direction[f] /= sqrt(squares);
    }
    teacher.id_effects = NEW_ARRAY(double, data->slots *IDS_PER_SLOT);
    for (size_t id = 0; id < data->slots * IDS_PER_SLOT; id++)
        teacher.id_effects[id] = random_normal(&random) / sqrt(data->slots);
    return teacher;
}

/* With mean 0 and deviation 1, since a feature is uniform in [0, 1). */
static double project(const struct teacher *teacher, size_t row, size_t direction)
{
    const size_t width = teacher->data->features;
    double sum = 0;
    for (size_t f = 0; f < width; f++)
        sum += teacher->directions[direction * width + f] *
               ((double)teacher->data->inputs[row * width + f] - 0.5);
    return sum * sqrt(12);
}

static double score(const struct teacher *teacher, size_t row, size_t output)
{
    const struct dataset *data = teacher->data;
    const size_t first = output * (1 + teacher->bends);
    double sum = project(teacher, row, first);
    if (data->slots > 0) sum *= 0.3;
    if (teacher->bends > 0) sum *= 0.7;
    for (size_t b = 1; b <= teacher->bends; b++)
        sum += (b % 2 ? 0.6 : -0.6) * fabs(project(teacher, row, first + b));
    for (size_t s = 0; s < data->slots; s++)
        sum += teacher->id_effects[data->ids[row * data->slots + s]];
    return sum;
}

/* The largest of logits with Gumbel noise is a draw from their softmax. */
static float draw_label(const struct teacher *teacher, size_t row, struct random *noise)
{
    const uint32_t classes = teacher->data->classes;
    if (classes == 0)
        return (float)(score(teacher, row, 0) + NOISE_DEVIATION * random_normal(noise));
    uint32_t best = 0;
    double best_logit = -HUGE_VAL;
    for (uint32_t c = 0; c < classes; c++) {
        const double logit =
            (c < teacher->outputs ? SCORES_PER_LOGIT * score(teacher, row, c) : 0) -
            exact_log(-exact_log(random_unit(noise)));
        if (logit <= best_logit) continue;
        best_logit = logit;
        best = c;
    }
    return (float)best;
}

static void teach(const struct scenario *scenario, struct dataset *data)
{
    const struct teacher teacher = make_teacher(scenario, data);
    struct random noise = random_stream(scenario->data.seed, RANDOM_DATA, 0, TOPIC_NOISE);
    for (size_t r = 0; r < data->rows; r++) data->labels[r] = draw_label(&teacher, r, &noise);
    free(teacher.directions);
    free(teacher.id_effects);
}

static void draw_uniform(uint64_t seed, struct dataset *data)
{
    const size_t cells = (size_t)data->rows * data->features;
    const size_t id_count = (size_t)data->rows * data->slots;
    data->inputs = NEW_UNSET(float, cells);
    data->labels = NEW_UNSET(float, data->rows);
    data->id_offsets = NEW_UNSET(size_t, id_count + 1);
    data->ids = NEW_UNSET(uint64_t, id_count);
    struct random random = random_stream(seed, RANDOM_DATA, 0, TOPIC_ROWS);
    for (size_t i = 0; i < cells; i++)
        data->inputs[i] = (float)(random_bits(&random) >> 40) * 0x1p-24F;
    for (size_t r = 0; r < data->rows; r++)
        data->labels[r] = (float)random_below(&random, MAX(data->classes, 2));
    for (size_t i = 0; i <= id_count; i++) data->id_offsets[i] = i;
    for (size_t i = 0; i < id_count; i++)
        data->ids[i] = i % data->slots * IDS_PER_SLOT + random_below(&random, IDS_PER_SLOT);
}

static uint32_t class_count(const struct scenario *scenario)
{
    const enum psim_task task = scenario->model.type->task;
    if (task == PSIM_REGRESSION ||
        (task == PSIM_ANY_TASK && scenario->model.task == TASK_REGRESSION))
        return 0;
    return task == PSIM_TWO_CLASSES ? 2 : scenario->data.classes;
}

bool synthetic_rows(const struct scenario *scenario, struct corpus *corpus, struct text *words,
                    struct problems *problems)
{
    const struct data_settings *settings = &scenario->data;
    const bool has_teacher = settings->synthetic == SYNTHETIC_TEACHER;
    struct dataset *data = &corpus->train;
    *data = (struct dataset){.rows = settings->rows,
                             .features = settings->features,
                             .slots = scenario->model.type == &ctr_model ? settings->slots : 0,
                             .classes = class_count(scenario)};
    const double row_bytes = sizeof(float) * (data->features + 1.0) +
                             (sizeof(size_t) + sizeof(uint64_t)) * (double)data->slots;
    const double teacher_bytes =
        has_teacher ? sizeof(double) * (1.0 + BENDS) * MAX(data->classes, 1) * data->features : 0;
    if (!headroom_allows(row_bytes * data->rows + teacher_bytes, problems,
                         scenario_place(scenario, "data", "rows"), "%u rows of %u features",
                         data->rows, data->features))
        return false;
    draw_uniform(settings->seed, data);
    if (has_teacher) teach(scenario, data);
    corpus->facts.format = text_copy("synthetic");
    text_add(words, "; synthetic, with %s labels", has_teacher ? "a teacher's" : "random");
    return true;
}
