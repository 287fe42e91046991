/* workers/api/metrics/metrics.h: what /metrics says; docs/monitoring.md lists it. Does no I/O.
 * Labels are names from the config and codes from the source, so users cannot add a series. */
#pragma once

#include "common/config/config.h"

/* Starts at zero the counters that alerts watch, since Prometheus sees no rise in a new series. */
void metrics_start(const struct config *config);

void metrics_take_report(struct str report); /* See workers/worker/timeline.h. */
void metrics_count_spans(const char *outcome, int64_t count);

/* `health` is NO_STR if the dispatcher has gone quiet, and `stats` if Redis did not answer. */
void metrics_write(struct buf *out, struct str health, struct str stats);
