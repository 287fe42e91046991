-- schedule.lua: which ready turn goes next. No step scans the backlog.
--
-- A lane is a priority, a record version and an agent, so a host can pass over those that it
-- does not know. Within it, tenants take turns, and within a tenant, users:
--   :lanes                 set   lanes with work
--   :tenants:LANE          zset  tenants with work, longest unserved first
--   :users:LANE TENANT     zset  likewise
--   :ready:LANE USER       zset  the user's ready turns, oldest first
--   :running               hash  TENANT or USER -> turns running
--   :aside:TENANT or USER  set   the lanes that it left for being capped, paused or held at a gate
--   :paused                set   'all', 'agent:NAME', TENANT or USER

local function lane_of(turn)
    return turn.priority .. ':' .. turn.v .. ':' .. part(turn.agent)
end

local function offer_tenant(lane, tenant)
    if call('ZADD', key('tenants', lane), 'NX', tick(), tenant) == 1 then
        call('SADD', K .. ':lanes', lane)
    end
end

local function offer_user(lane, tenant, user)
    call('ZADD', key('users', lane .. tenant), 'NX', tick(), user)
    offer_tenant(lane, tenant)
end

local function make_ready(turn)
    if turn.paused then
        return
    end
    local lane, user = lane_of(turn), user_name(turn)
    call('ZADD', key('ready', lane .. user), turn.order, turn.id)
    offer_user(lane, part(turn.tenant), user)
    wake_hosts()
end

local function first_of(zset)
    return call('ZRANGE', zset, 0, 0)[1]
end

-- After a ring's member was served or lost its work: it goes to the back, or leaves.
local function rotate(ring, member, its_work)
    if call('EXISTS', its_work) == 1 then
        call('ZADD', ring, 'XX', tick(), member)
    else
        call('ZREM', ring, member)
    end
end

local function drop_lane_if_empty(lane)
    return call('EXISTS', key('tenants', lane)) == 0 and call('SREM', K .. ':lanes', lane)
end

local function unready(turn)
    local lane, tenant, user = lane_of(turn), part(turn.tenant), user_name(turn)
    local ready, users = key('ready', lane .. user), key('users', lane .. tenant)
    if call('ZREM', ready, turn.id) == 1 and call('EXISTS', ready) == 0 then
        call('ZREM', users, user)
        if call('EXISTS', users) == 0 then
            call('ZREM', key('tenants', lane), tenant)
            drop_lane_if_empty(lane)
        end
    end
end

-- Puts a TENANT or USER back into the lanes that it was set aside from.
local function bring_back(holder)
    for _, lane in ipairs(call('SPOP', key('aside', holder), 1000)) do
        local tenant = part((take_part(holder)))
        if holder == tenant then
            offer_tenant(lane, tenant)
        else
            offer_user(lane, tenant, holder)
        end
        wake_hosts()
    end
end

local function is_capped(holder, cap)
    return cap and cap > 0 and tonumber(call('HGET', K .. ':running', holder) or 0) >= cap
end

local function is_paused(claim, name)
    return claim.any_paused and call('SISMEMBER', K .. ':paused', name) == 1
end

local function set_aside(ring, holder, lane)
    call('ZREM', ring, holder)
    call('SADD', key('aside', holder), lane)
end

local function count_running(holder, change)
    if call('HINCRBY', K .. ':running', holder, change) <= 0 then
        call('HDEL', K .. ':running', holder)
    end
end

local function uncount_running(turn)
    for _, holder in ipairs { part(turn.tenant), user_name(turn) } do
        count_running(holder, -1)
        bring_back(holder)
    end
end

