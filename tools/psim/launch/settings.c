#include "tools/psim/launch/settings.h"

#include "sim/scenario/quantity.h"
#include "src/base/duration.h"

#include <ctype.h>
#include <string.h>

enum {
    COUNT_MAX = 1000000,
    PADDLE_MASTER_PORT = 6768,
    TORCHRUN_MASTER_PORT = 29500,
    TORCHRUN_RDZV_PORT = 29400
};

/* The id begins the logs' names, so with a slash it could lead out of their folder. */
static const char *read_job_id(struct flag_reader reader)
{
    const char *id = reader_text(reader, FLAG_JOB_ID);
    if (!id) return "default";
    const char *c = id;
    while (*c && *c != '/' && !iscntrl((unsigned char)*c)) c++;
    if (*c || c - id > JOB_ID_MAX)
        reader_refuse(reader, FLAG_JOB_ID,
                      "it names files in the log folder, so it can have no '/', no control "
                      "character and at most %d bytes",
                      JOB_ID_MAX);
    return id;
}

static void read_output(struct settings *settings, struct flag_reader reader)
{
    static const char *const levels[] = {"debug", "info",     "warning", "warn",
                                         "error", "critical", NULL};
    const char *folder = reader.words->flags[FLAG_LOG_DIR].value;
    settings->job_id = read_job_id(reader);
    settings->log_folder = !folder ? "log" : folder[0] ? folder : ".";
    settings->is_quiet = reader_word(reader, FLAG_LOG_LEVEL, levels, 1) > 1;
    settings->wants_json = reader.words->flags[FLAG_JSON].value != NULL;
    reader_truth(reader, FLAG_LOG_OVERWRITE);
    reader_truth(reader, FLAG_GPU_LOG);
}

static uint32_t read_pod_count(struct flag_reader reader)
{
    const char *text = reader_text(reader, FLAG_NNODES);
    if (!text) return 1;
    const char *colon = strchr(text, ':');
    const int count = reader_parse(reader, FLAG_NNODES, colon ? colon + 1 : text, 1, PODS_MAX);
    if (colon)
        problems_warning(reader.problems, (struct place){0},
                         "a range of nodes needs etcd, which is not supported; waiting for %d",
                         count);
    return (uint32_t)count;
}

static void read_master(struct settings *settings, struct flag_reader reader)
{
    const char *text = reader_text(reader, FLAG_MASTER);
    if (!text) return;
    const bool is_rdzv = strcmp(reader.words->flags[FLAG_MASTER].origin, "--rdzv_endpoint") == 0;
    const char *port = strchr(text, ':');
    if (is_rdzv && port && strcmp(port, ":0") == 0) return; /* Any free one. */
    if (is_rdzv && host_is_well_formed(text)) {
        snprintf(settings->master.host, sizeof settings->master.host, "%s", text);
        settings->master.port = TORCHRUN_RDZV_PORT;
    } else if (strncmp(text, "etcd://", 7) == 0)
        reader_refuse(reader, FLAG_MASTER, "etcd is not supported; give one node's IP:PORT");
    else if (!endpoint_parse(text, &settings->master))
        reader_refuse(reader, FLAG_MASTER, "'%.80s' is not IP:PORT", text);
}

/* Rank 0 takes the port that the user names, so the launchers meet at the next. */
static void read_torchrun_master(struct settings *settings, struct flag_reader reader)
{
    const char *host = reader_text(reader, FLAG_MASTER_ADDR);
    reader_word(reader, FLAG_RDZV_BACKEND, (const char *const[]){"c10d", "static", NULL}, 0);
    if (reader.words->flags[FLAG_STANDALONE].value) {
        if (settings->pods > 1) reader_refuse(reader, FLAG_STANDALONE, "it is for one node");
        return;
    }
    if (!host && !reader_text(reader, FLAG_MASTER_PORT)) return;
    if (host && !host_is_well_formed(host))
        reader_refuse(reader, FLAG_MASTER_ADDR, "'%.80s' is not an IPv4 address or a name", host);
    snprintf(settings->rank_zero.host, sizeof settings->rank_zero.host, "%s",
             host ? host : LOOPBACK);
    settings->rank_zero.port =
        (uint16_t)reader_number(reader, FLAG_MASTER_PORT, 1, UINT16_MAX - 1, TORCHRUN_MASTER_PORT);
    if (settings->master.port > 0 || settings->pods == 1) return;
    settings->master = settings->rank_zero;
    settings->master.port++;
}

/* Cluster schedulers set these. The first endpoint is the master, and each host is a pod. */
static void read_scheduled_pods(struct settings *settings, const char *variable,
                                struct problems *problems)
{
    struct strings endpoints = strings_split(getenv(variable), ',');
    struct strings hosts = {0};
    for (size_t i = 0; i < endpoints.count; i++) {
        char *host = text_copy_part(endpoints.items[i], strcspn(endpoints.items[i], ":"));
        strings_have(&hosts, host) ? free(host) : (void)VECTOR_PUSH(hosts, host);
    }
    if (hosts.count > 0) {
        char *master = strchr(endpoints.items[0], ':')
                           ? text_copy(endpoints.items[0])
                           : text_format("%s:%d", hosts.items[0], PADDLE_MASTER_PORT);
        settings->pods = (uint32_t)hosts.count;
        if (endpoint_parse(master, &settings->master) && hosts.count <= PODS_MAX)
            problems_warning(problems, (struct place){0},
                             "%s in the environment sets --master %s --nnodes %u", variable, master,
                             settings->pods);
        else
            problems_error(problems, (struct place){0},
                           "%s is not a list of IP:PORT on at most %d hosts", variable, PODS_MAX);
        free(master);
    }
    strings_free(&hosts);
    strings_free(&endpoints);
}

