#include "tools/psim/launch/sightings.h"

#include "sim/fields/json.h"
#include "src/base/fifo.h"

#include <string.h>

enum { NOTE_BYTES = 200 << 10 };

/* A pod that has not been heard by now is not waited for, or the others' would pile up. */
static const int64_t STRANGER_LIMIT_NS = 600 * SECOND;

struct pod_stream {
    struct fifo ready; /* In the order of time. */
    uint64_t count;    /* Of all that have entered it. */
    int64_t until_ns;  /* Nothing that is earlier will follow. */
    bool is_sealed;
    bool is_given_up;
};

struct sightings {
    const struct launch *launch;
    VECTOR(struct observation) recent; /* This pod's, by time, while they may still be overtaken. */
    struct pod_stream *pods;
    int64_t origin_of_day_ns; /* The pods' clocks have only the time of day in common. */
    int64_t latest_ns;        /* Of the merged stream. */
    json_t *unheard;          /* This pod's as text, from the first that some pod lacks. */
};

static struct pod_stream *own_stream(const struct sightings *sightings)
{
    return &sightings->pods[sightings->launch->roster.pod];
}

struct sightings *sightings_create(const struct launch *launch)
{
    struct timespec day;
    clock_gettime(CLOCK_REALTIME, &day);
    struct sightings *sightings = NEW(struct sightings);
    sightings->launch = launch;
    sightings->pods = NEW_ARRAY(struct pod_stream, launch->roster.pods);
    for (uint32_t pod = 0; pod < launch->roster.pods; pod++)
        sightings->pods[pod].ready = fifo_make(sizeof(struct observation), SIZE_MAX);
    sightings->origin_of_day_ns = day.tv_sec * SECOND + day.tv_nsec - launch_now_ns(launch);
    sightings->unheard = json_array();
    return sightings;
}

void sightings_destroy(struct sightings *sightings)
{
    if (!sightings) return;
    for (size_t i = 0; i < sightings->recent.count; i++)
        observation_release(&sightings->recent.items[i]);
    for (struct observation left; sightings_next(sightings, true, &left);)
        observation_release(&left);
    for (uint32_t pod = 0; pod < sightings->launch->roster.pods; pod++)
        fifo_free(&sightings->pods[pod].ready);
    json_decref(sightings->unheard);
    free(sightings->recent.items);
    free(sightings->pods);
    free(sightings);
}

void sightings_add(struct sightings *sightings, struct observation observation)
{
    if (!sightings || own_stream(sightings)->is_sealed) {
        observation_release(&observation);
        return;
    }
    observation.time_ns = MAX(observation.time_ns, own_stream(sightings)->until_ns);
    VECTOR_PUSH(sightings->recent, observation);
    struct observation *recent = sightings->recent.items;
    size_t at = sightings->recent.count - 1;
    for (; at > 0 && recent[at - 1].time_ns > observation.time_ns; at--)
        recent[at] = recent[at - 1];
    recent[at] = observation;
}

/* ---- As text: the struct's bytes, and then the payload's, two letters to a byte ---- */

static void spell(char *letters, const void *bytes, size_t size)
{
    for (size_t i = 0; i < 2 * size; i++)
        letters[i] = (char)('a' + (((const uint8_t *)bytes)[i / 2] >> (i % 2 * 4) & 15));
}

static json_t *encode(const struct observation *observation)
{
    const size_t more =
        observation_has_payload(observation) ? payload_bytes(&observation->payload->shape) : 0;
    const size_t length = 2 * (sizeof *observation + more);
    char *letters = NEW_UNSET(char, length);
    spell(letters, observation, sizeof *observation);
    if (more > 0) spell(letters + 2 * sizeof *observation, observation->payload, more);
    json_t *text = json_stringn_nocheck(letters, length);
    free(letters);
    return text;
}

