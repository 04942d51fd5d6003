#include "tools/psim/launch/flags.h"

#include "sim/scenario/quantity.h"

#include <string.h>

#define AS_FLAG(identifier, name, value, twin, meaning) {name, value, meaning},
#define AS_TWIN(identifier, name, value, twin, meaning) twin,

const struct flag LAUNCH_FLAGS[] = {FOR_EACH_LAUNCH_FLAG(AS_FLAG){0}};
static const char *const TWINS[] = {FOR_EACH_LAUNCH_FLAG(AS_TWIN)};

static const struct spelling {
    const char *name;
    enum launch_flag flag;
    bool is_legacy;
} ALIASES[] = {
    {"--np", FLAG_NNODES},
    {"--id", FLAG_JOB_ID},
    {"--mode", FLAG_RUN_MODE},
    {"--log", FLAG_LOG_DIR},
    {"--gpus", FLAG_DEVICES},
    {"--xpus", FLAG_DEVICES},
    {"--npus", FLAG_DEVICES},
    {"--workers", FLAG_TRAINERS, true},
    {"--worker_num", FLAG_TRAINER_NUM, true},
    {"--http_port", FLAG_GLOO_PORT, true},
};

static const struct {
    const char *name;
    const char *twin;
    const char *feature;
} UNSUPPORTED[] = {
    {"--auto_tuner_json", NULL, "auto-tuner"},
    {"--auto_parallel_config", "PADDLE_AUTO_PARALLEL_CONFIG", "auto-parallel tuner"},
    {"--auto_cluster_config", NULL, "auto-parallel cluster detection"},
    {"--enable_auto_mapping", NULL, "auto-parallel rank mapping"},
    {"--cluster_topo_path", NULL, "auto-parallel rank mapping"},
    {"--rank_mapping_path", NULL, "auto-parallel rank mapping"},
    {"--elastic_server", NULL, "etcd master"},
    {"--coordinators", NULL, "federated learning"},
    {"--coordinator_num", NULL, "federated learning"},
};

static void refuse_feature(const char *name, const char *feature, struct problems *problems)
{
    problems_error(problems, (struct place){0}, "%s is not supported: psim launch has no %s", name,
                   feature);
}

/* As in Paddle, the beginning of one of its flags will do if no other begins so. */
static struct spelling find_spelling(struct nearest *nearest)
{
    const char *name = nearest->wrong;
    for (size_t i = 0; i < COUNT_OF(ALIASES); i++)
        if (strcmp(ALIASES[i].name, name) == 0) return ALIASES[i];
    struct spelling begun = {0};
    size_t begun_count = 0;
    for (enum launch_flag flag = 0; flag < LAUNCH_FLAG_COUNT; flag++) {
        const struct spelling spelling = {LAUNCH_FLAGS[flag].name, flag};
        if (strcmp(spelling.name, name) == 0) return spelling;
        nearest_offer(nearest, spelling.name);
        if (flag >= FLAG_PYTHON || strncmp(spelling.name, name, strlen(name)) != 0) continue;
        begun = spelling;
        begun_count++;
    }
    return begun_count == 1 ? begun : (struct spelling){0};
}

static void refuse_flag(const struct nearest *nearest, struct problems *problems)
{
    for (size_t i = 0; i < COUNT_OF(UNSUPPORTED); i++) {
        if (strcmp(UNSUPPORTED[i].name, nearest->wrong) != 0) continue;
        refuse_feature(nearest->wrong, UNSUPPORTED[i].feature, problems);
        return;
    }
    if (nearest->best)
        problems_error(problems, (struct place){0}, "launch has no option %s; did you mean %s?",
                       nearest->wrong, nearest->best);
    else
        problems_error(problems, (struct place){0},
                       "launch has no option %s; see `psim help launch`", nearest->wrong);
}

