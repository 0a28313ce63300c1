/* getaddrinfo(), which blocks, on a thread for each name. */
#include "base/fd.h"
#include "binding/binding.h"
#include "net/net.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <nss.h>
#endif

struct question {
    int answer;
    char name[];
};

static void write_addresses(int fd, const struct addrinfo *list)
{
    char text[NI_MAXHOST];

    for (const struct addrinfo *at = list; at; at = at->ai_next) {
        if (getnameinfo(at->ai_addr, at->ai_addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST) ==
            0)
            (void)dprintf(fd, "%s\n", text);
    }
}

static void *answer(void *argument)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct question *question = argument;
    struct addrinfo *list;
    int status = getaddrinfo(question->name, NULL, &hints, &list);

    if (status == 0) {
        write_addresses(question->answer, list);
        freeaddrinfo(list);
    } else if (status != EAI_NONAME) {
        (void)dprintf(question->answer, "!%s", gai_strerror(status));
    }
    close(question->answer);
    free(question);
    return NULL;
}

static int ask(const char *name, int fd)
{
    size_t size = strlen(name) + 1;
    struct question *question = malloc(sizeof *question + size);
    pthread_t thread;

    if (!question)
        return -1;
    question->answer = fd;
    memcpy(question->name, name, size);
    errno = pthread_create(&thread, NULL, answer, question);
    if (errno == 0)
        return pthread_detach(thread);
    free(question);
    return -1;
}

static int look_up(lua_State *L)
{
    const char *name = check_text(L, 1);
    int *outlet = push_descriptor(L);
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return push_errno(L, "make", "a pipe");
    *outlet = ends[0];
    if (ask(name, ends[1]) == 0)
        return 1;
    fd_close(&ends[1]);
    return push_errno(L, "start", "a thread");
}

int open_names(lua_State *L)
{
#ifdef __GLIBC__
    /* Its other sources are modules, which neither a static nor a confined program can load. */
    __nss_configure_lookup("hosts", "files dns");
#endif
    lua_pushcfunction(L, look_up);
    return 1;
}
