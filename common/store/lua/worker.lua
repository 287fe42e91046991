-- worker.lua: the functions that a turn's worker calls. Each checks the fence of its claim.

local function check_fence(fence, held)
    if fence ~= held then
        refuse('fenced', 'this claim on the turn has ended')
    end
end

-- A one-off turn keeps in its own record what a chat would.
local function chat_hash(turn)
    return turn.chat and key('chat', chat_name(turn)) or key('turn', turn.id)
end

local MOST_HOPS = 200 -- Turns can name each other in a circle.

-- Where `turn`, in replacing `id`, cuts the history: before that turn, or if it ended with nothing
-- written, before the one that it was itself to replace or the next that wrote. False for nowhere.
local function cut_point(turn, id, hops)
    local old = id and turn.chat and hops < MOST_HOPS and find_turn(id)
    if not (old and old.chat) or chat_name(old) ~= chat_name(turn) or tonumber(old.born) >= tonumber(turn.born) then
        return id
    elseif call('EXISTS', key('messages', id)) == 1 then
        return old.origin or id -- A later retry may have taken its place.
    end
    local earlier = call('HGET', key('turn', id), 'replaces')
    if earlier then
        return cut_point(turn, earlier, hops + 1)
    end
    for _, later in ipairs(call('ZRANGE', key('by', 'chat:' .. chat_name(turn)), old.born,
        '(' .. turn.born, 'BYSCORE', 'LIMIT', 0, BATCH)) do
        if call('EXISTS', key('messages', later)) == 1 then
            return cut_point(turn, later, hops + 1)
        end
    end
    return false
end

-- ID FENCE REVISION GATE. The chat's catalog and notes are left out if the worker has that
-- revision.
expose('load', READS, 4, function(args)
    local turn = find_turn(args[1]) or {}
    check_fence(args[2], turn.fence)
    local fields = call('HMGET', key('turn', turn.id), 'job', 'usage', 'replaces')
    local kept = call('HGET', chat_hash(turn), 'revision') == args[3]
    local chat = kept and { false, false } or call('HMGET', chat_hash(turn), 'catalog', 'notes')
    return { fields[1], turn.origin or turn.id, fields[2], turn.agent,
        read_journal(turn.id), kept and 1 or 0, chat[1], chat[2],
        spent_json(turn), call('EXISTS', gate_of(args[4], '')), cut_point(turn, fields[3], 0) }
end)

-- Gives the turn, having made every worker's copy of its chat stale.
local function changing_chat(id)
    local turn = find_turn(id)
    call('HDEL', chat_hash(turn), 'revision')
    return turn
end

local MOST_GATHERED = 500 -- Well below what unpack() takes.

-- A write gathers its records and fields, since a command costs more than its arguments do.
local function flush(id, write)
    if write.records[1] then
        call('RPUSH', key('journal', id), unpack(write.records))
    end
    local words = {}
    for name, value in pairs(write.fields) do
        words[#words + 1] = name
        words[#words + 1] = value
    end
    if words[1] then
        call('HSET', key('turn', id), unpack(words))
    end
    write.records, write.fields = {}, {}
end

local function add_record(id, record, _, write)
    write.records[#write.records + 1] = record
    if #write.records == MOST_GATHERED then
        flush(id, write)
    end
end

local function as_written(id, write)
    flush(id, write)
    return find_turn(id)
end

-- What a write can hold: see batch.h. Each takes the turn's id, two words, and the write so far.
local STEPS = {
    event = emit,
    record = add_record,
    message = function(id, message, _, write)
        call('RPUSH', key('messages', id), message)
        add_record(id, MESSAGE, nil, write)
    end,
    set = function(_, name, value, write)
        write.fields[name] = value
    end,
    unset = function(id, name, _, write)
        write.fields[name] = nil
        call('HDEL', key('turn', id), name)
    end,
    chat = function(id, name, value)
        call('HSET', chat_hash(changing_chat(id)), name, value)
    end,
    cut = function(id, keep)
        local history = key('history', chat_name(changing_chat(id)))
        if keep == '0' then
            call('UNLINK', history)
        else
            call('LTRIM', history, 0, keep - 1)
        end
    end,
    history = function(id, entry)
        call('RPUSH', key('history', chat_name(changing_chat(id))), entry)
    end,
    timeline = function(id, spans)
        call('APPEND', key('timeline', id), spans)
    end,
    provider = function(_, report, _, write)
        gate_report(write.gate, cjson.decode(report))
    end,
    spend = function(id, tokens, _, write)
        local turn = find_turn(id)
        spend(turn, tokens)
        write.spent = spent_json(turn)
    end,
    ask = function(_, name, item, write)
        local index, kind, id = name:match('^(%d+) (%S+) (.*)$')
        table.insert(write.asks, { index = index, kind = kind, id = id, item = item })
    end,
    park = function(id, wait_ms, _, write)
        park(as_written(id, write), write.asks, wait_ms)
    end,
    yield = function(id, _, _, write)
        requeue(as_written(id, write))
    end,
    finish = function(id, state, _, write)
        finish(as_written(id, write), state)
    end,
}

-- ID FENCE SEQ GATE, then three words for each step. A claim's writes are numbered from 1: one that
-- is sent again is skipped, and a gap means that Redis lost one, which ends the claim.
expose('write', WRITES, 4, function(args)
    local id, seq = args[1], tonumber(args[3])
    local held = call('HMGET', key('turn', id), 'fence', 'seq', 'watched')
    check_fence(args[2], held[1])
    local last = tonumber(held[2] or 0)
    if seq > last + 1 then
        refuse('fenced', 'Redis has lost an earlier write')
    end
    last_emitter = not held[3] and id -- Saves emit() from asking.
    if #args == 7 and args[5] == 'event' and seq > last then -- As most are; no model call follows.
        emit(id, args[6], args[7])
        call('HSET', key('turn', id), 'seq', args[3])
        return '{}'
    end
    -- `seq` is set on a repeat too, so that a WAIT behind it has something to wait for.
    local write = { asks = {}, records = {}, fields = { seq = seq > last and args[3] or held[2] },
        gate = gate_of(args[4], '') }
    for i = 5, seq > last and #args or 0, 3 do
        STEPS[args[i]](id, args[i + 1], args[i + 2], write)
    end
    flush(id, write)
    return '{"gated":' .. call('EXISTS', write.gate) .. optional('spent', write.spent) .. '}'
end)

-- GATE TOKENS [REPORT]: asks leave to call the model, having said how the last try went.
expose('permit', WRITES, 2, function(args)
    if args[3] then
        gate_report(gate_of(args[1], ''), cjson.decode(args[3]))
    end
    return cjson.encode(gate_permit(gate_of(args[1], ''), tonumber(args[2])))
end)

