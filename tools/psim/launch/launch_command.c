#include "sim/fields/json.h"
#include "sim/text/path.h"
#include "tools/psim/launch/analysis.h"
#include "tools/psim/launch/launch_result.h"
#include "tools/psim/launch/program.h"
#include "tools/psim/launch/rendezvous.h"
#include "tools/psim/launch/scenario_fit.h"

#include <event2/util.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

static void name_pod(struct launch *launch)
{
    uint64_t bits = 0;
    evutil_secure_rng_get_bytes(&bits, sizeof bits);
    for (size_t i = 0; i + 1 < sizeof launch->name; i++, bits /= 26)
        launch->name[i] = (char)('a' + bits % 26);
}

/* A job that stays on one machine stays on its loopback interface. */
static char *find_own_host(const struct launch *launch, const struct sockaddr_in *master)
{
    const struct settings *settings = &launch->settings;
    char machine[256] = {0};
    gethostname(machine, sizeof machine - 1);
    const bool is_one_machine = ranks_agree(launch->ranks, XXH3_64bits(machine, strlen(machine))) &&
                                (launch->ranks.count > 1 || !settings->meets);
    if (settings->host) return text_copy(settings->host);
    return is_one_machine ? text_copy(LOOPBACK) : host_outward(master->sin_port ? master : NULL);
}

static void resolve_master(const struct endpoint *master, struct sockaddr_in *address,
                           struct problems *problems)
{
    if (!endpoint_resolve(master, address))
        problems_error(problems, (struct place){0}, "--master: no IPv4 address is known for '%s'",
                       master->host);
    else if (address->sin_addr.s_addr == INADDR_ANY)
        problems_error(problems, (struct place){0},
                       "--master: give an address at which the other nodes reach one node, not %s",
                       master->host);
}

/* How many words a flag takes up that is about this node alone; 0 for any other word. */
static size_t count_own_words(const char *word)
{
    const enum launch_flag flag = launch_flag_of(word);
    if (flag != FLAG_RANK && flag != FLAG_HOST) return 0;
    return strchr(word, '=') ? 1 : 2;
}

/* Without --master, this launcher is the master, and the user starts the others. */
static void invite(struct settings *settings, const char *host, const struct launch_words *words,
                   struct problems *problems)
{
    struct ports ports = {0};
    snprintf(settings->master.host, sizeof settings->master.host, "%s", host);
    settings->master.port = ports_take(&ports, host, problems);
    ports_release(&ports);
    struct text line = {0};
    text_add(&line, "psim launch --master %s:%u", host, settings->master.port);
    for (char **each = words->all.items; *each; each++) {
        const size_t own = each < words->program ? count_own_words(*each) : 0;
        if (own > 0) {
            each += own - 1;
            continue;
        }
        char *word = path_shell_quote(*each);
        text_add(&line, " %s", word);
        free(word);
    }
    if (problems->error_count == 0)
        fprintf(stderr, "On each of the other nodes, run:\n  %s\n", line.items);
    free(line.items);
}

/* Opens the board, and returns this pod's offer. */
static json_t *prepare_meeting(struct launch *launch, const struct launch_words *words,
                               struct ports *ports, struct problems *problems)
{
    struct settings *settings = &launch->settings;
    const bool uses_store = settings->meets && launch->ranks.count == 1;
    struct sockaddr_in master = {0};
    if (uses_store && settings->master.port > 0)
        resolve_master(&settings->master, &master, problems);
    char *host = find_own_host(launch, &master);
    if (uses_store && settings->master.port == 0) {
        invite(settings, host, words, problems);
        resolve_master(&settings->master, &master, problems);
    }
    if (problems->error_count == 0)
        launch->board = uses_store
                            ? http_board_open(launch->loop, settings, &master, true, problems)
                            : mpi_board_open(launch->ranks);
    json_t *offer = offer_create(settings, launch->name, host, ports, problems);
    free(host);
    return offer;
}

/* Pods that only share lists need no meeting, but a failure on one must still reach the others. All
 * derive one port from the lists, above those that Linux hands out. */
