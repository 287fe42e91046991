/* workers/api/traces/otlp.h: reports (workers/worker/timeline.h) as OTLP's JSON, named by
 * OpenTelemetry's conventions for generative AI. Does no I/O. */
#pragma once

#include "common/text.h"

/* Appends a traced report's spans as the elements of an array. Gives how many. */
size_t otlp_put_spans(struct buf *spans, struct str report);

/* An export request is its opening, the spans, and its closing. */
void otlp_put_opening(struct buf *out, const char *namespace, const char *host);
#define OTLP_CLOSING "]}]}]}"
