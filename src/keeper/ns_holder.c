#include "keeper/ns_holder.h"

#include "keeper/clone.h"
#include "keeper/main.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

/* It is a copy of the host, secrets included. Returns 0 or a negated errno. */
static int settle_in(struct shared_namespaces shared)
{
    prctl(PR_SET_NAME, "ns_holder");
    return namespaces_join(shared) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ? -errno : 0;
}

/* Returns a pid or a negated errno. */
static pid_t clone_sibling(int channel)
{
    const struct isolation joined = {.namespaces = true, .joins = true};
    pid_t pid = clone_quietly(CLONE_PARENT | namespaces_clone_flags(&joined));

    if (pid == 0)
        keeper_main(channel, &joined, NULL);
    return pid < 0 ? -errno : pid;
}

_Noreturn void ns_holder_serve(int channel, struct shared_namespaces shared)
{
    int failure = settle_in(shared);
    struct fd_list passed = {0};
    char knock;

    keep_only_channel(channel);
    while (receive_message(CHANNEL, &knock, 1, &passed) == 0) {
        pid_t answer = failure ? failure : clone_sibling(passed.fds[0]);
        fd_list_close(&passed);
        (void)send_message(CHANNEL, &answer, sizeof answer, NULL);
    }
    _exit(0);
}

pid_t ns_holder_ask(int ns_holder, int channel)
{
    struct fd_list passed = {0};
    pid_t answer;

    fd_list_add(&passed, channel);
    if (send_message(ns_holder, "", 1, &passed) < 0 ||
        receive_message(ns_holder, &answer, sizeof answer, NULL) < 0)
        return -1;
    errno = -answer;
    return answer < 0 ? -1 : answer;
}
