/* Which processes the flags ask for. */
#include "sim/scenario/quantity.h"
#include "tools/psim/launch/settings.h"

#include <string.h>
#include <unistd.h>

enum { PADDLE_START_PORT = 6070, PADDLE_WORKER_PORT = 6170, PADDLE_GLOO_PORT = 6767 };

static bool is_listed_before(const struct settings *settings, const char *endpoint)
{
    for (size_t i = 0; i < STAGES_MAX; i++)
        if (strings_have(&settings->stages[i].listed, endpoint)) return true;
    return false;
}

/* Takes over `endpoint`. */
static void list_endpoint(struct settings *settings, uint32_t stage, char *endpoint,
                          struct flag_reader reader, enum launch_flag flag)
{
    if (!endpoint_parse(endpoint, &(struct endpoint){0}))
        reader_refuse(reader, flag, "'%.80s' is not IP:PORT", endpoint);
    else if (is_listed_before(settings, endpoint))
        reader_refuse(reader, flag, "%s is given to two processes", endpoint);
    VECTOR_PUSH(settings->stages[stage].listed, endpoint);
}

/* One for each device, unless the user has said how many in a flag or a scenario. */
static int read_process_count(const struct devices *devices, struct flag_reader reader,
                              const struct cluster *wished)
{
    const int found = (int)MIN(devices->labels.count, CHILDREN_MAX);
    const char *text = reader_text(reader, FLAG_NPROC);
    if (!text && wished && (found == 0 || devices->were_counted)) return (int)wished->trainers;
    if (!text) return MAX(found, 1);
    if (strcmp(text, "cpu") == 0 || (strcmp(text, "auto") == 0 && found == 0))
        return (int)sysconf(_SC_NPROCESSORS_ONLN);
    if (strcmp(text, "gpu") == 0 || strcmp(text, "auto") == 0) {
        if (found == 0) reader_refuse(reader, FLAG_NPROC, "no GPU is visible");
        return MAX(found, 1);
    }
    const int count = reader_parse(reader, FLAG_NPROC, text, 1, CHILDREN_MAX);
    if (found > 0 && count > found && !devices->were_counted && !reader.words->has_torchrun_flag)
        reader_refuse(reader, FLAG_NPROC, "%d processes are more than the %d device%s", count,
                      found, plural((uint64_t)found));
    return count;
}

static void read_collective(struct settings *settings, struct flag_reader reader,
                            const struct cluster *wished)
{
    const int count = read_process_count(&settings->devices, reader, wished);
    settings->stages[STAGE_TRAINERS].count = (uint32_t)count;
    if (settings->master.port > 0) return;

    const int port = reader_number(reader, FLAG_START_PORT, 1, UINT16_MAX, PADDLE_START_PORT);
    struct strings hosts = strings_split(reader_text(reader, FLAG_IPS), ',');
    for (size_t i = 0; i < hosts.count * (size_t)count; i++)
        list_endpoint(settings, STAGE_TRAINERS,
                      text_format("%s:%d", hosts.items[i / (size_t)count], port + (int)i % count),
                      reader, FLAG_IPS);
    strings_free(&hosts);
}

/* A stage comes as a count for this pod, as a list for all pods, or as both. */
struct stage_words {
    enum launch_flag count_flag;
    const char *count;
    enum launch_flag list_flag;
    const char *list;
};

static void read_stage(struct settings *settings, uint32_t stage, struct flag_reader reader,
                       struct stage_words words, uint32_t fallback)
{
    const struct stage_settings *servers = &settings->stages[STAGE_SERVERS];
    struct strings entries = strings_split(words.list, ',');
    const uint32_t count =
        words.count ? (uint32_t)reader_parse(reader, words.count_flag, words.count, 0, CHILDREN_MAX)
                    : fallback;
    if (words.count && entries.count > 0 && count > entries.count)
        reader_refuse(reader, words.count_flag, "%u is more than the %zu that are listed", count,
                      entries.count);
    settings->stages[stage].count = entries.count > 0 ? 0 : count;
    settings->stages[stage].device = "cpu";
    for (size_t i = 0; i < entries.count; i++) {
        const size_t port = PADDLE_WORKER_PORT + servers->count + servers->listed.count + i;
        const bool lacks_port = stage == STAGE_TRAINERS && !strchr(entries.items[i], ':');
        list_endpoint(settings, stage,
                      lacks_port ? text_format("%s:%zu", entries.items[i], port)
                                 : text_copy(entries.items[i]),
                      reader, words.list_flag);
    }
    strings_free(&entries);
}

static void read_heter_devices(struct settings *settings, struct flag_reader reader)
{
    static const char *const kinds[] = {"cpu", "gpu", "xpu", NULL};
    struct strings devices = strings_split(reader_text(reader, FLAG_HETER_DEVICES), ';');
    const size_t stages = settings->stage_count - STAGE_FIRST_HETERS;
    if (devices.count > 0 && devices.count != stages)
        reader_refuse(reader, FLAG_HETER_DEVICES, "give one for each of the %zu heter stage%s",
                      stages, plural(stages));
    for (size_t i = 0; i < MIN(devices.count, stages); i++) {
        struct text why = {0};
        int kind = 0;
        if (!parse_word(devices.items[i], kinds, &kind, &why))
            reader_refuse(reader, FLAG_HETER_DEVICES, "%s", why.items);
        settings->stages[STAGE_FIRST_HETERS + i].device = kinds[kind];
        free(why.items);
    }
    strings_free(&devices);
}

