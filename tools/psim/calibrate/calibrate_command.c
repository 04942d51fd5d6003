/* With no file, rank 0 bounces messages off one other rank at a time, and times them on its own
 * clock alone. */
#include "sim/engine/wall/run_clock.h"
#include "sim/fields/json.h"
#include "sim/scenario/quantity.h"
#include "tools/psim/calibrate/ring_fit.h"
#include "tools/psim/cli/command.h"

#include <inttypes.h>

enum { ECHO_TAG = 1, NAME_TAG };
enum { PEERS_MAX = 16, TRIPS_MIN = 5, TRIPS_MAX = 5000, WARM_UP_TRIPS = 2 };
enum { SMALL_BYTES = 64, LARGE_BYTES_MIN = 256 << 10, LARGE_BYTES_MAX = 16 << 20 };

static const int64_t SERIES_NS = 100 * MILLISECOND;

struct pair {
    uint32_t rank;
    char host[MPI_MAX_PROCESSOR_NAME];
    int64_t latency_ns;
    int64_t latency_p99_ns;
    double bandwidth; /* Bytes a second. */
};

struct probe {
    MPI_Comm comm;
    int peer;
    char *buffer;
};

struct one_way {
    int64_t median_ns;
    int64_t p99_ns;
};

static int compare_times(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left;
    const int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static int64_t round_trip(const struct probe *probe, int bytes)
{
    const int64_t started_ns = monotonic_ns();
    MPI_Send(probe->buffer, bytes, MPI_BYTE, probe->peer, ECHO_TAG, probe->comm);
    MPI_Recv(probe->buffer, bytes, MPI_BYTE, probe->peer, ECHO_TAG, probe->comm, MPI_STATUS_IGNORE);
    return monotonic_ns() - started_ns;
}

static struct one_way time_series(const struct probe *probe, int bytes)
{
    for (int i = 0; i < WARM_UP_TRIPS; i++) round_trip(probe, bytes);
    int64_t trips_ns[TRIPS_MAX];
    size_t count = 0;
    for (int64_t spent_ns = 0; count < TRIPS_MIN || (count < TRIPS_MAX && spent_ns < SERIES_NS);)
        spent_ns += trips_ns[count++] = round_trip(probe, bytes);
    qsort(trips_ns, count, sizeof *trips_ns, compare_times);
    return (struct one_way){trips_ns[count / 2] / 2, trips_ns[count * 99 / 100] / 2};
}

static struct pair measure(const struct probe *probe)
{
    const struct one_way small = time_series(probe, SMALL_BYTES);
    /* As large as a slow network allows in little time. */
    int bytes = LARGE_BYTES_MIN;
    while (bytes < LARGE_BYTES_MAX && round_trip(probe, bytes) < SERIES_NS / 2) bytes *= 4;
    const int64_t large_ns = time_series(probe, bytes).median_ns;
    /* On a busy machine, waiting for a core can drown the difference. */
    const int64_t carrying_ns = MAX(large_ns - small.median_ns, large_ns / 2);

    struct pair pair = {.rank = (uint32_t)probe->peer,
                        .latency_ns = small.median_ns,
                        .latency_p99_ns = small.p99_ns,
                        .bandwidth = bytes / time_seconds(carrying_ns)};
    MPI_Send(NULL, 0, MPI_BYTE, probe->peer, NAME_TAG, probe->comm);
    MPI_Recv(pair.host, sizeof pair.host, MPI_CHAR, probe->peer, NAME_TAG, probe->comm,
             MPI_STATUS_IGNORE);
    return pair;
}

/* Until rank 0 asks for the host's name. */
static void echo(const struct probe *probe)
{
    for (;;) {
        MPI_Status status;
        int bytes = 0;
        MPI_Recv(probe->buffer, LARGE_BYTES_MAX, MPI_BYTE, 0, MPI_ANY_TAG, probe->comm, &status);
        if (status.MPI_TAG == NAME_TAG) break;
        MPI_Get_count(&status, MPI_BYTE, &bytes);
        MPI_Send(probe->buffer, bytes, MPI_BYTE, 0, ECHO_TAG, probe->comm);
    }
    char host[MPI_MAX_PROCESSOR_NAME] = "";
    MPI_Get_processor_name(host, &(int){0});
    MPI_Send(host, sizeof host, MPI_CHAR, 0, NAME_TAG, probe->comm);
}

/* A synchronous step goes at the pace of the slowest. */
static struct pair slowest(const struct pair *pairs, uint32_t count)
{
    struct pair worst = pairs[0];
    for (uint32_t i = 1; i < count; i++) {
        worst.latency_ns = MAX(worst.latency_ns, pairs[i].latency_ns);
        worst.bandwidth = MIN(worst.bandwidth, pairs[i].bandwidth);
    }
    return worst;
}

static struct label label_rate(double bytes_per_second)
{
    static const char *const units[] = {"B/s", "kB/s", "MB/s", "GB/s"};
    size_t unit = 0;
    for (; unit + 1 < COUNT_OF(units) && bytes_per_second >= 1000; unit++) bytes_per_second /= 1000;
    struct label label;
    snprintf(label.text, sizeof label.text, "%.4g%s", bytes_per_second, units[unit]);
    return label;
}

static void print_section(const struct pair *pairs, uint32_t count, uint32_t ranks)
{
    printf("# One way between rank 0 and %u of %u other rank%s. The section takes the slowest.\n",
           count, ranks - 1, plural(ranks - 1));
    printf("# %6s  %-10s %-10s %-11s %s\n", "rank", "latency", "p99", "bandwidth", "host");
    for (const struct pair *pair = pairs; pair < pairs + count; pair++)
        printf("# %6u  %-10s %-10s %-11s %s\n", pair->rank, label_duration(pair->latency_ns).text,
               label_duration(pair->latency_p99_ns).text, label_rate(pair->bandwidth).text,
               pair->host);
    const struct pair worst = slowest(pairs, count);
    printf("[network]\nlatency = %s\nbandwidth = %s\n", label_duration(worst.latency_ns).text,
           label_rate(worst.bandwidth).text);
}

static void print_json(const struct pair *pairs, uint32_t count, uint32_t ranks)
{
    json_t *list = json_array();
    for (const struct pair *pair = pairs; pair < pairs + count; pair++)
        json_array_append_new(list, json_pack("{so so so so sf}", "rank", json_count(pair->rank),
                                              "host", json_text(pair->host), "latency",
                                              json_time(pair->latency_ns), "latency_p99",
                                              json_time(pair->latency_p99_ns), "bandwidth",
                                              pair->bandwidth));
    const struct pair worst = slowest(pairs, count);
    json_t *all =
        json_pack("{so so sf so}", "ranks", json_count(ranks), "latency",
                  json_time(worst.latency_ns), "bandwidth", worst.bandwidth, "pairs", list);
    char *text = json_print(all);
    puts(text);
    free(text);
    json_decref(all);
}

static void print_fit(const struct nccl_log *log, struct ring_fit fit)
{
    printf("# Fitted to %zu times of %s on %u ranks, as a ring.\n", log->times.count,
           log->operation, log->ranks);
    printf("# %12s  %-10s %-10s %s\n", "bytes", "measured", "fitted", "error");
    for (size_t i = 0; i < log->times.count; i++) {
        const struct nccl_time time = log->times.items[i];
        const double seconds = ring_fit_seconds(log, fit, time.bytes);
        printf("# %12" PRIu64 "  %-10s %-10s %+.1f%%\n", time.bytes,
               label_duration(time_from_double(time.seconds * SECOND)).text,
               label_duration(time_from_double(seconds * SECOND)).text,
               100 * (seconds / time.seconds - 1));
    }
    if (!fit.shows_latency)
        puts("# No size is small enough to show the latency, so this holds only for these sizes.");
    printf("[network]\nlatency = %s\nbandwidth = %s\n", label_duration(fit.latency_ns).text,
           label_rate(fit.bandwidth).text);
}

static void print_fit_json(const struct nccl_log *log, struct ring_fit fit)
{
    json_t *list = json_array();
    for (size_t i = 0; i < log->times.count; i++) {
        const struct nccl_time time = log->times.items[i];
        json_array_append_new(list, json_pack("{so so so}", "bytes", json_count(time.bytes),
                                              "measured", json_figure(time.seconds), "fitted",
                                              json_figure(ring_fit_seconds(log, fit, time.bytes))));
    }
    json_put_line(json_pack("{so ss so sf so}", "ranks", json_count(log->ranks), "operation",
                            log->operation, "latency", json_time(fit.latency_ns), "bandwidth",
                            fit.bandwidth, "sizes", list));
}

static int fit_to_file(const struct invocation *invocation)
{
    const char *path = invocation->operands.items[0];
    const char *stated = invocation_option(invocation, "--ranks");
    struct problems problems = {0};
    struct nccl_log log = {0};
    struct ring_fit fit;
    struct text why = {0};
    uint64_t ranks = 0;
    if (stated && (!parse_count(stated, &ranks, &why) || ranks < 2 || ranks > INT32_MAX)) {
        problems_error(&problems, (struct place){0}, "--ranks takes a number from 2, not '%.40s'",
                       stated);
    } else if (nccl_log_read(path, (uint32_t)ranks, &log, &problems)) {
        if (!ring_fit_find(&log, &fit))
            problems_error(&problems, (struct place){path, 0},
                           "no network can be fitted: the times hardly grow with the size; run the "
                           "test over a wide range, as with -b 8 -e 1G -f 2");
        else if (invocation->ranks.rank == 0)
            (invocation_option(invocation, "--json") ? print_fit_json : print_fit)(&log, fit);
    }
    free(why.items);
    free(log.times.items);
    return (int)ranks_report(invocation->ranks, &problems);
}

static int run(const struct invocation *invocation)
{
    const struct ranks ranks = invocation->ranks;
    if (invocation->operands.count > 0) return fit_to_file(invocation);
    if (ranks.count == 1) {
        struct problems problems = {0};
        problems_error(&problems, (struct place){0},
                       "calibrate measures the network between ranks, and there is only one; try "
                       "`mpirun -np 2 psim calibrate`, with -H to name the hosts, or give a "
                       "file of nccl-tests' output");
        return (int)ranks_report(ranks, &problems);
    }
    struct pair pairs[PEERS_MAX];
    const uint32_t count = MIN(PEERS_MAX, ranks.count - 1);
    struct probe probe = {.comm = ranks.comm, .buffer = NEW_ARRAY(char, LARGE_BYTES_MAX)};
    for (uint32_t i = 0; i < count; i++) {
        /* Spread out, since neighbouring ranks tend to share a host. */
        probe.peer = (int)((uint64_t)(i + 1) * (ranks.count - 1) / count);
        if (ranks.rank == 0) pairs[i] = measure(&probe);
        if (ranks.rank == (uint32_t)probe.peer) echo(&probe);
        ranks_idle(ranks);
    }
    free(probe.buffer);
    if (ranks.rank == 0)
        (invocation_option(invocation, "--json") ? print_json : print_section)(pairs, count,
                                                                               ranks.count);
    return EXIT_PASSED;
}

const struct command calibrate_command = {
    .name = "calibrate",
    .operands = "[FILE]",
    .most_operands = 1,
    .summary = "Print a [network] section, measured between ranks or fitted to nccl-tests.",
    .details =
        "Start it with mpirun, on the hosts that you want to model. Rank 0 bounces small and "
        "large messages off up to 16 other ranks, one at a time. The section has the "
        "median one-way latency and the bandwidth of the slowest pairs. With FILE, the output of "
        "nccl-tests' all_reduce_perf, all_gather_perf or reduce_scatter_perf, it needs no mpirun: "
        "it fits psim's ring to those times, and lists the error at each size.",
    .flags =
        (const struct flag[]){
            {"--json", NULL, "print one JSON object, in seconds and bytes per second"},
            {"--ranks", "N", "how many ranks the test had, if FILE does not say"},
            {0},
        },
    .run = run,
};
