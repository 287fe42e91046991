/* workers/turn/opening.c: from a job, a chat and a journal to a turn that is ready to go on. */
#include "workers/claude/content.h"
#include "workers/turn/machine.h"

static void read_job(struct job *job, struct str json)
{
    struct str schema = json_get(json, "output_schema");
    if (json_present(schema))
        buf_add(&job->output_schema, schema);
    job->traceparent = json_strdup(json_get(json, "traceparent"));
    job->refresh_tools = json_true(json_get(json, "refresh_tools"));
}

static bool choose_agent(struct turn *turn, const char *name, struct str job, struct err *err)
{
    AUTO_FREE char *wanted = json_strdup(json_get(job, "agent"));
    turn->agent = config_agent(turn->config, name);
    if (!turn->agent && turn->chat->agent) { /* It has left the config; the chat must go on. */
        turn->agent = config_agent(turn->config, wanted ? wanted : "default");
        turn->job.refresh_tools = true;
    }
    return turn->agent ||
           err_set(err, ERR_PERMANENT, "unknown_agent",
                   "agent: the config has no agent named \"%s\"", wanted ? wanted : name);
}

/* A chat's first turn fixes its agent and system text. Returns whether the notes changed. */
static bool fix_chat(struct turn *turn, struct str job)
{
    struct chat *chat = turn->chat;
    struct str agent = json_get(job, "agent"), system = json_get(job, "system");
    if (!chat->agent)
        chat->system = json_strdup(system);
    else if (json_present(system) && !json_is(system, chat->system ? chat->system : ""))
        output_warning(turn, "system_ignored", "the chat keeps the system text of its first turn");
    if (json_present(agent) && !json_is(agent, turn->agent->name))
        output_warning(turn, "agent_ignored", "the chat keeps its agent, \"%s\"",
                       turn->agent->name);
    if (str_is(str_of(chat->agent), turn->agent->name))
        return false;
    if (chat->agent)
        output_warning(turn, "agent_changed", "the config no longer has the chat's agent, \"%s\"",
                       chat->agent);
    free(chat->agent);
    chat->agent = xstrdup(turn->agent->name);
    batch_set_chat(output_now(turn), "agent", str_of(chat->agent));
    return true;
}

static void cut_history(struct turn *turn, size_t keep)
{
    chat_cut(turn->chat, keep);
    if (keep > 0 && turn->chat->view.skipped == keep) {
        /* All that is left was out of view, and may now fit. The next owner loads it. */
        turn->chat->view.skipped = 0;
        turn_hand_over(turn);
    }
    if (turn->claim->chat)
        batch_cut_history(output_now(turn), keep);
}

static void import_turns(struct turn *turn, struct str turns)
{
    JSON_EACH(messages, turns) {
        AUTO_BUF entry = { 0 };
        buf_adds(&entry, "{\"turn\":null,\"state\":\"completed\",\"open\":[]");
        json_put(&entry, "messages", messages.value);
        json_close(&entry, '}');
        chat_add_entry(turn->chat, buf_str(&entry));
        if (turn->claim->chat)
            batch_add_history(output_now(turn), buf_str(&entry));
    }
}

/* The first owner's part: all of the job is checked before any of it changes the chat. */
static bool begin(struct turn *turn, struct str job, const char *replaces, struct err *err)
{
    struct chat *chat = turn->chat;
    struct str history = json_get(job, "history");
    AUTO_BUF message = { 0 };
    AUTO_BUF imported = { 0 };
    size_t keep = 0;
    if (!content_user_message(&message, json_get(job, "message"), err) ||
        (json_present(history) && !content_history(&imported, history, err)))
        return false;
    if (replaces && !chat_find_turn(chat, replaces, &keep))
        return err_set(err, ERR_PERMANENT, "invalid_job",
                       "replaces: the chat's history has no turn \"%s\"", replaces);

    bool changed = fix_chat(turn, job) || chat->left_count || replaces || imported.n;
    for (size_t i = 0; i < chat->left_count; i++)
        chat_add_doubt(chat, &chat->left_in_doubt[i]);
    if (replaces || imported.n)
        cut_history(turn, keep);
    import_turns(turn, buf_str(&imported));
    if (changed)
        save_notes(turn);
    chat_open_turn(chat, turn->claim->id, turn->origin);
    journal_write(turn, "message", buf_str(&message));
    return true;
}

/* The history ends in the turn whose journal a retry has, until the retry ends and replaces it. */
static void set_aside_retried(struct chat *chat, const char *origin)
{
    size_t last = chat->turn_count - 1;
    if (chat->turn_count == 0 || !str_is(str_of(chat->turns[last].origin), origin))
        return;
    size_t plain_messages = chat->view.plain_turn == last ? chat->view.plain_message : 0;
    chat_cut(chat, last);
    if (plain_messages)
        chat->view.plain_message = plain_messages;
}

static bool resume(struct turn *turn, const struct stored_turn *stored, struct str job,
                   struct err *err)
{
    AUTO_BUF imported = { 0 };
    struct str history = json_get(job, "history");
    if (!turn->claim->chat && json_present(history) && !content_history(&imported, history, err))
        return false;
    import_turns(turn, buf_str(&imported));
    if (strcmp(turn->origin, turn->claim->id) != 0)
        set_aside_retried(turn->chat, turn->origin);
    chat_open_turn(turn->chat, turn->claim->id, turn->origin);
    for (size_t i = 0; i < stored->records; i++) {
        JSON_EACH(only, stored->journal[i])
            journal_apply(turn, json_inside(only.key), only.value);
    }
    batch_set(output_now(turn), "text", turn->seen.n ? buf_str(&turn->seen) : NO_STR);
    return turn->replies == 0 || turn->chat->catalog ||
           err_set(err, ERR_PERMANENT, "internal", "the chat's stored tools cannot be read");
}

bool open_turn(struct turn *turn, const struct stored_turn *stored, struct err *err)
{
    AUTO_BUF mended = { 0 };
    struct str job = json_accept(stored->job, &mended, err);
    if (!job.p)
        return err_set(err, ERR_PERMANENT, "invalid_job", "the job is %s", err->message);
    read_job(&turn->job, job);
    if (!choose_agent(turn, stored->agent, job, err))
        return false;
    turn->follows_rejection = turn->chat->last_rejected;
    batch_set(output_now(turn), "model", str_of(turn->agent->model));
    return stored->records ? resume(turn, stored, job, err)
                           : begin(turn, job, stored->replaces, err);
}
