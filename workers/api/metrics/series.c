#include "workers/api/metrics/series.h"

#include <inttypes.h>

static const int64_t bounds_ms[] = { 10,   25,    50,    100,   250,    500,    1000,  2500,
                                     5000, 10000, 30000, 60000, 120000, 300000, 600000 };

struct series {
    char *labels; /* As they stand between the braces. */
    int64_t count, sum_ms;
    int64_t buckets[]; /* A histogram's: each holds those above the bound before it. */
};

static void add_label(struct buf *out, const char *name, struct str value)
{
    if (!name)
        return;
    buf_adds(out, out->n ? "," : "");
    buf_adds(out, name);
    buf_adds(out, "=\"");
    for (size_t i = 0; i < value.n; i++) {
        if (value.p[i] == '"' || value.p[i] == '\\' || value.p[i] == '\n')
            buf_addc(out, '\\');
        if (value.p[i] == '\n')
            buf_addc(out, 'n');
        else
            buf_addc(out, value.p[i]);
    }
    buf_addc(out, '"');
}

static struct series *series_of(struct family *family, struct str first, struct str second)
{
    AUTO_BUF labels = { 0 };
    struct series *series = NULL;
    for (int tries = 0; tries < 2; tries++, first = second = str_of("other")) {
        buf_cut(&labels, 0);
        add_label(&labels, family->labels[0], first);
        add_label(&labels, family->labels[1], second);
        series = map_find(&family->by_labels, labels.p);
        if (series)
            return series;
        if (family->count < MOST_SERIES)
            break;
    }
    series = xcalloc(1, sizeof *series + (family->is_histogram ? sizeof bounds_ms : 0));
    series->labels = xstrdup(labels.p);
    map_add(&family->by_labels, series);
    family->all = array_grow(family->all, family->count, sizeof(struct series *));
    family->all[family->count++] = series;
    return series;
}

void family_count(struct family *counter, struct str first, struct str second, int64_t amount)
{
    series_of(counter, first, second)->count += amount;
}

void family_observe(struct family *histogram, struct str label, int64_t ms)
{
    struct series *series = series_of(histogram, label, NO_STR);
    series->count++;
    series->sum_ms += ms;
    for (size_t i = 0; i < COUNT(bounds_ms); i++) {
        if (ms <= bounds_ms[i]) {
            series->buckets[i]++;
            return;
        }
    }
}

static void write_typed_heading(struct buf *out, const char *name, const char *help,
                                const char *type)
{
    buf_addf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void write_heading(struct buf *out, const char *name, const char *help)
{
    write_typed_heading(out, name, help, strstr(name, "_total") ? "counter" : "gauge");
}

void write_seconds(struct buf *out, int64_t ms)
{
    buf_addf(out, " %.3f\n", (double)ms / 1000);
}

static void write_histogram(struct buf *out, const char *name, const struct series *series)
{
    int64_t so_far = 0;
    for (size_t i = 0; i < COUNT(bounds_ms); i++) {
        so_far += series->buckets[i];
        buf_addf(out, "%s_bucket{%s,le=\"%g\"} %" PRId64 "\n", name, series->labels,
                 (double)bounds_ms[i] / 1000, so_far);
    }
    buf_addf(out, "%s_bucket{%s,le=\"+Inf\"} %" PRId64 "\n", name, series->labels, series->count);
    buf_addf(out, "%s_sum{%s}", name, series->labels);
    write_seconds(out, series->sum_ms);
    buf_addf(out, "%s_count{%s} %" PRId64 "\n", name, series->labels, series->count);
}

void family_write(struct buf *out, const struct family *family)
{
    write_typed_heading(out, family->name, family->help,
                        family->is_histogram ? "histogram" : "counter");
    for (size_t i = 0; i < family->count; i++) {
        const struct series *series = family->all[i];
        if (family->is_histogram)
            write_histogram(out, family->name, series);
        else
            buf_addf(out, "%s{%s} %" PRId64 "\n", family->name, series->labels, series->count);
    }
}
