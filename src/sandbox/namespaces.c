#include "sandbox/namespaces.h"

#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum { DNS_PORT = 53 };

unsigned long namespaces_clone_flags(const struct isolation *isolation)
{
    return isolation->namespaces && !isolation->joins ? CLONE_NEWUSER | CLONE_NEWPID : 0;
}

static int map_id(const char *file, unsigned inside, unsigned outside, struct error *err)
{
    char line[32];

    (void)snprintf(line, sizeof line, "%u %u 1\n", inside, outside);
    return write_control(AT_FDCWD, file, line) < 0 ? fail(err, "write %s", file) : 0;
}

static int map_ids(const struct isolation *inside, const struct identity *outside,
                   struct error *err)
{
    if (write_control(AT_FDCWD, "/proc/self/setgroups", "deny") < 0)
        return fail(err, "write /proc/self/setgroups");
    if (map_id("/proc/self/uid_map", inside->uid, outside->uid, err) < 0)
        return -1;
    return map_id("/proc/self/gid_map", inside->gid, outside->gid, err);
}

static int make_network(struct error *err)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};

    if (unshare(CLONE_NEWNET) < 0)
        return fail(err, "make a network namespace");
    SCOPED int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (control < 0 || ioctl(control, SIOCSIFFLAGS, &loopback) < 0)
        return fail(err, "bring up the loopback");
    return 0;
}

static int serve_on_loopback(int type, uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    SCOPED int fd = socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    return type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0 ? -1 : fd_take(&fd);
}

static int open_handles(const struct isolation *isolation, struct fd_list *handles,
                        struct error *err)
{
    if (fd_list_add(handles, serve_on_loopback(SOCK_DGRAM, DNS_PORT)) < 0)
        return fail(err, "listen for names");
    if (isolation->proxy_port &&
        fd_list_add(handles, serve_on_loopback(SOCK_STREAM, isolation->proxy_port)) < 0)
        return fail(err, "listen for the proxy");
    return 0;
}

int namespaces_enter(const struct isolation *isolation, const struct identity *outside,
                     struct fd_list *handles, struct error *err)
{
    if (!isolation->joins && map_ids(isolation, outside, err) < 0)
        return -1;
    if (unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS) < 0)
        return fail(err, "make mount, ipc and uts namespaces");
    if (isolation->host_network || isolation->joins)
        return 0;
    return make_network(err) < 0 ? -1 : open_handles(isolation, handles, err);
}
