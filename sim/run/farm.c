/* Job j belongs to rank j mod N. Nobody hands out jobs, so no rank waits while rank 0 works on one
 * of its own; each runs ahead of the results taken by up to LEAD jobs, which evens out their sizes.
 */
#include "sim/run/farm.h"

#include <string.h>
#include <time.h>

enum { LEAD = 256 };
enum tag { TAG_RESULT = 7001, TAG_STOP, TAG_LAST };

void farm_result_add(struct farm_result *result, const void *bytes, size_t size)
{
    if (size == 0) return;
    VECTOR_RESERVE(result->bytes, result->bytes.count + size);
    memcpy(result->bytes.items + result->bytes.count, bytes, size);
    result->bytes.count += size;
}

/* MPI's own waits spin, and would take a core from a rank that has work. */
static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

static void await(MPI_Request *request)
{
    for (int is_done = 0; MPI_Test(request, &is_done, MPI_STATUS_IGNORE), !is_done;) nap();
}

static bool has_come(const struct farm *farm, uint32_t from, int tag, MPI_Status *status)
{
    int found = 0;
    MPI_Iprobe((int)from, tag, farm->ranks.comm, &found, status);
    return found;
}

static void receive(const struct farm *farm, const MPI_Status *status, struct farm_result *result)
{
    int size = 0;
    MPI_Get_count(status, MPI_BYTE, &size);
    result->bytes.count = (size_t)size;
    VECTOR_RESERVE(result->bytes, result->bytes.count);
    MPI_Recv(result->bytes.items, size, MPI_BYTE, status->MPI_SOURCE, status->MPI_TAG,
             farm->ranks.comm, MPI_STATUS_IGNORE);
}

static size_t slot_of(const struct farm *farm, uint64_t job)
{
    return (size_t)(job / farm->ranks.count % LEAD);
}

static struct farm_result *work(const struct farm *farm, uint64_t job, struct farm_result *slots)
{
    struct farm_result *result = &slots[slot_of(farm, job)];
    result->bytes.count = 0;
    farm->work(farm->context, job, result);
    return result;
}

static void work_and_send(const struct farm *farm, struct farm_result *slots)
{
    MPI_Comm comm = farm->ranks.comm;
    MPI_Request *sends = NEW_UNSET(MPI_Request, LEAD);
    for (size_t i = 0; i < LEAD; i++) sends[i] = MPI_REQUEST_NULL;
    for (uint64_t job = farm->ranks.rank; job < farm->jobs; job += farm->ranks.count) {
        MPI_Request *send = &sends[slot_of(farm, job)];
        await(send);
        if (has_come(farm, 0, TAG_STOP, MPI_STATUS_IGNORE)) break;
        const struct farm_result *result = work(farm, job, slots);
        /* Synchronous, so that results cannot pile up inside rank 0's MPI. */
        MPI_Issend(result->bytes.items, (int)result->bytes.count, MPI_BYTE, 0, TAG_RESULT, comm,
                   send);
    }
    for (size_t i = 0; i < LEAD; i++) await(&sends[i]);
    free(sends);
    while (!has_come(farm, 0, TAG_STOP, MPI_STATUS_IGNORE)) nap();
    MPI_Recv(NULL, 0, MPI_BYTE, 0, TAG_STOP, comm, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_LAST, comm);
}

static uint64_t work_and_take(const struct farm *farm, struct farm_result *slots,
                              struct farm_result *received)
{
    const uint32_t ranks = farm->ranks.count;
    uint64_t taken = 0;
    for (uint64_t own = 0; taken < farm->jobs;) {
        const uint32_t owner = (uint32_t)(taken % ranks);
        const struct farm_result *result = NULL;
        MPI_Status status;
        if (owner == 0 && taken < own) {
            result = &slots[slot_of(farm, taken)];
        } else if (owner > 0 && has_come(farm, owner, TAG_RESULT, &status)) {
            receive(farm, &status, received);
            result = received;
        } else if (own < farm->jobs && own < taken + (uint64_t)LEAD * ranks) {
            work(farm, own, slots);
            own += ranks;
        } else {
            nap();
        }
        if (result && !farm->take(farm->context, taken++, result->bytes.items, result->bytes.count))
            break;
    }
    return taken;
}

static void dismiss_workers(const struct farm *farm, struct farm_result *dropped)
{
    for (uint32_t rank = 1; rank < farm->ranks.count; rank++)
        MPI_Send(NULL, 0, MPI_BYTE, (int)rank, TAG_STOP, farm->ranks.comm);
    for (uint32_t rank = 1; rank < farm->ranks.count; rank++) {
        MPI_Status status = {0};
        while (status.MPI_TAG != TAG_LAST) {
            while (!has_come(farm, rank, MPI_ANY_TAG, &status)) nap();
            receive(farm, &status, dropped);
        }
    }
}

uint64_t farm_run(const struct farm *farm)
{
    struct farm_result *slots = NEW_ARRAY(struct farm_result, LEAD);
    struct farm_result received = {0};
    uint64_t taken = 0;
    if (farm->ranks.rank > 0) {
        work_and_send(farm, slots);
    } else {
        taken = work_and_take(farm, slots, &received);
        dismiss_workers(farm, &received);
    }
    for (size_t i = 0; i < LEAD; i++) free(slots[i].bytes.items);
    free(slots);
    free(received.bytes.items);
    if (farm->ranks.count > 1) {
        ranks_idle(farm->ranks);
        MPI_Bcast(&taken, 1, MPI_UINT64_T, 0, farm->ranks.comm);
    }
    return taken;
}
