#include "tools/psim/launch/peers.h"

#include "sim/fields/json.h"

#include <time.h>

json_t *cause_create(const char *outcome, int status, const char *node, char *reason, char *tail)
{
    /* The pods began at different moments, so only the time of day can order their causes. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return json_pack("{ss si ss? so so sI}", "outcome", outcome, "status", status, "node", node,
                     "reason", json_owned_text(reason), "tail",
                     tail ? json_owned_text(tail) : json_null(), "at",
                     (json_int_t)now.tv_sec * SECOND + now.tv_nsec);
}

struct peers peers_create(struct launch *launch)
{
    const uint32_t count = launch->roster.is_all_psim ? launch->roster.pods : 1;
    return (struct peers){.launch = launch,
                          .count = count,
                          .own = count > 1 ? launch->roster.pod : 0,
                          .is_on_board = count > 1 && launch->settings.meets,
                          .list = NEW_ARRAY(struct pod_peer, count)};
}

void peers_free(struct peers *peers)
{
    for (uint32_t i = 0; i < peers->count; i++) json_decref(peers->list[i].note);
    free(peers->list);
}

static struct label key_of(uint32_t pod)
{
    struct label key;
    snprintf(key.text, sizeof key.text, "%u", pod);
    return key;
}

static void hear(struct pod_peer *peer, json_t *note, int64_t now_ns)
{
    if (!json_is_object(note) || json_equal(note, peer->note)) return;
    json_decref(peer->note);
    *peer = (struct pod_peer){json_incref(note), now_ns};
}

static bool says(const struct pod_peer *peer, const char *field, bool value)
{
    return peer->note && json_is_true(json_object_get(peer->note, field)) == value;
}

static bool is_silent(const struct peers *peers, uint32_t pod, int64_t now_ns)
{
    return now_ns - peers->list[pod].heard_ns >= peers->launch->settings.silence_limit_ns;
}

static bool is_stranger(const struct peers *peers, uint32_t pod)
{
    return !peers->launch->settings.meets && !peers->list[pod].note && pod != peers->own;
}

/* The first pod of a list takes the board with it, and does not wait for a pod it has not heard. */
static void go_on_alone_if_left(struct peers *peers, int64_t now_ns)
{
    if (peers->launch->settings.meets || !says(&peers->list[0], "ended", true) ||
        !is_silent(peers, peers->own, now_ns))
        return;
    peers->is_on_board = false;
    for (uint32_t i = 0; i < peers->count; i++) {
        if (says(&peers->list[i], "ended", true)) continue;
        json_decref(peers->list[i].note);
        peers->list[i].note = NULL;
    }
}

void peers_exchange(struct peers *peers, json_t *note, int64_t now_ns)
{
    struct board *board = peers->launch->board;
    json_put(note, "beat", json_count(peers->beat++));
    json_t *notes =
        peers->count > 1 ? board->exchange(board, "state", key_of(peers->own).text, note) : NULL;
    for (uint32_t i = 0; notes && i < peers->count; i++)
        hear(&peers->list[i], json_object_get(notes, key_of(i).text), now_ns);
    peers->is_on_board |= notes != NULL;
    go_on_alone_if_left(peers, now_ns);
    if (!peers->is_on_board) hear(&peers->list[peers->own], note, now_ns);
    json_decref(notes);
    json_decref(note);
}

bool peers_have_heard(const struct peers *peers, uint32_t pod)
{
    return pod == peers->launch->roster.pod || (peers->count > 1 && peers->list[pod].note);
}

bool peers_any(const struct peers *peers, const char *field, bool value)
{
    for (uint32_t i = 0; i < peers->count; i++)
        if (says(&peers->list[i], field, value)) return true;
    return false;
}

bool peers_all(const struct peers *peers, const char *field, bool value)
{
    for (uint32_t i = 0; i < peers->count; i++)
        if (!says(&peers->list[i], field, value) && !is_stranger(peers, i)) return false;
    return true;
}

json_t *peers_first_cause(const struct peers *peers)
{
    json_t *first = NULL;
    for (uint32_t i = 0; i < peers->count; i++) {
        json_t *cause = json_object_get(peers->list[i].note, "cause");
        if (json_is_object(cause) &&
            (!first || json_number_at(cause, "at") < json_number_at(first, "at")))
            first = cause;
    }
    return first;
}

bool peers_have_lost(const struct peers *peers, uint32_t pod, int64_t now_ns)
{
    return peers->is_on_board && !is_stranger(peers, pod) && is_silent(peers, pod, now_ns) &&
           !says(&peers->list[pod], "ended", true);
}

uint32_t peers_count_lost(const struct peers *peers, int64_t now_ns)
{
    uint32_t count = 0;
    for (uint32_t pod = 0; pod < peers->count; pod++)
        count += peers_have_lost(peers, pod, now_ns) || is_stranger(peers, pod);
    return count;
}

json_t *peers_find_silence(const struct peers *peers, int64_t now_ns)
{
    const struct settings *settings = &peers->launch->settings;
    const struct label limit = label_duration(settings->silence_limit_ns);
    for (uint32_t pod = 0; pod < peers->count; pod++) {
        if (!peers_have_lost(peers, pod, now_ns)) continue;
        /* A pod that does not even see its own notes has lost the store. */
        char *reason =
            is_silent(peers, peers->launch->roster.pod, now_ns + settings->silence_limit_ns / 2)
                ? text_format("the master at %s:%u has not answered for %s", settings->master.host,
                              settings->master.port, limit.text)
                : text_format("the launcher of node %u has been silent for %s", pod, limit.text);
        return cause_create("aborted", EXIT_ENVIRONMENT, NULL, reason, NULL);
    }
    return NULL;
}

bool peers_are_over(const struct peers *peers, int64_t now_ns)
{
    /* News of an early failure is kept for pods that may still be on their way. */
    const bool awaits_strangers = peers_first_cause(peers) && peers->launch->loop->signal == 0 &&
                                  now_ns < peers->launch->settings.silence_limit_ns;
    for (uint32_t pod = 0; pod < peers->count; pod++) {
        const bool is_over = is_stranger(peers, pod) ? !awaits_strangers
                                                     : says(&peers->list[pod], "ended", true) ||
                                                           peers_have_lost(peers, pod, now_ns);
        if (!is_over) return false;
    }
    return true;
}
