/* Results and x-mcp-header, which need no server. */
#include "tests/unit/mcp_rig.h"
#include "workers/mcp/hints.h"
#include "workers/mcp/result.h"

#define PNG                                                                                        \
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJg" \
    "gg=="
#define IMAGE "{'type':'image','mimeType':'image/jpeg','data':'" PNG "'}"
#define IMAGE_BLOCK                                                                                \
    "{'type':'image','source':{'type':'base64','media_type':'image/png','data':'" PNG "'}}"
#define TEXT(text) "{'type':'text','text':'" text "'}"

static const struct {
    const char *result, *content;
} results[] = {
    { "{'content':[" TEXT("a\\u00e9") "],'structuredContent':null}", "'a\\u00e9'" },
    { "{'content':[" TEXT("a") "," TEXT(" ") "," TEXT("b") "]}", "[" TEXT("a") "," TEXT("b") "]" },
    { "{'content':[" TEXT("sum") "],'structuredContent':{'n':1e400}}", "'{\\'n\\':1e400}'" },
    { "{'content':[" TEXT("sum") "," IMAGE "],'structuredContent':[1]}",
      "[" TEXT("[1]") "," IMAGE_BLOCK "]" },
    { "{'isError':true,'content':[" TEXT("why") "," TEXT("[ 1 ]") "],'structuredContent':[1]}",
      "[" TEXT("[1]") "," TEXT("why") "]" },
    { "{'isError':true,'content':[" IMAGE "]}",
      "[" TEXT("[Image left out (image/jpeg): an error can hold only text]") "]" },
    { "{'isError':true,'content':[" TEXT("") "]}", "'The tool failed and gave no reason.'" },
    { "{}", "'The tool returned no content.'" },
    { "{'content':[{'type':'audio','mimeType':'audio/wav','data':'AAAA'}]}",
      "[" TEXT("[Audio left out (audio/wav)]") "]" },
    { "{'content':[{'type':'resource_link','uri':'file:///a','name':'A'}]}",
      "[" TEXT("[Link to a resource (A, file:///a)]") "]" },
    { "{'content':[{'type':'resource','resource':{'uri':'n:1','text':'note'}}]}",
      "[" TEXT("[Resource (n:1)]") "," TEXT("note") "]" },
    { "{'content':[{'type':'resource','resource':{'uri':'n:1','blob':'" PNG "'}}]}",
      "[" IMAGE_BLOCK "]" },
    { "{'content':[{'type':'image'}]}", "[" TEXT("[Image left out: it has no data]") "]" },
    { "{'content':[{'type':'smell'}]}",
      "[" TEXT("[Content of unknown type \\'smell\\' left out]") "]" },
};

static struct str content_of(const char *result, size_t most, struct buf *spare)
{
    struct mcp_result found = mcp_result_read(str_of(quoted(result)));
    return mcp_result_content(&found, most, spare);
}

TEST_EACH(a_result_becomes_content_that_the_api_accepts, COUNT(results))
{
    AUTO_BUF spare = { 0 };
    assert_text(content_of(results[_i].result, 1000, &spare), quoted(results[_i].content));
}

TEST(an_image_that_is_not_one_becomes_a_note)
{
    AUTO_BUF spare = { 0 };
    struct str content = content_of("{'content':[{'type':'image','data':'AAAA'}]}", 1000, &spare);
    assert_contains(content, "[Image left out: the data");
}

TEST(long_text_is_cut_and_images_do_not_count_against_it)
{
    AUTO_BUF spare = { 0 };
    struct str content = content_of("{'content':[" TEXT("0123456789") "," IMAGE "]}", 4, &spare);
    assert_contains(content, quoted("[" TEXT("0123") "," IMAGE_BLOCK));
}

#define MARKED(type, name) "{'type':'" type "','x-mcp-header':" name "}"
#define WITH(schema) "{'properties':{'a':" schema "}}"

static const char *const invalid_marks[] = {
    WITH(MARKED("string", "''")),
    WITH(MARKED("string", "'A:B'")),
    WITH(MARKED("string", "'A\\u0000B'")),
    WITH(MARKED("string", "7")),
    WITH(MARKED("number", "'A'")),
    WITH(MARKED("object", "'A'")),
    WITH("{'items':" MARKED("string", "'A'") "}"),
    WITH("{'anyOf':[" WITH(MARKED("string", "'A'")) "]}"),
    "{'$defs':{'default':" MARKED("string", "'A'") "}}",
    "{'properties':{'a':" MARKED("string", "'Id'") ",'b':" MARKED("integer", "'ID'") "}}",
    MARKED("string", "'A'"),
};

TEST(invalid_marks_are_found)
{
    AUTO_BUF hints = { 0 };
    for (size_t i = 0; i < COUNT(invalid_marks); i++)
        ck_assert_msg(mcp_find_hints(str_of(quoted(invalid_marks[i])), &hints), "row %zu", i);
}

TEST(a_property_or_a_default_that_is_named_like_the_mark_is_no_mark)
{
    AUTO_BUF hints = { 0 };
    const char *schema = "{'properties':{'x-mcp-header':{'default':{'x-mcp-header':''}}}}";
    ck_assert_ptr_null(mcp_find_hints(str_of(quoted(schema)), &hints));
    ck_assert_uint_eq(hints.n, 0);
}

static const struct {
    const char *value, *header;
} header_values[] = {
    { "'eu west'", "eu west" },
    { "true", "true" },
    { "-42.0", "-42" },
    { "9007199254740991", "9007199254740991" },
    { "''", "=?base64?\?=" },
    { "' a'", "=?base64?IGE=?=" },
    { "'a\\r\\nb'", "=?base64?YQ0KYg==?=" },
    { "'\\u00e9'", "=?base64?w6k=?=" },
    { "'=?base64?x?='", "=?base64?PT9iYXNlNjQ/eD89?=" },
    { "9007199254740992", NULL },
    { "null", NULL },
};

TEST_EACH(a_marked_argument_becomes_a_header, COUNT(header_values))
{
    AUTO_BUF hints = { 0 };
    const char *schema = quoted("{'properties':{'in':" WITH(MARKED("string", "'A'")) "}}");
    ck_assert_ptr_null(mcp_find_hints(str_of(schema), &hints));
    AUTO_FREE char *input = xprintf("{'in':{'a':%s}}", header_values[_i].value);
    struct curl_slist *headers = NULL;
    mcp_add_param_headers(&headers, buf_str(&hints), str_of(quoted(input)));
    AUTO_FREE char *expected =
        header_values[_i].header ? xprintf("Mcp-Param-A: %s", header_values[_i].header) : NULL;
    ck_assert_pstr_eq(headers ? headers->data : NULL, expected);
    curl_slist_free_all(headers);
}
