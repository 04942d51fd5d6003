/* model.h: a model type fitted to a data set: its variables and where they start. The type is the
 * dense part; a model with an embedding puts a sparse table in front of it, whose rows, summed per
 * slot, follow the dense features as further inputs. */
#pragma once

#include "src/base/memory.h"
#include "src/node/payload.h"

#include <psim.h>

enum { PARAMETERS_MAX = 250 * 1000 * 1000 };

/* A pass's `correct`, from a model that predicts no classes. */
#define CORRECT_UNKNOWN UINT32_MAX

struct model {
    const struct psim_model_type *type; /* NULL for runs that are about timing alone. */
    struct psim_model_config config;
    uint32_t embedding; /* Floats per sparse row; 0 without a sparse table. */
    double l2;
    uint64_t seed;
    const char *defect; /* Why `describe` gave no variables, from a type that can say. */

    uint32_t variable_count;
    struct psim_variable variables[PSIM_VARIABLES_MAX];
    uint32_t offsets[PSIM_VARIABLES_MAX];
    uint32_t parameter_count; /* Dense ones. */
    struct payload *initial;  /* NULL if there are no parameters. */
};

/* For a type of psim's own that needs more than its calls are given. */
static inline struct model *model_of(const struct psim_model_config *config)
{
    return OWNER(config, struct model, config);
}

/* Asks the type for its variables. Returns what is wrong with them, or NULL. */
const char *model_describe(struct model *model);
/* For a model with no type: `count` floats that are really sent, summed and applied. */
void model_describe_filler(struct model *model, uint32_t count);

/* The dense values that the seed gives. */
struct payload *model_initial_values(const struct model *model);
void model_initial_row(const struct model *model, uint64_t id, float *row);

static inline uint32_t model_variable_size(const struct model *model, uint32_t variable)
{
    return model->variables[variable].rows * model->variables[variable].columns;
}

extern const struct psim_model_type linear_model, logistic_model, softmax_model, mlp_model,
    ctr_model;
