#include "supervisor/wire.h"

#include "base/fd.h"

#include <errno.h>
#include <sys/socket.h>

static int wire = -1;

int wire_descriptor(void)
{
    return wire;
}

/* luaexec is waiting for a byte, so it gets one even if there is no wire to go with it. */
static int lay_wire(void)
{
    int ends[2] = {-1, -1};
    int status = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
    SCOPED int theirs = ends[1];

    fd_close(&wire);
    wire = ends[0];
    return send_message(HOST_FD, "", 1, &(struct fd_list){status == 0, {theirs}}) < 0 ? -1 : status;
}

int wire_ask(const struct question *question)
{
    int verdict = host_ask(question, NULL);

    if (verdict != LAY_WIRE)
        return verdict;
    return lay_wire() < 0 ? -ENOBUFS : host_ask(question, NULL);
}

void wire_reply(uint64_t id, long outcome, int socket)
{
    const struct note note = {id, NOTE_REPLY, (int32_t)outcome};

    (void)send_message(wire, &note, sizeof note, &(struct fd_list){socket >= 0, {socket}});
}

bool wire_receive(struct note *note)
{
    if (receive_message(wire, note, sizeof *note, NULL) == 0)
        return true;
    fd_close(&wire);
    return false;
}
