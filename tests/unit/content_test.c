#include "workers/claude/content.h"

#include <sodium.h>

#include "tests/unit/spelling.h"

#define PNG "iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB" /* The header of a 1 by 1 image. */
#define PDF "JVBERi0xLjcK"

static struct buf out;
static struct err err;

TEST(blank_means_unicode_white_space_escaped_or_not)
{
    ck_assert(content_is_blank(SPELL("''")));
    ck_assert(content_is_blank(SPELL("' \\n\\t\\r\\f\\u000b\\u001C\\u00A0\\u2028\\ufeff'")));
    ck_assert(content_is_blank(SPELL("'\xc2\x85\xc2\xa0\xe2\x80\x83\xe3\x80\x80'")));
    static const char *const visible[] = { "x", "\\\\n", "\\b",           "\\u0041",
                                           "é", "😀",     "\\ud83d\\ude00" };
    for (size_t i = 0; i < COUNT(visible); i++)
        ck_assert_msg(!content_is_blank(SPELL("' %s '", visible[i])), "%s", visible[i]);
}

static const struct {
    const char *message, *content;
} ACCEPTED[] = {
    { "'Hi \\u00e9'", "'Hi \\u00e9'" },
    { "[{'type':'text','text':' '},{'text':'a','type':'text','cache_control':{},'citations':[1]}]",
      "[{'type':'text','text':'a'}]" },
    { "[{'type':'image','source':{'type':'base64','media_type':'image/jpeg','data':'" PNG
      "'},'cache_control':{}}]",
      "[{'type':'image','source':{'type':'base64','media_type':'image/png','data':'" PNG "'}}]" },
    { "[{'type':'document','title':'T','source':{'type':'base64','data':'" PDF "'}}]",
      "[{'type':'document','source':{'type':'base64','media_type':'application/pdf','data':'" PDF
      "'},'title':'T'}]" },
    { "[{'type':'document','title':'T','source':{'type':'base64','data':'" PNG "'}}]",
      "[{'type':'image','source':{'type':'base64','media_type':'image/png','data':'" PNG "'}}]" },
    { "[{'type':'image','source':{'type':'url','url':'u'},'cache_control':{}}]",
      "[{'type':'image','source':{'type':'url','url':'u'}}]" },
    { "[{'type':'document','source':{'type':'file','file_id':'f'}}]",
      "[{'type':'document','source':{'type':'file','file_id':'f'}}]" },
    { "[{'type':'document','source':{'type':'text','media_type':'text/plain','data':'d'}}]",
      "[{'type':'document','source':{'type':'text','media_type':'text/plain','data':'d'}}]" },
};

TEST_EACH(a_message_is_made_acceptable, COUNT(ACCEPTED))
{
    ck_assert_msg(content_user_message(&out, SPELL("%s", ACCEPTED[_i].message), &err), "%s",
                  err.message);
    assert_json(buf_str(&out), "{'role':'user','content':%s}", ACCEPTED[_i].content);
}

static const struct {
    const char *message, *error;
} REFUSED[] = {
    { "' \\n'", "message is blank" },
    { "[]", "message is blank" },
    { "[{'type':'text','text':''}]", "message is blank" },
    { "{'type':'text','text':'a'}", "message must be a string or an array" },
    { "['a']", "message[0] must be a content block" },
    { "[{'type':'text','text':'a'},{'type':'tool_result'}]",
      "message[1].type must be text, image" },
    { "[{'type':'text','text':7}]", "message[0].text must be a string" },
    { "[{'type':'image'}]", "message[0].source must be an object" },
    { "[{'type':'image','source':{'type':'text','data':'a'}}]", "message[0].source.type must be" },
    { "[{'type':'image','source':{'type':'url'}}]", "message[0].source.url is missing" },
    { "[{'type':'image','source':{'type':'base64','data':''}}]",
      "message[0].source.data is empty" },
};

TEST_EACH(a_bad_message_is_refused_by_its_place_and_appends_nothing, COUNT(REFUSED))
{
    buf_adds(&out, "before");
    ck_assert(!content_user_message(&out, SPELL("%s", REFUSED[_i].message), &err));
    ck_assert_str_eq(err.code, "invalid_job");
    assert_contains(str_of(err.message), REFUSED[_i].error);
    assert_text(buf_str(&out), "before");
}

