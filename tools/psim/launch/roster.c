#include "tools/psim/launch/roster.h"

#include "sim/fields/json.h"

#include <string.h>

/* Of a listed process that no pod has offered. */
enum { POD_UNKNOWN = PODS_MAX };

static struct label stage_key(uint32_t stage)
{
    struct label key = {"servers"};
    if (stage == STAGE_TRAINERS) key = (struct label){"trainers"};
    if (stage > STAGE_TRAINERS) snprintf(key.text, sizeof key.text, "stage%u", stage);
    return key;
}

static bool is_at(const char *endpoint, const char *host)
{
    return strncmp(endpoint, host, strlen(host)) == 0 && endpoint[strlen(host)] == ':';
}

static bool lists_name(const struct settings *settings, const char *host)
{
    for (uint32_t stage = 0; stage < settings->stage_count; stage++)
        for (size_t i = 0; i < settings->stages[stage].listed.count; i++)
            if (is_at(settings->stages[stage].listed.items[i], host)) return true;
    return false;
}

/* Of a list, a pod starts what is at its --host, or if nothing is, at any of its addresses. */
static struct strings own_endpoints(const struct settings *settings, uint32_t stage,
                                    const char *host, struct ports *ports,
                                    struct problems *problems)
{
    const struct strings *listed = &settings->stages[stage].listed;
    const bool is_named = settings->host && lists_name(settings, settings->host);
    struct strings own = {0};
    for (size_t i = 0; i < listed->count; i++) {
        struct endpoint endpoint;
        endpoint_parse(listed->items[i], &endpoint);
        if (is_named ? is_at(listed->items[i], settings->host) : host_is_local(endpoint.host))
            VECTOR_PUSH(own, text_copy(listed->items[i]));
    }
    for (uint32_t i = 0; listed->count == 0 && i < settings->stages[stage].count; i++)
        VECTOR_PUSH(own, text_format("%s:%u", host, ports_take(ports, host, problems)));
    return own;
}

json_t *offer_create(const struct settings *settings, const char *name, const char *host,
                     struct ports *ports, struct problems *problems)
{
    json_t *offer = json_pack("{ss si ss ss}", "name", name, "rank", settings->rank, "dtype",
                              settings->devices.kind, "psim", PACKAGE_VERSION);
    for (uint32_t stage = settings->is_collective; stage < settings->stage_count; stage++) {
        struct strings own = own_endpoints(settings, stage, host, ports, problems);
        if (settings->is_collective) {
            json_put(offer, "replicas", json_count(own.count));
            json_put(offer, "endpoints", json_owned_text(strings_join(&own)));
        } else {
            json_t *list = json_array();
            for (size_t i = 0; i < own.count; i++)
                json_array_append_new(list, json_text(own.items[i]));
            json_put(offer, stage_key(stage).text, list);
        }
        strings_free(&own);
    }
    const uint16_t spare = ports_take(ports, host, problems);
    json_put(offer, "candidate", json_sprintf("%s:%u", host, spare));
    if (!settings->is_collective) json_put(offer, "gloo_port", json_count(spare));
    return offer;
}

struct endpoint offer_address(const json_t *offer)
{
    struct endpoint address = {0};
    if (endpoint_parse(json_text_at(offer, "candidate"), &address) ||
        endpoint_parse(json_text_at(offer, "servers.0"), &address))
        return address;
    return (struct endpoint){0};
}

/* False if the offer is of another kind of job, or of none. */
static bool read_offer(const struct settings *settings, const json_t *offer, uint32_t stage,
                       struct strings *offered)
{
    const json_t *field =
        json_object_get(offer, settings->is_collective ? "endpoints" : stage_key(stage).text);
    if (settings->is_collective ? !json_is_string(field) : !json_is_array(field)) return false;
    *offered = strings_split(json_string_value(field), ',');
    for (size_t i = 0; i < json_array_size(field); i++) {
        const char *text = json_string_value(json_array_get(field, i));
        VECTOR_PUSH(*offered, text_copy(text ? text : ""));
    }
    for (size_t i = 0; i < offered->count; i++)
        if (!endpoint_parse(offered->items[i], &(struct endpoint){0})) return false;
    return offered->count <= CHILDREN_MAX;
}

static void enrol(struct roster *roster, uint32_t stage, uint32_t pod, const char *endpoint)
{
    struct member member = {.stage = stage, .pod = pod};
    endpoint_parse(endpoint, &member.endpoint);
    VECTOR_PUSH(roster->members, member);
    VECTOR_PUSH(roster->endpoints[stage], text_copy(endpoint));
}

/* Where several pods share a machine, a listed process goes to the first. */
static void enrol_stage(struct roster *roster, const struct settings *settings,
                        const json_t *offers, uint32_t stage, struct problems *problems)
{
    const struct strings *listed = &settings->stages[stage].listed;
    const size_t first = roster->members.count;
    for (size_t i = 0; i < listed->count; i++) enrol(roster, stage, POD_UNKNOWN, listed->items[i]);
    for (uint32_t pod = 0; pod < roster->pods && problems->error_count == 0; pod++) {
        struct strings offered = {0};
        bool fits = read_offer(settings, json_array_get(offers, pod), stage, &offered);
        for (size_t i = 0; fits && i < offered.count; i++) {
            const size_t place = strings_find(listed, offered.items[i]);
            if (listed->count == 0)
                enrol(roster, stage, pod, offered.items[i]);
            else if ((fits = place < listed->count))
                roster->members.items[first + place].pod =
                    MIN(roster->members.items[first + place].pod, pod);
        }
        if (!fits)
            problems_error(problems, (struct place){0},
                           "node %u was started for another kind of job; give every node the same "
                           "mode, stages and lists",
                           pod);
        strings_free(&offered);
    }
    if (problems->error_count == 0 && roster->endpoints[stage].count == 0)
        problems_error(problems, (struct place){0}, "the job has no %s",
                       stage > STAGE_TRAINERS ? "worker in a heter stage" : stage_key(stage).text);
}

