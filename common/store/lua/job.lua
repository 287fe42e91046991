-- job.lua: checking a job's envelope. Its content is stored as it came, and judged by a worker.

local MAX_JOB_BYTES = 32 * 1024 * 1024
local MAX_DEPTH = 64
local MAX_NAME_BYTES = 512
local MAX_METADATA_BYTES = 16384
local MAX_DELAY_MS = 365 * 24 * 3600 * 1000
local REPLACEMENT = '\239\191\189' -- U+FFFD

local function is_utf8(text)
    local rest = text:gsub('[\194-\223][\128-\191]', ' ')
        :gsub('\224[\160-\191][\128-\191]', ' ')
        :gsub('\237[\128-\159][\128-\191]', ' ')
        :gsub('[\225-\236\238\239][\128-\191][\128-\191]', ' ')
        :gsub('\240[\144-\191][\128-\191][\128-\191]', ' ')
        :gsub('[\241-\243][\128-\191][\128-\191][\128-\191]', ' ')
        :gsub('\244[\128-\143][\128-\191][\128-\191]', ' ')
    return not rest:find('[\128-\255]')
end

local function is_text(value)
    return type(value) == 'string' and (not value:find('[\128-\255]') or is_utf8(value))
end

-- cjson refuses half a surrogate pair, which is what JavaScript makes of a cut emoji.
local function without_lone_surrogates(text)
    return (text:gsub('\\\\', '\\u005c')
        :gsub('\\u([dD][89abAB]%x%x)\\u([dD][c-fC-F]%x%x)', '\\U%1\\U%2')
        :gsub('\\u[dD][89a-fA-F]%x%x', '\\ufffd')
        :gsub('\\U', '\\u'))
end

local function too_deep(value, room)
    if type(value) ~= 'table' then
        return false
    end
    for _, inner in pairs(value) do
        if room == 1 and type(inner) == 'table' or too_deep(inner, room - 1) then
            return true
        end
    end
    return false
end

-- Gives the object less its nulls, and whether it had to be mended.
local function decode_object(text, code, what)
    if #text > MAX_JOB_BYTES then
        refuse('too_large', 'the ' .. what .. ' has ' .. #text .. ' bytes; the limit is 32 MiB')
    end
    local ok, object = pcall(cjson.decode, text)
    local mended = not ok and tostring(object):find('unicode', 1, true)
    if mended then
        ok, object = pcall(cjson.decode, without_lone_surrogates(text))
    end
    if not ok then
        refuse(code, 'the ' .. what .. ' is not valid JSON: ' .. tostring(object))
    elseif not text:find('^%s*{') then
        refuse(code, 'the ' .. what .. ' must be a JSON object')
    end
    for name, value in pairs(object) do
        if value == cjson.null then
            object[name] = nil
        elseif too_deep(value, MAX_DEPTH) then
            refuse(code, mention(name) .. ' is nested more than ' .. MAX_DEPTH .. ' deep')
        end
    end
    return object, mended
end

-- A rule gives what is wrong with a value, or nothing.

local function name_rule(value, mended)
    if type(value) ~= 'string' or #value == 0 or #value > MAX_NAME_BYTES then
        return 'must be a string of 1 to ' .. MAX_NAME_BYTES .. ' bytes'
    elseif not is_text(value) or value:find('%z') or mended and value:find(REPLACEMENT, 1, true) then
        return 'must be well-formed Unicode without NUL' -- Mending could make two users one.
    end
end

local function one_of(choices)
    return function(value)
        for _, choice in ipairs(choices) do
            if value == choice then
                return
            end
        end
        return 'must be one of ' .. table.concat(choices, ', ')
    end
end

local function of_type(wanted)
    return function(value)
        return type(value) ~= wanted and 'must be a ' .. wanted or nil
    end
end

local function is_array(value) -- To cjson, an empty one is the same as an empty object.
    return type(value) == 'table' and (value[1] ~= nil or next(value) == nil)
end

local function is_object(value)
    return type(value) == 'table' and value[1] == nil
end

local function message_rule(value)
    if type(value) == 'string' then
        return not value:find('%S') and 'is blank' or nil
    elseif not is_array(value) or #value == 0 then
        return 'must be a string or an array of content blocks'
    end
    for i, block in ipairs(value) do
        local kind = type(block) == 'table' and block.type
        if kind ~= 'text' and kind ~= 'image' and kind ~= 'document' then
            return 'block ' .. (i - 1) .. ' must have the type text, image or document'
        end
    end
end

local function history_rule(value)
    if not is_array(value) then
        return 'must be an array of messages'
    end
    for i, message in ipairs(value) do
        local role = type(message) == 'table' and message.role
        if role ~= 'user' and role ~= 'assistant' then
            return 'message ' .. (i - 1) .. ' must have the role user or assistant'
        end
    end
end

local function metadata_rule(value)
    if not is_object(value) then
        return 'must be an object of strings'
    end
    local size = 0
    for name, text in pairs(value) do
        size = size + #name + (type(text) == 'string' and #text or 0) + 6
        if size > MAX_METADATA_BYTES then
            return 'may have ' .. MAX_METADATA_BYTES .. ' bytes'
        elseif not is_text(name) or not is_text(text) then
            return mention(name) .. ' must be a string'
        end
    end
end

local JOB_RULES = {
    id = name_rule,
    user = name_rule,
    tenant = name_rule,
    chat = name_rule,
    agent = name_rule,
    replaces = name_rule,
    message = message_rule,
    history = history_rule,
    metadata = metadata_rule,
    system = of_type('string'),
    refresh_tools = of_type('boolean'),
    on_busy = one_of { 'queue', 'reject', 'interrupt' },
    priority = one_of { 'high', 'normal', 'low' },
    output_schema = function(value)
        return not is_object(value) and 'must be a JSON Schema object' or nil
    end,
    delay_ms = function(value)
        local whole = type(value) == 'number' and value % 1 == 0
        return not (whole and value >= 0 and value <= MAX_DELAY_MS)
            and 'must be a whole number of milliseconds, up to a year' or nil
    end,
    traceparent = function(value)
        local shaped = type(value) == 'string' and #value == 55
            and value:match('^%x%x%-(%x+)%-%x+%-%x%x$')
        return not (shaped and #shaped == 32) and 'must be a W3C traceparent' or nil
    end,
}

local function decode_checked(text, code, what, rules, required)
    local object, mended = decode_object(text, code, what)
    for name, value in pairs(object) do
        if not rules[name] then
            refuse(code, 'the ' .. what .. ' has no field named ' .. mention(name))
        end
        local problem = rules[name](value, mended)
        if problem then
            refuse(code, name .. ': ' .. problem)
        end
    end
    for _, name in ipairs(required) do
        if object[name] == nil then
            refuse(code, name .. ': is required')
        end
    end
    return object
end

local function decode_job(text)
    local job = decode_checked(text, 'invalid_job', 'job', JOB_RULES, { 'id', 'user', 'message' })
    if job.replaces and (job.history or not job.chat) then
        refuse('invalid_job', 'replaces: needs a chat, and cannot go with history')
    end
    return job
end

local function same_value(a, b)
    if type(a) ~= 'table' or type(b) ~= 'table' then
        return a == b
    end
    for name, value in pairs(a) do
        if not same_value(value, b[name]) then
            return false
        end
    end
    for name in pairs(b) do
        if a[name] == nil then
            return false
        end
    end
    return true
end