static void open_board_of_lists(struct launch *launch, struct problems *problems)
{
    enum { FIRST_PORT = 61000, PORTS = 4500 };
    struct settings *settings = &launch->settings;
    struct roster *roster = &launch->roster;
    if (settings->master.port == 0) {
        uint64_t hash = 0;
        for (size_t i = 0; i < roster->members.count; i++) {
            const struct endpoint *endpoint = &roster->members.items[i].endpoint;
            hash =
                XXH3_64bits_withSeed(endpoint->host, strlen(endpoint->host), hash + endpoint->port);
        }
        settings->master = roster->members.items[0].endpoint;
        settings->master.port = (uint16_t)(FIRST_PORT + hash % PORTS);
    }
    settings->pods = roster->pods;
    struct sockaddr_in address;
    if (!endpoint_resolve(&settings->master, &address) ||
        (roster->pod == 0 && endpoint_is_taken(&settings->master))) {
        problems_warning(
            problems, (struct place){0},
            "the launchers cannot talk at %s:%u, so a failure on another node will not "
            "stop this one",
            settings->master.host, settings->master.port);
        roster->is_all_psim = false;
        return;
    }
    launch->board->close(launch->board);
    launch->board = http_board_open(launch->loop, settings, &address, roster->pod == 0, problems);
    if (launch->board) launch->board->has_met = true;
    journal_tell(&launch->journal, 0, "the nodes tell each other of failures at %s:%u",
                 settings->master.host, settings->master.port);
}

/* Like ranks_report, and keeps the problems in the log too. */
static int report(struct launch *launch, struct problems *problems)
{
    char *text = problems_format(problems);
    journal_keep(&launch->journal, "%s", text);
    free(text);
    return (int)ranks_report(launch->ranks, problems);
}

/* Fills in the roster. Returns the status to exit with, or 0 to go on. */
static int meet(struct launch *launch, const struct launch_words *words)
{
    const struct settings *settings = &launch->settings;
    struct problems problems = {0};
    struct ports ports = {0};
    name_pod(launch);
    launch->journal = journal_open(settings->log_folder, settings->job_id, launch->name, &problems);
    launch->journal.is_shown = !settings->is_quiet && launch->ranks.rank == 0;
    json_t *offer = prepare_meeting(launch, words, &ports, &problems);
    int status = report(launch, &problems);
    if (status == EXIT_PASSED) {
        if (settings->meets && launch->ranks.count == 1)
            journal_tell(&launch->journal, 0, "waiting for %u nodes at %s:%u", settings->pods,
                         settings->master.host, settings->master.port);
        const struct meeting meeting =
            rendezvous_hold(launch->loop, launch->board, settings, launch->ranks, offer, &problems);
        if (meeting.offers)
            launch->roster = roster_create(settings, meeting.offers, meeting.pod, &problems);
        if (problems.error_count == 0 && !settings->meets && launch->roster.pods > 1)
            open_board_of_lists(launch, &problems);
        status = report(launch, &problems);
        if (status == EXIT_PASSED && !meeting.offers)
            status = status_of_signal(launch->loop->signal);
        json_decref(meeting.offers);
    }
    json_decref(offer);
    ports_release(&ports);
    return status;
}

/* The first pod alone writes them, since all may share a file system. */
static enum exit_status write_outputs(struct launch *launch, struct workspace *workspace,
                                      struct analysis *analysis, const struct result *result)
{
    struct problems problems = {0};
    analysis_record(analysis, result, &problems);
    if (launch->settings.twin_path && launch->roster.pod == 0)
        twin_save(analysis_twin(analysis), launch, workspace, &problems);
    return ranks_report(RANKS_ALONE, &problems);
}

static int conclude(struct launch *launch, struct workspace *workspace,
                    const struct launch_end *launch_end)
{
    struct launch_result *result = launch_result_create(launch, launch_end);
    char *words = launch_result_explain(result);
    int status = launch_result_exit_status(result);
    journal_keep(&launch->journal, "%s", words);
    if (launch->ranks.rank == 0 && (status != EXIT_PASSED || !launch->settings.is_quiet))
        fputs(words, stderr);
    if (launch->ranks.rank == 0 && launch->settings.wants_json)
        json_put_line(launch_result_to_json(result));
    if (launch_end->analysis) {
        const enum exit_status written =
            write_outputs(launch, workspace, launch_end->analysis, &result->run);
        if (status == EXIT_PASSED) status = (int)written;
    }
    free(words);
    launch_result_destroy(result);
    return status;
}

