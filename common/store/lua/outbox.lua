-- outbox.lua: webhooks that are still to be delivered. An entry leaves :outbox only when a host
-- says so; taking one just puts it off, so it comes due again if that host dies.

-- Gives the turn and the :results entry that announced it, unless the turn has moved on since.
local function subject_of(entry)
    local state, id = entry:match('^([%a_]+):(.*)$')
    local turn = find_turn(id)
    if turn and turn.state == state then
        return turn, call('HGET', key('turn', id), 'results'):match('(%S+) $')
    end
end

local function message_id(announced)
    return 'msg_' .. redis.sha1hex(K .. announced)
end

-- MOST HOLD_MS: gives {"messages":[{"entry","id","at","age_ms","turn"}],"due_ms"}.
expose('take_webhooks', WRITES, 2, function(args)
    local outbox, messages = K .. ':outbox', {}
    for _, entry in ipairs(call('ZRANGE', outbox, '-inf', now(), 'BYSCORE', 'LIMIT', 0, args[1])) do
        local turn, announced = subject_of(entry)
        if turn then
            local at = announced:match('^%d+')
            call('ZADD', outbox, now() + args[2], entry)
            messages[#messages + 1] = '{"entry":' .. quote(entry) .. ',"id":"' .. message_id(announced)
                .. '","at":' .. at .. ',"age_ms":' .. now() - at .. ',"turn":' .. turn_json(turn) .. '}'
        else
            call('ZREM', outbox, entry)
        end
    end
    local due = call('ZRANGE', outbox, 0, 0, 'WITHSCORES')[2]
    return '{"messages":[' .. table.concat(messages, ',') .. '],"due_ms":'
        .. (due and math.max(0, due - now()) or -1) .. '}'
end)

-- ENTRY ID AGAIN_MS. A turn that needs action once more has the same entry under a new id, which
-- this must leave alone.
expose('settle_webhook', WRITES, 3, function(args)
    local turn, announced = subject_of(args[1])
    if turn and message_id(announced) ~= args[2] then
        return '{}'
    elseif turn and tonumber(args[3]) >= 0 then
        call('ZADD', K .. ':outbox', 'XX', now() + args[3], args[1])
        signal('outbox', '')
    else
        call('ZREM', K .. ':outbox', args[1])
    end
    return '{}'
end)
