/* cmd/cli.h: what the subcommands share: their description, their arguments and the queue. */
#pragma once

#include "cmd/output.h"
#include "common/owner.h"
#include "common/store/store.h"

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };
enum { MOST_COMMANDS = 40, MOST_OPTIONS = 14, ANY_NUMBER = INT32_MAX };

struct cli_option {
    const char *name;
    const char *value; /* What the help calls its value, or its choices as a|b; NULL for a flag. */
    const char *help;
};

#define OPTION_JSON                                                                                \
    {                                                                                              \
        "json", NULL, "print JSON"                                                                 \
    }
#define OPTION_USER                                                                                \
    {                                                                                              \
        "user", "USER", "the user, exactly as jobs name them"                                      \
    }
#define OPTION_TENANT                                                                              \
    {                                                                                              \
        "tenant", "TENANT", "the user's tenant"                                                    \
    }

struct cli;

enum command_group { GROUP_RUN, GROUP_USE, GROUP_OPERATE, GROUP_CREDENTIALS, GROUP_HELP };

struct command {
    const char *name, *operands, *summary;
    const char *details; /* A paragraph for the help and the man page, or NULL. */
    enum command_group group;
    const char *examples; /* Lines, each without the leading "turnq ". */
    int least_operands, most_operands;
    enum config_scope scope;
    bool without_config; /* It runs with `config` NULL. */
    struct cli_option options[MOST_OPTIONS];
    int (*run)(struct cli *cli); /* Gives the exit code. */
};

/* COMMAND(name) = { ... }; in any file of this folder is all that it takes to add one. */
#define COMMAND(name)                                                                              \
    static const struct command name##_command;                                                    \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        command_add(&name##_command);                                                              \
    }                                                                                              \
    static const struct command name##_command

void command_add(const struct command *command);
extern const struct command *commands[]; /* By group, then by name; ends in NULL. */

struct cli {
    const struct command *command;
    const char *values[MOST_OPTIONS];
    char **operands;
    int operand_count;
    const char *config_path; /* As given with -c, or NULL. */
    struct config *config;
    struct store_place *place;
    struct store *store;
    struct awaited reply;
};

const char *cli_value(const struct cli *cli, const char *option); /* NULL if not given. */
bool cli_flag(const struct cli *cli, const char *option);
bool cli_owner(const struct cli *cli, struct owner *owner); /* Complains if there is no --user. */

/* Leaves `number` alone if the option was not given. Complains unless it is from 1 to `most`. */
bool cli_number(const struct cli *cli, const char *option, int64_t most, int64_t *number);

struct store *cli_store(struct cli *cli);        /* Exits if the config names no usable Redis. */
struct store *cli_second_store(struct cli *cli); /* For calls that block. The caller closes it. */

/* With the user's keys, as a worker would have them. Exits without. The caller frees them. */
struct credentials *cli_credentials(struct cli *cli, struct owner owner);

/* Waits for the call that was given AWAIT(cli). Its JSON is then cli_reply(). Reports a failure. */
#define AWAIT(cli) store_awaited, &(cli)->reply
bool cli_await(struct cli *cli);
struct str cli_reply(const struct cli *cli);
bool cli_get_turn(struct cli *cli, const char *id); /* Likewise; also fails if there is none. */

/* These print on standard error and give the exit code. */
PRINTF(2, 3) int cli_usage(const struct cli *cli, const char *format, ...);
int cli_fail(const struct cli *cli, const struct err *err);
