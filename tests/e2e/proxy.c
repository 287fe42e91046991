/* tests/e2e/proxy.c: a TCP proxy that drops replies, and whose far end can be moved. */
#include "tests/e2e/servers.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/process.h"

enum { MOST_PAIRS = 250 };

/* The listeners, then from here on pairs: a client at an even place, its server at the next. */
static struct pollfd ends[PROXY_MOST_ROUTES + 2 * MOST_PAIRS];
_Static_assert(PROXY_MOST_ROUTES % 2 == 0, "pairs must start at an even place");

static int open_socket(int port, bool listens)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons((uint16_t)port),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    if (listens ? bind(fd, (void *)&address, sizeof address) == 0 && listen(fd, 512) == 0
                : connect(fd, (void *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

static void close_pair(size_t either)
{
    for (size_t i = either & ~(size_t)1; i <= (either | 1); i++) {
        close(ends[i].fd);
        ends[i] = (struct pollfd){ .fd = -1 };
    }
}

static void admit(int listener, int target)
{
    size_t i = PROXY_MOST_ROUTES;
    while (ends[i].fd >= 0 && i + 2 < COUNT(ends))
        i += 2;
    close_pair(i);
    ends[i] = (struct pollfd){ accept(listener, NULL, NULL), POLLIN, 0 };
    ends[i + 1] = (struct pollfd){ open_socket(target, false), POLLIN, 0 };
    if (ends[i].fd < 0 || ends[i + 1].fd < 0)
        close_pair(i);
}

/* The answer is an array of two that ends in a port, and the kernel's ports have five digits. */
static void rename_primary(const struct proxy *proxy, char *bytes, size_t size)
{
    for (size_t i = 0; memmem(bytes, size, "*2\r\n$9\r\n127.0.0.1", 17) && i < proxy->route_count;
         i++) {
        char digits[16];
        snprintf(digits, sizeof digits, "\n%d\r", proxy->targets[i]);
        char *found = memmem(bytes, size, digits, 7);
        snprintf(digits, sizeof digits, "\n%d\r", proxy->ports[i]);
        if (found)
            memcpy(found, digits, 7);
    }
}

static void relay(struct proxy *proxy, size_t from)
{
    char bytes[64 * 1024];
    ssize_t size = read(ends[from].fd, bytes, sizeof bytes);
    bool is_reply = size > 0 && from % 2, dropped = is_reply && proxy->drops > 0;
    proxy->drops -= dropped;
    if (is_reply)
        rename_primary(proxy, bytes, (size_t)size);
    if (size <= 0 || dropped || send(ends[from ^ 1].fd, bytes, (size_t)size, MSG_NOSIGNAL) != size)
        close_pair(from);
}

__attribute__((noreturn)) static void serve(struct proxy *proxy)
{
    for (;;) {
        if (poll(ends, COUNT(ends), -1) <= 0)
            continue;
        for (size_t i = 0; i < COUNT(ends); i++) {
            if (ends[i].revents && i < PROXY_MOST_ROUTES)
                admit(ends[i].fd, proxy->targets[i]);
            else if (ends[i].revents)
                relay(proxy, i);
        }
    }
}

struct proxy *start_proxy(const int *targets, size_t count)
{
    struct proxy *proxy =
        mmap(NULL, sizeof *proxy, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(proxy != MAP_FAILED && count <= PROXY_MOST_ROUTES);
    proxy->route_count = count;
    for (size_t i = 0; i < COUNT(ends); i++)
        ends[i] = (struct pollfd){ .fd = -1 };
    for (size_t i = 0; i < count; i++) {
        proxy->targets[i] = targets[i];
        proxy->ports[i] = reserve_port();
        ends[i] = (struct pollfd){ open_socket(proxy->ports[i], true), POLLIN, 0 };
        ck_assert_int_ge(ends[i].fd, 0);
    }
    pid_t test = getpid(), child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0) {
        process_die_with(test, SIGKILL);
        serve(proxy);
    }
    proxy->pid = child;
    for (size_t i = 0; i < count; i++)
        close(ends[i].fd);
    return proxy;
}
