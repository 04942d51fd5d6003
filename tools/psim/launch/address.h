/* address.h: IPv4 addresses and free ports. Paddle's lists have no way to write IPv6. */
#pragma once

#include "sim/text/problems.h"

#include <netinet/in.h>

#define LOOPBACK "127.0.0.1"

struct endpoint {
    char host[256];
    uint16_t port;
};

bool host_is_well_formed(const char *host);
/* From "HOST:PORT". */
bool endpoint_parse(const char *text, struct endpoint *endpoint);
bool endpoint_resolve(const struct endpoint *endpoint, struct sockaddr_in *address);

/* Whether it is this machine's, and a program listens there. */
bool endpoint_is_taken(const struct endpoint *endpoint);

bool host_is_local(const char *host);
/* This machine's address as `peer` sees it, or without `peer`, as the network does. */
char *host_outward(const struct sockaddr_in *peer);

/* Ports that stay taken until they are released, so that no two launchers pick the same. */
struct ports {
    VECTOR(int) sockets;
};

/* A free port of `host`; 0, with an error, if there is none. */
uint16_t ports_take(struct ports *ports, const char *host, struct problems *problems);
void ports_release(struct ports *ports);
