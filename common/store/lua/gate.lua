-- gate.lua: the fleet's one view of an API key: its rate limits, and whether the provider is well.
--
-- A gate exists only while there is trouble or a limit. A 429 closes it, and so do several
-- failures in a row. While it is closed, queued turns stay queued and one call at a time probes.
-- When a probe gets through, the gate opens by degrees.
--
--   :gate:KEY  hash  GATE_FIELDS and `cause`. KEY is a hash of the operator's key, or own/TENANT
--                    or own/USER where each brings one
--   :gates     zset  closed gates, for the operator

local FAILURES_TO_CLOSE = 9 -- A call's first counts thrice: one bad request is no outage.
local LONGEST_PROBE_GAP_MS = 5000
local LONGEST_RECRUIT_GAP_MS = 60000
local RAMP_STEP_MS, RAMP_STEPS = 400, 10 -- What may pass doubles at each step.
local BURST_MS = 3000
local TOKENS_TO_START = 4000 -- What a turn is reckoned at before anyone has seen it.
local GATE_FIELDS = { 'failures', 'closed_until', 'probes', 'opened_at', 'passed', 'recruit_at', 'recruits',
    'requests_at', 'tokens_at', 'starts_at' }

local function gate_of(key_name, holder)
    return key('gate', key_name .. holder)
end

local function read_gate(name)
    local gate = read_fields(name, GATE_FIELDS)
    for field, value in pairs(gate) do
        gate[field] = tonumber(value)
    end
    return gate
end

-- A gate that nobody has written to for a while has nothing left to say.
local function write_gate(name, until_at, ...)
    call('HSET', name, ...)
    call('ZADD', K .. ':due', 'GT', until_at + 2 * LONGEST_RECRUIT_GAP_MS, 'drop:' .. name:sub(#K + 2))
end

local function probe_gap(gate)
    return math.min(500 * 2 ^ (gate.probes or 0), LONGEST_PROBE_GAP_MS)
end

-- How long one unit takes of a limit per minute. With the burst, no minute holds more than that.
local function ms_per(limit)
    return limit > 0 and (60000 + BURST_MS) / limit or 0
end

-- Moves one of the gate's clocks on by `cost`, and gives how long the caller must wait for it.
local function pace(name, gate, clock, cost)
    if cost == 0 then
        return 0
    end
    local at = math.max(gate[clock] or 0, now())
    write_gate(name, at + cost, clock, at + cost)
    return math.max(0, math.ceil(at + math.min(cost, BURST_MS) - BURST_MS - now()))
end

-- Gives how long to wait while a gate that has just opened widens, or 0 having taken a place.
local function ramp(name, gate)
    local step = gate.opened_at and math.floor((now() - gate.opened_at) / RAMP_STEP_MS) + 1
    if not step then
        return 0
    elseif step > RAMP_STEPS then
        call('HDEL', name, 'opened_at', 'passed')
        return 0
    elseif (gate.passed or 0) >= 2 ^ (step + 1) then
        return gate.opened_at + step * RAMP_STEP_MS - now()
    end
    call('HINCRBY', name, 'passed', 1)
    return 0
end

-- May a queued turn start? Gives 0, or when to ask again. A closed gate admits one now and then,
-- ever more rarely, since the turns that were running may all have ended or be at fault themselves.
local function gate_admit(name)
    local gate = read_gate(name)
    if gate.closed_until then
        local at = gate.recruit_at or gate.closed_until
        if at > now() then
            return math.min(at - now(), 1000)
        end
        local gap = math.min(2000 * 2 ^ (gate.recruits or 0), LONGEST_RECRUIT_GAP_MS)
        write_gate(name, now(), 'recruit_at', now() + gap, 'recruits', (gate.recruits or 0) + 1)
        return 0
    end
    local booked = math.max(gate.requests_at or 0, gate.tokens_at or 0, gate.starts_at or 0)
    if booked - BURST_MS > now() then
        return math.ceil(booked - BURST_MS - now())
    end
    local wait = ramp(name, gate)
    if wait == 0 then
        pace(name, gate, 'starts_at', math.max(ms_per(settings().requests_per_minute),
            ms_per(settings().tokens_per_minute) * TOKENS_TO_START))
    end
    return wait
end

-- Gives {granted,wait_ms,closed}. What is granted goes after the wait, as the probe if the gate is
-- closed; else ask again then.
local function gate_permit(name, tokens)
    local gate = read_gate(name)
    local closed = gate.closed_until ~= nil
    local wait = closed and gate.closed_until - now() or ramp(name, gate)
    if wait > 0 then
        return { granted = false, wait_ms = math.min(wait, LONGEST_PROBE_GAP_MS), closed = closed }
    elseif closed then
        write_gate(name, now(), 'closed_until', now() + probe_gap(gate), 'probes', (gate.probes or 0) + 1)
    end
    wait = math.max(pace(name, gate, 'requests_at', ms_per(settings().requests_per_minute)),
        pace(name, gate, 'tokens_at', ms_per(settings().tokens_per_minute) * tokens))
    return { granted = true, wait_ms = wait, closed = closed }
end

-- A turn hears of a gate with each write, but sends its next call without waiting for that. Only
-- the operator's key has turns enough for this to matter.
local function warn_hosts(name)
    for _, host in ipairs(name:find(':gate:own/', 1, true) and {} or live_hosts()) do
        notify(host, 'gated', '')
    end
end

local function gate_fail(name, gate, report)
    local failures = (gate.failures or 0) + (report.first and 3 or 1)
    if gate.closed_until and not report.probe and report.cause ~= 'rate_limited' then
        return -- It set out before the gate closed, and tells us nothing new.
    end
    write_gate(name, now(), 'failures', failures, 'cause', report.cause)
    if gate.closed_until or failures >= FAILURES_TO_CLOSE or report.cause == 'rate_limited' then
        -- One reply must not stop the fleet for hours: past a minute, probing decides.
        local obeyed = report.retry_after_ms > 0 and report.retry_after_ms <= 60000
        local wait = obeyed and report.retry_after_ms or probe_gap(gate)
        local closed_until = math.max(gate.closed_until or 0, now() + wait)
        write_gate(name, closed_until, 'closed_until', closed_until)
        if call('ZADD', K .. ':gates', 'NX', now(), name) == 1 then
            warn_hosts(name)
        end
    end
end

-- What a call found: {cause,retry_after_ms,first} if it failed, {probe}, and {tokens} over its
-- estimate.
local function gate_report(name, report)
    local gate = read_gate(name)
    if report.cause then
        gate_fail(name, gate, report)
    elseif gate.closed_until and report.probe then
        call('HDEL', name, 'failures', 'cause', 'closed_until', 'probes', 'recruit_at', 'recruits')
        write_gate(name, now(), 'opened_at', now(), 'passed', 0)
        call('ZREM', K .. ':gates', name)
        wake_hosts()
    elseif not gate.closed_until and not report.tokens then
        call('HDEL', name, 'failures', 'cause')
    end
    pace(name, gate, 'tokens_at', ms_per(settings().tokens_per_minute) * (report.tokens or 0))
end

