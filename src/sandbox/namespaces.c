#include "sandbox/namespaces.h"

#include "base/fd.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

unsigned long namespaces_clone_flags(const struct isolation *isolation)
{
    return isolation->namespaces ? CLONE_NEWUSER | CLONE_NEWPID : 0;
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

int namespaces_enter(const struct isolation *isolation, const struct identity *outside,
                     struct error *err)
{
    if (map_ids(isolation, outside, err) < 0)
        return -1;
    if (unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS) < 0)
        return fail(err, "make mount, ipc and uts namespaces");
    return isolation->host_network ? 0 : make_network(err);
}
