/* flags.h: the launcher's command line and Paddle's environment twins, as text. */
#pragma once

#include "tools/psim/cli/command.h"
#include "tools/psim/launch/string_list.h"

/* X(identifier, flag, value, environment twin, meaning). Paddle's come first, and as in Paddle, a
 * beginning of one will do. As in torchrun, - may stand for _. */
#define FOR_EACH_LAUNCH_FLAG(X)                                                                    \
    X(MASTER, "--master", "IP:PORT", "PADDLE_MASTER", "where the launchers of several nodes meet") \
    X(NNODES, "--nnodes", "N", "PADDLE_NNODES", "the number of nodes (1); also --np")              \
    X(RANK, "--rank", "N", "PADDLE_RANK", "this node's place among them (any); also --node_rank")  \
    X(SORT_IP, "--sort_ip", "BOOL", "PADDLE_SORT_IP", "order the nodes by address (false)")        \
    X(HOST, "--host", "IP", "POD_IP", "this node's address (detected)")                            \
    X(RUN_MODE, "--run_mode", "MODE", "PADDLE_RUN_MODE",                                           \
      "collective, rpc, ps or ps-heter (by the flags)")                                            \
    X(JOB_ID, "--job_id", "NAME", "PADDLE_JOB_ID", "names the job and its logs (default)")         \
    X(LOG_DIR, "--log_dir", "FOLDER", "PADDLE_LOG_DIR", "where the logs go (log)")                 \
    X(LOG_LEVEL, "--log_level", "LEVEL", "PADDLE_LOG_LEVEL",                                       \
      "above INFO, events go to the log only")                                                     \
    X(LOG_OVERWRITE, "--log_overwrite", "BOOL", "PADDLE_LOG_OVERWRITE",                            \
      "no effect: every launch has new logs")                                                      \
    X(DEVICES, "--devices", "LIST", "PADDLE_DEVICES",                                              \
      "the devices to use (all visible); also --gpus")                                             \
    X(NPROC, "--nproc_per_node", "N", "PADDLE_NPROC_PER_NODE",                                     \
      "collective: processes here (one a device)")                                                 \
    X(IPS, "--ips", "LIST", "PADDLE_IPS",                                                          \
      "collective: every node's address, in place of --master")                                    \
    X(START_PORT, "--start_port", "PORT", "PADDLE_START_PORT",                                     \
      "with --ips: each node's first port (6070)")                                                 \
    X(SERVER_NUM, "--server_num", "N", "PADDLE_SERVER_NUM", "ps: servers on this node (1)")        \
    X(TRAINER_NUM, "--trainer_num", "N", "PADDLE_TRAINER_NUM",                                     \
      "ps: trainers on this node (1); also --worker_num")                                          \
    X(SERVERS, "--servers", "LIST", "PADDLE_SERVERS_ENDPOINTS", "ps: every server's IP:PORT")      \
    X(TRAINERS, "--trainers", "LIST", "PADDLE_TRAINERS_ENDPOINTS",                                 \
      "ps: every trainer's IP:PORT; also --workers")                                               \
    X(HETER_NUM, "--heter_worker_num", "N;N", NULL, "ps: heter workers on this node, by stage")    \
    X(HETERS, "--heter_workers", "LIST;LIST", NULL, "ps: every heter worker's IP:PORT, by stage")  \
    X(HETER_DEVICES, "--heter_devices", "KIND;KIND", NULL, "ps: cpu, gpu or xpu, by stage (cpu)")  \
    X(WITH_GLOO, "--with_gloo", "N", "PADDLE_WITH_GLOO",                                           \
      "ps: Gloo for nobody (0), trainers (1) or all (2)")                                          \
    X(GLOO_PORT, "--gloo_port", "PORT", "PADDLE_GLOO_PORT",                                        \
      "ps: where Gloo meets; also --http_port")                                                    \
    X(ELASTIC_LEVEL, "--elastic_level", "N", "PADDLE_ELASTIC_LEVEL",                               \
      "from 1, restart a failed job of one node (-1)")                                             \
    X(MAX_RESTART, "--max_restart", "N", "PADDLE_MAX_RESTART", "at most so often (3)")             \
    X(ELASTIC_TIMEOUT, "--elastic_timeout", "SECONDS", "PADDLE_ELASTIC_TIMEOUT",                   \
      "wait for nodes to come (300) or to answer (30)")                                            \
    X(LEGACY, "--legacy", "BOOL", NULL, "ps: the environment of Paddle's older launcher")          \
    X(GPU_LOG, "--enable_gpu_log", "BOOL", NULL, "no effect: no GPU log is kept")                  \
    X(PYTHON, "--python", "PROGRAM", NULL, "what runs a .py program or plugin (python3)")          \
    X(MODULE, "-m", NULL, NULL, "the program is a Python module")                                  \
    X(NO_PYTHON, "--no_python", NULL, NULL, "execute even a .py program directly")                 \
    X(STANDALONE, "--standalone", NULL, NULL, "torchrun: one node, on a free port")                \
    X(MASTER_ADDR, "--master_addr", "HOST", NULL, "torchrun: where rank 0 listens (127.0.0.1)")    \
    X(MASTER_PORT, "--master_port", "PORT", NULL,                                                  \
      "torchrun: its port; launchers meet at the next")                                            \
    X(RDZV_BACKEND, "--rdzv_backend", "KIND", NULL,                                                \
      "torchrun: c10d or static; --rdzv_endpoint is --master")                                     \
    X(MAX_RESTARTS, "--max_restarts", "N", NULL, "torchrun: restart a failed job of one node (0)") \
    X(GRACE, "--grace", "DURATION", NULL, "from SIGTERM to SIGKILL (3s; 30s after a signal)")      \
    X(SCENARIO, "--scenario", "FILE", NULL,                                                        \
      "apply its faults, network, late starts, time limit and [expect]")                           \
    X(ON_CRASH, "--on_crash", "wait|stop", NULL,                                                   \
      "after a crash fault, watch the others or stop them")                                        \
    X(HANG_AFTER, "--hang_after", "DURATION", NULL,                                                \
      "end and diagnose the job once a process has waited so long")                                \
    X(RECORD, "-o", "FILE.h5", NULL, "watch the job, and write its record")                        \
    X(SAVE, "--save", "FILE.ini", NULL, "watch the job, and write the scenario that is its twin")  \
    X(JSON, "--json", NULL, NULL, "print the summary as one JSON object, and nothing else")

