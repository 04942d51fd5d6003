#include "sim/engine/ranks.h"

#include "src/base/fatal.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

static bool is_abandoned;

static bool has_company(struct ranks ranks)
{
    return ranks.count > 1 && !is_abandoned;
}

static bool is_under_launcher(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") || getenv("PMI_RANK");
}

static struct ranks ranks_of(MPI_Comm comm)
{
    int rank = 0;
    int count = 0;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &count);
    return (struct ranks){comm, (uint32_t)rank, (uint32_t)count};
}

/* Not an error, since each task may have been given a scenario of its own. */
static void warn_of_lone_tasks(void)
{
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
    const char *task = getenv("SLURM_PROCID");
    if (tasks && task && strtoul(tasks, NULL, 10) > 1 && strcmp(task, "0") == 0)
        fputs("psim: warning: srun gave its tasks no MPI, so each runs alone; `srun --mpi=pmix` "
              "makes them one run\n",
              stderr);
}

struct ranks ranks_start(void)
{
    if (!is_under_launcher()) {
        warn_of_lone_tasks();
        return RANKS_ALONE;
    }
    /* Open MPI spins unless it knows that cores are shared, and then a round trip can take 8 ms. */
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
    int granted = 0;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &granted) != MPI_SUCCESS)
        fatal_environment("MPI could not start");
    const struct ranks all = ranks_of(MPI_COMM_WORLD);
    const char *launched = getenv("OMPI_COMM_WORLD_SIZE");
    if (!launched) launched = getenv("PMI_SIZE");
    if (launched && strtoul(launched, NULL, 10) != all.count)
        fatal_environment("this mpirun belongs to another MPI than the one psim was built with");
    return all;
}

void ranks_stop(void)
{
    if (is_abandoned) _Exit(EXIT_ENVIRONMENT);
    if (is_under_launcher()) MPI_Finalize();
}

void ranks_abandon(void)
{
    is_abandoned = true;
}

struct ranks ranks_first(struct ranks ranks, uint32_t count)
{
    if (!has_company(ranks)) return RANKS_ALONE;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(ranks.comm, ranks.rank < count ? 0 : MPI_UNDEFINED, (int)ranks.rank, &comm);
    return comm == MPI_COMM_NULL ? (struct ranks){MPI_COMM_NULL, 0, 0} : ranks_of(comm);
}

void ranks_free(struct ranks *ranks)
{
    if (ranks->comm != MPI_COMM_NULL && !is_abandoned) MPI_Comm_free(&ranks->comm);
}

void ranks_idle(struct ranks ranks)
{
    if (!has_company(ranks)) return;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(ranks.comm, &request);
    for (int is_over = 0; MPI_Test(&request, &is_over, MPI_STATUS_IGNORE), !is_over;)
        nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
}

enum exit_status ranks_report(struct ranks ranks, struct problems *problems)
{
    struct {
        int status;
        int rank;
    } worst = {(int)problems->status, (int)ranks.rank};
    char *text = problems_format(problems);
    problems_free(problems);
    if (has_company(ranks)) {
        ranks_idle(ranks);
        MPI_Allreduce(MPI_IN_PLACE, &worst, 1, MPI_2INT, MPI_MAXLOC, ranks.comm);
    }
    if (worst.rank > 0) {
        int size = (int)strlen(text) + 1;
        MPI_Bcast(&size, 1, MPI_INT, worst.rank, ranks.comm);
        text = memory_resize(text, (size_t)size, 1);
        MPI_Bcast(text, size, MPI_CHAR, worst.rank, ranks.comm);
        if (ranks.rank == 0) fprintf(stderr, "psim: on rank %d:\n", worst.rank);
    }
    if (ranks.rank == 0) fputs(text, stderr);
    free(text);
    return (enum exit_status)worst.status;
}

void ranks_share(struct ranks ranks, void *bytes, size_t size)
{
    if (has_company(ranks)) MPI_Bcast(bytes, (int)size, MPI_BYTE, 0, ranks.comm);
}

bool ranks_agree(struct ranks ranks, uint64_t value)
{
    uint64_t bits[2] = {value, ~value};
    if (has_company(ranks)) MPI_Allreduce(MPI_IN_PLACE, bits, 2, MPI_UINT64_T, MPI_BOR, ranks.comm);
    return (bits[0] & bits[1]) == 0;
}
