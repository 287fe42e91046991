/* common/process.h: starting a program that cannot outlive this process. */
#pragma once

#include <sys/types.h>

#include "common/error.h"

struct process_plan {
    const char *program; /* Looked up in PATH. */
    const char *const *argv;
    const char *const *inherit; /* Names of the only variables that it gets; ends in NULL. */
    const int *fds;             /* They become its descriptors from 3 on; it gets no others. */
    size_t fd_count;
    int death_signal; /* What it is sent when this process ends. */
};

/* It gets a process group of its own, so that a terminal's Ctrl-C reaches only its parent.
 * Gives its id, or -1. */
pid_t process_start(const struct process_plan *plan, struct err *err);

void process_die_with(pid_t parent, int signal); /* For a child that has just been forked. */

/* An unnamed file that holds `bytes`, for a child to read. */
int process_memory_file(struct str bytes);

/* For a log: "exit 1" or "signal 9 (Killed)". The caller frees it. */
char *process_describe(int wait_status);
