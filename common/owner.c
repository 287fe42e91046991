#include "common/owner.h"

#include "common/text.h"

char *owner_name(struct owner owner)
{
    if (!owner.user)
        return xprintf("%zu:%s", strlen(owner.tenant), owner.tenant);
    return xprintf("%zu:%s%zu:%s", strlen(owner.tenant), owner.tenant, strlen(owner.user),
                   owner.user);
}