static void read_pods(struct settings *settings, struct flag_reader reader, uint32_t ranks)
{
    settings->pods = read_pod_count(reader);
    read_master(settings, reader);
    read_torchrun_master(settings, reader);
    read_scheduled_pods(settings, "PADDLE_TRAINER_ENDPOINTS", reader.problems);
    read_scheduled_pods(settings, "DISTRIBUTED_TRAINER_ENDPOINTS", reader.problems);
    settings->host = reader_text(reader, FLAG_HOST);
    if (settings->host && !host_is_well_formed(settings->host))
        reader_refuse(reader, FLAG_HOST, "'%.80s' is not an IPv4 address or a name",
                      settings->host);
    settings->rank = reader_number(reader, FLAG_RANK, -1, PODS_MAX, -1);
    settings->sorts_by_address = reader_truth(reader, FLAG_SORT_IP);
    const int timeout = reader_number(reader, FLAG_ELASTIC_TIMEOUT, 1, COUNT_MAX, 0);
    settings->rendezvous_limit_ns = (timeout > 0 ? timeout : 300) * SECOND;
    settings->silence_limit_ns = (timeout > 0 ? timeout : 30) * SECOND;
    if (ranks == 1) return;

    if (reader_text(reader, FLAG_NNODES) && settings->pods != ranks)
        reader_refuse(reader, FLAG_NNODES, "under mpirun each rank is a node, and there are %u",
                      ranks);
    settings->pods = ranks;
    /* mpirun orders the ranks, and ends them all if one dies. */
    settings->rank = -1;
    settings->rendezvous_limit_ns = settings->silence_limit_ns = NEVER;
}

static void read_supervision(struct settings *settings, struct flag_reader reader)
{
    const int asked = reader_number(reader, FLAG_MAX_RESTARTS, 0, COUNT_MAX, 0);
    const bool is_elastic = reader_number(reader, FLAG_ELASTIC_LEVEL, -1, 2, -1) > 0 || asked > 0;
    const int restarts =
        reader_number(reader, FLAG_MAX_RESTART, 0, COUNT_MAX, asked > 0 ? asked : 3);
    settings->restarts = is_elastic ? (uint32_t)restarts : 0;
    settings->stops_on_crash =
        reader_word(reader, FLAG_ON_CRASH, (const char *const[]){"wait", "stop", NULL}, is_elastic);
    settings->grace_ns = 3 * SECOND;
    settings->signal_grace_ns = 30 * SECOND;
    const char *grace = reader_text(reader, FLAG_GRACE);
    struct text why = {0};
    if (grace && parse_duration(grace, &settings->grace_ns, &why))
        settings->signal_grace_ns = settings->grace_ns;
    else if (grace)
        reader_refuse(reader, FLAG_GRACE, "%s", why.items);
    free(why.items);
}

static void read_watch(struct settings *settings, struct flag_reader reader)
{
    const char *limit = reader_text(reader, FLAG_HANG_AFTER);
    struct text why = {0};
    settings->hang_after_ns = NEVER;
    if (limit && !parse_duration(limit, &settings->hang_after_ns, &why))
        reader_refuse(reader, FLAG_HANG_AFTER, "%s", why.items);
    else if (settings->hang_after_ns == 0)
        reader_refuse(reader, FLAG_HANG_AFTER, "it must be more than 0");
    free(why.items);
    for (enum launch_flag flag = FLAG_RECORD; flag <= FLAG_SAVE; flag++) {
        const char *path = reader.words->flags[flag].value;
        if (path && (!path[0] || strcmp(path, "-") == 0))
            reader_refuse(reader, flag, "it needs a file name");
    }
    settings->record_path = reader_text(reader, FLAG_RECORD);
    if (settings->record_path && text_equal(settings->record_path, "none"))
        settings->record_path = NULL;
    settings->twin_path = reader_text(reader, FLAG_SAVE);
    if (settings->record_path && settings->twin_path &&
        strcmp(settings->record_path, settings->twin_path) == 0)
        reader_refuse(reader, FLAG_SAVE, "it cannot be the record too");
}

struct settings settings_read(const struct launch_words *words, uint32_t ranks,
                              const struct cluster *wished, struct problems *problems)
{
    const struct flag_reader reader = {words, problems};
    struct settings settings = {.is_torchrun = words->has_torchrun_flag};
    read_output(&settings, reader);
    read_watch(&settings, reader);
    read_pods(&settings, reader, ranks);
    read_supervision(&settings, reader);
    /* mpirun kills its ranks about 2 s after a signal, whatever they still have to wait for. */
    if (getenv("OMPI_COMM_WORLD_SIZE")) settings.orphan_grace_ns = settings.signal_grace_ns;
    settings_read_shape(&settings, reader, settings.pods == 1 ? wished : NULL);

    const bool is_listed = settings.stages[STAGE_TRAINERS].listed.count > 0;
    settings.meets = ranks > 1 || (settings.pods > 1 && (settings.master.port > 0 || !is_listed));
    if (!settings.meets) settings.rank = -1;
    if (settings.rank >= (int)settings.pods)
        reader_refuse(reader, FLAG_RANK, "the %u nodes have ranks 0 to %u", settings.pods,
                      settings.pods - 1);
    if (words->scenario.options.count > 0 && !reader_text(reader, FLAG_SCENARIO))
        problems_error(problems, (struct place){0}, "%s needs --scenario FILE",
                       words->scenario.options.items[0].name);
    return settings;
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; i < STAGES_MAX; i++) strings_free(&settings->stages[i].listed);
    devices_free(&settings->devices);
}
