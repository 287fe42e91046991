/* tests/e2e/app_endpoint.h: the app's side of its tools: an HTTP server that does as a call's
 * arguments say. `attempts` holds an object for each request under one idempotency key, and the
 * last repeats; without it the arguments are that object. Its members:
 *
 *   status, body, retry_after   the reply; by default 200 and "done"
 *   size                        a body of that many bytes
 *   echo                        a body that quotes the request's header of that name
 *   drop, hang                  closes the connection, or never answers */
#pragma once

#include "tests/e2e/stage.h"

/* Before stage(). ${APP} in the config is then its URL. */
void start_app(void);

/* What it does with requests that are not tool calls, such as traces: an object as above. */
void app_answers(const char *deed);

/* [{"path","headers":{lower case},"body"}, ...], each body byte for byte. */
struct str app_requests(void);
void assert_signed(struct str request, struct str key);

const char *url_of_a_closed_port(void); /* It is this test's, and refuses every connection. */

/* Answers the turn's nth pending item with these further members. Gives the reply or refusal. */
static inline struct str answer_item(const char *turn, int nth, const char *members)
{
    struct str item = at(get_turn(turn), "pending.%d.id", nth);
    ck_assert_msg(item.p, "%s has no pending item %d", turn, nth);
    return fcall("answer", turn, fmt("{\"id\":%.*s,%s}", STR_ARG(item), requote(members)));
}
