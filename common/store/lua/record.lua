-- record.lua: a turn's record and journal, and the JSON that users get of them.
-- Fields that hold JSON are spliced in as they are.

local QUEUE_FIELDS = { 'state', 'tenant', 'user', 'chat', 'agent', 'priority', 'order', 'host',
    'fence', 'streaming', 'created_at', 'started_at', 'crashes', 'origin', 'born', 'v', 'paused' }
local PUBLIC_FIELDS = { 'model', 'text', 'output', 'stop_reason', 'usage', 'error', 'attempts',
    'metadata', 'finished_at', 'retry_of', 'asks', 'expires_at', 'answers', 'results' }
local STATES = { 'queued', 'running', 'needs_action', 'completed', 'failed', 'cancelled' }
local ENDED = { completed = true, failed = true, cancelled = true }
local NO_USAGE = '{"input_tokens":0,"output_tokens":0,"cache_read_input_tokens":0,'
    .. '"cache_creation_input_tokens":0}'

local function find_turn(id)
    local turn = read_fields(key('turn', id), QUEUE_FIELDS)
    turn.id = id
    return turn.state and turn
end

local function need_turn(id)
    return find_turn(id) or refuse('not_found', 'there is no turn ' .. mention(id))
end

-- The indexes that a turn, or a filter, belongs in. Those that would hold nearly all are left out.
local function indexes_of(turn)
    local names = {}
    local function add(kind, name)
        names[#names + 1] = name and key('by', kind .. ':' .. name) or nil
    end
    add('all', '')
    add('state', turn.state)
    add('tenant', turn.tenant ~= '' and turn.tenant)
    add('user', turn.user and user_name(turn))
    add('chat', turn.user and turn.chat and chat_name(turn))
    add('agent', turn.agent ~= 'default' and turn.agent)
    add('error', turn.error_code)
    return names
end

local function state_index(state)
    return key('by', 'state:' .. state)
end

-- Any further arguments are fields to set along with it.
local function set_state(turn, state, ...)
    call('ZREM', state_index(turn.state), turn.id)
    call('ZADD', state_index(state), turn.born, turn.id)
    call('HSET', key('turn', turn.id), 'state', state, ...)
    if turn.state == 'queued' then
        call('ZREM', K .. ':waiting', turn.id)
    end
    turn.state = state
end

local function error_code(error)
    return error and cjson.decode(error).code
end

local function error_json(code, class, message)
    return '{"code":"' .. code .. '","class":"' .. class .. '","message":' .. quote(message) .. '}'
end

local function payload(record, kind)
    local opening = '{"' .. kind .. '":'
    return record:sub(1, #opening) == opening and record:sub(#opening + 1, -2)
end

-- Lua hashes every byte of each string that it makes, so messages, which are most of a turn's
-- bytes, lie apart from the other records and are joined once, in place, with what surrounds them.
local MESSAGE = 'message'

-- The journal as a worker replays it.
local function read_journal(id)
    local records = call('LRANGE', key('journal', id), 0, -1)
    local messages, taken = records[1] and call('LRANGE', key('messages', id), 0, -1), 0
    for i, record in ipairs(records) do
        if record == MESSAGE then
            taken = taken + 1
            records[i] = '{"message":' .. messages[taken] .. '}'
        end
    end
    return records
end

-- The records after the last message.
local function open_records(id)
    local at = call('LPOS', key('journal', id), MESSAGE, 'RANK', -1)
    return at and call('LRANGE', key('journal', id), at + 1, -1) or {}
end

-- With the text that was streamed of a reply that never ended.
local function shown_messages(turn)
    local messages = call('LRANGE', key('messages', turn.id), 0, -1)
    local last = ENDED[turn.state] and call('LINDEX', key('journal', turn.id), -1)
    local partial = last and payload(last, 'partial')
    if partial then
        table.insert(messages, '{"role":"assistant","content":[{"type":"text","text":' .. partial .. '}]}')
    end
    return messages
end

-- Gives `opening`, the items with commas between them, and `closing`.
local function enclose(opening, items, closing)
    local pieces = { opening }
    for i, item in ipairs(items) do
        pieces[2 * i], pieces[2 * i + 1] = item, ','
    end
    pieces[math.max(#pieces, 2)] = closing
    return table.concat(pieces)
end

local function pending_json(turn, public)
    local items = {}
    for _, ask in ipairs(turn.state == 'needs_action' and cjson.decode(public.asks) or {}) do
        if not ask.answered then
            items[#items + 1] = ask.item:sub(1, -2) .. ',"expires_at":' .. public.expires_at .. '}'
        end
    end
    return '[' .. table.concat(items, ',') .. ']'
end

local function optional(name, json)
    return json and ',"' .. name .. '":' .. json or ''
end

-- Also gives the fields that it read.
local function turn_json(turn, messages)
    local public = read_fields(key('turn', turn.id), PUBLIC_FIELDS)
    local members = table.concat {
        '{"id":', quote(turn.id), ',"tenant":', quote(turn.tenant ~= '' and turn.tenant),
        ',"user":', quote(turn.user), ',"chat":', quote(turn.chat), ',"agent":', quote(turn.agent),
        ',"model":', quote(public.model), ',"state":"', turn.state,
        '","text":"', public.text or '', '"', optional('output', public.output),
        ',"stop_reason":', public.stop_reason or 'null',
        ',"usage":', public.usage or NO_USAGE, ',"pending":', pending_json(turn, public),
        optional('answers', public.answers and '[' .. public.answers .. ']'),
        ',"error":', public.error or 'null', ',"attempts":', public.attempts or 0,
        optional('retry_of', public.retry_of and quote(public.retry_of)),
        optional('paused', turn.state == 'queued' and turn.paused and 'true'),
        ',"priority":"', turn.priority, '","metadata":', public.metadata or '{}',
        ',"created_at":', turn.created_at, ',"started_at":', turn.started_at or 'null',
        ',"finished_at":', public.finished_at or 'null',
    }
    return messages and enclose(members .. ',"messages":[', messages, ']}') or members .. '}', public
end

local function brief_json(turn)
    return '{"id":' .. quote(turn.id) .. ',"state":"' .. turn.state .. '"}'
end