static void read_heters(struct settings *settings, struct flag_reader reader, uint32_t fallback)
{
    struct strings counts = strings_split(reader_text(reader, FLAG_HETER_NUM), ';');
    struct strings lists = strings_split(reader_text(reader, FLAG_HETERS), ';');
    size_t stages = MAX(MAX(counts.count, lists.count), (size_t)(fallback > 0));
    if (stages > STAGES_MAX - STAGE_FIRST_HETERS ||
        (counts.count > 0 && lists.count > 0 && counts.count != lists.count)) {
        reader_refuse(reader, counts.count > 0 ? FLAG_HETER_NUM : FLAG_HETERS,
                      "counts and lists must have the same number of stages, at most %d",
                      STAGES_MAX - STAGE_FIRST_HETERS);
        stages = 0;
    }
    for (size_t i = 0; i < stages; i++)
        read_stage(settings, settings->stage_count++, reader,
                   (struct stage_words){FLAG_HETER_NUM, i < counts.count ? counts.items[i] : NULL,
                                        FLAG_HETERS, i < lists.count ? lists.items[i] : NULL},
                   fallback);
    read_heter_devices(settings, reader);
    strings_free(&counts);
    strings_free(&lists);
}

static void read_ps(struct settings *settings, struct flag_reader reader, struct cluster fallback)
{
    read_stage(settings, STAGE_SERVERS, reader,
               (struct stage_words){FLAG_SERVER_NUM, reader_text(reader, FLAG_SERVER_NUM),
                                    FLAG_SERVERS, reader_text(reader, FLAG_SERVERS)},
               MAX(fallback.servers, 1));
    read_stage(settings, STAGE_TRAINERS, reader,
               (struct stage_words){FLAG_TRAINER_NUM, reader_text(reader, FLAG_TRAINER_NUM),
                                    FLAG_TRAINERS, reader_text(reader, FLAG_TRAINERS)},
               fallback.trainers);
    read_heters(settings, reader, fallback.heters);
    settings->is_legacy = reader_truth(reader, FLAG_LEGACY) || reader.words->has_legacy_flag ||
                          settings->stage_count > STAGE_FIRST_HETERS;
    settings->with_gloo =
        (uint32_t)reader_number(reader, FLAG_WITH_GLOO, 0, 2, !settings->is_legacy);
    /* Pods that do not meet cannot agree on a free port. */
    const bool is_listed = settings->stages[STAGE_SERVERS].listed.count > 0;
    settings->gloo_port = (uint16_t)reader_number(reader, FLAG_GLOO_PORT, 1, UINT16_MAX,
                                                  is_listed ? PADDLE_GLOO_PORT : 0);
}

void settings_read_shape(struct settings *settings, struct flag_reader reader,
                         const struct cluster *wished)
{
    enum { COLLECTIVE, PS, PS_HETER, RPC, UNSAID };
    static const char *const modes[] = {"collective", "ps", "ps-heter", "rpc", NULL};
    const char *asked = reader_text(reader, FLAG_RUN_MODE);
    if (asked && strcmp(asked, "ipu") == 0) {
        reader_refuse(reader, FLAG_RUN_MODE,
                      "ipu is not supported: psim launch does not run poprun");
        return;
    }
    int mode = reader_word(reader, FLAG_RUN_MODE, modes, UNSAID);
    for (enum launch_flag flag = FLAG_SERVER_NUM; flag <= FLAG_HETER_DEVICES; flag++)
        if (reader_text(reader, flag) && mode != PS_HETER) mode = PS;
    if (mode == UNSAID && !reader_text(reader, FLAG_NPROC) && !reader_text(reader, FLAG_IPS))
        mode = wished && wished->servers > 0 ? PS : COLLECTIVE;

    struct cluster fallback = wished ? *wished : (struct cluster){.trainers = 1};
    if (mode == PS_HETER) fallback.heters = MAX(fallback.heters, 1);
    settings->is_collective = mode == COLLECTIVE || mode == RPC || mode == UNSAID;
    settings->is_rpc = mode == RPC;
    settings->stage_count = STAGE_FIRST_HETERS;
    settings->devices = devices_find(reader);
    if (settings->is_collective)
        read_collective(settings, reader, wished);
    else
        read_ps(settings, reader, fallback);

    uint64_t total = 0;
    for (size_t i = 0; i < settings->stage_count; i++) total += settings->stages[i].count;
    if (total > CHILDREN_MAX)
        problems_error(reader.problems, (struct place){0}, "a node is limited to %d processes",
                       CHILDREN_MAX);
}