-- Serves the lane's next tenant once. Gives a turn's id; or nothing, if it only set someone aside;
-- or nil and how long everyone must wait. The gate is asked last, since it books what it admits.
local function take_from(claim, lane)
    local tenants = key('tenants', lane)
    local tenant = first_of(tenants)
    if not tenant then
        return
    elseif tenant ~= part('') and is_capped(tenant, settings().tenant_turns) or is_paused(claim, tenant) then
        return set_aside(tenants, tenant, lane)
    end
    local users = key('users', lane .. tenant)
    local user = first_of(users)
    if not user or is_capped(user, settings().user_turns) or is_paused(claim, user) then
        if user then
            set_aside(users, user, lane)
        end
        return rotate(tenants, tenant, users)
    end
    local key_holder = claim.scope == 'user' and user or claim.scope == 'tenant' and tenant or ''
    local wait = gate_admit(gate_of(claim.key, key_holder))
    if wait > 0 and key_holder == '' then
        return nil, wait
    elseif wait > 0 then -- Where each tenant or each user has an API key, only its holder waits.
        schedule('return', key_holder, now() + wait)
        set_aside(key_holder == user and users or tenants, key_holder, lane)
        return rotate(tenants, tenant, users)
    end
    local ready = key('ready', lane .. user)
    local id = call('ZPOPMIN', ready)[1]
    if id then
        count_running(tenant, 1)
        count_running(user, 1)
    end
    rotate(users, user, ready)
    rotate(tenants, tenant, users)
    return id
end

local MOST_LANES = 500 -- Jobs name their agents, so there can be any number.

-- The lanes that a host may serve, by priority. An agent that no host has known lately is anyone's
-- to take, so that its turns fail and say so instead of waiting for ever.
local function open_lanes(claim)
    local lanes = { high = {}, normal = {}, low = {} }
    for _, lane in ipairs(is_paused(claim, 'all') and {} or call('SRANDMEMBER', K .. ':lanes', MOST_LANES)) do
        local priority, version, agent = lane:match('^(%a+):(%d+):%d+:(.*)$')
        local known = claim.agents[agent] or not call('ZSCORE', K .. ':agents', agent)
        if known and tonumber(version) <= claim.version and not is_paused(claim, 'agent:' .. agent) then
            table.insert(lanes[priority], lane)
        end
    end
    return lanes
end

local PRIORITIES = { 'high', 'normal', 'low' }
local MOST_PASSED_OVER = 8

-- The highest priority with work, unless a lower one has been passed over too often.
local function pick_priority(lanes, passed)
    local picked
    for _, priority in ipairs(PRIORITIES) do
        if #lanes[priority] > 0 and (not picked or (passed[priority] or 0) >= MOST_PASSED_OVER) then
            picked = priority
        end
    end
    return picked
end

local function pass_over_others(lanes, passed, served)
    for _, priority in ipairs(PRIORITIES) do
        if #lanes[priority] > 0 then
            passed[priority] = (passed[priority] or 0) + 1
        end
    end
    passed[served] = nil
end

-- Takes up to claim.room ready turns, claim.low_room of them low. Also says in how many
-- milliseconds there may be more to take, if there may, and whether low ones were left.
local function take_turns(claim)
    claim.any_paused = call('EXISTS', K .. ':paused') == 1
    local lanes, ids, low_left, again = open_lanes(claim), {}, false, 0
    local stored = call('HGET', K, 'passed') or '{}'
    local passed = cjson.decode(stored)
    for _ = 0, claim.room + BATCH do
        if claim.low_room <= 0 and #lanes.low > 0 then
            lanes.low, low_left = {}, true
        end
        local priority = pick_priority(lanes, passed)
        if not priority then
            again = nil
        end
        if again ~= 0 or #ids >= claim.room then
            break
        end
        local choices = lanes[priority]
        local at = tick() % #choices + 1
        local id, wait = take_from(claim, choices[at])
        again = wait or 0
        if id then
            ids[#ids + 1] = id
            pass_over_others(lanes, passed, priority)
            claim.low_room = claim.low_room - (priority == 'low' and 1 or 0)
        end
        if drop_lane_if_empty(choices[at]) then
            table.remove(choices, at)
        end
    end
    if cjson.encode(passed) ~= stored then
        call('HSET', K, 'passed', cjson.encode(passed))
    end
    return ids, again, low_left
end

