#include "tools/psim/launch/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

bool host_is_well_formed(const char *host)
{
    const char *c = host;
    while (isalnum((unsigned char)*c) || (*c && strchr(".-_", *c))) c++;
    return *c == '\0' && c > host && (size_t)(c - host) < sizeof((struct endpoint){0}.host);
}

/* 0 unless `text` is a port up to the character `last`. */
static uint16_t parse_port(const char *text, char last)
{
    char *end = NULL;
    const unsigned long port = strtoul(text, &end, 10);
    return isdigit((unsigned char)text[0]) && *end == last && port <= UINT16_MAX ? (uint16_t)port
                                                                                 : 0;
}

bool endpoint_parse(const char *text, struct endpoint *endpoint)
{
    const size_t length = strcspn(text, ":");
    *endpoint = (struct endpoint){0};
    if (!text[length] || length >= sizeof endpoint->host) return false;
    memcpy(endpoint->host, text, length);
    endpoint->port = parse_port(text + length + 1, '\0');
    return endpoint->port > 0 && host_is_well_formed(endpoint->host);
}

static bool resolve(const char *host, struct sockaddr_in *address)
{
    struct addrinfo *found = NULL;
    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) != 0)
        return false;
    memcpy(address, found->ai_addr, sizeof *address);
    freeaddrinfo(found);
    return true;
}

bool endpoint_resolve(const struct endpoint *endpoint, struct sockaddr_in *address)
{
    if (!resolve(endpoint->host, address)) return false;
    address->sin_port = htons(endpoint->port);
    return true;
}

/* A socket, or -1. `address` gets the port if it had none. */
static int bound_socket(struct sockaddr_in *address)
{
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    socklen_t size = sizeof *address;
    if (fd < 0 || (bind(fd, (struct sockaddr *)address, size) == 0 &&
                   getsockname(fd, (struct sockaddr *)address, &size) == 0))
        return fd;
    const int error = errno;
    close(fd);
    errno = error;
    return -1;
}

bool host_is_local(const char *host)
{
    struct sockaddr_in address;
    const int fd = resolve(host, &address) ? bound_socket(&address) : -1;
    if (fd >= 0) close(fd);
    return fd >= 0;
}

bool endpoint_is_taken(const struct endpoint *endpoint)
{
    struct sockaddr_in address;
    if (!endpoint_resolve(endpoint, &address)) return false;
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return false;
    /* So that the closed connections of an earlier job do not count. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    const bool is_taken =
        bind(fd, (struct sockaddr *)&address, sizeof address) != 0 && errno == EADDRINUSE;
    close(fd);
    return is_taken;
}

/* Connecting a datagram socket only looks the route up: nothing is sent. */
static bool find_route(const struct sockaddr_in *peer, struct sockaddr_in *own)
{
    const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return false;
    socklen_t size = sizeof *own;
    const bool is_found = connect(fd, (const struct sockaddr *)peer, size) == 0 &&
                          getsockname(fd, (struct sockaddr *)own, &size) == 0;
    close(fd);
    return is_found;
}

static bool find_by_name(struct sockaddr_in *own)
{
    char name[256] = {0};
    return gethostname(name, sizeof name - 1) == 0 && resolve(name, own) &&
           ntohl(own->sin_addr.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET;
}

static bool find_interface(struct sockaddr_in *own)
{
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0) return false;
    const struct ifaddrs *one = all;
    while (one && !(one->ifa_addr && one->ifa_addr->sa_family == AF_INET &&
                    (one->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP))
        one = one->ifa_next;
    const bool is_found = one != NULL;
    if (is_found) memcpy(own, one->ifa_addr, sizeof *own);
    freeifaddrs(all);
    return is_found;
}

char *host_outward(const struct sockaddr_in *peer)
{
    struct sockaddr_in own = {0};
    char text[INET_ADDRSTRLEN] = LOOPBACK;
    if ((peer && find_route(peer, &own)) || find_by_name(&own) || find_interface(&own))
        inet_ntop(AF_INET, &own.sin_addr, text, sizeof text);
    return text_copy(text);
}

/* Paddle's variables for clusters with a firewall. Without them, 0 lets the kernel choose. */
static bool read_port_range(uint32_t *first, uint32_t *last, struct problems *problems)
{
    const char *fixed = getenv("FLAGS_FIXED_PORT");
    const char *range = getenv("PORT_RANGE");
    if (!fixed && !range) return true;
    *first = fixed ? parse_port(fixed, '\0') : parse_port(range, ':');
    *last = fixed || *first == 0 ? UINT16_MAX : parse_port(strchr(range, ':') + 1, '\0');
    if (*first > 0 && *first <= *last) return true;
    problems_error(problems, (struct place){0}, "%s",
                   fixed ? "FLAGS_FIXED_PORT is not a port" : "PORT_RANGE is not FIRST:LAST");
    return false;
}

uint16_t ports_take(struct ports *ports, const char *host, struct problems *problems)
{
    uint32_t first = 0;
    uint32_t last = 0;
    if (problems->error_count > 0 || !read_port_range(&first, &last, problems)) return 0;
    /* A node may be known by an address that it cannot bind, behind NAT. */
    struct sockaddr_in address;
    if (!resolve(host_is_local(host) ? host : LOOPBACK, &address)) return 0;
    for (uint32_t port = first; port <= last; port++) {
        address.sin_port = htons((uint16_t)port);
        const int fd = bound_socket(&address);
        if (fd < 0) continue;
        VECTOR_PUSH(ports->sockets, fd);
        return ntohs(address.sin_port);
    }
    problems_environment(problems, (struct place){0}, "cannot find a free port on %s: %s", host,
                         strerror(errno));
    return 0;
}

void ports_release(struct ports *ports)
{
    for (size_t i = 0; i < ports->sockets.count; i++) close(ports->sockets.items[i]);
    free(ports->sockets.items);
    *ports = (struct ports){0};
}
