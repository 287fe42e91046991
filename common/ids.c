#include "common/ids.h"

#include "common/text.h"

void uuid_random(char out[UUID_STR_LEN])
{
    uuid_t id;
    uuid_generate_random(id);
    uuid_unparse_lower(id, out);
}

void uuid_of_parts(char out[UUID_STR_LEN], const char *const *parts, size_t count)
{
    /* Chats' session ids follow from this, so it must never change. */
    static const uuid_t turnq = { 0x6b, 0x1f, 0x0c, 0x52, 0x9d, 0x47, 0x4e, 0x83,
                                  0xa6, 0x15, 0x74, 0x75, 0x72, 0x6e, 0x71, 0x01 };
    AUTO_BUF name = { 0 };
    for (size_t i = 0; i < count; i++)
        buf_add(&name, (struct str){ parts[i], strlen(parts[i]) + 1 });
    uuid_t id;
    uuid_generate_sha1(id, turnq, name.p, name.n);
    uuid_unparse_lower(id, out);
}
