#include "tools/psim/launch/callees.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/stat.h>

enum { MAPPED_PREFIX = 12 };

static struct in6_addr mapped(struct in_addr four)
{
    struct in6_addr six = {.s6_addr = {[10] = 0xFF, [11] = 0xFF}};
    memcpy(six.s6_addr + MAPPED_PREFIX, &four, sizeof four);
    return six;
}

bool socket_address_parse(const char *host, json_int_t port, struct socket_address *address)
{
    struct in_addr four;
    address->port = (uint16_t)port;
    if (!host || port <= 0 || port > UINT16_MAX) return false;
    if (inet_pton(AF_INET, host, &four) != 1) return inet_pton(AF_INET6, host, &address->host) == 1;
    address->host = mapped(four);
    return true;
}

socklen_t socket_address_export(const struct socket_address *address, struct sockaddr_storage *to)
{
    struct sockaddr_in6 six = {AF_INET6, htons(address->port), .sin6_addr = address->host};
    struct sockaddr_in four = {AF_INET, htons(address->port)};
    memcpy(&four.sin_addr, address->host.s6_addr + MAPPED_PREFIX, sizeof four.sin_addr);
    const bool is_four = IN6_IS_ADDR_V4MAPPED(&address->host);
    memcpy(to, is_four ? (void *)&four : (void *)&six, is_four ? sizeof four : sizeof six);
    return is_four ? sizeof four : sizeof six;
}

static bool is_any(const struct in6_addr *host)
{
    const struct in6_addr any_four = mapped((struct in_addr){INADDR_ANY});
    return IN6_IS_ADDR_UNSPECIFIED(host) || IN6_ARE_ADDR_EQUAL(host, &any_four);
}

static bool is_loopback(const struct in6_addr *host)
{
    return IN6_IS_ADDR_LOOPBACK(host) ||
           (IN6_IS_ADDR_V4MAPPED(host) && host->s6_addr[MAPPED_PREFIX] == IN_LOOPBACKNET);
}

static bool is_this_machine(const struct in6_addr *host)
{
    char four[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, host->s6_addr + MAPPED_PREFIX, four, sizeof four);
    return is_loopback(host) || (IN6_IS_ADDR_V4MAPPED(host) && host_is_local(four));
}

struct callees callees_make(const struct launch *launch, const struct peers *peers)
{
    const struct roster *roster = &launch->roster;
    struct callees callees = {launch, peers,
                              .hosts = NEW_ARRAY(struct in6_addr, roster->members.count)};
    struct sockaddr_in address = {0};
    for (size_t node = 0; node < roster->members.count; node++) {
        const struct endpoint *endpoint = &roster->members.items[node].endpoint;
        if (node == 0 || strcmp(endpoint->host, roster->members.items[node - 1].endpoint.host) != 0)
            if (!endpoint_resolve(endpoint, &address)) address = (struct sockaddr_in){0};
        callees.hosts[node] = mapped(address.sin_addr);
    }
    struct endpoint master;
    if (launch->settings.is_collective && endpoint_parse(roster->collective_master, &master) &&
        endpoint_resolve(&master, &address))
        callees.master = (struct socket_address){mapped(address.sin_addr), master.port};
    return callees;
}

void callees_free(struct callees *callees)
{
    free(callees->own.items);
    free(callees->hosts);
}

/* 0 if it has none. */
static ino_t inode_of(const struct callee *callee)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", callee->pid, callee->fd);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static bool still_listens(const struct callee *callee)
{
    return callee->inode != 0 && inode_of(callee) == callee->inode;
}

void callees_add(struct callees *callees, struct callee callee)
{
    size_t kept = 0;
    for (size_t i = 0; i < callees->own.count; i++)
        if (callees->own.items[i].node != callee.node || still_listens(&callees->own.items[i]))
            callees->own.items[kept++] = callees->own.items[i];
    callees->own.count = kept;
    callee.inode = inode_of(&callee);
    VECTOR_PUSH(callees->own, callee);
}

json_t *callees_describe(const struct callees *callees)
{
    json_t *list = json_array();
    for (size_t i = 0; i < callees->own.count; i++) {
        const struct callee *callee = &callees->own.items[i];
        char host[INET6_ADDRSTRLEN];
        inet_ntop(AF_INET6, &callee->address.host, host, sizeof host);
        json_array_append_new(list,
                              json_pack("[i s i]", (int)callee->node, host, callee->address.port));
    }
    return list;
}

/* `machine` is where the listener is; NULL for this one. */
static bool reaches(const struct socket_address *dialled, const struct socket_address *listener,
                    const struct in6_addr *machine)
{
    if (dialled->port != listener->port) return false;
    const bool is_here = !machine || is_this_machine(machine);
    if (!is_any(&listener->host))
        return IN6_ARE_ADDR_EQUAL(&dialled->host, &listener->host) &&
               (is_here || !is_loopback(&dialled->host));
    return is_here ? is_this_machine(&dialled->host) : IN6_ARE_ADDR_EQUAL(&dialled->host, machine);
}

static uint32_t find_in_note(const struct callees *callees, const json_t *note,
                             const struct socket_address *address)
{
    const json_t *list = json_object_get(note, "callees");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const uint64_t node = (uint64_t)json_integer_value(json_array_get(item, 0));
        struct socket_address listener;
        if (node < callees->launch->roster.members.count &&
            socket_address_parse(json_string_value(json_array_get(item, 1)),
                                 json_integer_value(json_array_get(item, 2)), &listener) &&
            reaches(address, &listener, &callees->hosts[node]))
            return (uint32_t)node;
    }
    return NO_NODE;
}

uint32_t callees_find(const struct callees *callees, const struct socket_address *address)
{
    const struct roster *roster = &callees->launch->roster;
    for (size_t i = 0; i < callees->own.count; i++) {
        const struct callee *callee = &callees->own.items[i];
        if (reaches(address, &callee->address, NULL) && still_listens(callee)) return callee->node;
    }
    /* These are dialled before they listen, and the first call to get through must not slip by. */
    for (uint32_t node = 0; node < roster->cluster.servers; node++)
        if (roster->members.items[node].endpoint.port == address->port &&
            IN6_ARE_ADDR_EQUAL(&callees->hosts[node], &address->host))
            return node;
    if (reaches(address, &(struct socket_address){.port = callees->master.port},
                &callees->master.host))
        return 0;
    uint32_t node = NO_NODE;
    for (uint32_t pod = 0; pod < callees->peers->count && node == NO_NODE; pod++)
        if (pod != callees->peers->own)
            node = find_in_note(callees, callees->peers->list[pod].note, address);
    return node;
}

bool callees_may_learn(const struct callees *callees, const struct socket_address *address)
{
    const struct roster *roster = &callees->launch->roster;
    for (uint32_t node = 0; node < roster->members.count && callees->peers->count > 1; node++)
        if (roster->members.items[node].pod != roster->pod &&
            (IN6_ARE_ADDR_EQUAL(&callees->hosts[node], &address->host) ||
             (is_loopback(&callees->hosts[node]) && is_this_machine(&address->host))))
            return true;
    return false;
}
