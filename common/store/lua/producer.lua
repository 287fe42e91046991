-- producer.lua: the functions that backends call.

local MAX_LINE = 10000

local function check_backlog()
    if call('ZCARD', state_index('queued')) >= settings().backlog then
        refuse('backlog_full', string.format('%d turns are queued already', settings().backlog))
    end
end

local function check_chat(job, turn)
    local line = key('line', chat_name(turn))
    if job.on_busy == 'reject' and (job.delay_ms or 0) == 0 and is_busy(line) then
        refuse('chat_busy', 'the chat has a turn queued or running, and on_busy is reject')
    elseif job.on_busy ~= 'interrupt' and call('LLEN', line) >= MAX_LINE then
        refuse('backlog_full', 'the chat has ' .. MAX_LINE .. ' unfinished turns already')
    end
end

local function create_turn(turn, due, fields)
    turn.v, turn.state, turn.created_at, turn.born = RECORD_VERSION, 'queued', now(), tick()
    local words = { 'HSET', key('turn', turn.id) }
    for _, record in ipairs { turn, fields } do
        for name, value in pairs(record) do
            if name ~= 'id' then
                words[#words + 1] = name
                words[#words + 1] = value
            end
        end
    end
    call(unpack(words))
    for _, index in ipairs(indexes_of(turn)) do
        call('ZADD', index, turn.born, turn.id)
    end
    call('ZADD', K .. ':waiting', due, turn.id)
    only_event(turn.id, '*', 'queued', brief_json(turn))
end

expose('enqueue', ADDS_WORK, 1, function(args)
    local text = args[1]:sub(1, 3) == '\239\187\191' and args[1]:sub(4) or args[1] -- Less a BOM.
    local job = decode_job(text)
    local earlier = call('HGET', key('turn', job.id), 'job')
    if earlier then
        if earlier ~= text and not same_value(job, decode_job(earlier)) then
            refuse('conflict', 'a different job has the id ' .. mention(job.id))
        end
        return brief_json(find_turn(job.id))
    end
    local turn = { id = job.id, tenant = job.tenant or '', user = job.user, chat = job.chat,
        agent = job.agent or 'default', priority = job.priority or 'normal', order = tick() }
    check_backlog()
    if turn.chat then
        check_chat(job, turn)
    end
    local due = now() + (job.delay_ms or 0)
    create_turn(turn, due, { job = text, on_busy = job.on_busy, replaces = job.replaces,
        metadata = job.metadata and cjson.encode(job.metadata) })
    if due > now() then
        schedule('start', turn.id, due)
        wake_hosts() -- To set their timers.
    else
        join_chat(turn, job.on_busy)
    end
    return brief_json(turn)
end)

expose('get', READS, 1, function(args)
    local turn = find_turn(args[1])
    return turn and (turn_json(turn, shown_messages(turn))) or false
end)

expose('cancel', WRITES, 1, function(args)
    local turn = need_turn(args[1])
    if not ENDED[turn.state] then
        stop(turn, 'cancelled')
    end
    return brief_json(turn)
end)

local function check_retry(old)
    if old.state ~= 'failed' and old.state ~= 'cancelled' then
        refuse('conflict', 'only a failed or cancelled turn can be retried; this one is ' .. old.state)
    end
    local latest = old.chat and call('HGET', key('chat', chat_name(old)), 'latest')
    if latest and tonumber(latest) > tonumber(old.order) then
        refuse('conflict', 'a later turn of the chat has started')
    elseif old.chat and old.started_at and not latest then
        refuse('conflict', 'the chat has been deleted')
    end
    check_backlog()
end

-- The copy goes on from the last finished step, so it leaves out what only closed the turn.
local function copy_journal(old, turn)
    local journal = key('journal', turn.id)
    call('COPY', key('journal', old.id), journal)
    call('COPY', key('messages', old.id), key('messages', turn.id))
    local last = call('LINDEX', journal, -1)
    if last and (payload(last, 'partial') or payload(last, 'rejected')) then
        call('RPOP', journal)
    end
end

-- How many turns of the line, which is sorted, came before this one.
local function count_ahead(line, turn)
    local low, high = 0, call('LLEN', line)
    while low < high do
        local middle = math.floor((low + high) / 2)
        local order = call('HGET', key('turn', call('LINDEX', line, middle)), 'order')
        if tonumber(order) < tonumber(turn.order) then
            low = middle + 1
        else
            high = middle
        end
    end
    return low
end

-- The retry takes the old turn's place: ahead of any that came after it.
local function rejoin_chat(turn)
    local line = key('line', chat_name(turn))
    local ahead = count_ahead(line, turn)
    local follower = call('LINDEX', line, ahead)
    if follower then
        call('LINSERT', line, 'BEFORE', follower, turn.id)
    else
        call('RPUSH', line, turn.id)
    end
    call('SADD', key('chats', user_name(turn)), turn.chat)
    if ahead == 0 then
        if follower then
            unready(find_turn(follower))
        end
        become_first_in_line(turn)
    end
end

expose('retry', ADDS_WORK, 1, function(args)
    local old = need_turn(args[1])
    -- The id follows from the old turn, so asking twice makes one retry.
    local id = 'retry-' .. redis.sha1hex(old.created_at .. old.id):sub(1, 24)
    local turn = find_turn(id)
    if turn then
        return brief_json(turn)
    end
    check_retry(old)
    turn = { id = id, tenant = old.tenant, user = old.user, chat = old.chat, agent = old.agent,
        priority = old.priority, order = old.order, origin = old.origin or old.id }
    local fields = read_fields(key('turn', old.id), { 'job', 'replaces', 'metadata', 'answers', 'catalog', 'notes' })
    fields.retry_of = old.id
    create_turn(turn, now(), fields)
    copy_journal(old, turn)
    if turn.chat then
        rejoin_chat(turn)
    else
        make_ready(turn)
    end
    return brief_json(turn)
end)

local ANSWER_RULES = {
    id = name_rule,
    by = name_rule,
    action = one_of { 'approve', 'deny', 'result', 'error' },
    value = function() end,
}
local FITTING_ACTIONS = {
    approval = 'approve or deny',
    app_tool = 'result, error or deny',
    elicitation = 'approve, result or deny',
}

local function find_ask(turn, asks, answer)
    for _, ask in ipairs(asks) do
        if ask.id == answer.id then
            if ask.answered then
                refuse('conflict', mention(ask.id) .. ' has been answered already')
            elseif turn.state ~= 'needs_action' then
                break
            elseif not FITTING_ACTIONS[ask.kind]:find(answer.action) then
                refuse('invalid_answer', 'action: for this ' .. ask.kind .. ' it must be ' .. FITTING_ACTIONS[ask.kind])
            end
            return ask
        end
    end
    if turn.state ~= 'needs_action' then
        refuse('conflict', 'the turn is ' .. turn.state .. ' and waits for no answer')
    end
    refuse('not_found', 'the turn has no pending item ' .. mention(answer.id))
end

expose('answer', WRITES, 2, function(args)
    local turn = need_turn(args[1])
    local answer = decode_checked(args[2], 'invalid_answer', 'answer', ANSWER_RULES, { 'id', 'action' })
    local stored = read_fields(key('turn', turn.id), { 'asks', 'answers' })
    local asks = cjson.decode(stored.asks or '[]')
    local ask = find_ask(turn, asks, answer)
    ask.answered = true
    local entry = '{"id":' .. quote(ask.id) .. ',"kind":"' .. ask.kind .. '","action":"' .. answer.action
        .. '","by":' .. quote(answer.by) .. ',"at":' .. now() .. '}'
    call('HSET', key('turn', turn.id), 'asks', cjson.encode(asks),
        'answers', stored.answers and stored.answers .. ',' .. entry or entry)
    -- As a string, since cjson lets through what would break the JSON around it.
    call('RPUSH', key('journal', turn.id), '{"answer":{"index":' .. ask.index .. ',"id":' .. quote(ask.id)
        .. ',"action":"' .. answer.action .. '","given":' .. quote(args[2]) .. '}}')
    for _, other in ipairs(asks) do
        if not other.answered then
            return brief_json(turn)
        end
    end
    unschedule('timeout', turn.id)
    requeue(turn)
    return brief_json(turn)
end)

