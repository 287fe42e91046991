/* tests/unit/stored_chat_test.c: closing stored turns, and the view of a chat that requests get. */
#include "tests/unit/spelling.h"
#include "workers/turn/chat.h"

#define USER "{'role':'user','content':'Hi'}"
#define ANSWER "{'role':'assistant','content':[{'type':'text','text':'Hello'}]}"
#define CALL "{'role':'assistant','content':[{'type':'tool_use','id':'a','name':'pay','input':{}}]}"
#define SENDING(more) "{'sending':{'index':0,'digest':'d','key':'k'" more "}}"

static struct chat *chat;

static void load(const char *notes, const char *open, const char *messages, size_t turns)
{
    struct str entries[8];
    for (size_t i = 0; i < turns; i++)
        entries[i] = SPELL("{'turn':'t-%zu','origin':'o-%zu','state':'%s','open':[%s],"
                           "'messages':[%s]}",
                           i, i, open ? "cancelled" : "completed", open ? open : "", messages);
    chat_free(chat);
    chat = chat_load(NO_STR, SPELL("%s", notes), entries, turns);
}

TEST(an_open_call_is_closed_with_what_the_journal_knows_of_it)
{
    static const struct {
        const char *open, *told;
        size_t doubts;
    } cases[] = {
        { "", "not_run", 0 },
        { "{'asked':{'index':0,'kind':'approval'}}", "not_run", 0 },
        { SENDING(""), "may or may not", 1 },
        { SENDING(",'repeatable':true"), "safe to repeat", 1 },
        { SENDING(",'repeatable':true,'read_only':true"), "safe to repeat", 0 },
        { SENDING(",'to_app':true"), "not_run", 0 },
        { SENDING(",'to_app':true") ",{'offered':{'index':0}}", "may or may not", 1 },
        { SENDING("") ",{'result':{'index':0,'content':'paid'}}", "\"content\":\"paid\"}", 0 },
        { SENDING("") ",{'asked':{'index':0,'questions':{'q':{}}}}", "not_run", 0 },
        { SENDING(",'to_app':true") ",{'answer':{'index':0,'action':'result','given':"
                                    "'{\\'action\\':\\'result\\',\\'value\\':\\'sent\\'}'}}",
          "\"content\":\"sent\"}", 0 },
        { SENDING(",'to_app':true") ",{'answer':{'index':0,'action':'result','given':'{0x1}'}}",
          "\"content\":\"{0x1}\"}", 0 },
        { "{'result':{'index':7,'content':'stray'}}", "not_run", 0 },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        load("{}", cases[i].open, USER "," CALL, 1);
        assert_contains(chat_request(chat), cases[i].told);
        ck_assert_uint_eq(chat->left_count, cases[i].doubts);
    }
}

TEST(a_paused_reply_gives_way_to_the_text_that_was_seen_unless_that_is_blank)
{
    static const char paused[] =
        USER ",{'role':'assistant','content':[{'type':'server_tool_use'}]}";
    load("{}", "{'partial':'Hello'}", paused, 1);
    assert_json(chat_request(chat), USER "," ANSWER);
    load("{}", "{'partial':'\\u0020\\n'}", paused, 1);
    assert_json(chat_request(chat), USER);
}

TEST(a_message_is_traced_to_its_turn_past_those_left_out)
{
    load("{'skipped':1,'omitted':[2]}", NULL, USER "," ANSWER, 5);
    static const size_t turns[] = { 1, 1, 3, 3, 4, 4, 4 };
    for (size_t i = 0; i < COUNT(turns); i++)
        ck_assert_uint_eq(chat_turn_of_message(chat, i), turns[i]);
}

TEST(the_last_turn_is_never_left_out)
{
    load("{}", NULL, USER "," ANSWER, 3);
    ck_assert(!chat_omit(chat, 2));
    ck_assert_uint_eq(chat_skip_oldest(chat, 0), 1);
    ck_assert(!chat_omit(chat, 0));
    ck_assert_uint_eq(chat_skip_oldest(chat, SIZE_MAX), 1);
    ck_assert_uint_eq(chat_skip_oldest(chat, SIZE_MAX), 0);
    assert_json(chat_request(chat), USER "," ANSWER);
}

TEST(a_cut_takes_the_view_back_with_it)
{
    size_t index;
    load("{'skipped':2,'omitted':[3]}", NULL, USER "," ANSWER, 5);
    ck_assert(chat_find_turn(chat, "o-1", &index));
    chat_cut(chat, index);
    for (int i = 0; i < 3; i++) {
        chat_open_turn(chat, "new", "new");
        chat_add_message(chat, SPELL(USER));
    }
    assert_json(chat_request(chat), USER "," USER "," USER);
}

TEST(a_chat_remembers_its_newest_64_doubts_across_a_reload)
{
    load("{}", NULL, USER, 0);
    for (int i = 0; i < 65; i++) {
        struct doubt doubt = { { (char)('0' + i % 10) },
                               { (char)('0' + i % 10), (char)('0' + i / 10) } };
        chat_add_doubt(chat, &doubt);
    }
    AUTO_BUF notes = { 0 };
    chat_save_notes(chat, &notes);
    load(notes.p, NULL, USER, 0);

    ck_assert_str_eq(chat_find_doubt(chat, "0")->key, "01");
    ck_assert(!chat_settle_doubt(chat, "00"));
    ck_assert(chat_settle_doubt(chat, "01"));
    ck_assert_str_eq(chat_find_doubt(chat, "0")->key, "02");
}
