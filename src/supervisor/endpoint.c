#include "supervisor/endpoint.h"

#include "base/fd.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>

enum { LOOPBACK_INDEX = 1 };

struct endpoint endpoint_on_loopback(sa_family_t family, in_port_t port)
{
    struct endpoint loopback = {family, port, {htonl(INADDR_LOOPBACK)}};

    if (family == AF_INET6)
        memcpy(loopback.address, &in6addr_loopback, sizeof loopback.address);
    return loopback;
}

struct endpoint endpoint_of(const struct socket_address *address)
{
    static const uint32_t zeros[4];
    const struct in6_addr *long_form = &address->v6.sin6_addr;
    struct endpoint to = {AF_INET, address->v4.sin_port, {address->v4.sin_addr.s_addr}};

    if (address->any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(long_form)) {
        to.address[0] = long_form->s6_addr32[3];
    } else if (address->any.sa_family == AF_INET6) {
        to.family = AF_INET6;
        memcpy(to.address, long_form, sizeof to.address);
    }
    return memcmp(to.address, zeros, sizeof zeros) ? to : endpoint_on_loopback(to.family, to.port);
}

struct socket_address endpoint_address(const struct endpoint *endpoint, sa_family_t family)
{
    const uint32_t mapped[4] = {0, 0, htonl(0xffff), endpoint->address[0]};
    struct socket_address address = {.size = sizeof address.v6, .room = {.ss_family = family}};

    address.v4.sin_port = endpoint->port; /* both forms have it there */
    if (family == AF_INET) {
        address.size = sizeof address.v4;
        address.v4.sin_addr.s_addr = endpoint->address[0];
    } else {
        memcpy(&address.v6.sin6_addr, endpoint->family == AF_INET ? mapped : endpoint->address,
               sizeof mapped);
    }
    return address;
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
    return endpoint->family == AF_INET
               ? ntohl(endpoint->address[0]) >> 24 == IN_LOOPBACKNET
               : memcmp(endpoint->address, &in6addr_loopback, sizeof endpoint->address) == 0;
}

ino_t endpoint_listener(const struct endpoint *endpoint)
{
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 request;
    } question = {
        {sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
        {(uint8_t)endpoint->family, IPPROTO_TCP, .idiag_states = ~0U,
         .id = {endpoint->port, .idiag_if = LOOPBACK_INDEX, .idiag_cookie = {~0U, ~0U}}},
    };
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg found;
    } answer = {0};
    SCOPED int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

    memcpy(question.request.id.idiag_src, endpoint->address, sizeof endpoint->address);
    if (fd < 0 || send(fd, &question, sizeof question, 0) < 0 ||
        recv(fd, &answer, sizeof answer, MSG_DONTWAIT) < 0)
        return 0;
    return answer.head.nlmsg_type == SOCK_DIAG_BY_FAMILY ? answer.found.idiag_inode : 0;
}

bool socket_name(int socket, struct socket_address *address)
{
    *address = (struct socket_address){.size = sizeof address->room};
    return getsockname(socket, &address->any, &address->size) == 0 &&
           (address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6);
}
