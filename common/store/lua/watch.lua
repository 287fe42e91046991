-- watch.lua: following turns over HTTP, and webhooks.

