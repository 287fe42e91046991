-- erase.lua: removing a chat or a user for good. Each call does a batch and says if more is left.
--
--   :erased  zset  hashes that name erased users' folders, for hosts that were down at the time

local TOMBSTONE_MS = 90 * DAY_MS

-- Newest first, so that ending one never lets the next of its chat start.
local function erase_turns(index, with_results)
    local ids = call('ZRANGE', index, 0, BATCH / 2 - 1, 'REV')
    for _, id in ipairs(ids) do
        local turn = find_turn(id)
        if not ENDED[turn.state] then
            stop(turn, 'cancelled')
        end
        for entry in (with_results and call('HGET', key('turn', id), 'results') or ''):gmatch('%S+') do
            call('XDEL', K .. ':results', entry)
        end
        delete_turn(turn)
    end
    return #ids
end

local function progress_json(more, turns, chats)
    return '{"more":' .. tostring(more) .. ',"turns":' .. turns .. ',"chats":' .. chats .. '}'
end

-- TENANT USER CHAT
expose('erase_chat', WRITES, 3, function(args)
    local who = { tenant = args[1], user = args[2], chat = args[3] }
    local index = key('by', 'chat:' .. chat_name(who))
    local turns, chats = erase_turns(index), call('SISMEMBER', key('chats', user_name(who)), who.chat)
    if call('EXISTS', index) == 1 then
        return progress_json(true, turns, 0)
    end
    delete_chat(who)
    return progress_json(false, turns, chats)
end)

-- TENANT USER FOLDER
expose('erase_user', WRITES, 3, function(args)
    local who = { tenant = args[1], user = args[2] }
    local user = user_name(who)
    local index = key('by', 'user:' .. user)
    local turns = erase_turns(index, true)
    if call('EXISTS', index) == 1 then
        return progress_json(true, turns, 0)
    end
    local chats = call('SRANDMEMBER', key('chats', user), BATCH)
    for _, chat in ipairs(chats) do
        who.chat = chat
        delete_chat(who)
    end
    if #chats == BATCH then
        return progress_json(true, turns, #chats)
    end
    local gate = gate_of('own/', user)
    call('UNLINK', key('secrets', user), key('aside', user), key('oauth', user), gate)
    call('ZREM', K .. ':vault', user)
    call('ZREM', K .. ':gates', gate)
    call('ZREM', K .. ':due', 'return:' .. user, 'drop:oauth:' .. user, 'drop:' .. gate:sub(#K + 2))
    call('SREM', K .. ':paused', user)
    call('HDEL', key('spent', today()), user)
    call('HDEL', key('spent', today() - 1), user)
    call('ZREMRANGEBYSCORE', K .. ':erased', '-inf', now() - TOMBSTONE_MS)
    call('ZADD', K .. ':erased', now(), args[3])
    for _, host in ipairs(call('ZRANGE', K .. ':hosts', 0, -1)) do
        notify(host, 'erase', args[3])
    end
    return progress_json(false, turns, #chats)
end)

-- Gives {FOLDER: when} for each of these that belongs to an erased user.
expose('erased', READS, 0, function(args)
    local members = {}
    for _, folder in ipairs(args) do
        local at = call('ZSCORE', K .. ':erased', folder)
        members[#members + 1] = at and quote(folder) .. ':' .. at or nil
    end
    return '{' .. table.concat(members, ',') .. '}'
end)

