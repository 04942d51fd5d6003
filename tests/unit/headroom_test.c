#include "sim/data/headroom.h"
#include "tests/unit/harness.h"
#include "tests/unit/scratch.h"

#include <string.h>

/* `files` are names and texts by turns, on a machine with 1000 kB free and 24 kB of swap. */
static bool leaves(const char *const *files, double bytes, const char *limit)
{
    char *root = scratch_create();
    free(scratch_write(root, "proc/meminfo",
                       "MemTotal: 9000 kB\nMemAvailable: 1000 kB\nSwapFree: 24 kB\n"));
    for (; *files; files += 2) free(scratch_write(root, files[0], files[1]));
    const struct headroom headroom = headroom_measure(root);
    scratch_destroy(root);
    return headroom.bytes == bytes && strstr(headroom.limit, limit);
}

TEST(with_no_other_limit_there_is_free_memory_and_swap)
{
    CU_ASSERT(leaves(
        (const char *[]){"proc/self/cgroup", "0::/\n", "sys/fs/cgroup/memory.max", "max\n", NULL},
        1024 * 1024, "machine"));
}

TEST(the_tightest_group_above_ours_holds)
{
    CU_ASSERT(leaves(
        (const char *[]){"proc/self/cgroup", "0::/job/step\n", "sys/fs/cgroup/job/step/memory.max",
                         "900000\n", "sys/fs/cgroup/job/memory.max", "500000\n",
                         "sys/fs/cgroup/job/memory.stat", "anon 100000\nfile 300000\n", NULL},
        400000, "cgroup"));
}

TEST(a_container_sees_its_version_1_group_at_the_top)
{
    CU_ASSERT(leaves((const char *[]){"proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n",
                                      "sys/fs/cgroup/memory/memory.limit_in_bytes", "700000\n",
                                      "sys/fs/cgroup/memory/memory.stat",
                                      "total_rss_huge 5\ntotal_rss 50000\n", NULL},
                     650000, "cgroup"));
}
