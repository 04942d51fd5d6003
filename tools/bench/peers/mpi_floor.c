/* The least that synchronous training can cost over MPI's messages. Each step, every rank but 0
 * pushes FLOATS floats; rank 0 sums them in order, takes an SGD step and sends FLOATS floats back.
 * There are no barriers, deadlines or checks of the protocol.
 *
 * usage: mpirun -np 4 mpi_floor FLOATS STEPS */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { WARM_UP_STEPS = 3, TRAINERS = 3 };
static const float RATE = 1.0F / 1024;

static float *filled(size_t count, float value)
{
    float *values = aligned_alloc(64, (count * sizeof *values + 63) / 64 * 64);
    if (!values) abort();
    for (size_t i = 0; i < count; i++) values[i] = value;
    return values;
}

/* One pass over memory. */
static void descend(float *restrict weights, const float *restrict gradients, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float sum = 0;
        for (size_t t = 0; t < TRAINERS; t++) sum += gradients[t * count + i];
        weights[i] -= RATE * sum;
    }
}

static void serve(float *weights, float *gradients, int count)
{
    MPI_Request requests[TRAINERS];
    for (int t = 0; t < TRAINERS; t++)
        MPI_Irecv(gradients + (size_t)t * (size_t)count, count, MPI_FLOAT, t + 1, 0, MPI_COMM_WORLD,
                  &requests[t]);
    MPI_Waitall(TRAINERS, requests, MPI_STATUSES_IGNORE);
    descend(weights, gradients, (size_t)count);
    for (int t = 0; t < TRAINERS; t++)
        MPI_Isend(weights, count, MPI_FLOAT, t + 1, 0, MPI_COMM_WORLD, &requests[t]);
    MPI_Waitall(TRAINERS, requests, MPI_STATUSES_IGNORE);
}

static void train(float *weights, float *gradient, int count)
{
    MPI_Send(gradient, count, MPI_FLOAT, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(weights, count, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int rank = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int count = argc == 3 ? atoi(argv[1]) : 0;
    const int steps = argc == 3 ? atoi(argv[2]) : 0;
    if (count < 1 || steps < 1 || ranks != 1 + TRAINERS) {
        if (rank == 0) fputs("usage: mpirun -np 4 mpi_floor FLOATS STEPS\n", stderr);
        MPI_Finalize();
        return 2;
    }
    float *weights = filled((size_t)count, 0);
    float *gradients = filled((size_t)count * (rank == 0 ? TRAINERS : 1), 1);
    float expected = 0;
    double started = 0;
    for (int step = -WARM_UP_STEPS; step < steps; step++) {
        if (step == 0) started = MPI_Wtime();
        (rank == 0 ? serve : train)(weights, gradients, count);
        expected -= RATE * TRAINERS;
    }
    if (weights[0] != expected || weights[count - 1] != expected) {
        fprintf(stderr, "rank %d has the wrong weights\n", rank);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    if (rank == 0) printf("{\"seconds\": %f}\n", MPI_Wtime() - started);
    free(gradients);
    free(weights);
    MPI_Finalize();
    return 0;
}
