#!lua name=turnq
-- base.lua: the keys, the clock and refusals.
--
-- Redis does not roll back a function that fails, so each one refuses before its first write.
-- No key has a TTL: retention is explicit, so that a volatile-* policy can evict nothing of ours.
--
-- After K, which is turnq:{NAMESPACE} and itself a hash of the fleet's settings:
--   :turn:ID         hash    a turn's record, with its job as it came
--   :messages:ID     list    its messages
--   :journal:ID      list    until it completes: its records, each a JSON object with one member
--                            that names its kind, or MESSAGE in the place of the next message
--   :timeline:ID     string  its model calls and tool calls, with their times
--   :events:ID       stream  public
--   :results         stream  public
--   :by:INDEX        zset    turns by when they were made; see indexes_of()
--   :waiting         zset    queued turns by since when they have been due
--   :due             zset    "ACTION:NAME" by when to do it
--   :chat:CHAT       hash    agent, catalog, notes; `latest` started turn; `revision`
--   :history:CHAT    list    an entry for each ended turn: its messages and what it left open
--   :line:CHAT       list    unfinished turns in order; only the first may be ready or running
--   :interrupted:AT  list    turns that an interrupt took out of a line, until they are cancelled
--   :chats:USER      set     the user's chats
--   :hosts           zset    hosts by when their lease ends
--   :host:HOST       string  what it says of itself   :held:HOST     hash    turn -> fence
--   :agents          zset    agents by until when some host knows them
--   :wake            stream  nudges every host        :notices:HOST  stream  tells one something
--   :activity        stream  nudges those who watch a turn or send webhooks
--   :outbox          zset    "STATE:ID" by when its webhook is to be tried
-- The other files list their own.
-- TENANT, USER and CHAT are built with part(), so that no text in a name can reach another's key.

-- Raise it with each released change to these files: a host replaces only an older library.
local LIBRARY_VERSION = 1
local RECORD_VERSION = 1

local K -- Of the call in progress, like those below.
local clock_us, cached_settings, refusal, last_emitter

local call -- redis.call, which is not there until a function runs.

local function key(kind, name)
    return K .. ':' .. kind .. ':' .. name
end

local function part(text)
    return #text .. ':' .. text
end

local function user_name(who)
    return part(who.tenant) .. part(who.user)
end

local function chat_name(who)
    return user_name(who) .. who.chat
end

-- Gives the text of the part() that starts `name`, and what follows it.
local function take_part(name)
    local length, rest = name:match('^(%d+):(.*)$')
    if length then
        return rest:sub(1, length), rest:sub(length + 1)
    end
end

-- From a TENANT, USER or CHAT back to whose it is.
local function split_name(name)
    local who = {}
    who.tenant, name = take_part(name)
    who.user, who.chat = take_part(name)
    return who
end

local last_tick = 0

-- Microseconds, and different each time it is asked, so that it can also order things.
local function tick()
    if not clock_us then
        local time = call('TIME')
        clock_us = time[1] * 1000000 + time[2]
        if last_tick > clock_us and last_tick < clock_us + 1000000 then
            clock_us = last_tick -- From Redis 7.2 on, TIME stands still within a MULTI.
        end
    end
    clock_us = clock_us + 1
    last_tick = clock_us
    return clock_us
end

local function now()
    return math.floor((clock_us or tick()) / 1000)
end

local function read_fields(hash, names)
    local values, fields = call('HMGET', hash, unpack(names)), {}
    for i, name in ipairs(names) do
        fields[name] = values[i] or nil
    end
    return fields
end

-- Hosts write these. Until one has, only the backlog's limit matters.
local NO_HOST_YET = '{"backlog":2000000,"turn_ttl_ms":604800000,"events_ttl_ms":3600000,'
    .. '"chat_ttl_ms":0,"usage_ttl_ms":34560000000}'

local function settings()
    cached_settings = cached_settings or cjson.decode(call('HGET', K, 'settings') or NO_HOST_YET)
    return cached_settings
end

local function refuse(code, cause)
    refusal = code .. ' ' .. cause
    error(refusal)
end

local function quote(text)
    return text and cjson.encode(text) or 'null'
end

-- For a refusal's text, which must be one short line.
local function mention(text)
    return quote(string.sub(text, 1, 80))
end

-- A watched turn is named by a hash, so that no trace of an erased one stays behind.
local function signal(kind, name)
    call('XADD', K .. ':activity', 'MAXLEN', '~', 20000, '*', kind, redis.sha1hex(name))
end

local function emit(id, kind, data)
    if id ~= last_emitter and call('HEXISTS', key('turn', id), 'watched') == 1 then
        signal('turn', id)
    end
    last_emitter = id
    call('XADD', key('events', id), '*', 'type', kind, 'data', data)
end

-- Makes this the turn's only event. XADD gives a new stream 4 kB, and COPY only what it holds.
local function only_event(id, entry_id, kind, data)
    call('XADD', K .. ':scratch', entry_id, 'type', kind, 'data', data)
    call('COPY', K .. ':scratch', key('events', id), 'REPLACE')
    call('UNLINK', K .. ':scratch')
end

local function schedule(action, name, at)
    call('ZADD', K .. ':due', at, action .. ':' .. name)
end

local function unschedule(action, name)
    call('ZREM', K .. ':due', action .. ':' .. name)
end

local function wake_hosts()
    call('XADD', K .. ':wake', 'MAXLEN', 1, '*', 'work', '')
end

local function notify(host, kind, text)
    call('XADD', key('notices', host), 'MAXLEN', '~', 10000, '*', kind, text)
end

local function live_hosts()
    return call('ZRANGE', K .. ':hosts', now(), '+inf', 'BYSCORE')
end

-- Registers turnq_NAME. `arity` is how many arguments it needs at least.
local function expose(name, flags, arity, run)
    local function guarded(keys, args)
        if #keys ~= 1 or keys[1] ~= K and not (#keys[1] <= 72 and keys[1]:find('^turnq:{[%w_.-]+}$')) then
            return { err = 'invalid_key give one key, turnq:{NAMESPACE}, such as turnq:{default}' }
        end
        if #args < arity then
            return { err = 'invalid_call turnq_' .. name .. ' takes ' .. arity .. ' argument(s)' }
        end
        K, clock_us, cached_settings, refusal, last_emitter = keys[1], nil, nil, nil, nil
        call = redis.call
        -- While a Cluster moves our slot, any key may be on the other node and fail the function
        -- halfway. Asking for keys that never exist fails now instead.
        if type(redis.pcall('EXISTS', K .. ':never', K .. ':ever')) == 'table' then
            return { err = 'TRYAGAIN the namespace is being moved, or this user may not read it' }
        end
        local ok, result = pcall(run, args)
        if ok then
            return result
        end
        return { err = refusal or 'internal ' .. tostring(type(result) == 'table' and result.err or result) }
    end
    redis.register_function { function_name = 'turnq_' .. name, callback = guarded, flags = flags }
end

local BATCH = 50 -- Of turns in one call, which then holds Redis for a few milliseconds.

-- Only what adds work is refused when Redis is full, so that it can still drain.
local READS, WRITES, ADDS_WORK = { 'no-writes' }, { 'allow-oom' }, {}

expose('version', READS, 0, function()
    return LIBRARY_VERSION
end)

