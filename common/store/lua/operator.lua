-- operator.lua: looking into the queue, and holding it.

local MOST_SCANNED = 1000

local function holder_json(holder)
    local who = split_name(holder)
    return optional('tenant', who.tenant ~= '' and quote(who.tenant)) .. optional('user', who.user and quote(who.user))
end

-- Why queued turns may not be starting.
local function holds_json()
    local holds = {}
    for _, name in ipairs(call('SRANDMEMBER', K .. ':paused', 100)) do
        local agent = name:match('^agent:(.*)$')
        local whom = name == 'all' and '' or agent and optional('agent', quote(agent)) or holder_json(name)
        holds[#holds + 1] = '{"reason":"paused"' .. whom .. '}'
    end
    table.sort(holds)
    local gates = call('ZRANGE', K .. ':gates', 0, 99, 'WITHSCORES')
    for i = 1, #gates, 2 do
        local holder = gates[i]:sub(#K + 1):match('^:gate:own/(.+)$')
        holds[#holds + 1] = '{"reason":' .. quote(call('HGET', gates[i], 'cause')) .. ',"since":'
            .. gates[i + 1] .. (holder and holder_json(holder) or '') .. '}'
    end
    return '[' .. table.concat(holds, ',') .. ']'
end

local function first_paused(turn)
    local scopes = { 'queue', 'agent', 'tenant', 'user' }
    local names = { 'all', 'agent:' .. turn.agent, part(turn.tenant), user_name(turn) }
    for i, paused in ipairs(call('SMISMEMBER', K .. ':paused', unpack(names))) do
        if paused == 1 then
            return scopes[i]
        end
    end
end

-- What keeps this queued turn from starting, beyond the hosts' room and the provider's gate:
-- {"reason":"paused"|"capped","scope"}, {"reason":"delayed","until"} or {"reason":"behind","turn"}.
local function hold_json(id, turn)
    local due = tonumber(call('ZSCORE', K .. ':waiting', id) or 0)
    local first = turn.chat and call('LINDEX', key('line', chat_name(turn)), 0)
    local paused = turn.paused and 'turn' or first_paused(turn)
    local capped = is_capped(user_name(turn), settings().user_turns) and 'user'
        or turn.tenant ~= '' and is_capped(part(turn.tenant), settings().tenant_turns) and 'tenant'
    return paused and '{"reason":"paused","scope":"' .. paused .. '"}'
        or due > now() and '{"reason":"delayed","until":' .. due .. '}'
        or first and first ~= id and '{"reason":"behind","turn":' .. quote(first) .. '}'
        or capped and '{"reason":"capped","scope":"' .. capped .. '"}'
end

local ROW_FIELDS = { 'state', 'tenant', 'user', 'chat', 'agent', 'priority', 'error',
    'created_at', 'started_at', 'finished_at', 'attempts', 'paused', 'host' }

local function row_json(id, row)
    local queued = row.state == 'queued'
    return table.concat {
        '{"id":', quote(id), ',"state":"', row.state, '","tenant":', quote(row.tenant ~= '' and row.tenant),
        ',"user":', quote(row.user), ',"chat":', quote(row.chat), ',"agent":', quote(row.agent),
        ',"priority":"', row.priority, '","error":', row.error or 'null', ',"attempts":', row.attempts or 0,
        optional('host', row.host and quote(row.host)), optional('paused', queued and row.paused and 'true'),
        optional('hold', queued and hold_json(id, row)),
        ',"created_at":', row.created_at, ',"started_at":', row.started_at or 'null',
        ',"finished_at":', row.finished_at or 'null', '}',
    }
end

-- ID: gives the turn as a list has it, or nil.
expose('summary', READS, 1, function(args)
    local row = read_fields(key('turn', args[1]), ROW_FIELDS)
    return row.state and row_json(args[1], row) or false
end)

-- [SAMPLES]: how many of the latest to add. `load` is what runs or is due, for an autoscaler.
expose('stats', READS, 0, function(args)
    local hosts, wanted = live_hosts(), math.floor(tonumber(args[1]) or 0)
    table.sort(hosts)
    for i, host in ipairs(hosts) do
        hosts[i] = call('GET', key('host', host))
    end
    local samples = wanted > 0 and call('LRANGE', K .. ':samples', -math.min(wanted, SAMPLES), -1)
    local due = call('ZCOUNT', K .. ':waiting', '-inf', now())
    return '{' .. counts_json() .. ',"delayed":' .. call('ZCARD', K .. ':waiting') - due
        .. ',"load":' .. due + call('ZCARD', state_index('running'))
        .. optional('oldest_queued', due > 0 and quote(first_of(K .. ':waiting')))
        .. ',"holds":' .. holds_json() .. ',"hosts":[' .. table.concat(hosts, ',') .. ']'
        .. optional('samples', samples and '[' .. table.concat(samples, ',') .. ']') .. '}'
end)

local function count_rule(most)
    return function(value)
        local good = type(value) == 'number' and value % 1 == 0 and value >= 0 and value <= most
        return not good and string.format('must be a whole number from 0 to %d', most) or nil
    end
end

local FILTER_RULES = {
    state = one_of(STATES),
    tenant = name_rule,
    user = name_rule,
    chat = name_rule,
    agent = name_rule,
    error = name_rule,
    older_than_ms = count_rule(10 * MAX_DELAY_MS),
    newer_than_ms = count_rule(10 * MAX_DELAY_MS),
    limit = count_rule(200),
    cursor = function(value)
        return not (type(value) == 'string' and value:find('^%d+$')) and 'must be one that a page gave' or nil
    end,
}

local function smallest_index(filter)
    local smallest, size = nil, math.huge
    for _, index in ipairs(indexes_of(filter)) do
        local count = call('ZCARD', index)
        if count < size then
            smallest, size = index, count
        end
    end
    return smallest
end

-- Reads no more of a turn than it must, since a search may pass over many.
local function fits(id, filter)
    for _, field in ipairs { 'agent', 'state', 'error', 'chat', 'user', 'tenant' } do
        local value = filter[field] and call('HGET', key('turn', id), field)
        if filter[field] and filter[field] ~= (field == 'error' and error_code(value) or value) then
            return false
        end
    end
    return true
end

-- FILTER: gives {turns,cursor}, newest first. Go on while there is a cursor, also after a short
-- page.
expose('list', READS, 1, function(args)
    local filter = decode_checked(args[1], 'invalid_filter', 'filter', FILTER_RULES, {})
    if filter.chat and not filter.user then
        refuse('invalid_filter', 'chat: needs a user, since chats are scoped to one')
    end
    filter.tenant, filter.error_code = filter.tenant or filter.user and '', filter.error
    local limit, rows = math.max(1, filter.limit or 50), {}
    local newest = math.min(filter.cursor and filter.cursor - 1 or math.huge,
        filter.older_than_ms and tick() - filter.older_than_ms * 1000 or math.huge)
    local oldest = filter.newer_than_ms and tick() - filter.newer_than_ms * 1000 or 0
    local ids = call('ZRANGE', smallest_index(filter), newest, oldest, 'BYSCORE', 'REV', 'LIMIT', 0, MOST_SCANNED + 1)
    for i, id in ipairs(ids) do
        if #rows == limit or i > MOST_SCANNED then
            local last = call('HGET', key('turn', ids[i - 1]), 'born')
            return '{"turns":[' .. table.concat(rows, ',') .. '],"cursor":"' .. last .. '"}'
        end
        rows[#rows + 1] = fits(id, filter) and row_json(id, read_fields(key('turn', id), ROW_FIELDS)) or nil
    end
    return '{"turns":[' .. table.concat(rows, ',') .. '],"cursor":null}'
end)

-- ID: gives an array of the turn's spans, or nil.
expose('timeline', READS, 1, function(args)
    return find_turn(args[1]) and '[' .. (call('GET', key('timeline', args[1])) or ''):sub(1, -2) .. ']' or false
end)

-- DAYS: gives {"days":[{"day","rows":[{"tenant","model",COUNTERS...}]}]}, from today back.
expose('usage', READS, 1, function(args)
    local days = {}
    for day = today(), today() - math.min(tonumber(args[1]) or 1, 400) + 1, -1 do
        local rows = ledger_rows(day)
        days[#days + 1] = #rows > 0 and '{"day":' .. day * DAY_MS .. ',"rows":[' .. table.concat(rows, ',') .. ']}' or nil
    end
    return '{"days":[' .. table.concat(days, ',') .. ']}'
end)

local MOST_CHATS = 1000

-- TENANT USER: gives {"count","chats":[{"chat","turns"}]}, with at most MOST_CHATS of them.
expose('chats', READS, 2, function(args)
    local user = user_name { tenant = args[1], user = args[2] }
    local chats = call('SRANDMEMBER', key('chats', user), MOST_CHATS)
    table.sort(chats)
    for i, chat in ipairs(chats) do
        chats[i] = '{"chat":' .. quote(chat) .. ',"turns":' .. call('LLEN', key('history', user .. chat)) .. '}'
    end
    return '{"count":' .. call('SCARD', key('chats', user)) .. ',"chats":[' .. table.concat(chats, ',') .. ']}'
end)

-- ID STATE: for a turn that was picked by its state some time ago.
expose('cancel_if', WRITES, 2, function(args)
    local turn = need_turn(args[1])
    if turn.state == args[2] and not ENDED[turn.state] then
        stop(turn, 'cancelled')
    end
    return brief_json(turn)
end)

local function pause_turn(turn, paused)
    if turn.state ~= 'queued' then
        refuse('conflict', 'only a queued turn can be paused or resumed; this one is ' .. turn.state)
    end
    turn.paused = nil
    unready(turn)
    if paused then
        return call('HSET', key('turn', turn.id), 'paused', 1)
    end
    call('HDEL', key('turn', turn.id), 'paused')
    local delayed = call('ZSCORE', K .. ':due', 'start:' .. turn.id)
    if not delayed and (not turn.chat or call('LINDEX', key('line', chat_name(turn)), 0) == turn.id) then
        make_ready(turn)
    end
end

local WHOM_RULES = { id = name_rule, tenant = name_rule, user = name_rule, agent = name_rule }

-- PAUSED WHOM: 1 keeps turns from starting and 0 lets them. WHOM is {id}, {agent}, {tenant},
-- {tenant,user} or {} for the whole queue.
expose('pause', WRITES, 2, function(args)
    local paused, whom = args[1] == '1', decode_checked(args[2], 'invalid_filter', 'filter', WHOM_RULES, {})
    if whom.id then
        local turn = need_turn(whom.id)
        local changed = paused ~= (turn.paused ~= nil)
        pause_turn(turn, paused)
        return '{"changed":' .. tostring(changed) .. '}'
    elseif whom.agent and (whom.tenant or whom.user) then
        refuse('invalid_filter', 'agent: cannot go with a tenant or a user')
    end
    local holder = whom.user and user_name { tenant = whom.tenant or '', user = whom.user }
        or whom.tenant and part(whom.tenant)
    local name = holder or whom.agent and 'agent:' .. whom.agent or 'all'
    local changed = call(paused and 'SADD' or 'SREM', K .. ':paused', name) == 1
    if holder and not paused then
        bring_back(holder)
    end
    wake_hosts()
    return '{"changed":' .. tostring(changed) .. '}'
end)

-- HOST
expose('drain', WRITES, 1, function(args)
    if not call('ZSCORE', K .. ':hosts', args[1]) then
        refuse('not_found', 'there is no host ' .. mention(args[1]))
    end
    notify(args[1], 'drain', '')
    return '{}'
end)

