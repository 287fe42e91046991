/* workers/api/traces/traces.h: sending spans to an OTLP/HTTP collector, a batch at a time.
 * Nothing waits for the collector: what it cannot take is dropped, counted and logged. */
#pragma once

#include "common/config/config.h"

void traces_start(const struct config *config); /* Keeps `config`. Needs http_setup(). */
void traces_take_report(struct str report);

/* Gives what is waiting one try, at once. `done` may run before this returns. */
void traces_finish(void (*done)(void));
