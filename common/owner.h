/* common/owner.h: whose turn, chat or secret it is. One name under two tenants is two users. */
#pragma once

enum { NAME_MAX_BYTES = 512 }; /* Of an id, tenant, user, chat or agent; also in lua/job.lua. */

struct owner {
    const char *tenant; /* "" for none. */
    const char *user;   /* NULL where the tenant itself is meant, as for its secrets. */
};

/* One string that stands for this user alone, as in lua/base.lua. The caller frees it. */
char *owner_name(struct owner owner);