/* The job's shape is known only now, so only now can the scenario be checked in full. */
static int run_job(struct launch *launch, struct workspace *workspace,
                   const struct document *document)
{
    struct problems problems = {0};
    if (document) launch->scenario = scenario_fit_bind(workspace, document, launch, &problems);
    if (launch->scenario && launch->scenario->racks.uplinks)
        problems_warning(
            &problems, scenario_place(launch->scenario, "network", "racks"),
            "a real job's racks have no uplinks to share: only each node's own link is limited");
    const char *scenario_path = document ? document->path : NULL;
    if (launch->settings.twin_path && launch->roster.pod == 0)
        twin_check_path(launch->settings.twin_path, scenario_path, &problems);
    if (problems.error_count == 0) {
        char *warnings = problems_format(&problems);
        if (launch->ranks.rank == 0) fputs(warnings, stderr);
        free(warnings);
        problems_free(&problems);
        journal_tell(&launch->journal, 0, "node %u of %u; logs in %s.*", launch->roster.pod,
                     launch->roster.pods, launch->journal.stem);
        const struct devices *devices = &launch->settings.devices;
        if (devices->were_counted && devices->labels.count > 0)
            journal_tell(&launch->journal, 0, "found %zu %s%s", devices->labels.count,
                         devices->kind, plural(devices->labels.count));
    }
    const struct launch_end launch_end = supervise(launch, &problems);
    int status = report(launch, &problems);
    if (status == EXIT_PASSED) status = conclude(launch, workspace, &launch_end);
    analysis_destroy(launch_end.analysis);
    json_decref(launch_end.notes);
    json_decref(launch_end.cause);
    return status;
}

static void launch_free(struct launch *launch)
{
    if (launch->board) launch->board->close(launch->board);
    loop_destroy(launch->loop);
    scenario_destroy(launch->scenario);
    roster_free(&launch->roster);
    journal_close(&launch->journal);
    strings_free(&launch->command);
    settings_free(&launch->settings);
}

/* mpirun pins a rank to one core or socket by default, which a whole node's children would inherit.
 */
static void unpin(void)
{
    cpu_set_t cores;
    if (getenv("OMPI_COMM_WORLD_SIZE") && !getenv("OMPI_MCA_hwloc_base_binding_policy") &&
        sched_getaffinity(getppid(), sizeof cores, &cores) == 0)
        sched_setaffinity(0, sizeof cores, &cores);
}

static int run(const struct invocation *invocation)
{
    unpin();
    struct problems problems = {0};
    struct launch launch = {.ranks = invocation->ranks, .loop = loop_create()};
    struct launch_words words = launch_words_read(invocation->words, &problems);
    const struct flag_reader reader = {&words, &problems};
    struct workspace workspace = workspace_open(&words.scenario, &problems);
    struct document *document = NULL;
    if (problems.error_count == 0) {
        const char *path = reader_text(reader, FLAG_SCENARIO);
        if (path) document = workspace_read(&workspace, path, &problems);
        struct cluster wished;
        launch.settings =
            settings_read(&words, launch.ranks.count,
                          scenario_fit_wish(document, &wished) ? &wished : NULL, &problems);
        const enum program_kind kind = words.flags[FLAG_MODULE].value      ? PROGRAM_MODULE
                                       : words.flags[FLAG_NO_PYTHON].value ? PROGRAM_EXECUTABLE
                                                                           : PROGRAM_BY_NAME;
        launch.command =
            program_command(words.program, kind, reader_text(reader, FLAG_PYTHON), &problems);
    }
    int status = report(&launch, &problems);
    if (status == EXIT_PASSED) status = meet(&launch, &words);
    if (status == EXIT_PASSED) status = run_job(&launch, &workspace, document);
    launch_free(&launch);
    document_destroy(document);
    workspace_close(&workspace);
    launch_words_free(&words);
    return status;
}

const struct command launch_command = {
    .name = "launch",
    .operands = "PROGRAM [ARGS...]",
    .summary =
        "Start a real job as Paddle's launcher or torchrun does, watch it, and put faults into it.",
    .details =
        "A .py program runs under Python; any other is executed directly. Paddle's environment\n"
        "twins, such as PADDLE_NNODES, override their flags. Under mpirun each rank is a node.\n"
        "The exit status is that of the first process to fail, or with a scenario that states\n"
        "expectations, 0 if all held and 1 if not.",
    .flags = LAUNCH_FLAGS,
    .reads_scenarios = true,
    .reads_own_words = true,
    .run = run,
};
