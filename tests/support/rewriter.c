/*
 * rewriter PORT PORT: connects to the loopback again and again, while a second thread keeps
 * changing the address between the two ports. Each connection that is made asks for /page.
 */
#include <netinet/in.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static struct sockaddr_in address = {.sin_family = AF_INET};
static in_port_t ports[2];

static void set_port(unsigned turn)
{
    __atomic_store_n(&address.sin_port, ports[turn % 2], __ATOMIC_RELAXED);
}

static void *rewrite(void *nothing)
{
    for (unsigned i = 0;; i++)
        set_port(i);
    return nothing;
}

int main(int count, char **words)
{
    static const char request[] = "GET /page HTTP/1.0\r\n\r\n";
    pthread_t thread;
    char byte;

    if (count != 3)
        return 2;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    for (int i = 0; i < 2; i++)
        ports[i] = htons((in_port_t)strtol(words[i + 1], NULL, 10));
    pthread_create(&thread, NULL, rewrite, NULL);
    for (unsigned i = 0; i < 200; i++) {
        set_port(i); /* on a busy machine, the other thread may hardly run */
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
            send(fd, request, sizeof request - 1, MSG_NOSIGNAL) > 0)
            (void)!read(fd, &byte, 1);
        close(fd);
    }
    return 0;
}
