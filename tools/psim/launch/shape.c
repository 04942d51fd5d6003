/* Which processes the flags ask for. */
#include "sim/scenario/quantity.h"
#include "tools/psim/launch/settings.h"

#include <string.h>

enum { PADDLE_START_PORT = 6070, PADDLE_WORKER_PORT = 6170, PADDLE_GLOO_PORT = 6767 };

/* Returns the visible devices, or NULL if nothing limits them. */
static const char *find_visible_devices(struct devices *devices, struct flag_reader reader)
{
    static const char *const variables[][2] = {{"XPULINK_VISIBLE_DEVICES", "xpu"},
                                               {"XPU_VISIBLE_DEVICES", "xpu"},
                                               {"CUDA_VISIBLE_DEVICES", "gpu"}};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *visible = getenv(variables[i][0]);
        if (!visible || strcmp(visible, "all") == 0) continue;
        devices->kind = variables[i][1];
        return strcmp(visible, "-1") == 0 ? "" : visible;
    }
    const char *origin = reader.words->flags[FLAG_DEVICES].origin;
    devices->kind = !origin                 ? "cpu"
                    : strstr(origin, "xpu") ? "xpu"
                    : strstr(origin, "npu") ? "npu"
                                            : "gpu";
    return NULL;
}

static void read_devices(struct devices *devices, struct flag_reader reader)
{
    const char *limit = find_visible_devices(devices, reader);
    const char *chosen = reader_text(reader, FLAG_DEVICES);
    struct strings visible = strings_split(limit, ',');
    devices->labels = strings_split(chosen ? chosen : limit, ',');
    for (size_t i = 0; i < devices->labels.count; i++) {
        const char *label = devices->labels.items[i];
        const size_t place =
            limit ? strings_find(&visible, label)
                  : (size_t)reader_parse(reader, FLAG_DEVICES, label, 0, CHILDREN_MAX);
        if (limit && place == visible.count)
            reader_refuse(reader, FLAG_DEVICES,
                          "'%.40s' is not among the visible devices, '%.200s'", label, limit);
        VECTOR_PUSH(devices->selected, text_format("%zu", chosen ? place : i));
    }
    strings_free(&visible);
}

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

static void read_collective(struct settings *settings, struct flag_reader reader, uint32_t fallback)
{
    const size_t devices = settings->devices.labels.count;
    const int count = reader_number(reader, FLAG_NPROC, 1, CHILDREN_MAX,
                                    (int)(devices > 0 ? MIN(devices, CHILDREN_MAX) : fallback));
    if (devices > 0 && (size_t)count > devices)
        reader_refuse(reader, FLAG_NPROC, "%d processes are more than the %zu device%s", count,
                      devices, plural(devices));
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
    enum { COLLECTIVE, PS, PS_HETER, UNSAID };
    static const char *const modes[] = {"collective", "ps", "ps-heter", NULL};
    int mode = reader_word(reader, FLAG_RUN_MODE, modes, UNSAID);
    for (enum launch_flag flag = FLAG_SERVER_NUM; flag <= FLAG_HETER_DEVICES; flag++)
        if (reader_text(reader, flag) && mode != PS_HETER) mode = PS;
    if (mode == UNSAID && !reader_text(reader, FLAG_NPROC) && !reader_text(reader, FLAG_IPS))
        mode = wished && wished->servers > 0 ? PS : COLLECTIVE;

    struct cluster fallback = wished ? *wished : (struct cluster){.trainers = 1};
    if (mode == PS_HETER) fallback.heters = MAX(fallback.heters, 1);
    settings->is_collective = mode == COLLECTIVE || mode == UNSAID;
    settings->stage_count = STAGE_FIRST_HETERS;
    read_devices(&settings->devices, reader);
    if (settings->is_collective)
        read_collective(settings, reader, fallback.trainers);
    else
        read_ps(settings, reader, fallback);

    uint64_t total = 0;
    for (size_t i = 0; i < settings->stage_count; i++) total += settings->stages[i].count;
    if (total > CHILDREN_MAX)
        problems_error(reader.problems, (struct place){0}, "a node is limited to %d processes",
                       CHILDREN_MAX);
}
