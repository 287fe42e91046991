-- host.lua: the functions that a dispatcher calls. Each does a bounded amount, and says when it
-- should be called again.

local MOST_CRASHES = 3
local AGENT_MEMORY_MS = 300000 -- Time enough to restart the only host that knows one.

local function ms_until_due()
    local at = call('ZRANGE', K .. ':due', 0, 0, 'WITHSCORES')[2]
    return at and math.max(0, at - now()) or -1
end

local function start(turn, host)
    local fence = host .. '/' .. string.format('%d', tick())
    local since = call('ZSCORE', K .. ':waiting', turn.id)
    local first = turn.started_at and {} or { 'started_at', now(), 'attempts', 1 }
    set_state(turn, 'running', 'host', host, 'fence', fence, unpack(first))
    call('HSET', key('held', host), turn.id, fence)
    if turn.chat then
        call('HSET', key('chat', chat_name(turn)), 'latest', turn.order)
    end
    emit(turn.id, 'started', '{"host":' .. quote(host) .. '}')
    return { id = turn.id, fence = fence, tenant = turn.tenant, user = turn.user, chat = turn.chat,
        waited_ms = now() - (since or now()), low = turn.priority == 'low', crashed = turn.crashes ~= nil }
end

-- What would bring a host up to its share of all the work there is, by concurrency.
local function fair_room(host)
    local hosts = live_hosts()
    local work, capacity, own = call('ZCOUNT', K .. ':waiting', '-inf', now()), 0, nil
    for _, other in ipairs(#hosts > 1 and hosts or {}) do
        local about = cjson.decode(call('GET', key('host', other)))
        if not about.draining then
            about.held = call('HLEN', key('held', other))
            work, capacity = work + about.held, capacity + about.concurrency
            own = other == host and about or own
        end
    end
    return own and math.ceil(work * own.concurrency / capacity) - own.held or BATCH
end

-- CLAIM, which is JSON: {host,room,low_room,greedy,version,agents,key,scope}. A host that is not
-- greedy leaves the others their share.
expose('claim', WRITES, 1, function(args)
    local claim, claimed = cjson.decode(args[1]), {}
    if not call('ZSCORE', K .. ':hosts', claim.host) then
        refuse('fenced', 'this host has no lease') -- Nobody would requeue what it took.
    end
    local wanted = math.min(claim.room, BATCH)
    local shares = not claim.greedy and call('EXISTS', K .. ':lanes') == 1
    claim.room = math.max(0, math.min(wanted, shares and fair_room(claim.host) or BATCH))
    local ids, again, low_left = take_turns(claim)
    for i, id in ipairs(ids) do
        claimed[i] = cjson.encode(start(find_turn(id), claim.host))
    end
    return table.concat {
        '{"turns":[', table.concat(claimed, ','), '],"again_ms":', again or -1,
        ',"deferred":', tostring(again == 0 and claim.room < wanted),
        ',"low_left":', tostring(low_left), ',"due_ms":', ms_until_due(), '}',
    }
end)

local function run_again(turn)
    call('HINCRBY', key('turn', turn.id), 'attempts', 1)
    requeue(turn)
end

-- ID FENCE WHY: gives a turn back, because its worker `crashed` or it is `unwanted`.
expose('release', WRITES, 3, function(args)
    local turn = find_turn(args[1])
    if not turn or turn.fence ~= args[2] then
        return '{}'
    elseif args[3] ~= 'crashed' then
        requeue(turn)
    elseif call('HINCRBY', key('turn', turn.id), 'crashes', 1) < MOST_CRASHES then
        run_again(turn)
    else
        stop(turn, 'failed', error_json('crashed', 'permanent',
            'its worker died ' .. MOST_CRASHES .. ' times with no progress in between'))
    end
    return '{}'
end)

-- Gives back a batch of the host's turns, and forgets the host once it has none.
local function retire_host(host)
    local ids = call('HRANDFIELD', key('held', host), BATCH)
    for _, id in ipairs(ids) do
        run_again(find_turn(id))
    end
    if #ids < BATCH then
        call('ZREM', K .. ':hosts', host)
        call('UNLINK', key('host', host), key('notices', host))
    end
end

-- HOST LEASE_MS ABOUT SETTINGS AGENT...
expose('heartbeat', WRITES, 4, function(args)
    local host, lease_end = args[1], now() + args[2]
    call('ZADD', K .. ':hosts', lease_end, host)
    call('SET', key('host', host), args[3])
    call('HSET', K, 'settings', args[4])
    for i = 5, #args do
        call('ZADD', K .. ':agents', 'GT', lease_end, args[i])
    end
    take_sample()
    return '{"at":' .. now() .. ',"hosts":' .. #live_hosts()
        .. ',"key":' .. quote(call('HGET', K, 'master_key')) .. '}'
end)

-- HOST: ends its lease now.
expose('leave', WRITES, 1, function(args)
    call('ZADD', K .. ':hosts', 'XX', 0, args[1])
    retire_host(args[1])
    return '{"more":' .. tostring(call('EXISTS', key('held', args[1])) == 1) .. '}'
end)

local DUE_ACTIONS = {
    start = function(id)
        local turn, on_busy = find_turn(id), call('HGET', key('turn', id), 'on_busy')
        if turn.chat and on_busy == 'reject' and is_busy(key('line', chat_name(turn))) then
            return stop(turn, 'failed', error_json('chat_busy', 'transient',
                'the chat had a turn queued or running, and on_busy is reject'))
        end
        turn.order = tick()
        call('HSET', key('turn', id), 'order', turn.order)
        join_chat(turn, on_busy)
    end,
    timeout = function(id)
        stop(find_turn(id), 'failed', error_json('expired', 'permanent', 'nobody answered in time'))
    end,
    shrink = function(id)
        for _, last in ipairs(call('XREVRANGE', key('events', id), '+', '-', 'COUNT', 1)) do
            only_event(id, last[1], last[2][2], last[2][4])
        end
        schedule('expire', id, call('HGET', key('turn', id), 'finished_at') + settings().turn_ttl_ms)
    end,
    expire = function(id)
        call('XTRIM', K .. ':results', 'MINID', call('HGET', key('turn', id), 'finished_at') + 1)
        delete_turn(find_turn(id))
    end,
    interrupt = cancel_interrupted,
    ['return'] = bring_back,
    drop = function(name)
        call('UNLINK', K .. ':' .. name)
        call('ZREM', K .. ':gates', K .. ':' .. name)
    end,
    chat = function(name)
        if call('EXISTS', key('line', name)) == 0 and settings().chat_ttl_ms > 0 then
            delete_chat(split_name(name))
        end
    end,
}

-- SEEN_AT: does what is due, and requeues the turns of a host whose lease had ended by that time.
-- It is the caller's last heartbeat and not now, since Redis may have stalled this very call.
expose('sweep', WRITES, 1, function(args)
    call('ZREMRANGEBYSCORE', K .. ':agents', '-inf', args[1] - AGENT_MEMORY_MS)
    local dead = call('ZRANGE', K .. ':hosts', '-inf', args[1], 'BYSCORE', 'LIMIT', 0, 1)[1]
    if dead then
        retire_host(dead)
        return '{"due_ms":0,"dead":' .. quote(dead) .. '}'
    end
    for _, due in ipairs(call('ZRANGE', K .. ':due', '-inf', now(), 'BYSCORE', 'LIMIT', 0, BATCH)) do
        if call('ZREM', K .. ':due', due) == 1 then -- Else an earlier action made it moot.
            local action, name = due:match('^(%a+):(.*)$')
            DUE_ACTIONS[action](name)
        end
    end
    return '{"due_ms":' .. ms_until_due() .. '}'
end)
