-- lifecycle.lua: the moves between a turn's states.
--
--   queued --claim--> running --finish--> completed | failed | cancelled
--     ^  ^--requeue----' |
--     '--answered-- needs_action        Any unfinished turn can be cancelled.

local function become_first_in_line(turn)
    local agent = turn.chat and call('HGET', key('chat', chat_name(turn)), 'agent')
    if agent and agent ~= turn.agent then
        call('ZREM', key('by', 'agent:' .. turn.agent), turn.id)
        if agent ~= 'default' then
            call('ZADD', key('by', 'agent:' .. agent), turn.born, turn.id)
        end
        turn.agent = agent
        call('HSET', key('turn', turn.id), 'agent', agent)
    end
    make_ready(turn)
end

-- From here on, its worker's writes are refused.
local function take_from_host(turn)
    call('HDEL', key('held', turn.host), turn.id)
    call('HDEL', key('turn', turn.id), 'host', 'fence', 'seq', 'streaming')
    uncount_running(turn)
end

-- The text that went out of the model call under way, as it stands between a string's quotes.
local function streamed_text(turn)
    local opening = '{"call":' .. turn.streaming .. ',"text":"'
    local pieces = {}
    for _, entry in ipairs(call('XRANGE', key('events', turn.id), '-', '+')) do
        local kind, data = entry[2][2], entry[2][4]
        if kind == 'reset' then
            pieces = {}
        elseif kind == 'text' and data:sub(1, #opening) == opening then
            pieces[#pieces + 1] = data:sub(#opening + 1, -3)
        end
    end
    return table.concat(pieces)
end

local function keep_streamed_text(turn)
    local partial = turn.streaming and streamed_text(turn) or ''
    if partial:gsub('\\[nrt]', ''):find('%S') then
        local earlier = call('HGET', key('turn', turn.id), 'text') or ''
        call('HSET', key('turn', turn.id), 'text', earlier .. (earlier ~= '' and '\\n\\n' or '') .. partial)
        call('RPUSH', key('journal', turn.id), '{"partial":"' .. partial .. '"}')
    end
end

-- Moves the turn's messages into the history. Whoever reads them closes what is left open.
local function add_to_history(turn, chat)
    local messages = call('LRANGE', key('messages', turn.id), 0, -1)
    local origin = turn.origin or turn.id
    if #messages > 0 then
        if turn.origin and call('HGET', key('chat', chat), 'last_origin') == origin then
            call('RPOP', key('history', chat)) -- A retry holds all that the retried turn did.
        end
        call('RPUSH', key('history', chat), enclose(table.concat {
            '{"turn":', quote(turn.id), ',"origin":', quote(origin), ',"state":"', turn.state,
            '","open":[', table.concat(open_records(turn.id), ','), '],"messages":[',
        }, messages, ']}'))
        -- The worker that ran it may keep the chat under this revision; any other copy is stale.
        call('HSET', key('chat', chat), 'last_origin', origin, 'revision', turn.fence or tick())
    end
end

local function leave_line(turn)
    local chat = chat_name(turn)
    local line = key('line', chat)
    if call('LINDEX', line, 0) ~= turn.id then
        call('LREM', line, -1, turn.id)
        return
    end
    if turn.started_at then
        add_to_history(turn, chat)
    end
    call('LPOP', line)
    local next_id = call('LINDEX', line, 0)
    if next_id then
        become_first_in_line(find_turn(next_id))
    elseif settings().chat_ttl_ms > 0 then
        schedule('chat', chat, now() + settings().chat_ttl_ms)
    end
end

-- Gives the turn's public fields.
local function announce(turn)
    local json, public = turn_json(turn)
    emit(turn.id, turn.state, json)
    local entry = call('XADD', K .. ':results', '*', 'id', turn.id, 'state', turn.state,
        'tenant', turn.tenant, 'model', public.model or '', 'usage', public.usage or NO_USAGE)
    call('HSET', key('turn', turn.id), 'results', (public.results or '') .. entry .. ' ')
    if call('HEXISTS', key('turn', turn.id), 'awaited') == 1 then
        signal('turn', turn.id)
    end
    if settings().webhooks then
        call('ZADD', K .. ':outbox', now(), turn.state .. ':' .. turn.id)
        signal('outbox', '')
    end
    return public
end

local function tally(turn, public)
    call('HINCRBY', K, turn.state, 1)
    if turn.state == 'completed' then
        call('HINCRBY', K, 'wait_ms', turn.started_at - turn.created_at)
        call('HINCRBY', K, 'run_ms', now() - turn.started_at)
    elseif public.error then
        call('ZADD', key('by', 'error:' .. error_code(public.error)), turn.born, turn.id)
    end
    add_to_ledger(turn, public)
end

local function finish(turn, state)
    if turn.state == 'running' then
        keep_streamed_text(turn)
        take_from_host(turn)
    elseif turn.state == 'queued' then
        unready(turn)
        unschedule('start', turn.id)
    else
        unschedule('timeout', turn.id)
    end
    set_state(turn, state, 'finished_at', now())
    if state == 'completed' then -- Only a retry would need these.
        call('UNLINK', key('journal', turn.id))
        call('HDEL', key('turn', turn.id), 'catalog', 'notes')
    end
    if turn.chat then
        leave_line(turn)
    end
    tally(turn, announce(turn))
    schedule('shrink', turn.id, now() + math.min(settings().events_ttl_ms, settings().turn_ttl_ms))
end

-- Ends a turn without its worker, which is told if there is one.
local function stop(turn, state, problem)
    if turn.host then
        notify(turn.host, 'stop', turn.fence)
    end
    if problem then
        call('HSET', key('turn', turn.id), 'error', problem)
    end
    turn.fence = nil
    finish(turn, state)
end

local function requeue(turn)
    if turn.streaming then
        emit(turn.id, 'reset', '{"call":' .. turn.streaming .. '}')
    end
    if turn.host then
        take_from_host(turn)
    end
    set_state(turn, 'queued')
    call('ZADD', K .. ':waiting', now(), turn.id)
    make_ready(turn)
end

local function park(turn, asks, wait_ms)
    take_from_host(turn)
    set_state(turn, 'needs_action', 'asks', cjson.encode(asks), 'expires_at', now() + wait_ms)
    schedule('timeout', turn.id, now() + wait_ms)
    announce(turn)
end

local function is_waiting(id)
    return id and call('HGET', key('turn', id), 'state') == 'needs_action'
end

-- Is a turn of the chat queued or running? One that waits for an answer does not count.
local function is_busy(line)
    local first = call('LRANGE', line, 0, 1)
    return #first == 2 or #first == 1 and not is_waiting(first[1])
end

-- Cancels a batch of those that an interrupt took out of their line at the tick `at`.
local function cancel_interrupted(at)
    local list = key('interrupted', at)
    for _, id in ipairs(call('RPOP', list, BATCH) or {}) do
        local turn = find_turn(id)
        if turn and not ENDED[turn.state] and tonumber(turn.born) < tonumber(at) then
            stop(turn, 'cancelled')
        end
    end
    if call('EXISTS', list) == 1 then
        schedule('interrupt', at, now())
    end
end

-- All but the first leave the line at once, so that none can start, however long they take to end.
local function interrupt(line)
    local first = call('LINDEX', line, 0)
    if call('LLEN', line) > 1 then
        local at = string.format('%d', tick())
        call('RENAME', line, key('interrupted', at))
        call('LMOVE', key('interrupted', at), line, 'LEFT', 'RIGHT')
        cancel_interrupted(at)
    end
    if first then
        stop(find_turn(first), 'cancelled')
    end
end

local function join_chat(turn, on_busy)
    if not turn.chat then
        return make_ready(turn)
    end
    local chat = chat_name(turn)
    local line = key('line', chat)
    if on_busy == 'interrupt' then
        interrupt(line)
    end
    if call('RPUSH', line, turn.id) == 1 then
        call('SADD', key('chats', user_name(turn)), turn.chat)
        return become_first_in_line(turn)
    end
    local first = call('LINDEX', line, 0)
    if is_waiting(first) then
        stop(find_turn(first), 'cancelled')
    end
end

-- Of one that has ended.
local function delete_turn(turn)
    turn.error_code = error_code(call('HGET', key('turn', turn.id), 'error'))
    for _, index in ipairs(indexes_of(turn)) do
        call('ZREM', index, turn.id)
    end
    call('UNLINK', key('turn', turn.id), key('journal', turn.id), key('messages', turn.id),
        key('timeline', turn.id), key('events', turn.id))
    call('ZREM', K .. ':outbox', 'needs_action:' .. turn.id, turn.state .. ':' .. turn.id)
    call('ZREM', K .. ':due', 'shrink:' .. turn.id, 'expire:' .. turn.id)
end

local function delete_chat(who)
    local chat = chat_name(who)
    call('UNLINK', key('chat', chat), key('history', chat))
    call('SREM', key('chats', user_name(who)), who.chat)
    unschedule('chat', chat)
end

