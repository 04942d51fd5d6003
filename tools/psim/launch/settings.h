/* settings.h: what the launcher was asked for, checked and with its defaults filled in. Paddle
 * calls one launcher with its children a pod; in a scenario each child is a node. */
#pragma once

#include "src/base/duration.h"
#include "src/ps/protocol/job.h"
#include "tools/psim/launch/address.h"
#include "tools/psim/launch/devices.h"

enum { PODS_MAX = 1024, CHILDREN_MAX = 1024, JOB_ID_MAX = 128 };

/* The stages of a job, numbered as Paddle does. Collective jobs have trainers only. */
enum { STAGE_SERVERS, STAGE_TRAINERS, STAGE_FIRST_HETERS, STAGES_MAX = 16 };

struct stage_settings {
    uint32_t count;        /* On this pod, unless they are listed. */
    struct strings listed; /* The endpoints on all pods. */
    const char *device;
};

struct settings {
    const char *job_id;
    const char *log_folder;
    bool is_quiet;
    bool wants_json;

    bool is_collective;
    bool is_rpc; /* A collective job with two more variables. */
    bool is_legacy;
    bool is_torchrun;
    uint32_t stage_count;
    struct stage_settings stages[STAGES_MAX];
    struct devices devices;
    uint32_t with_gloo;
    uint16_t gloo_port; /* 0 for a free one. */

    uint32_t pods;
    bool meets;                /* Whether the pods wait for each other. With lists they need not. */
    struct endpoint master;    /* Port 0 if there is none. */
    struct endpoint rank_zero; /* By torchrun's flags. Port 0 for a free one. */
    const char *host;          /* NULL unless it was given. */
    int rank;                  /* -1 for any. */
    bool sorts_by_address;
    int64_t rendezvous_limit_ns;
    int64_t silence_limit_ns;

    int64_t hang_after_ns;
    const char *record_path; /* These two may be NULL. */
    const char *twin_path;

    uint32_t restarts;
    bool stops_on_crash;
    int64_t grace_ns;
    int64_t signal_grace_ns;
    int64_t orphan_grace_ns; /* Once the launcher has been killed. */
};

/* `wished` is a scenario's [cluster], or NULL: the shape of a lone pod whose flags give none. */
struct settings settings_read(const struct launch_words *words, uint32_t ranks,
                              const struct cluster *wished, struct problems *problems);
void settings_free(struct settings *settings);

static inline bool settings_ask_to_watch(const struct settings *settings)
{
    return settings->hang_after_ns != NEVER || settings->record_path || settings->twin_path;
}

/* shape.c: the mode, the stages and the devices. */
void settings_read_shape(struct settings *settings, struct flag_reader reader,
                         const struct cluster *wished);
