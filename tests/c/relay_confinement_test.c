/* What the relay can do before it is confined, and cannot do afterwards. */
#include "base/util.h"
#include "sandbox/landlock.h"
#include "sandbox/relay.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static char listed[] = "/tmp/luaexec-relay-XXXXXX";
static char unlisted[] = "/tmp/luaexec-relay-XXXXXX";
static struct sockaddr_in server = {.sin_family = AF_INET};

static bool reads_what_is_listed(void)
{
    return open(listed, O_RDONLY) >= 0;
}

static bool reads_another_file(void)
{
    return open(unlisted, O_RDONLY) >= 0;
}

static bool writes(void)
{
    return open(listed, O_WRONLY) >= 0;
}

static bool connects(void)
{
    return connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&server, sizeof server) == 0;
}

static bool makes_a_unix_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM, 0) >= 0;
}

static bool forks(void)
{
    return fork() >= 0;
}

static bool signals(void)
{
    return kill(getppid(), 0) == 0;
}

static bool runs_a_program(void)
{
    return execl("/bin/true", "true", NULL) == 0;
}

static bool succeeds(bool (*attempt)(void), bool is_confined)
{
    struct error err;
    int status;
    pid_t pid = fork();

    if (pid == 0 && is_confined && relay_confine((const char *[]){listed, NULL}, &err) < 0)
        abort();
    if (pid == 0)
        _exit(!attempt());
    return waitpid(pid, &status, 0) == pid && status == 0;
}

static bool set_up(void)
{
    socklen_t size = sizeof server;
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return mkstemp(listed) >= 0 && mkstemp(unlisted) >= 0 &&
           bind(listener, (void *)&server, size) == 0 && listen(listener, 4) == 0 &&
           getsockname(listener, (void *)&server, &size) == 0;
}

int main(void)
{
    const struct {
        const char *name;
        bool (*attempt)(void);
        bool stays_possible;
    } cases[] = {
        {"reading what is listed", reads_what_is_listed, true},
        {"reading another file", reads_another_file, landlock_abi() < 1},
        {"writing", writes, false},
        {"connecting", connects, landlock_abi() < 4},
        {"making a Unix socket", makes_a_unix_socket, false},
        {"forking", forks, false},
        {"signalling", signals, false},
        {"running a program", runs_a_program, false},
    };
    bool is_ready = set_up();
    size_t failed = 0;

    for (size_t i = 0; i < LENGTH(cases); i++) {
        if (!is_ready || !succeeds(cases[i].attempt, false) ||
            succeeds(cases[i].attempt, true) != cases[i].stays_possible) {
            printf("wrongly confined: %s\n", cases[i].name);
            failed++;
        }
    }
    unlink(listed);
    unlink(unlisted);
    printf("%zu passed, %zu failed\n", LENGTH(cases) - failed, failed);
    return failed > 0;
}