/* Media */

static struct str base64_of_hex(const char *hex)
{
    unsigned char bytes[100];
    char text[200];
    size_t count;
    ck_assert_int_eq(sodium_hex2bin(bytes, sizeof bytes, hex, strlen(hex), " ", &count, NULL), 0);
    sodium_bin2base64(text, sizeof text, bytes, count, sodium_base64_VARIANT_ORIGINAL);
    return SPELL("'%s'", text);
}

#define PNG_HEAD "89504e470d0a1a0a 0000000d 49484452 "
#define JPEG_HEAD "ffd8 ffe1 0008 ffc0ffffffff ffc4 0003 00 ff ffc2 0011 08 "
#define WEBP_HEAD "52494646 00000000 57454250 "

/* 8000 is 1f40. */
static const struct {
    const char *type, *largest, *too_wide, *too_high;
} IMAGES[] = {
    { "image/png", PNG_HEAD "00001f40 00001f40", PNG_HEAD "00001f41 00000001",
      PNG_HEAD "00000001 00001f41" },
    { "image/jpeg", JPEG_HEAD "1f40 1f40", JPEG_HEAD "0001 1f41", JPEG_HEAD "1f41 0001" },
    { "image/gif", "474946383961 401f 401f", "474946383761 411f 0100", "474946383961 0100 411f" },
    { "image/webp", WEBP_HEAD "56503820 00000000 000000 9d012a 401f 401f",
      WEBP_HEAD "56503820 00000000 000000 9d012a 411f 0100",
      WEBP_HEAD "56503820 00000000 000000 9d012a 0100 411f" },
    { "image/webp", WEBP_HEAD "5650384c 00000000 2f 3fdfcf07",
      WEBP_HEAD "5650384c 00000000 2f 401f0000", WEBP_HEAD "5650384c 00000000 2f 0000d007" },
    { "image/webp", WEBP_HEAD "56503858 0a000000 00000000 3f1f00 3f1f00",
      WEBP_HEAD "56503858 0a000000 00000000 401f00 000000",
      WEBP_HEAD "56503858 0a000000 00000000 000000 401f00" },
};

TEST_EACH(an_image_has_the_type_of_its_bytes_and_sides_of_at_most_8000, COUNT(IMAGES))
{
    ck_assert(!content_media(&out, base64_of_hex(IMAGES[_i].too_wide), &err));
    assert_contains(str_of(err.message), "8000 pixels");
    ck_assert(!content_media(&out, base64_of_hex(IMAGES[_i].too_high), &err));
    assert_contains(str_of(err.message), "8000 pixels");
    ck_assert_uint_eq(out.n, 0);
    ck_assert_msg(content_media(&out, base64_of_hex(IMAGES[_i].largest), &err), "%s", err.message);
    ck_assert(json_is(json_get(json_get(buf_str(&out), "source"), "media_type"), IMAGES[_i].type));
}

TEST(an_image_may_be_10_mb_of_base64)
{
    const char *filler = repeated("AAAA", (10 * 1024 * 1024 - strlen(PNG)) / 4);
    ck_assert(content_media(&out, SPELL("'" PNG "%s'", filler), &err));
    ck_assert(!content_media(&out, SPELL("'" PNG "%sAAAA'", filler), &err));
    assert_contains(str_of(err.message), "10 MB");
}

TEST(other_spellings_of_base64_become_the_standard_one)
{
    ck_assert(content_media(&out, SPELL("'data:image/gif;base64," PNG "\\r\\n\\/-_A+w'"), &err));
    assert_json(json_get(json_get(buf_str(&out), "source"), "data"), "'" PNG "/+/A+w=='");
}

