/* workers/turn/journal.c: what a record means, the same when it is written and when replayed. */
#include "workers/claude/content.h"
#include "workers/turn/machine.h"

static void apply_reply(struct turn *turn, struct str message)
{
    size_t before = turn->answer.n;
    content_text(&turn->answer, message);
    if (before == 0 && turn->answer.n && turn->seen.n)
        buf_adds(&turn->seen, "\\n\\n");
    buf_add(&turn->seen, str_skip(buf_str(&turn->answer), before));
    turn->replies++;
    round_open(turn, message);
}

static void apply_message(struct turn *turn, struct str message)
{
    chat_add_message(turn->chat, message);
    round_close(turn);
    if (json_is(json_get(message, "role"), "assistant"))
        apply_reply(turn, message);
    else
        buf_cut(&turn->answer, 0);
    turn->phase = turn->round.count ? PHASE_ROUND : PHASE_MODEL_DUE;
}

void journal_apply(struct turn *turn, struct str kind, struct str payload)
{
    if (str_is(kind, "message")) {
        apply_message(turn, payload);
    } else if (str_is(kind, "container")) {
        buf_set(&turn->container, payload);
    } else {
        size_t index = (size_t)json_int(json_get(payload, "index"), -1);
        if (index < turn->round.count)
            call_apply(turn, &turn->round.calls[index], kind, payload);
    }
}

void journal_write(struct turn *turn, const char *kind, struct str payload)
{
    batch_record(output_now(turn), kind, payload);
    journal_apply(turn, str_of(kind), payload);
    if (!turn->progressed && turn->replies > 0 && strcmp(kind, "sending") != 0) {
        turn->progressed = true;
        batch_set(output_now(turn), "crashes", NO_STR);
    }
}

void save_notes(struct turn *turn)
{
    AUTO_BUF notes = { 0 };
    chat_save_notes(turn->chat, &notes);
    batch_set_chat(output_now(turn), "notes", buf_str(&notes));
}

void save_catalog(struct turn *turn)
{
    AUTO_BUF catalog = { 0 };
    catalog_save(turn->chat->catalog, &catalog);
    batch_set_chat(output_now(turn), "catalog", buf_str(&catalog));
}
