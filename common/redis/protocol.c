#include "common/redis/protocol.h"

void redis_add(struct redis_request *request, const struct str *words, size_t count)
{
    AUTO_FREE const char **starts = xcalloc(count, sizeof *starts);
    AUTO_FREE size_t *lengths = xcalloc(count, sizeof *lengths);
    for (size_t i = 0; i < count; i++) {
        starts[i] = words[i].p ? words[i].p : "";
        lengths[i] = words[i].n;
    }
    char *command = NULL;
    size_t length = (size_t)redisFormatCommandArgv(&command, (int)count, starts, lengths);
    buf_add(&request->bytes, (struct str){ must(command), length });
    redisFreeCommand(command);
    request->commands++;
}

bool redis_error_passes(struct str error)
{
    static const char *const passing[] = {
        "LOADING",
        "BUSY ",
        "MISCONF",
        "ERR max number of clients",
        /* It is a replica, or has too few. */
        "READONLY",
        "MASTERDOWN",
        "UNBLOCKED",
        "ERR WAIT cannot be used",
        "NOREPLICAS",
        /* A function needs all of a namespace's keys on one node, so ASK is waited out. */
        "ASK ",
        "TRYAGAIN",
        "CLUSTERDOWN",
    };
    for (size_t i = 0; error.p && i < COUNT(passing); i++)
        if (str_starts(error, passing[i]))
            return true;
    return false;
}
