#include "sim/data/inputs.h"

#include "sim/data/synthetic.h"

struct inputs {
    struct corpus corpus;
};

static void free_corpus(struct corpus *corpus)
{
    free(corpus->train.inputs);
    free(corpus->train.labels);
    free(corpus->train.id_offsets);
    free(corpus->train.ids);
    json_decref(corpus->description);
    *corpus = (struct corpus){0};
}

struct inputs *inputs_create(void)
{
    return NEW(struct inputs);
}

void inputs_destroy(struct inputs *inputs)
{
    free_corpus(&inputs->corpus);
    free(inputs);
}

const struct corpus *inputs_corpus(struct inputs *inputs, const struct scenario *scenario,
                                   struct problems *problems)
{
    if (scenario->data.file || scenario->data.standardize ||
        scenario->data.synthetic != SYNTHETIC_UNIFORM) {
        problems_error(problems, scenario_place(scenario, "data", "file"),
                       "only uniform synthetic rows are supported");
        return NULL;
    }
    struct corpus *corpus = &inputs->corpus;
    free_corpus(corpus);
    corpus->train = synthetic_rows(scenario);
    corpus->description = json_pack("{sI sI}", "rows", (json_int_t)corpus->train.rows, "features",
                                    (json_int_t)corpus->train.features);
    return corpus;
}

const struct trace *inputs_trace(struct inputs *inputs, const struct distribution *distribution,
                                 struct place place, struct problems *problems)
{
    (void)inputs, (void)distribution;
    problems_error(problems, place, "trace(...) is not supported");
    return NULL;
}
