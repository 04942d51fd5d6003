#include "tools/psim/launch/environment.h"

#include "tools/psim/launch/injector.h"

#include <string.h>
#include <unistd.h>

#define SET(...) VECTOR_PUSH(*environment, text_format(__VA_ARGS__))

/* Linux passes no longer entry. Paddle leaves the trainers' list out a little before that. */
enum { ENTRY_MAX = (128 << 10) - 1, TRAINER_LIST_MAX = 120 << 10 };

/* The endpoints of the stages from `first` up to and excluding `end`. */
static void set_endpoints(struct strings *environment, const char *name,
                          const struct roster *roster, uint32_t first, uint32_t end)
{
    struct text entry = {0};
    text_add(&entry, "%s=", name);
    for (uint32_t stage = first; stage < end; stage++) {
        char *list = strings_join(&roster->endpoints[stage]);
        text_add(&entry, "%s%s", stage > first ? "," : "", list);
        free(list);
    }
    VECTOR_PUSH(*environment, text_take(&entry));
}

static void set_torchrun(struct strings *environment, const struct launch *launch, uint32_t node)
{
    const struct roster *roster = &launch->roster;
    const char *master = roster->collective_master;
    const int host_length = (int)strcspn(master, ":");
    SET("MASTER_ADDR=%.*s", host_length, master);
    SET("MASTER_PORT=%s", master + host_length + (master[host_length] != '\0'));
    SET("RANK=%u", node);
    SET("WORLD_SIZE=%u", roster->cluster.trainers);
    SET("LOCAL_RANK=%u", roster->members.items[node].local_index);
    SET("LOCAL_WORLD_SIZE=%u", roster->local_count);
    SET("GROUP_RANK=%u", roster->pod);
    SET("GROUP_WORLD_SIZE=%u", roster->hosts);
    SET("ROLE_NAME=default");
    SET("ROLE_RANK=%u", node);
    SET("ROLE_WORLD_SIZE=%u", roster->cluster.trainers);
    SET("TORCHELASTIC_RUN_ID=%s", launch->settings.job_id);
    SET("TORCHELASTIC_RESTART_COUNT=%u", launch->restarts);
    SET("TORCHELASTIC_MAX_RESTARTS=%u", launch->settings.restarts);
    SET("TORCHELASTIC_USE_AGENT_STORE=False");
    /* Paddle's launcher does not, so neither does a command line of Paddle's. */
    if (launch->settings.is_torchrun && roster->local_count > 1 && !getenv("OMP_NUM_THREADS"))
        SET("OMP_NUM_THREADS=1");
}

static void set_collective(struct strings *environment, const struct launch *launch, uint32_t node)
{
    const struct roster *roster = &launch->roster;
    const struct devices *devices = &launch->settings.devices;
    const uint32_t local = roster->members.items[node].local_index;
    SET("PADDLE_MASTER=%s", roster->collective_master);
    SET("PADDLE_GLOBAL_SIZE=%u", roster->cluster.trainers);
    SET("PADDLE_GLOBAL_RANK=%u", node);
    SET("PADDLE_LOCAL_SIZE=%u", roster->local_count);
    SET("PADDLE_LOCAL_RANK=%u", local);
    SET("PADDLE_RANK_IN_NODE=%u", local);
    SET("PADDLE_NNODES=%u", roster->hosts);
    SET("PADDLE_CURRENT_ENDPOINT=%s", roster->endpoints[STAGE_TRAINERS].items[node]);
    SET("PADDLE_AUTO_CLUSTER=0");
    if (launch->settings.is_rpc) {
        SET("PADDLE_MASTER_ENDPOINT=%s", roster->collective_master);
        SET("PADDLE_WORKER_ENDPOINT=%s", roster->endpoints[STAGE_TRAINERS].items[node]);
    }
    set_torchrun(environment, launch, node);
    if (devices->is_custom && devices->selected.count > 0) SET("PADDLE_DISTRI_BACKEND=xccl");
    char *all = strings_join(&devices->selected);
    if (devices->selected.count == 0)
        SET("PADDLE_DISTRI_BACKEND=gloo");
    else
        SET("FLAGS_selected_%ss=%s", devices->kind,
            roster->local_count == 1 ? all
                                     : devices->selected.items[local % devices->selected.count]);
    free(all);
}

static void set_ps(struct strings *environment, const struct launch *launch, uint32_t node)
{
    static const char *const roles[ROLE_COUNT] = {"PSERVER", "TRAINER", "HETER_TRAINER"};
    const struct roster *roster = &launch->roster;
    const struct member *member = &roster->members.items[node];
    const char *role = roles[cluster_role(&roster->cluster, node)];
    set_endpoints(environment, "PADDLE_PSERVERS_IP_PORT_LIST", roster, STAGE_SERVERS,
                  STAGE_TRAINERS);
    SET("PADDLE_ROLE=%s", role);
    SET("TRAINING_ROLE=%s", role);
    SET("POD_IP=%s", member->endpoint.host);
    SET("PADDLE_PORT=%u", member->endpoint.port);
    if (launch->settings.stages[STAGE_TRAINERS].listed.count == 0)
        SET("PADDLE_NNODES=%u", roster->hosts);
    SET("PADDLE_WITH_GLOO=%u", launch->settings.with_gloo);
    SET("PADDLE_GLOO_RENDEZVOUS=3");
    SET("PADDLE_GLOO_FS_PATH=%s/gloo.%s", launch->journal.folder, launch->name);
    SET("PADDLE_GLOO_HTTP_ENDPOINT=%s:%u", roster->members.items[0].endpoint.host,
        roster->gloo_port);
}

