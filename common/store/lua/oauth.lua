-- oauth.lua: sign-ins under way, and who is refreshing a grant.

