#include "common/json.h"
#include "workers/claude/claude.h"

void usage_put(struct buf *out, const char *key, const struct usage *usage)
{
    json_open(out, key, '{');
    json_put_int(out, "input_tokens", usage->input);
    json_put_int(out, "output_tokens", usage->output);
    json_put_int(out, "cache_read_input_tokens", usage->cache_read);
    json_put_int(out, "cache_creation_input_tokens", usage->cache_creation);
    json_close(out, '}');
}
