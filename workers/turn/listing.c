/* workers/turn/listing.c: getting the chat a catalog before the turn's first model call. A chat
 * lists each source once. One that did not answer stays missing, and the next turn asks again. */
#include "workers/turn/machine.h"

static void put_prefix(struct buf *out, const struct catalog *catalog)
{
    if (!catalog)
        return;
    buf_add(out, catalog_system(catalog));
    buf_add(out, catalog_tools(catalog));
}

static struct catalog *being_filled(const struct turn *turn)
{
    return turn->listing.catalog ? turn->listing.catalog : turn->chat->catalog;
}

static bool is_wanted(const struct turn *turn, size_t source)
{
    return catalog_is_missing(being_filled(turn), source) &&
           source_is_granted(catalog_source_name(being_filled(turn), source), turn->agent);
}

void listing_begin(struct turn *turn)
{
    struct listing *listing = &turn->listing;
    const struct chat *chat = turn->chat;
    if (!chat->catalog || turn->job.refresh_tools || turn->agent->refresh_tools) {
        const char *base = turn->agent->system, *extra = chat->system ? chat->system : "";
        AUTO_FREE char *system = xprintf("%s%s%s", base, *base && *extra ? "\n\n" : "", extra);
        listing->catalog = catalog_new(system, &turn->agent->sources);
    }
    for (size_t i = 0; i < catalog_source_count(being_filled(turn)); i++)
        listing->unanswered += is_wanted(turn, i);
    if (listing->catalog || listing->unanswered) {
        put_prefix(&listing->prefix_before, chat->catalog);
        turn->phase = PHASE_LISTING;
    }
}

static void finish_listing(struct turn *turn)
{
    struct listing *listing = &turn->listing;
    struct chat *chat = turn->chat;
    if (!chat->catalog && listing->failed &&
        listing->failed == catalog_source_count(listing->catalog)) {
        turn_fail(turn, &listing->first_error); /* An answer with no tools at all would mislead. */
        return;
    }
    AUTO_BUF prefix = { 0 };
    put_prefix(&prefix, being_filled(turn));
    bool changed = !str_eq(buf_str(&prefix), buf_str(&listing->prefix_before));
    if (listing->catalog) {
        catalog_free(chat->catalog);
        chat->catalog = listing->catalog;
    }
    if (listing->catalog || changed)
        save_catalog(turn);
    if (changed && chat->turn_count > 1 && chat_drop_thinking(chat))
        save_notes(turn);
    listing->catalog = NULL;
    buf_free(&listing->prefix_before);
    turn->phase = PHASE_MODEL_DUE;
}

bool listing_next(struct turn *turn, struct turn_action *action)
{
    struct listing *listing = &turn->listing;
    while (listing->next < catalog_source_count(being_filled(turn))) {
        size_t source = listing->next++;
        if (is_wanted(turn, source)) {
            *action =
                (struct turn_action){ .act = ACT_LIST,
                                      .index = source,
                                      .source = catalog_source_name(being_filled(turn), source) };
            return true;
        }
    }
    if (listing->unanswered == 0)
        finish_listing(turn);
    return false;
}

static void note_failure(struct turn *turn, size_t source, const struct err *err)
{
    struct listing *listing = &turn->listing;
    /* A user who has not connected an account can still chat, and be told to connect it. */
    bool users_to_mend = err_is(err, "missing_secret") || err_is(err, "sign_in_required");
    if (!users_to_mend && listing->failed++ == 0)
        listing->first_error = *err;
    if (listing->catalog && turn->chat->catalog)
        catalog_inherit(listing->catalog, source, turn->chat->catalog);
    output_trouble(turn, catalog_source_name(being_filled(turn), source), err);
}

void turn_listed(struct turn *turn, size_t index, const struct source_listing *listing,
                 const struct err *err)
{
    turn->listing.unanswered--;
    if (turn->phase != PHASE_LISTING)
        return;
    if (!listing) {
        note_failure(turn, index, err);
        return;
    }
    struct catalog *catalog = being_filled(turn);
    const struct server_config *server =
        config_server(turn->config, catalog_source_name(catalog, index));
    AUTO_BUF warnings = { 0 };
    struct err clash;
    json_open(&warnings, NULL, '[');
    if (!catalog_fill(catalog, index, server ? server->prefix : "", listing, &warnings, &clash)) {
        turn_fail(turn, &clash);
        return;
    }
    json_close(&warnings, ']');
    output_warnings(turn, listing->warnings);
    output_warnings(turn, buf_str(&warnings));
}
