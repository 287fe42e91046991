-- usage.lua: counting tokens, by UTC day.
--
--   :spent:DAY  hash  TENANT or USER -> tokens; written as they are used, where budgets are set
--   :usage:DAY  hash  COUNTER TENANT MODEL -> sum; written once, when a turn ends

local DAY_MS = 24 * 3600 * 1000
local COUNTERS = { 'input_tokens', 'output_tokens', 'cache_read_input_tokens',
    'cache_creation_input_tokens' }

local function today()
    return math.floor(now() / DAY_MS)
end

local function spend(turn, tokens)
    call('HINCRBY', key('spent', today()), part(turn.tenant), tokens)
    call('HINCRBY', key('spent', today()), user_name(turn), tokens)
    schedule('drop', 'spent:' .. today(), (today() + 1) * DAY_MS)
end

local function spent_json(turn)
    local spent = call('HMGET', key('spent', today()), user_name(turn), part(turn.tenant))
    return '{"user":' .. (spent[1] or 0) .. ',"tenant":' .. (spent[2] or 0) .. '}'
end

local function add_to_ledger(turn, public)
    if not public.usage then
        return
    end
    local ledger, usage = key('usage', today()), cjson.decode(public.usage)
    local row = ' ' .. part(turn.tenant) .. public.model
    if call('HINCRBY', ledger, 'turns' .. row, 1) == 1 then
        schedule('drop', 'usage:' .. today(), now() + settings().usage_ttl_ms)
    end
    for _, counter in ipairs(COUNTERS) do
        if usage[counter] > 0 then
            call('HINCRBY', ledger, counter .. row, usage[counter])
        end
    end
end

-- Gives a day's ledger as JSON objects.
local function ledger_rows(day)
    local flat, by_row, rows = call('HGETALL', key('usage', day)), {}, {}
    for i = 1, #flat, 2 do
        local counter, row = flat[i]:match('^(%S+) (.*)$')
        by_row[row] = by_row[row] or {}
        by_row[row][counter] = flat[i + 1]
    end
    for row, sums in pairs(by_row) do
        local tenant, model = take_part(row)
        local json = '{"tenant":' .. quote(tenant ~= '' and tenant) .. ',"model":' .. quote(model)
            .. ',"turns":' .. sums.turns
        for _, counter in ipairs(COUNTERS) do
            json = json .. ',"' .. counter .. '":' .. (sums[counter] or 0)
        end
        rows[#rows + 1] = json .. '}'
    end
    table.sort(rows)
    return rows
end