#define AS_IDENTIFIER(identifier, ...) FLAG_##identifier,
enum launch_flag { FOR_EACH_LAUNCH_FLAG(AS_IDENTIFIER) LAUNCH_FLAG_COUNT };

extern const struct flag LAUNCH_FLAGS[];

struct given {
    const char *value;  /* NULL if there is none. */
    const char *origin; /* The spelling or variable that gave it. */
};

struct launch_words {
    struct strings all; /* With each flag's name in full. */
    struct given flags[LAUNCH_FLAG_COUNT];
    bool has_legacy_flag;       /* One that only Paddle's older launcher has. */
    bool has_torchrun_flag;     /* Spelt as only torchrun does. */
    char **program;             /* With its arguments. */
    struct invocation scenario; /* SCENARIO_FLAGS, as a workspace wants them. */
};

/* As in Paddle, a twin in the environment overrides its flag. */
struct launch_words launch_words_read(char **words, struct problems *problems);
void launch_words_free(struct launch_words *words);

/* The flag that a word of `all` gives, or LAUNCH_FLAG_COUNT. */
enum launch_flag launch_flag_of(const char *word);

/* Reads the values, and blames errors on where each came from. */
struct flag_reader {
    const struct launch_words *words;
    struct problems *problems;
};

/* NULL if the flag is absent or empty. */
const char *reader_text(struct flag_reader reader, enum launch_flag flag);
PRINTF_LIKE(3, 4)
void reader_refuse(struct flag_reader reader, enum launch_flag flag, const char *format, ...);
/* `text` is the flag's value or a part of it. `least` after an error. */
int reader_parse(struct flag_reader reader, enum launch_flag flag, const char *text, int least,
                 int most);
int reader_number(struct flag_reader reader, enum launch_flag flag, int least, int most,
                  int fallback);
/* The place among `words`, which end with NULL. */
int reader_word(struct flag_reader reader, enum launch_flag flag, const char *const *words,
                int fallback);
bool reader_truth(struct flag_reader reader, enum launch_flag flag);
