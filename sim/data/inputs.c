#include "sim/data/inputs.h"

#include <inttypes.h>
#include <string.h>

struct kept_trace {
    char *key;
    struct trace_file *file;
};

struct kept_outages {
    char *key;
    struct outages *outages;
};

struct inputs {
    char *corpus_key;
    struct corpus *corpus; /* Only the last is kept, since it may be large. */
    VECTOR(struct kept_trace) traces;
    VECTOR(struct kept_outages) histories;
};

struct inputs *inputs_create(void)
{
    return NEW(struct inputs);
}

void inputs_destroy(struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->traces.count; i++) {
        free(inputs->traces.items[i].key);
        trace_file_destroy(inputs->traces.items[i].file);
    }
    for (size_t i = 0; i < inputs->histories.count; i++) {
        free(inputs->histories.items[i].key);
        outages_destroy(inputs->histories.items[i].outages);
    }
    free(inputs->traces.items);
    free(inputs->histories.items);
    free(inputs->corpus_key);
    corpus_destroy(inputs->corpus);
    free(inputs);
}

const struct corpus *inputs_corpus(struct inputs *inputs, const struct scenario *scenario,
                                   struct problems *problems)
{
    char *key = corpus_key(scenario);
    if (!inputs->corpus || strcmp(key, inputs->corpus_key) != 0) {
        corpus_destroy(inputs->corpus);
        inputs->corpus = corpus_create(scenario, problems);
    }
    free(inputs->corpus_key);
    inputs->corpus_key = key;
    return inputs->corpus;
}

const struct trace_file *inputs_trace(struct inputs *inputs,
                                      const struct distribution *distribution,
                                      enum decimal_mark decimal, struct place place,
                                      struct problems *problems)
{
    char *key = text_format("%s\n%s\n%" PRId64 " %d", distribution->file, distribution->column,
                            distribution->unit_ns, decimal);
    for (size_t i = 0; i < inputs->traces.count; i++)
        if (strcmp(inputs->traces.items[i].key, key) == 0) {
            free(key);
            return inputs->traces.items[i].file;
        }
    struct trace_file *file = trace_file_read(distribution, decimal, place, problems);
    if (file)
        VECTOR_PUSH(inputs->traces, (struct kept_trace){key, file});
    else
        free(key);
    return file;
}

const struct outages *inputs_outages(struct inputs *inputs, const struct fault *fault,
                                     enum decimal_mark decimal, struct place place,
                                     struct problems *problems)
{
    char *key = text_format("%s\n%" PRId64 " %d", fault->history, fault->unit_ns, decimal);
    for (size_t i = 0; i < inputs->histories.count; i++)
        if (strcmp(inputs->histories.items[i].key, key) == 0) {
            free(key);
            return inputs->histories.items[i].outages;
        }
    struct outages *outages =
        outages_read(fault->history, fault->unit_ns, decimal, place, problems);
    if (outages)
        VECTOR_PUSH(inputs->histories, (struct kept_outages){key, outages});
    else
        free(key);
    return outages;
}
