/* Each rank holds a few jobs, and rank 0 deals it another for each result. So a faster rank does
 * more, and none waits while rank 0 works on a job of its own. The first jobs go round in turn. */
#include "sim/run/farm.h"

#include "src/base/fatal.h"

#include <string.h>
#include <time.h>

/* A rank holds so many jobs, and all may run so many more ahead of one that takes long. */
enum { HAND = 16, LEAD = 256 };
enum tag { TAG_RESULT = 7001, TAG_JOB, TAG_STOP, TAG_LAST };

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

static bool has_come(const struct farm *farm, int from, int tag, MPI_Status *status)
{
    int found = 0;
    MPI_Iprobe(from, tag, farm->ranks.comm, &found, status);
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

/* The job that a rank starts with at that place in its hand. */
static uint64_t first_job(const struct farm *farm, uint32_t rank, uint64_t place)
{
    return place * farm->ranks.count + rank;
}

static void work(const struct farm *farm, uint64_t job, struct farm_result *result)
{
    result->bytes.count = 0;
    farm->work(farm->context, job, result);
}

/* ---- The other ranks ---- */

/* False once the farm has stopped. */
static bool next_job(const struct farm *farm, uint64_t done, uint64_t *job)
{
    *job = first_job(farm, farm->ranks.rank, done);
    while (!has_come(farm, 0, TAG_STOP, MPI_STATUS_IGNORE)) {
        if (done < HAND && *job < farm->jobs) return true;
        if (has_come(farm, 0, TAG_JOB, MPI_STATUS_IGNORE)) {
            MPI_Recv(job, 1, MPI_UINT64_T, 0, TAG_JOB, farm->ranks.comm, MPI_STATUS_IGNORE);
            return true;
        }
        nap();
    }
    return false;
}

static void work_and_send(const struct farm *farm)
{
    MPI_Comm comm = farm->ranks.comm;
    struct farm_result results[HAND] = {0};
    MPI_Request sends[HAND];
    for (size_t i = 0; i < HAND; i++) sends[i] = MPI_REQUEST_NULL;
    uint64_t job = 0;
    for (uint64_t done = 0; next_job(farm, done, &job); done++) {
        struct farm_result *result = &results[done % HAND];
        await(&sends[done % HAND]);
        work(farm, job, result);
        MPI_Isend(result->bytes.items, (int)result->bytes.count, MPI_BYTE, 0, TAG_RESULT, comm,
                  &sends[done % HAND]);
    }
    for (size_t i = 0; i < HAND; i++) await(&sends[i]), free(results[i].bytes.items);
    /* The jobs that were dealt before the stop are not wanted any more. */
    for (MPI_Status status = {0}; status.MPI_TAG != TAG_STOP;)
        MPI_Recv(&job, 1, MPI_UINT64_T, 0, MPI_ANY_TAG, comm, &status);
    MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_LAST, comm);
}

/* ---- Rank 0 ---- */

/* A rank's jobs, in the order in which it does them. */
struct hand {
    uint64_t jobs[HAND];
    uint64_t dealt;
    uint64_t done;
};

struct dealer {
    const struct farm *farm;
    struct hand *hands;
    struct farm_slot {
        struct farm_result result;
        bool is_ready;
    } * slots; /* For the jobs from `taken` on. */
    uint64_t slot_count;
    uint64_t dealt;
    uint64_t taken;
};

static void deal(struct dealer *dealer, uint32_t rank)
{
    struct hand *hand = &dealer->hands[rank];
    hand->jobs[hand->dealt % HAND] = dealer->dealt;
    if (rank > 0 && hand->dealt >= HAND)
        MPI_Send(&dealer->dealt, 1, MPI_UINT64_T, (int)rank, TAG_JOB, dealer->farm->ranks.comm);
    hand->dealt++;
    dealer->dealt++;
}

static void fill_hands(struct dealer *dealer)
{
    const struct farm *farm = dealer->farm;
    const uint64_t end = MIN(farm->jobs, dealer->taken + dealer->slot_count);
    while (dealer->dealt < MIN(end, first_job(farm, 0, HAND)))
        deal(dealer, (uint32_t)(dealer->dealt % farm->ranks.count));
    for (uint32_t rank = farm->ranks.count; rank-- > 0;)
        while (dealer->dealt < end && dealer->hands[rank].dealt < dealer->hands[rank].done + HAND)
            deal(dealer, rank);
}

/* Where the result of that rank's next job belongs. */
static struct farm_result *finish_job(struct dealer *dealer, uint32_t rank, uint64_t *job)
{
    struct hand *hand = &dealer->hands[rank];
    ASSERT(hand->done < hand->dealt);
    *job = hand->jobs[hand->done++ % HAND];
    struct farm_slot *slot = &dealer->slots[*job % dealer->slot_count];
    slot->is_ready = true;
    return &slot->result;
}

static void work_and_take(struct dealer *dealer)
{
    const struct farm *farm = dealer->farm;
    for (bool goes_on = true; goes_on && dealer->taken < farm->jobs;) {
        struct farm_slot *first = &dealer->slots[dealer->taken % dealer->slot_count];
        MPI_Status status;
        uint64_t job = 0;
        if (first->is_ready) {
            first->is_ready = false;
            goes_on = farm->take(farm->context, dealer->taken++, first->result.bytes.items,
                                 first->result.bytes.count);
        } else if (farm->ranks.count > 1 && has_come(farm, MPI_ANY_SOURCE, TAG_RESULT, &status)) {
            receive(farm, &status, finish_job(dealer, (uint32_t)status.MPI_SOURCE, &job));
        } else if (fill_hands(dealer), dealer->hands[0].done < dealer->hands[0].dealt) {
            struct farm_result *result = finish_job(dealer, 0, &job);
            work(farm, job, result);
        } else {
            nap();
        }
    }
}

static void dismiss_workers(const struct farm *farm, struct farm_result *dropped)
{
    for (uint32_t rank = 1; rank < farm->ranks.count; rank++)
        MPI_Send(NULL, 0, MPI_BYTE, (int)rank, TAG_STOP, farm->ranks.comm);
    for (uint32_t rank = 1; rank < farm->ranks.count; rank++) {
        MPI_Status status = {0};
        while (status.MPI_TAG != TAG_LAST) {
            while (!has_come(farm, (int)rank, MPI_ANY_TAG, &status)) nap();
            receive(farm, &status, dropped);
        }
    }
}

static uint64_t run_dealer(const struct farm *farm)
{
    const uint64_t slot_count = LEAD + first_job(farm, 0, HAND);
    struct dealer dealer = {farm, NEW_ARRAY(struct hand, farm->ranks.count),
                            NEW_ARRAY(struct farm_slot, slot_count), slot_count};
    fill_hands(&dealer);
    work_and_take(&dealer);
    dismiss_workers(farm, &dealer.slots[0].result);
    for (size_t i = 0; i < slot_count; i++) free(dealer.slots[i].result.bytes.items);
    free(dealer.slots);
    free(dealer.hands);
    return dealer.taken;
}

uint64_t farm_run(const struct farm *farm)
{
    uint64_t taken = 0;
    if (farm->ranks.rank > 0)
        work_and_send(farm);
    else
        taken = run_dealer(farm);
    if (farm->ranks.count > 1) {
        ranks_idle(farm->ranks);
        MPI_Bcast(&taken, 1, MPI_UINT64_T, 0, farm->ranks.comm);
    }
    return taken;
}