static bool fits_job(const struct launch *launch, const struct observation *observation)
{
    const size_t nodes = launch->roster.members.count;
    return observation->kind < OBS_KINDS && observation->node < nodes &&
           (observation->peer < nodes || observation->peer == NO_NODE) &&
           observation->fault <= (launch->scenario ? launch->scenario->faults.count : 0);
}

static bool decode(const struct launch *launch, const json_t *text, struct observation *observation)
{
    const size_t size = json_string_length(text) / 2;
    if (size < sizeof *observation) return false;
    uint8_t *bytes = NEW_ARRAY(uint8_t, size);
    for (size_t i = 0; i < 2 * size; i++)
        bytes[i / 2] |= (uint8_t)(((json_string_value(text)[i] - 'a') & 15) << (i % 2 * 4));
    memcpy(observation, bytes, sizeof *observation);
    bool is_sound = fits_job(launch, observation);
    if (is_sound && observation_has_payload(observation)) {
        observation->payload =
            payload_decode(bytes + sizeof *observation, size - sizeof *observation);
        is_sound = observation->payload != NULL;
    }
    free(bytes);
    return is_sound;
}

/* ---- Between pods ---- */

static void settle(struct sightings *sightings, int64_t until_ns)
{
    struct pod_stream *own = own_stream(sightings);
    size_t count = 0;
    for (; count < sightings->recent.count && sightings->recent.items[count].time_ns <= until_ns;
         count++) {
        const struct observation *observation = &sightings->recent.items[count];
        fifo_push(&own->ready, observation);
        if (sightings->launch->roster.pods > 1)
            json_array_append_new(sightings->unheard, encode(observation));
    }
    own->count += count;
    own->until_ns = MAX(own->until_ns, until_ns);
    if (count == 0) return;
    sightings->recent.count -= count;
    memmove(sightings->recent.items, sightings->recent.items + count,
            sightings->recent.count * sizeof(struct observation));
}

void sightings_seal(struct sightings *sightings, int64_t now_ns)
{
    settle(sightings, now_ns);
    own_stream(sightings)->is_sealed = true;
}

static json_int_t integer_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void hear(struct sightings *sightings, struct pod_stream *stream, const json_t *part)
{
    const json_t *items = json_object_get(part, "items");
    const uint64_t first = (uint64_t)integer_in(part, "first");
    const int64_t shift_ns = integer_in(part, "origin") - sightings->origin_of_day_ns;
    if (!part || first > stream->count || stream->is_given_up) return;
    for (; stream->count < first + json_array_size(items); stream->count++) {
        struct observation observation;
        if (!decode(sightings->launch, json_array_get(items, stream->count - first), &observation))
            continue;
        observation.time_ns += shift_ns;
        if (observation_is(&observation,
                           OBS_BIT(OBS_CRASHED) | OBS_BIT(OBS_PAUSED) | OBS_BIT(OBS_DELAYED)) &&
            observation.until_ns != NEVER)
            observation.until_ns += shift_ns;
        fifo_push(&stream->ready, &observation);
    }
    if (!json_object_get(part, "until")) return;
    stream->until_ns = MAX(stream->until_ns, integer_in(part, "until") + shift_ns);
    stream->is_sealed |= json_is_true(json_object_get(part, "sealed"));
}

static uint64_t least_heard(const struct sightings *sightings, const struct peers *peers,
                            int64_t now_ns, bool counts_strangers)
{
    uint64_t least = own_stream(sightings)->count;
    for (uint32_t pod = 0; pod < peers->count; pod++) {
        const json_t *part = json_object_get(peers->list[pod].note, "sightings");
        if (pod == peers->own || sightings->pods[pod].is_given_up ||
            peers_have_lost(peers, pod, now_ns) || (!part && !counts_strangers))
            continue;
        const json_t *heard = json_array_get(json_object_get(part, "heard"), peers->own);
        least = MIN(least, (uint64_t)json_integer_value(heard));
    }
    return least;
}

bool sightings_are_delivered(const struct sightings *sightings, const struct peers *peers,
                             int64_t now_ns)
{
    return least_heard(sightings, peers, now_ns, false) == own_stream(sightings)->count;
}