/* Paddle's older launcher shows each worker one device. */
static void set_legacy(struct strings *environment, const struct launch *launch,
                       const struct member *member)
{
    const struct strings *labels = &launch->settings.devices.labels;
    const char *device =
        labels->count > 0 ? labels->items[member->local_index % labels->count] : "0";
    if (member->stage <= STAGE_TRAINERS) SET("PADDLE_COORDINATOR_ENDPOINTS=");
    if (member->stage == STAGE_SERVERS) return;
    SET("FLAGS_selected_gpus=0");
    SET("FLAGS_selected_xpus=0");
    SET("CUDA_VISIBLE_DEVICES=%s", device);
    SET("XPU_VISIBLE_DEVICES=%s", device);
}

static void set_pipeline(struct strings *environment, const struct launch *launch, uint32_t stage)
{
    const struct roster *roster = &launch->roster;
    const uint32_t end = launch->settings.stage_count;
    set_endpoints(environment, "PADDLE_ALL_HETER_TRAINER_IP_PORT_LIST", roster, STAGE_FIRST_HETERS,
                  end);
    if (stage == STAGE_SERVERS) return;
    set_endpoints(environment, "PADDLE_PREVIOUS_HETER_TRAINER_IP_PORT_LIST", roster,
                  MAX(stage - 1, STAGE_TRAINERS), stage);
    set_endpoints(environment, "PADDLE_NEXT_HETER_TRAINER_IP_PORT_LIST", roster, stage + 1,
                  MIN(stage + 2, end));
    SET("STAGE_ID=%u", stage);
    SET("STAGE_NUM=%u", end - STAGE_TRAINERS);
    SET("HETER_DEVICE_TYPE=%s", launch->settings.stages[stage].device);
    struct text counts = {0};
    for (uint32_t i = STAGE_TRAINERS; i < end; i++)
        text_add(&counts, "%s%zu", i > STAGE_TRAINERS ? ", " : "", roster->endpoints[i].count);
    SET("PADDLE_STAGE_TRAINERS_NUM=[%s]", counts.items);
    free(counts.items);
}

struct strings environment_of_node(const struct launch *launch, uint32_t node)
{
    const struct roster *roster = &launch->roster;
    const struct member *member = &roster->members.items[node];
    struct strings entries = {0};
    struct strings *environment = &entries;
    SET("POD_NAME=%s", launch->name);
    SET("PADDLE_LOG_DIR=%s", launch->journal.folder);
    SET("PADDLE_TRAINERS_NUM=%u", roster->cluster.trainers);
    set_endpoints(environment, "PADDLE_TRAINER_ENDPOINTS", roster, STAGE_TRAINERS,
                  STAGE_FIRST_HETERS);
    if (strlen(entries.items[entries.count - 1]) >= TRAINER_LIST_MAX)
        free(entries.items[--entries.count]);
    if (member->stage == STAGE_TRAINERS)
        SET("PADDLE_TRAINER_ID=%u", cluster_index(&roster->cluster, node));
    (launch->settings.is_collective ? set_collective : set_ps)(environment, launch, node);
    if (launch->settings.is_legacy) set_legacy(environment, launch, member);
    if (roster->cluster.heters > 0) set_pipeline(environment, launch, member->stage);
    return entries;
}

void environment_check(const struct launch *launch, uint32_t node, struct problems *problems)
{
    struct strings entries = environment_of_node(launch, node);
    for (size_t i = 0; i < entries.count; i++)
        if (strlen(entries.items[i]) > ENTRY_MAX)
            problems_error(problems, (struct place){0},
                           "the job is too large: %.*s would take %zu bytes, and Linux allows a "
                           "variable %d",
                           (int)strcspn(entries.items[i], "="), entries.items[i],
                           strlen(entries.items[i]), ENTRY_MAX);
    strings_free(&entries);
}

/* The path comes before whatever the launcher was given under that name. */
static void set_first(struct strings *environment, const char *name, const char *folder,
                      const char *file)
{
    const char *given = getenv(name);
    const bool has_more = given && given[0];
    SET("%s=%s%s%s%s", name, folder, file, has_more ? ":" : "", has_more ? given : "");
}

void environment_add_watch(struct strings *environment, const struct launch *launch, uint32_t node)
{
    SET("PSIM_WATCH=%s", launch->watch_folder);
    SET("PSIM_NODE=%u", node);
    SET("PSIM_TRAINERS=%u", launch->settings.is_collective ? launch->roster.cluster.trainers : 0);
    if (injector_needs_steps(launch->scenario)) SET("PSIM_HOLDS_STEPS=1");
    set_first(environment, "LD_PRELOAD", launch->watch_folder, "/preload.so");
    set_first(environment, "PYTHONPATH", launch->watch_folder, "");
}

static bool begins(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* With these, a child that uses MPI would take itself for the launcher's rank. */
static bool is_from_mpirun(const char *entry)
{
    return getenv("OMPI_COMM_WORLD_SIZE") && !begins(entry, "OMPI_ALLOW_") &&
           (begins(entry, "OMPI_") || begins(entry, "PMIX_") || begins(entry, "PMI_"));
}

void environment_inherit(struct strings *environment)
{
    const size_t set_count = environment->count;
    for (char **entry = environ; *entry; entry++) {
        const size_t length = strcspn(*entry, "=");
        bool is_left_out = is_from_mpirun(*entry) || begins(*entry, "PADDLE_TRAINER_ENDPOINTS=");
        for (size_t i = 0; i < set_count; i++)
            is_left_out |= strncmp(environment->items[i], *entry, length + 1) == 0;
        /* A proxy would come between the processes; Paddle sets it aside under this name. */
        if (begins(*entry, "http_proxy=") || begins(*entry, "https_proxy="))
            SET("%.*s_original%s", (int)length, *entry, *entry + length);
        else if (!is_left_out)
            SET("%s", *entry);
    }
}
