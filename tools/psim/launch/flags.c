#include "tools/psim/launch/flags.h"

#include "sim/scenario/quantity.h"

#include <string.h>

#define AS_FLAG(identifier, name, value, twin, meaning) \
    {name, value, meaning, FLAG_##identifier < FLAG_PYTHON},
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
    {"--selected_gpus", FLAG_DEVICES},
    {"--cluster_node_ips", FLAG_IPS},
    {"--node_ip", FLAG_HOST},
    {"--started_port", FLAG_START_PORT},
    {"--node_rank", FLAG_RANK},
    {"--rdzv_endpoint", FLAG_MASTER},
    {"--rdzv_id", FLAG_JOB_ID},
    {"--module", FLAG_MODULE},
    /* Beginnings that are enough for Paddle, which lacks psim's own flags. */
    {"--g", FLAG_GLOO_PORT},
    {"--i", FLAG_IPS},
    {"--j", FLAG_JOB_ID},
    {"--w", FLAG_WITH_GLOO},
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
    {"--use_paddlecloud", NULL, "PaddleCloud mode; it reads PADDLE_TRAINER_ENDPOINTS"},
    {"--backend", NULL, "choice of back end; set PADDLE_DISTRI_BACKEND"},
    {"--scale", NULL, "etcd master"},
    {"--force", NULL, "etcd master"},
    {"--rdzv_conf", NULL, "settings for the rendezvous but --elastic_timeout"},
    {"--redirects", NULL, "choice of logs; each process has one in --log_dir"},
    {"--tee", NULL, "choice of logs; each process has one in --log_dir"},
};

static void refuse_feature(const char *name, const char *feature, struct problems *problems)
{
    problems_error(problems, (struct place){0}, "%s is not supported: psim launch has no %s", name,
                   feature);
}

static bool refuse_unsupported(const char *name, struct problems *problems)
{
    for (size_t i = 0; i < COUNT_OF(UNSUPPORTED); i++) {
        if (strcmp(UNSUPPORTED[i].name, name) != 0) continue;
        refuse_feature(name, UNSUPPORTED[i].feature, problems);
        return true;
    }
    return false;
}

/* Its name is NULL for one of SCENARIO_FLAGS. */
static struct spelling find_spelling(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(ALIASES); i++)
        if (strcmp(ALIASES[i].name, name) == 0) return ALIASES[i];
    for (enum launch_flag flag = 0; flag < LAUNCH_FLAG_COUNT; flag++)
        if (strcmp(LAUNCH_FLAGS[flag].name, name) == 0) return (struct spelling){name, flag};
    return (struct spelling){0};
}

enum launch_flag launch_flag_of(const char *word)
{
    char *name = text_copy_part(word, strcspn(word, "="));
    const struct spelling spelling = find_spelling(name);
    free(name);
    return spelling.name ? spelling.flag : LAUNCH_FLAG_COUNT;
}

/* A beginning need only be unique among Paddle's flags, as it is for Paddle. NULL if it is not. */
static const struct flag *find_flag(const struct option_syntax *syntax, const char *name)
{
    const struct flag *begun = NULL;
    size_t count = 0;
    for (size_t i = 0; i < FLAG_TABLES_MAX; i++)
        for (const struct flag *flag = syntax->tables[i]; flag->name; flag++) {
            if (strcmp(flag->name, name) == 0) return flag;
            if (flag->may_be_shortened && strncmp(flag->name, name, strlen(name)) == 0)
                begun = flag, count++;
        }
    return count == 1 ? begun : NULL;
}

/* Fills in `all`. */
static void spell_out(struct launch_words *read, const struct option_syntax *syntax, char **words)
{
    while (*words && words[0][0] == '-' && strlen(*words) > 1 && strcmp(*words, "--") != 0) {
        const size_t length = strcspn(*words, "=");
        char *name = text_copy_part(*words, length);
        for (char *c = name + strspn(name, "-"); *c; c++)
            if (*c == '-') *c = '_', read->has_torchrun_flag = true;
        const struct flag *flag = find_flag(syntax, name);
        VECTOR_PUSH(read->all, text_format("%s%s", flag ? flag->name : name, *words + length));
        const bool value_follows = flag && flag->value && !words[0][length] && words[1];
        if (value_follows) VECTOR_PUSH(read->all, text_copy(words[1]));
        words += 1 + value_follows;
        free(name);
    }
    while (*words) VECTOR_PUSH(read->all, text_copy(*words++));
}

static void read_flags(struct launch_words *read, char **words, struct problems *problems)
{
    struct flag aliases[COUNT_OF(ALIASES) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(ALIASES); i++)
        aliases[i] = (struct flag){ALIASES[i].name, LAUNCH_FLAGS[ALIASES[i].flag].value};
    const struct option_syntax syntax = {
        "launch", {LAUNCH_FLAGS, aliases, SCENARIO_FLAGS}, refuse_unsupported};
    struct option_uses uses = {0};
    spell_out(read, &syntax, words);
    read->program = options_parse(&syntax, strings_terminated(&read->all), &uses, NULL, problems);
    for (size_t i = 0; i < uses.count; i++) {
        const struct spelling spelling = find_spelling(uses.items[i].name);
        if (spelling.name)
            read->flags[spelling.flag] = (struct given){uses.items[i].value, spelling.name};
        else
            VECTOR_PUSH(read->scenario.options, uses.items[i]);
        read->has_legacy_flag |= spelling.is_legacy;
    }
    free(uses.items);
    for (enum launch_flag flag = FLAG_STANDALONE; flag <= FLAG_MAX_RESTARTS; flag++)
        read->has_torchrun_flag |= read->flags[flag].value != NULL;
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
    struct launch_words read = {0};
    const size_t errors = problems->error_count;
    read_flags(&read, words, problems);
    if (problems->error_count > errors) return read;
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

void launch_words_free(struct launch_words *words)
{
    invocation_free(&words->scenario);
    strings_free(&words->all);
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
