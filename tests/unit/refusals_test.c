/* Set-ups that cannot work are refused with their line, and keys that do nothing get a warning. */
#include "tests/unit/harness.h"
#include "tests/unit/whole_run.h"

#include <stdio.h>
#include <string.h>

struct complaint {
    const char *scenario; /* Its last line is at fault. */
    const char *words;
};

static void check_complaint(struct complaint complaint, bool is_warning)
{
    size_t line = 1;
    for (const char *c = complaint.scenario; *c; c++) line += *c == '\n';
    json_t *summary = run_whole_format("%s\n[run]\ntime_limit = 1ms", complaint.scenario);
    const char *said = json_text_at(summary, "problems");
    char *start = text_format("test.ini:%zu: %s", line, is_warning ? "warning: " : "");
    const bool is_right = strncmp(said, start, strlen(start)) == 0 &&
                          strstr(said, complaint.words) && !strchr(said, '\n')[1] &&
                          is_warning == (json_object_get(summary, "outcome") != NULL);
    CU_ASSERT(is_right);
    if (!is_right) printf("\n%s\ngave: %s\n", complaint.scenario, said);
    free(start);
    json_decref(summary);
}

#define FAULT(kind) "[fault f]\nkind = " kind "\nnode = trainer:0\n"
#define MODE(mode) "[train]\nmode = " mode "\n"

TEST(what_cannot_work_is_refused_once_at_its_line)
{
    static const struct complaint refusals[] = {
        {"[barrier]\ntimeuot = 2s", "did you mean 'timeout'?"},
        {"[train]\nlatency = 2s", "did you mean 'latency' in [network]?"},
        {"[barier]", "did you mean 'barrier'?"},
        {"[train]\nmode = asnyc", "did you mean 'async'?"},
        {"[train]\nsteps = 1\nSTEPS = 2", "line 2 sets it already"},
        {"steps = 1", "before any [section]"},
        {"[barrier]\ntimeout = 2", "needs a unit"},
        {"[barrier]\ntimeout = 1,500s", "ambiguous"},
        {"[barrier]\ntimeout = 40000d", "limit of 100 years"},
        {"[data]\nrows = 10.000", "ambiguous"},
        {"[model]\nkind = mlp\nhidden = 1,024", "between thousands"},
        {"[model]\nhidden = 20000, 20000\nkind = mlp", "limit of 250,000,000 parameters"},
        {"[train]\ncompute = lognormal(1ms, 0,5)", "decimals with a point"},
        {"[train]\ncompute = uniform(2ms, 1ms)", "hi is less than lo"},
        {"[train]\nbatch = 0", "less than 1"},
        {"[train]\nlearning_rate = -1", "less than 0"},
        {"[train]\nsteps = 1\nepochs = 1", "not both"},
        {"[train]\nepochs = 1e9", "1,000,000,000 steps"},
        {"[data]\nrows = 2\n[cluster]\ntrainers = 3", "more than the 2 rows"},
        {"[data]\ntest_file = x", "needs a 'file'"},
        {"[cluster]\ntrainers = 0", "less than 1"},
        {"[cluster]\ntrainers = 5e6", "limit of 4000000"},
        {"[cluster]\nservers = 0", "needs a server"},
        {"[cluster]\nheters = 4", "more than the 3 trainers"},
        {MODE("allreduce") "[cluster]\nservers = 1", "has no servers"},
        {"[barrier]\nquorum = 4", "never be reached by 3 trainers"},
        {"[heter]\nmicro_batches = 2", "there is no heter"},
        {"[communicator]\nsend_queue_size = 0", "less than 1"},
        {"[node trainer:3]", "trainer:3 does not exist"},
        {"[node heter:0]", "has no heters"},
        {"[node server:0]\nsteps = 2", "only a trainer"},
        {"[fault f]\nkind = leave\nnode = server:0", "only a trainer"},
        {FAULT("crash") "factor = 2", "for kind = slow"},
        {FAULT("crash") "at = step 0", "count from 1"},
        {FAULT("pause") "for = 2 steps", "give a duration"},
        {FAULT("drop") "probability = 2", "limit of 1"},
        {FAULT("drop") "messages = psuh", "did you mean 'push'?"},
        {"[cluster]\nruntime = paddle2\n[train]\ntotal_steps = 9", "has its own steps"},
        {"[cluster]\nruntime = paddle2\nreplicas = 1", "Paddle has no replicas"},
        {"[cluster]\nreplicas = 1\n[fault f]\nkind = crash\nnode = manager:0", "never fails"},
        {MODE("allreduce") "elastic = yes\n[barrier]\non_timeout = proceed", "evict or abort"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) check_complaint(refusals[i], false);
}

TEST(a_key_with_no_effect_gets_a_warning_and_the_run_goes_on)
{
    static const char *const scenarios[] = {
        "[train]\nstaleness = 2",
        "[train]\nk_steps = 2",
        "[train]\nelastic = yes",
        "[cluster]\nfailover = 1s",
        MODE("allreduce") "[cluster]\nreplicas = 1",
        "[train]\ntotal_steps = 9\nsteps = 2",
        "[train]\nthreads = 2",
        "[train]\nmomentum = 0.5",
        "[barrier]\nretries = 2",
        "[barrier]\nwakeup = 1ms",
        "[barrier]\nlate = cancel",
        "[communicator]\nsend_queue_size = 2",
        "[heartbeat]\ntimeout = 1s",
        "[checkpoint]\nsave = 1s",
        "[run]\nrank_timeout = 1s",
        "[data]\nlabel = y",
        "[data]\nslots = 2",
        "[data]\nclasses = 3",
        "[model]\nhidden = 4",
        "[model]\nembedding = 4",
        "[model]\ntask = regression",

        "[model]\nkind = none\n[train]\nlearning_rate = 2",
        "[model]\nkind = none\n[data]\nseed = 2",
        MODE("async") "[barrier]\ntimeout = 1s",
        MODE("async") "[barrier]\nquorum = 2",
        MODE("async") "[communicator]\nindependent_recv_thread = no\n"
                      "min_send_grad_num_before_recv = 2",
        MODE("geo") "[barrier]\nkind = paddle_counter",
        MODE("half_async") "[communicator]\nmerge = mean",
        MODE("allreduce") "update = 1ms",
        MODE("allreduce") "[heartbeat]\nevery = 1s",
        MODE("allreduce") "[checkpoint]\nevery = 5",
        "[barrier]\ntimeout = never\non_timeout = evict",
    };
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        check_complaint((struct complaint){scenarios[i], "has no effect"}, true);
}

TEST(a_failover_that_no_request_can_wait_for_gets_a_warning)
{
    check_complaint(
        (struct complaint){"[cluster]\nreplicas = 1\nfailover = 4min", "out of attempts"}, true);
}
