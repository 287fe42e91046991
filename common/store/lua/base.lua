#!lua name=turnq
-- base.lua: the keys, the clock and refusals.
--
-- Redis does not roll back a function that fails, so each one refuses before its first write.
-- No key has a TTL: retention is explicit, so that a volatile-* policy can evict nothing of ours.
--
-- After K, which is turnq:{NAMESPACE} and itself a hash of the fleet's settings:
--   :turn:ID         hash    a turn's record, with its job as it came
--   :journal:ID      list    its records, each a JSON object with one member that names its kind
--   :events:ID       stream  public
--   :results         stream  public
--   :state:STATE     zset    turns by when they were due or, once ended, by when they ended
--   :due             zset    "ACTION:NAME" by when to do it
--   :chat:CHAT       hash    agent, catalog, notes; `latest` started turn; `revision`
--   :history:CHAT    list    an entry for each ended turn: its messages and what it left open
--   :line:CHAT       list    unfinished turns in order; only the first may be ready or running
--   :owned:USER      zset    the user's turns         :chats:USER  set  the user's chats
--   :spent:DAY       hash    tokens against budgets   :usage:DAY   hash  see usage.lua
--   :lanes           set     lanes with work; see schedule.lua for the keys below a lane
--   :hosts           zset    hosts by when their lease ends
--   :host:HOST       string  what it says of itself   :held:HOST   hash  turn -> fence
--   :agents          zset    agents by until when some host knows them
--   :wake            stream  nudges every host        :notices:HOST  stream  nudges one
-- USER and CHAT are built with part(), so that no text in a name can reach another's key.

-- Raise it with every change to these files: a host replaces only a library that is not newer.
local LIBRARY_VERSION = 1
local RECORD_VERSION = 1

local K -- Of the call in progress, like the three below.
local clock_us, cached_settings, refusal

local function call(...)
    return redis.call(...)
end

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

-- Microseconds, and different each time it is asked, so that it can also order things.
local function tick()
    if not clock_us then
        local time = call('TIME')
        clock_us = time[1] * 1000000 + time[2]
    end
    clock_us = clock_us + 1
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

local function emit(id, kind, data)
    call('XADD', key('events', id), '*', 'type', kind, 'data', data)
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

-- Registers turnq_NAME. `arity` is how many arguments it needs at least.
local function expose(name, flags, arity, run)
    local function guarded(keys, args)
        if #keys ~= 1 or #keys[1] > 72 or not string.find(keys[1], '^turnq:{[%w_.-]+}$') then
            return { err = 'invalid_key give one key, turnq:{NAMESPACE}, such as turnq:{default}' }
        end
        if #args < arity then
            return { err = 'invalid_call turnq_' .. name .. ' takes ' .. arity .. ' argument(s)' }
        end
        K, clock_us, cached_settings, refusal = keys[1], nil, nil, nil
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

-- Only what adds work is refused when Redis is full, so that it can still drain.
local READS, WRITES, ADDS_WORK = { 'no-writes' }, { 'allow-oom' }, {}

expose('version', READS, 0, function()
    return LIBRARY_VERSION
end)

