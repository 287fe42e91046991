/* workers/api/metrics/series.h: counters and histograms, and Prometheus's text format. */
#pragma once

#include <stdint.h>

#include "common/map.h"
#include "common/text.h"

enum { MOST_LABELS = 2, MOST_SERIES = 2000 };

/* Keeps its series for the life of the process. Past MOST_SERIES, every new label is "other". */
struct family {
    const char *name, *help;
    const char *labels[MOST_LABELS];
    bool is_histogram;

    struct map by_labels;
    struct series **all;
    size_t count;
};

/* A family has at least one label. Give NO_STR for a second that it lacks. */
void family_count(struct family *counter, struct str first, struct str second, int64_t amount);
void family_observe(struct family *histogram, struct str label, int64_t ms);
void family_write(struct buf *out, const struct family *family);

/* Starts a family whose samples the caller writes. A name that ends in _total is a counter's. */
void write_heading(struct buf *out, const char *name, const char *help);
void write_seconds(struct buf *out, int64_t ms); /* A value, and the end of its line. */