/* Returns how many words it has used; 0 after an error, as the rest can then not be told apart. */
static size_t read_flag(struct launch_words *read, char **words, struct problems *problems)
{
    const char *equals = strchr(words[0], '=');
    char *name = text_copy_part(words[0], strcspn(words[0], "="));
    struct nearest nearest = {.wrong = name};
    const struct spelling spelling = find_spelling(&nearest);
    const struct flag *shared = SCENARIO_FLAGS;
    while (shared->name && strcmp(shared->name, name) != 0) shared++;
    const struct flag *flag = spelling.name ? &LAUNCH_FLAGS[spelling.flag] : shared;
    const char *value = equals ? equals + 1 : flag->value ? words[1] : "";
    size_t used = 0;
    if (!flag->name)
        refuse_flag(&nearest, problems);
    else if (!value || (equals && !flag->value))
        problems_error(problems, (struct place){0}, "%s %s value", name,
                       flag->value ? "needs a" : "takes no");
    else
        used = flag->value && !equals ? 2 : 1;
    free(name);
    if (used == 0) return 0;
    if (spelling.name)
        read->flags[spelling.flag] = (struct given){value, spelling.name};
    else
        VECTOR_PUSH(read->scenario.options, (struct option_use){flag->name, value});
    read->has_legacy_flag |= spelling.is_legacy;
    return used;
}

static void read_twin(struct given *given, const char *twin, struct problems *problems)
{
    const char *value = twin ? getenv(twin) : NULL;
    if (!value || !value[0]) return;
    if (given->value && strcmp(given->value, value) != 0)
        problems_warning(problems, (struct place){0}, "%s=%s in the environment overrides %s %s",
                         twin, value, given->origin, given->value);
    *given = (struct given){value, twin};
}

struct launch_words launch_words_read(char **words, struct problems *problems)
{
    struct launch_words read = {.all = words};
    while (*words && (*words)[0] == '-' && strcmp(*words, "--") != 0) {
        const size_t used = read_flag(&read, words, problems);
        if (used == 0) return read;
        words += used;
    }
    read.program = words + (*words && strcmp(*words, "--") == 0);
    if (!read.program[0])
        problems_error(problems, (struct place){0},
                       "no program to start; usage: psim launch [OPTIONS] PROGRAM [ARGS...]");

    read_twin(&read.flags[FLAG_NNODES], "PADDLE_NP", problems);
    read_twin(&read.flags[FLAG_RANK], "PADDLE_TRAINER_ID", problems);
    for (size_t i = 0; i < LAUNCH_FLAG_COUNT; i++) read_twin(&read.flags[i], TWINS[i], problems);
    for (size_t i = 0; i < COUNT_OF(UNSUPPORTED); i++)
        if (UNSUPPORTED[i].twin && getenv(UNSUPPORTED[i].twin))
            refuse_feature(UNSUPPORTED[i].twin, UNSUPPORTED[i].feature, problems);
    return read;
}

const char *reader_text(struct flag_reader reader, enum launch_flag flag)
{
    const char *value = reader.words->flags[flag].value;
    return value && value[0] ? value : NULL;
}

void reader_refuse(struct flag_reader reader, enum launch_flag flag, const char *format, ...)
{
    struct text why = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&why, format, arguments);
    va_end(arguments);
    const char *origin = reader.words->flags[flag].origin;
    problems_error(reader.problems, (struct place){0}, "%s: %s",
                   origin ? origin : LAUNCH_FLAGS[flag].name, why.items);
    free(why.items);
}

int reader_parse(struct flag_reader reader, enum launch_flag flag, const char *text, int least,
                 int most)
{
    char *end = NULL;
    const long number = strtol(text, &end, 10);
    if (end > text && *end == '\0' && number >= least && number <= most) return (int)number;
    reader_refuse(reader, flag, "'%.40s' is not a whole number from %d to %d", text, least, most);
    return least;
}

int reader_number(struct flag_reader reader, enum launch_flag flag, int least, int most,
                  int fallback)
{
    const char *text = reader_text(reader, flag);
    return text ? reader_parse(reader, flag, text, least, most) : fallback;
}

int reader_word(struct flag_reader reader, enum launch_flag flag, const char *const *words,
                int fallback)
{
    const char *text = reader_text(reader, flag);
    struct text why = {0};
    int index = fallback;
    if (text && !parse_word(text, words, &index, &why))
        reader_refuse(reader, flag, "%s", why.items);
    free(why.items);
    return index;
}

bool reader_truth(struct flag_reader reader, enum launch_flag flag)
{
    static const char *const pairs[] = {"false", "true", "0", "1", "no", "yes", "off",
                                        "on",    "n",    "y", "f", "t",  NULL};
    return reader_word(reader, flag, pairs, 0) % 2 == 1;
}
