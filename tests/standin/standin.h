/* tests/standin/standin.h: a strict, scripted Messages API and MCP server; see README.md.
 * It shares no code with turnq, so that the two cannot share a mistake. */
#pragma once

#include <event2/event.h>
#include <event2/http.h>
#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT(at) __attribute__((format(printf, at, (at) + 1)))

typedef struct json_object json;

extern struct event_base *base;
extern json *settings, *ledger;

/* value.c. Readers accept NULL and values of the wrong type, and lend what they return. */

json *get(json *object, const char *key);
json *at(json *array, size_t index);
json *or_else(json *value, json *otherwise);
size_t count(json *array);
bool is_object(json *value);
bool is_array(json *value);
bool is_string(json *value);
bool is(json *value, const char *string);
const char *text(json *string); /* "" for anything else. */
int number(json *object, const char *key);
bool flag(json *object, const char *key);
const char *dump(json *value);

json *parse(const char *bytes, size_t size);     /* Strictly; NULL if it is not JSON. */
FORMAT(1) json *make(const char *format, ...);   /* From JSON text. */
FORMAT(1) json *string(const char *format, ...); /* A string of any bytes. */
json *unescape(json *percent_encoded);
void put(json *object, const char *key, json *owned);
void push(json *array, json *owned);
json *slot(json *object, const char *key, const char *initial); /* Made if it is missing. */
int add(json *object, const char *key, int amount);             /* Gives the sum. */
void merge(json *object, json *changes);                        /* Deeply; null deletes. */

/* Holds `owned` until the request in hand has been dealt with. */
json *temp(json *owned);
void free_temps(void);

/* main.c */

struct request {
    struct evhttp_request *http;
    json *body; /* NULL if it is not JSON. */
    size_t size;
};

const char *header(const struct request *request, const char *name); /* "" if it is absent. */
void set_headers(const struct request *request, json *headers);
void note_rejection(const char *why);

/* play.c */

/* Sends a reply. Each of `steps` is a string to send, or an object that waits, opens a gate or
 * drops the connection. The head goes out with the first string. */
void play(const struct request *request, int status, const char *type, json *steps);
void reply(const struct request *request, int status, json *body); /* `body` may be NULL. */
void open_gate(const char *name);                                  /* "*" opens all, for good. */

/* rules.c */

/* Why the API would answer 400, or NULL. After NULL, sign() works for this request's reply. */
const char *find_problem(const struct request *request);
json *sign(json *thinking);
void allow_block_type(const char *type);
json *blocks_of(json *content);

/* content.c */

FORMAT(1) bool refuse(const char *format, ...); /* Gives false, and sets `problem`. */
extern json *problem;
bool only_keys(json *object, const char *keys, const char *path);
bool check_block(json *block, const char *path);
bool check_tools(json *tools);
bool check_images(json *images);

/* model.c, mcp.c */

void serve_model(const struct request *request);
void serve_mcp(const struct request *request, const char *name);
void expire_sessions(void);

/* oauth.c */

bool serve_oauth(const struct request *request, const char *path); /* False for other paths. */
bool admit_bearer(const struct request *request);                  /* If not, it has replied. */
