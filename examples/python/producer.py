#!/usr/bin/env python3
"""Sends one message to a chat and prints the answer as it streams.

usage: producer.py USER CHAT MESSAGE
"""
import json
import os
import sys
import uuid

import redis

KEY = "turnq:{default}"
client = redis.from_url(os.environ.get("TURNQ_REDIS_URL", "redis://127.0.0.1:6379"), decode_responses=True)


def events(turn_id):
    after = "0"
    while True:
        for _, entries in client.xread({f"{KEY}:events:{turn_id}": after}, block=2000):
            for after, fields in entries:
                yield fields["type"], json.loads(fields["data"])


if len(sys.argv) != 4:
    sys.exit(__doc__)
user, chat, message = sys.argv[1:]

# The id makes enqueueing safe to repeat: the same job again is the same turn.
job = {"id": str(uuid.uuid4()), "user": user, "chat": chat, "message": message}
client.fcall("turnq_enqueue", 1, KEY, json.dumps(job))

for kind, data in events(job["id"]):
    if kind == "text":
        print(data["text"], end="", flush=True)
    elif kind in ("tool_use", "reset"):  # After a reset, that model call's text comes anew.
        print(f"\n[{data.get('name', 'starting over')}]")
    elif kind == "needs_action":
        print(f"\n[waiting for: turnq answer {job['id']}]", flush=True)
    elif kind == "completed":
        print()
        break
    elif kind in ("failed", "cancelled"):
        sys.exit(data["error"]["message"] if data["error"] else kind)
