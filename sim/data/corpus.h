/* corpus.h: a scenario's rows, from files or made up, labelled for its model. */
#pragma once

#include "sim/data/facts.h"
#include "sim/scenario/scenario.h"
#include "sim/text/parts.h"

struct corpus {
    struct dataset train;
    struct dataset test; /* No rows without a test file. */
    struct parts files;  /* That both were read from. */
    struct data_facts facts;
};

/* NULL after an error. */
struct corpus *corpus_create(const struct scenario *scenario, struct problems *problems);
void corpus_destroy(struct corpus *corpus);

/* Equal for two scenarios that get the same corpus. A new string. */
char *corpus_key(const struct scenario *scenario);
