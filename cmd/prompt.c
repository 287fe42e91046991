#include "cmd/prompt.h"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

enum { CHECK_MS = 300, LONGEST_LINE = 4096 }; /* A terminal takes no more. */

bool can_prompt(void)
{
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

bool prompt(const char *question, struct buf *answer, bool (*still_matters)(void *arg), void *arg)
{
    char line[LONGEST_LINE];
    bool waiting = true;
    tcflush(STDIN_FILENO, TCIFLUSH);
    say_in(stderr, STRONG, "%s", question);
    while (waiting &&
           poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, CHECK_MS) <= 0)
        waiting = !still_matters || still_matters(arg);
    ssize_t length = waiting ? read(STDIN_FILENO, line, sizeof line) : 0;
    if (length > 0)
        buf_set(answer, str_trim((struct str){ line, (size_t)length }));
    else
        say(stderr, "\n");
    return length > 0;
}

bool is_yes(struct str answer)
{
    return answer.n && answer.n != 2 && answer.n <= 3 &&
           strncasecmp(answer.p, "yes", answer.n) == 0;
}