static void count_members(struct roster *roster)
{
    uint32_t local[ROLE_COUNT] = {0};
    struct strings hosts = {0};
    roster->cluster.servers = (uint32_t)roster->endpoints[STAGE_SERVERS].count;
    roster->cluster.trainers = (uint32_t)roster->endpoints[STAGE_TRAINERS].count;
    roster->cluster.heters =
        (uint32_t)roster->members.count - roster->cluster.servers - roster->cluster.trainers;
    for (uint32_t node = 0; node < roster->members.count; node++) {
        struct member *member = &roster->members.items[node];
        if (member->pod == POD_UNKNOWN && !strings_have(&hosts, member->endpoint.host))
            VECTOR_PUSH(hosts, text_copy(member->endpoint.host));
        if (member->pod != roster->pod) continue;
        member->local_index = local[cluster_role(&roster->cluster, node)]++;
        roster->local_count++;
    }
    roster->hosts = roster->pods + (uint32_t)hosts.count;
    strings_free(&hosts);
}

/* Pods that hold no meeting are numbered by the lists, which each of them has. */
static void number_listed_pods(struct roster *roster)
{
    struct strings hosts = {0};
    uint32_t own = UINT32_MAX;
    for (size_t i = 0; i < roster->members.count; i++) {
        struct member *member = &roster->members.items[i];
        const uint32_t place = (uint32_t)strings_find(&hosts, member->endpoint.host);
        if (place == hosts.count) VECTOR_PUSH(hosts, text_copy(member->endpoint.host));
        if (member->pod != POD_UNKNOWN) own = MIN(own, place);
        member->pod = member->pod == POD_UNKNOWN ? place : own;
    }
    roster->pod = own;
    roster->pods = (uint32_t)hosts.count;
    strings_free(&hosts);
}

static char *find_collective_master(const struct roster *roster, const struct settings *settings,
                                    const json_t *offers, struct problems *problems)
{
    const struct strings *listed = &settings->stages[STAGE_TRAINERS].listed;
    const struct endpoint *asked = &settings->rank_zero;
    if (asked->port == 0)
        return text_copy(listed->count > 0 ? listed->items[0]
                                           : json_text_at(offers, "0.candidate"));
    if (roster->pod == 0 && endpoint_is_taken(asked))
        problems_environment(problems, (struct place){0},
                             "--master_port: another program already listens at %s:%u", asked->host,
                             asked->port);
    return text_format("%s:%u", asked->host, asked->port);
}

static void check_members(const struct roster *roster, const struct settings *settings,
                          struct problems *problems)
{
    if (!settings->meets && roster->local_count == 0)
        problems_error(problems, (struct place){0},
                       "none of the listed addresses is this machine's; name it with --host");
    if (roster->local_count > CHILDREN_MAX)
        problems_error(problems, (struct place){0}, "a node is limited to %d processes",
                       CHILDREN_MAX);
    if (settings->meets && roster->hosts > roster->pods)
        problems_error(problems, (struct place){0},
                       "some listed addresses belong to no node that came");
    if (settings->restarts > 0 && roster->hosts > 1)
        problems_warning(problems, (struct place){0},
                         "--elastic_level has no effect: only a job of one node is restarted");
}

struct roster roster_create(const struct settings *settings, const json_t *offers, uint32_t pod,
                            struct problems *problems)
{
    struct roster roster = {
        .pod = pod, .pods = (uint32_t)json_array_size(offers), .is_all_psim = true};
    for (uint32_t stage = settings->is_collective; stage < settings->stage_count; stage++)
        enrol_stage(&roster, settings, offers, stage, problems);
    if (problems->error_count > 0) return roster;
    count_members(&roster);
    check_members(&roster, settings, problems);
    for (uint32_t i = 0; i < roster.pods; i++)
        roster.is_all_psim &= json_object_get(json_array_get(offers, i), "psim") != NULL;

    if (problems->error_count == 0 && roster.hosts > roster.pods) number_listed_pods(&roster);
    const struct strings *listed = &settings->stages[STAGE_TRAINERS].listed;
    roster.collective_master = find_collective_master(&roster, settings, offers, problems);
    roster.gloo_port =
        settings->gloo_port > 0 && (roster.is_all_psim || listed->count > 0)
            ? settings->gloo_port
            : (uint16_t)json_integer_value(json_object_get(json_array_get(offers, 0), "gloo_port"));
    return roster;
}

void roster_free(struct roster *roster)
{
    for (size_t i = 0; i < STAGES_MAX; i++) strings_free(&roster->endpoints[i]);
    free(roster->members.items);
    free(roster->collective_master);
}