TEST(unusable_data_says_why)
{
    static const char *const cases[][2] = {
        { "'" PNG "!!!!'", "not valid base64" },
        { "'" PNG "A'", "not valid base64" },
        { "'" PNG "AA==AAAA'", "not valid base64" },
        { "'PHN2Zy8+'", "not a PNG" },
        { "'iVBORw0KGgo='", "damaged" },
        { "'/9j/'", "damaged" },
        { "7", "must be a string" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ck_assert(!content_media(&out, SPELL("%s", cases[i][0]), &err));
        assert_contains(str_of(err.message), cases[i][1]);
    }
}

/* Replies */

TEST(thinking_can_be_taken_out_and_text_read)
{
    struct str message = SPELL(
        "{'role':'assistant','content':[{'type':'thinking','thinking':'t'},"
        "{'type':'text','text':'a\\n'},{'type':'redacted_thinking'},{'type':'text', 'text':'b'}]}");
    content_without_thinking(&out, message);
    content_without_thinking(&out, SPELL("{'role':'assistant','content':[{'type':'thinking'}]}"));
    assert_json(buf_str(&out), "{'role':'assistant','content':[{'type':'text','text':'a\\n'},{'"
                               "type':'text', 'text':'b'}]}");
    buf_cut(&out, 0);
    content_text(&out, message);
    content_text(&out, SPELL("{'role':'user','content':'c'}"));
    assert_text(buf_str(&out), "a\\nbc");
}

/* Results */

TEST(text_is_cut_between_characters_and_marked)
{
    static const size_t kept[] = { 0, 1, 1, 3, 3, 5, 5, 7, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 20 };
    struct str content = SPELL("'aé\\n\\\\u\\ud83d\\ude00z'");
    for (size_t most = 0; most < COUNT(kept); most++) {
        buf_cut(&out, 0);
        content_fit(&out, content, (struct content_size){ .text = most });
        assert_json(
            buf_str(&out),
            "'%.*s\\n[Cut short: only the first %zu of 21 bytes of this result are shown.]'",
            (int)kept[most], content.p + 1, kept[most]);
    }
    buf_cut(&out, 0);
    content_fit(&out, content, content_measure(content));
    ck_assert(str_eq(buf_str(&out), content));
}

TEST(blocks_share_the_room_and_media_is_kept_whole_or_left_out)
{
    const char *image = spell("{'type':'image','source':{'data':'" PNG "'}}");
    struct str content = SPELL("[{'type':'text','text':'abc'},%s,%s,{'type':'document','source':{'"
                               "type':'text','data':'defg'}},"
                               "{'type':'text','text':'h'}]",
                               image, image);
    ck_assert_uint_eq(content_measure(content).text, 8);
    ck_assert_uint_eq(content_measure(content).media, 2 * strlen(image));
    content_fit(&out, content, (struct content_size){ 5, strlen(image) });
    assert_json(
        buf_str(&out),
        "[{'type':'text','text':'abc'},%s,{'type':'text','text':'de'},{'type':'text','text':'"
        "[Cut short: only the first 5 of 8 bytes of this result are shown.]"
        "[Left out for lack of room: 1 image or document block.]'}]",
        image);
}

TEST(a_failure_has_one_shape)
{
    content_failure(&out, "busy", "say \"later\"", 1001);
    AUTO_FREE char *text = json_strdup(buf_str(&out));
    assert_json(str_of(text),
                "{'ok':false,'error':'busy','message':'say \\'later\\'','retry_after':2}");
}

static const struct {
    const char *content;
    bool is_error;
    const char *members;
} RESULTS[] = {
    { "'ok'", false, ",'content':'ok'" },
    { "' '", false, "" },
    { "[]", false, "" },
    { "'no'", true, ",'content':'no','is_error':true" },
    { "''", true, ",'content':'The tool failed and did not say why.','is_error':true" },
    { "[{'type':'image'}]", true,
      ",'content':[{'type':'text','text':'[Left out: an error can hold only "
      "text.]'}],'is_error':true" },
};

TEST_EACH(a_result_is_never_blank_and_an_error_is_only_text, COUNT(RESULTS))
{
    content_tool_result(&out, SPELL("'t1'"), SPELL("%s", RESULTS[_i].content),
                        RESULTS[_i].is_error);
    assert_json(buf_str(&out), "{'type':'tool_result','tool_use_id':'t1'%s}", RESULTS[_i].members);
}
