#include "cmd/output.h"

#include <inttypes.h>
#include <locale.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#include "common/log.h"

bool is_screen(FILE *to)
{
    return isatty(fileno(to)) && !str_is(str_of(getenv("TERM")), "dumb");
}

static char *format_list(const char *format, va_list args)
{
    char *made = NULL;
    return must(vasprintf(&made, format, args) < 0 ? NULL : made);
}

void vsay(FILE *to, enum tone tone, const char *format, va_list args)
{
    static const char *const codes[] = {
        [FAINT] = "2", [STRONG] = "1", [GOOD] = "32", [BUSY] = "36", [WARY] = "33", [BAD] = "31"
    };
    AUTO_FREE char *text = format_list(format, args);
    AUTO_BUF safe = { 0 };
    add_printable(&safe, str_of(text), true);
    if (to == stderr)
        fflush(stdout);
    if (safe.n && tone != PLAIN && str_of(getenv("NO_COLOR")).n == 0 && is_screen(to))
        fprintf(to, "\033[%sm%s\033[0m", codes[tone], safe.p);
    else if (safe.n)
        fputs(safe.p, to);
}

void say(FILE *to, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsay(to, PLAIN, format, args);
    va_end(args);
}

void say_in(FILE *to, enum tone tone, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsay(to, tone, format, args);
    va_end(args);
}

void say_json(struct str json)
{
    /* In JSON a raw line break is only spacing, and a raw control can stand only in a string. */
    for (size_t i = 0; i < json.n; i++) {
        unsigned char byte = (unsigned char)json.p[i];
        if (byte == 0x7f)
            fputs("\\u007f", stdout);
        else if (byte == 0xc2 && i + 1 < json.n && (unsigned char)json.p[i + 1] < 0xa0)
            printf("\\u%04x", (unsigned char)json.p[++i]);
        else if (byte >= ' ')
            putchar_unlocked(byte);
    }
    putchar('\n');
}

void say_progress(const char *format, ...)
{
    if (!is_screen(stderr))
        return;
    va_list args;
    va_start(args, format);
    fflush(stdout);
    fputs("\r\033[K", stderr);
    vsay(stderr, PLAIN, format, args);
    va_end(args);
}

const char *phrase(const char *format, ...)
{
    static char *results[32];
    static size_t next;
    va_list args;
    va_start(args, format);
    char *made = format_list(format, args), **result = &results[next++ % COUNT(results)];
    va_end(args);
    free(*result);
    return *result = made;
}

const char *shown(struct str value, size_t most)
{
    AUTO_BUF text = { 0 };
    AUTO_BUF safe = { 0 };
    if (json_kind(value) == JSON_STRING)
        json_decode(&text, value);
    else
        buf_add(&text, json_present(value) ? value : str_of("-"));
    for (size_t i = 0; i < text.n; i++)
        if (text.p[i] == '\n' || text.p[i] == '\r' || text.p[i] == '\t')
            text.p[i] = ' ';
    add_printable(&safe, str_head(buf_str(&text), most), false);
    return phrase("%.*s%s", STR_ARG(buf_str(&safe)), text.n > most ? "…" : "");
}

const char *quoted(struct str string)
{
    AUTO_FREE char *text = json_strdup(string);
    AUTO_BUF word = { 0 };
    add_shell_option(&word, "", text ? text : "");
    return phrase("%.*s", STR_ARG(str_trim(buf_str(&word))));
}

const char *amount(int64_t number)
{
    if (number < 1000)
        return phrase("%" PRId64, number);
    return phrase("%s,%03" PRId64, amount(number / 1000), number % 1000);
}

const char *counted(int64_t number, const char *noun)
{
    return phrase("%s %s%s", amount(number), noun, number == 1 ? "" : "s");
}

const char *duration(int64_t ms)
{
    long long seconds = ms / 1000, minutes = seconds / 60, hours = minutes / 60;
    return hours >= 24  ? phrase("%lldd%02lldh", hours / 24, hours % 24)
           : hours      ? phrase("%lldh%02lldm", hours, minutes % 60)
           : minutes    ? phrase("%lldm%02llds", minutes, seconds % 60)
           : ms >= 1000 ? phrase("%lld.%ds", seconds, (int)(ms % 1000 / 100))
                        : phrase("%dms", ms < 0 ? 0 : (int)ms);
}

const char *moment(const char *format, int64_t unix_ms)
{
    char text[64] = "";
    strftime(text, sizeof text, format, gmtime_r(&(time_t){ unix_ms / 1000 }, &(struct tm){ 0 }));
    return phrase("%s", text);
}

struct cell {
    char *text;
    enum tone tone;
    int width;
};

/* In a terminal's columns, whatever the locale: our output is UTF-8. */
static int width_of(const char *text)
{
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    AUTO_FREE wchar_t *wide = xcalloc(strlen(text) + 1, sizeof *wide);
    size_t count = mbstowcs(wide, text, strlen(text));
    int width = count == (size_t)-1 ? -1 : wcswidth(wide, count);
    uselocale(before);
    return width < 0 ? (int)strlen(text) : width;
}

void table_add(struct table *table, enum tone tone, const char *text)
{
    *ARRAY_PUSH(table->cells, table->count) = (struct cell){ xstrdup(text), tone, width_of(text) };
}

struct table table_new(const char *headings)
{
    struct table table = { 0 };
    AUTO_FREE char *copy = xstrdup(headings);
    for (char *rest = copy, *heading; (heading = strsep(&rest, "|")); table.columns++) {
        table.flush_right[table.columns] = *heading == '>';
        table_add(&table, FAINT, heading + (*heading == '>'));
    }
    return table;
}

void table_print(struct table *table)
{
    int widths[MOST_COLUMNS] = { 0 }, gap = 0;
    for (size_t i = table->columns; i < table->count; i++)
        if (table->cells[i].width > widths[i % table->columns])
            widths[i % table->columns] = table->cells[i].width;
    for (size_t i = 0; i < table->columns; i++)
        if (widths[i] && table->cells[i].width > widths[i])
            widths[i] = table->cells[i].width;
    for (size_t i = 0; i < table->count; i++) {
        const struct cell *cell = &table->cells[i];
        size_t column = i % table->columns;
        int spare = widths[column] - cell->width, before = table->flush_right[column] ? spare : 0;
        if (widths[column] && cell->width) {
            printf("%*s", gap + before, "");
            say_in(stdout, cell->tone, "%s", cell->text);
            gap = spare - before + 2;
        } else if (widths[column]) {
            gap += spare + 2;
        }
        if (column + 1 == table->columns && table->count > table->columns) {
            putchar('\n');
            gap = 0;
        }
        free(cell->text);
    }
    free(table->cells);
}
