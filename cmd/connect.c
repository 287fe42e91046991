#include "cmd/cli.h"
#include "common/http.h"
#include "common/oauth/oauth.h"

static int print_client_metadata(struct cli *cli, const struct server_config *server)
{
    AUTO_BUF document = { 0 };
    if (!server->auth.oauth.client_metadata_url)
        return cli_usage(cli, "first set auth.client_metadata_url to where it will be published");
    oauth_put_client(&document, cli->config, server->auth.oauth.client_metadata_url, "none", NULL);
    say_json(buf_str(&document));
    return EXIT_DONE;
}

static int run(struct cli *cli)
{
    const struct config *config = cli->config;
    struct sign_in wanted = { .server = cli->operands[0] };
    const struct server_config *server = config_server(config, wanted.server);
    struct err err;
    if (!server)
        return cli_usage(cli, "the config has no server named \"%s\"", wanted.server);
    if (cli_flag(cli, "client-metadata"))
        return print_client_metadata(cli, server);
    if (!cli_owner(cli, &wanted.owner))
        return EXIT_USAGE;
    if (!http_setup(config->ca_file, config->timeouts.connect_ms, &err))
        return cli_fail(cli, &err);
    oauth_sign_in(config, cli_store(cli), &wanted, AWAIT(cli));
    if (!cli_await(cli))
        return EXIT_FAILED;

    AUTO_FREE char *id = json_strdup(json_get(cli_reply(cli), "id"));
    AUTO_FREE char *url = json_strdup(json_get(cli_reply(cli), "url"));
    if (cli_flag(cli, "json"))
        say_json(cli_reply(cli));
    else
        say(stdout, "%s\n", url);
    fflush(stdout);
    if (cli_flag(cli, "no-wait"))
        return EXIT_DONE;
    say(stderr, "Open that link to sign in. It leads back to `turnq serve` at %s.\n",
        config->api.public_url);
    oauth_await(config, cli_store(cli), &wanted, id, AWAIT(cli));
    if (!cli_await(cli))
        return EXIT_FAILED;
    say(stderr, "Connected %s to %s.\n", wanted.owner.user, wanted.server);
    return EXIT_DONE;
}

COMMAND(connect) = {
    .name = "connect",
    .group = GROUP_CREDENTIALS,
    .operands = "SERVER",
    .summary = "sign a user in to an MCP server that uses OAuth",
    .examples = "connect --user ada@example.com tickets\n"
                "connect --client-metadata tickets >client.json",
    .least_operands = 1,
    .most_operands = 1,
    .scope = CONFIG_ALL,
    .options = { OPTION_USER, OPTION_TENANT,
                 { "no-wait", NULL, "print the link and exit" },
                 { "client-metadata", NULL, "print the document for auth.client_metadata_url" },
                 OPTION_JSON, },
    .run = run,
};
