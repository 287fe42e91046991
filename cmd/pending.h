/* cmd/pending.h: what a needs_action turn waits for: showing it, and answering it. */
#pragma once

#include "cmd/cli.h"

void pending_list(FILE *to, struct str turn); /* Each item, with the command that answers it. */

/* Asks at the terminal about each item of `turn`, and sends the answers. An item that is answered
 * elsewhere meanwhile is passed over. Gives false if any is left open. */
bool pending_ask_user(struct cli *cli, struct str turn);

/* Appends `text` as it is if that is JSON, and else as a string. */
void pending_put_value(struct buf *out, struct str text);

/* `item` and `value` are JSON; `value` may be NO_STR. The reply is then cli_reply(). */
bool pending_send(struct cli *cli, const char *id, struct str item, const char *action,
                  struct str value);
