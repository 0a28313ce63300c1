/* Binding a Unix socket makes a file. */
#include "supervisor/sockets.h"

#include "base/fd.h"
#include "base/util.h"
#include "supervisor/helper.h"
#include "supervisor/history.h"
#include "supervisor/judge.h"
#include "supervisor/neighbours.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct binding {
    int socket;
    int folder;
    socklen_t size;
    union {
        struct sockaddr_un address;
        char with_end[sizeof(struct sockaddr_un) + 1];
    };
};

static long bind_in_folder(const struct call *call, void *data)
{
    const struct binding *binding = data;
    SCOPED int proc = open(".", O_PATH | O_CLOEXEC);

    (void)call;
    if (proc < 0 || fchdir(binding->folder) < 0)
        return -errno;
    long outcome = outcome_of(
        bind(binding->socket, (const struct sockaddr *)&binding->address, binding->size));
    if (fchdir(proc) < 0)
        _exit(1);
    return outcome;
}

/* Programs ask a socket for its address, so it stays as it was written if that means the same. */
static long bind_for(const struct call *call, struct binding *binding, const struct place *place)
{
    SCOPED int socket = call_borrow(call, (int)call->arguments[0]);
    SCOPED int start = place_open_start(call, AT_FDCWD);
    bool by_name = place->through_proc || start < 0;

    if (socket < 0)
        return socket;
    if (by_name && strlen(place->name) >= sizeof binding->address.sun_path)
        return -ENAMETOOLONG;
    if (by_name) {
        stpcpy(binding->address.sun_path, place->name);
        binding->size = (socklen_t)SUN_LEN(&binding->address);
    }
    binding->socket = socket;
    binding->folder = by_name ? place->folder : start;
    call_take_umask(call);
    int64_t before = clock_ns(CLOCK_REALTIME_COARSE);
    long outcome = helper_run(call, bind_in_folder, binding);
    if (outcome == 0)
        neighbours_offer(place, before);
    return outcome;
}

long handle_bind(const struct call *call)
{
    static struct place place;
    struct binding binding = {.size = (socklen_t)call->arguments[2]};
    const char *path = binding.with_end + offsetof(struct sockaddr_un, sun_path);

    memset(binding.with_end, 0, sizeof binding.with_end);
    if (binding.size > sizeof binding.address ||
        call_read(call, call->arguments[1], &binding.address, binding.size) < 0 ||
        binding.address.sun_family != AF_UNIX || *path == '\0')
        return GO_ON;
    long outcome = place_find(&place, call, AT_FDCWD, path, LOOKUP_ENTRY);
    if (outcome == 0)
        outcome = place.status.st_mode ? -EADDRINUSE : judge_socket(call, &place);
    if (outcome == ALLOW) {
        history_before_creating(&place);
        outcome = call->terms->options.can_borrow ? bind_for(call, &binding, &place) : GO_ON;
        history_after(outcome == 0 || outcome == GO_ON);
    }
    judge_finish(call, &place);
    place_close(&place);
    return outcome == REVIEW ? -EACCES : outcome;
}
