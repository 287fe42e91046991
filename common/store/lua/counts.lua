-- counts.lua: the queue in numbers.
--
--   :samples  list  the numbers every few seconds, for rates and plots

local SAMPLE_MS, SAMPLES = 5000, 360

local function oldest_queued_ms()
    local since = call('ZRANGE', K .. ':waiting', 0, 0, 'WITHSCORES')[2]
    return math.max(0, now() - (since or now()))
end

-- Members: the turns in each state now, and under `totals` how many ever ended so.
local function counts_json()
    local members = {}
    for i, state in ipairs(STATES) do
        members[i] = '"' .. state .. '":' .. call('ZCARD', state_index(state))
    end
    local totals = {}
    for i, name in ipairs { 'completed', 'failed', 'cancelled', 'wait_ms', 'run_ms' } do
        totals[i] = '"' .. name .. '":' .. (call('HGET', K, name) or 0)
    end
    return table.concat(members, ',') .. ',"oldest_queued_ms":' .. oldest_queued_ms()
        .. ',"at":' .. now() .. ',"totals":{' .. table.concat(totals, ',') .. '}'
end

local function take_sample()
    if tonumber(call('HGET', K, 'sampled_at') or 0) + SAMPLE_MS <= now() + 100 then
        call('HSET', K, 'sampled_at', now())
        call('RPUSH', K .. ':samples', '{' .. counts_json() .. '}')
        call('LTRIM', K .. ':samples', -SAMPLES, -1)
    end
end