static json_t *write_part(const struct sightings *sightings)
{
    const struct pod_stream *own = own_stream(sightings);
    const size_t unheard = json_array_size(sightings->unheard);
    json_t *items = json_array();
    for (size_t i = 0, bytes = 0; i < unheard && bytes < NOTE_BYTES; i++) {
        json_array_append(items, json_array_get(sightings->unheard, i));
        bytes += json_string_length(json_array_get(items, i));
    }
    json_t *heard = json_array();
    for (uint32_t pod = 0; pod < sightings->launch->roster.pods; pod++)
        json_array_append_new(heard, json_count(sightings->pods[pod].count));
    json_t *part =
        json_pack("{sI so so so}", "origin", (json_int_t)sightings->origin_of_day_ns, "first",
                  json_count(own->count - unheard), "items", items, "heard", heard);
    if (json_array_size(items) < unheard) return part;
    json_put(part, "until", json_integer(own->until_ns));
    json_put(part, "sealed", json_boolean(own->is_sealed));
    return part;
}

json_t *sightings_exchange(struct sightings *sightings, const struct peers *peers, int64_t now_ns)
{
    const struct pod_stream *own = own_stream(sightings);
    if (!own->is_sealed) settle(sightings, now_ns - SIGHTINGS_SLACK_NS);
    for (uint32_t pod = 0; pod < sightings->launch->roster.pods; pod++) {
        if (&sightings->pods[pod] == own) continue;
        const json_t *note = peers->count > 1 ? peers->list[pod].note : NULL;
        const json_t *part = json_object_get(note, "sightings");
        hear(sightings, &sightings->pods[pod], part);
        /* With a note but no part, it is not watching. */
        sightings->pods[pod].is_given_up |=
            !part && (note || peers->count == 1 || now_ns > STRANGER_LIMIT_NS);
    }
    const uint64_t keep = own->count - least_heard(sightings, peers, now_ns, true);
    const size_t unheard = json_array_size(sightings->unheard);
    if (keep < unheard) {
        json_t *kept = json_array();
        for (size_t i = unheard - keep; i < unheard; i++)
            json_array_append(kept, json_array_get(sightings->unheard, i));
        json_decref(sightings->unheard);
        sightings->unheard = kept;
    }
    return write_part(sightings);
}

/* ---- The merged stream ---- */

bool sightings_next(struct sightings *sightings, bool is_over, struct observation *observation)
{
    struct fifo *earliest = NULL;
    int64_t earliest_ns = NEVER;
    int64_t safe_ns = NEVER;
    for (uint32_t pod = 0; pod < sightings->launch->roster.pods; pod++) {
        struct pod_stream *stream = &sightings->pods[pod];
        const struct observation *first =
            stream->ready.count > 0 ? fifo_at(&stream->ready, 0) : NULL;
        if (first && first->time_ns < earliest_ns)
            earliest = &stream->ready, earliest_ns = first->time_ns;
        if (!first && !stream->is_sealed && !stream->is_given_up && !is_over)
            safe_ns = MIN(safe_ns, stream->until_ns);
    }
    if (!earliest || earliest_ns > safe_ns) return false;
    fifo_pop(earliest, observation);
    observation->time_ns = sightings->latest_ns = MAX(sightings->latest_ns, earliest_ns);
    return true;
}

bool sightings_are_whole(const struct sightings *sightings)
{
    for (uint32_t pod = 0; pod < sightings->launch->roster.pods; pod++)
        if (!sightings->pods[pod].is_sealed) return false;
    return true;
}

int64_t sightings_end_ns(const struct sightings *sightings)
{
    int64_t end_ns = sightings->latest_ns;
    for (uint32_t pod = 0; pod < sightings->launch->roster.pods; pod++)
        end_ns = MAX(end_ns, sightings->pods[pod].until_ns);
    return end_ns;
}
