#include "sim/run/farm.h"
#include "tests/unit/harness.h"

#include <string.h>

struct harvest {
    uint64_t stop_at;
    uint64_t worked;
    uint64_t taken;
    bool is_sound;
};

/* Some are empty, and a few are too large for MPI to send before they are asked for. */
static size_t size_of(uint64_t job)
{
    return job % 101 == 7 ? 300000 : job % 5 * 11;
}

static void work(void *context, uint64_t job, struct farm_result *result)
{
    struct harvest *harvest = context;
    harvest->worked++;
    harvest->is_sound &= result->bytes.count == 0;
    char *bytes = NEW_UNSET(char, size_of(job));
    memset(bytes, (int)(job % 127), size_of(job));
    farm_result_add(result, bytes, size_of(job) / 2);
    farm_result_add(result, bytes, size_of(job) - size_of(job) / 2);
    free(bytes);
}

static bool take(void *context, uint64_t job, const void *bytes, size_t size)
{
    struct harvest *harvest = context;
    harvest->is_sound &= job == harvest->taken++ && size == size_of(job);
    for (size_t i = 0; i < size; i++)
        harvest->is_sound &= ((const char *)bytes)[i] == (char)(job % 127);
    return job != harvest->stop_at;
}

static void check_farm(struct ranks ranks, uint64_t jobs, uint64_t stop_at)
{
    struct harvest harvest = {.stop_at = stop_at, .is_sound = true};
    const uint64_t wanted = stop_at < jobs ? stop_at + 1 : jobs;
    CU_ASSERT_EQUAL(farm_run(&(struct farm){ranks, jobs, work, take, &harvest}), wanted);
    CU_ASSERT(harvest.is_sound);
    CU_ASSERT_EQUAL(harvest.taken, ranks.rank == 0 ? wanted : 0);
    uint64_t worked = harvest.worked;
    if (ranks.count > 1) MPI_Allreduce(MPI_IN_PLACE, &worked, 1, MPI_UINT64_T, MPI_SUM, ranks.comm);
    if (wanted == jobs)
        CU_ASSERT_EQUAL(worked, jobs)
    else
        CU_ASSERT(worked < wanted + 300 + 16ULL * ranks.count)
    CU_ASSERT(harvest.worked > 0 || wanted <= ranks.rank || wanted < jobs)
}

/* One test, since a process can start MPI only once. test_farm.py runs it under mpirun. */
TEST(results_come_whole_and_in_order_until_one_stops_the_farm)
{
    const struct ranks ranks = ranks_start();
    static const uint64_t cases[][2] = {{0, UINT64_MAX}, {1, UINT64_MAX},    {3000, UINT64_MAX},
                                        {UINT64_MAX, 0}, {UINT64_MAX, 1000}, {50, 49},
                                        {7, UINT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) check_farm(ranks, cases[i][0], cases[i][1]);
    ranks_stop();
}
