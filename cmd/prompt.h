/* cmd/prompt.h: asking the person at the terminal. */
#pragma once

#include "cmd/output.h"

bool can_prompt(void);

/* Reads a line into `answer`, trimmed. What was typed before the question does not count. Gives
 * false at the end of input, or once `still_matters`, if it is not NULL, says no. */
bool prompt(const char *question, struct buf *answer, bool (*still_matters)(void *arg), void *arg);

bool is_yes(struct str answer);
