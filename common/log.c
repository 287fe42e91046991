#include "common/log.h"

#include <time.h>
#include <unistd.h>

#include "common/json.h"
#include "common/loop.h"

static const char *const level_names[] = { "debug", "info", "warn", "error" };

static const char *process_name = "turnq";
static enum log_level least_level = LOG_WARN;
static bool for_terminal;

void log_setup(const char *process, enum log_level least)
{
    process_name = process;
    least_level = least;
    for_terminal = isatty(STDERR_FILENO);
    tzset(); /* Reads files, which a confined worker could not do later. */
}

void add_printable(struct buf *out, struct str text, bool multiline)
{
    for (size_t length; text.n; text = str_skip(text, length ? length : 1)) {
        length = utf8_length(text);
        unsigned char first = (unsigned char)text.p[0];
        bool layout = multiline && (first == '\n' || first == '\t');
        bool c1_control = length == 2 && first == 0xc2 && (unsigned char)text.p[1] < 0xa0;
        /* U+202A to U+202E and U+2066 to U+2069 would reorder the rest of the line. */
        unsigned tail =
            first == 0xe2 && length ? (unsigned)((text.p[1] & 0x3f) << 6 | (text.p[2] & 0x3f)) : 0;
        bool reorders =
            !multiline && ((tail >= 0x2a && tail <= 0x2e) || (tail >= 0x66 && tail <= 0x69));
        if (multiline && first == '\r')
            continue;
        if (length == 0 || c1_control || reorders || first == 0x7f || (first < ' ' && !layout))
            buf_adds(out, "\uFFFD");
        else
            buf_add(out, (struct str){ text.p, length });
    }
}

static void format_readable(struct buf *line, enum log_level level, const char *message,
                            const struct log_field *field)
{
    char clock[16];
    strftime(clock, sizeof clock, "%T", localtime_r(&(time_t){ time(NULL) }, &(struct tm){ 0 }));
    buf_addf(line, "%s %-5s %s", clock, level_names[level], message);
    for (; field->name; field++) {
        if (field->number) {
            buf_addf(line, " %s=%lld", field->name, *field->number);
        } else if (field->text) {
            const char *quote = strchr(field->text, ' ') ? "\"" : "";
            buf_addf(line, " %s=%s", field->name, quote);
            add_printable(line, str_of(field->text), false);
            buf_adds(line, quote);
        }
    }
}

static void format_json(struct buf *line, enum log_level level, const char *message,
                        const struct log_field *field)
{
    json_open(line, NULL, '{');
    json_put_int(line, "time", wall_ms());
    json_put_string(line, "level", level_names[level]);
    json_put_string(line, "process", process_name);
    json_put_string(line, "message", message);
    for (; field->name; field++) {
        if (field->number)
            json_put_int(line, field->name, *field->number);
        else
            json_put_string(line, field->name, field->text);
    }
    json_close(line, '}');
}

void log_write(enum log_level level, const char *message, const struct log_field *fields)
{
    if (level < least_level)
        return;
    AUTO_BUF line = { 0 };
    (for_terminal ? format_readable : format_json)(&line, level, message, fields);
    buf_addc(&line, '\n');
    /* One write, so that the lines of many processes do not mix. A failure has nowhere to go. */
    UNUSED ssize_t written = write(STDERR_FILENO, line.p, line.n);
}
