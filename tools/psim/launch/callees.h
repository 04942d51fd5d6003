/* callees.h: which of the job's nodes listens at an address. This pod's tell it as they begin to,
 * and the other pods' notes pass theirs on. */
#pragma once

#include "tools/psim/launch/peers.h"

/* An IPv4 address is mapped into IPv6. */
struct socket_address {
    struct in6_addr host;
    uint16_t port;
};

struct callee {
    uint32_t node;
    struct socket_address address;
    pid_t pid;
    int fd;
    ino_t inode; /* Once its descriptor is something else, the port may be a stranger's. */
};

struct callees {
    const struct launch *launch;
    const struct peers *peers;
    VECTOR(struct callee) own;
    struct in6_addr *hosts;       /* By node. */
    struct socket_address master; /* Where rank 0 is to listen; port 0 if the job has servers. */
};

bool socket_address_parse(const char *host, json_int_t port, struct socket_address *address);
/* Returns its size. */
socklen_t socket_address_export(const struct socket_address *address, struct sockaddr_storage *to);

struct callees callees_make(const struct launch *launch, const struct peers *peers);
void callees_free(struct callees *callees);

void callees_add(struct callees *callees, struct callee callee);
/* For this pod's note. */
json_t *callees_describe(const struct callees *callees);

/* NO_NODE if none is known to. */
uint32_t callees_find(const struct callees *callees, const struct socket_address *address);
/* Whether it is on another pod's machine, whose news may still be on its way. */
bool callees_may_learn(const struct callees *callees, const struct socket_address *address);
