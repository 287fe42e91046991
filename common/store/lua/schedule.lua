-- schedule.lua: which ready turn goes next. Every step costs the same at any backlog.
--
-- A lane is a priority and an agent. Within it, tenants take turns, and within a tenant, users:
--   :tenants:LANE          zset  tenants with work, longest unserved first
--   :users:LANE TENANT     zset  likewise
--   :ready:LANE USER       zset  the user's ready turns, oldest first
--   :running               hash  TENANT or USER -> turns running
--   :capped:TENANT or USER set   the lanes that it left for being at its cap

local function lane_of(turn)
    return turn.priority .. ':' .. part(turn.agent)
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

local function at_cap(holder, cap, lane)
    if cap > 0 and tonumber(call('HGET', K .. ':running', holder) or 0) >= cap then
        return call('SADD', key('capped', holder), lane)
    end
end

-- Serves the lane's next tenant once. Gives a turn's id, or nothing if it only set someone aside.
local function take_from(lane)
    local tenants = key('tenants', lane)
    local tenant = first_of(tenants)
    if not tenant then
        return
    elseif tenant ~= part('') and at_cap(tenant, settings().tenant_turns, lane) then
        call('ZREM', tenants, tenant)
        return
    end
    local users = key('users', lane .. tenant)
    local user, id = first_of(users), nil
    if user and at_cap(user, settings().user_turns, lane) then
        call('ZREM', users, user)
    elseif user then
        local ready = key('ready', lane .. user)
        id = call('ZPOPMIN', ready)[1]
        rotate(users, user, ready)
    end
    rotate(tenants, tenant, users)
    return id
end

local function count_running(turn)
    call('HINCRBY', K .. ':running', part(turn.tenant), 1)
    call('HINCRBY', K .. ':running', user_name(turn), 1)
end

local function uncount_running(turn)
    local tenant, user = part(turn.tenant), user_name(turn)
    for _, holder in ipairs { tenant, user } do
        if call('HINCRBY', K .. ':running', holder, -1) <= 0 then
            call('HDEL', K .. ':running', holder)
        end
        for _, lane in ipairs(call('SPOP', key('capped', holder), 1000)) do
            if holder == user then
                offer_user(lane, tenant, user)
            else
                offer_tenant(lane, tenant)
            end
            wake_hosts()
        end
    end
end

-- The lanes that a host may serve, by priority. An agent that no live host knows is anyone's to
-- take, so that its turns fail and say so instead of waiting for ever.
local function open_lanes(knows)
    local lanes = { high = {}, normal = {}, low = {} }
    for _, lane in ipairs(call('SMEMBERS', K .. ':lanes')) do
        local priority, agent = lane:match('^(%a+):%d+:(.*)$')
        if knows[agent] or tonumber(call('ZSCORE', K .. ':agents', agent) or 0) < now() then
            table.insert(lanes[priority], lane)
        end
    end
    return lanes
end

local MOST_PASSED_OVER = 8

-- The highest priority with work, unless a lower one has been passed over too often.
local function pick_priority(lanes, passed)
    local picked
    for _, priority in ipairs { 'high', 'normal', 'low' } do
        if #lanes[priority] > 0 then
            passed[priority] = (passed[priority] or 0) + 1
            if not picked or passed[priority] > MOST_PASSED_OVER then
                picked = priority
            end
        end
    end
    if picked then
        passed[picked] = nil
    end
    return picked
end

-- Takes up to `room` ready turns, `low_room` of them low. Also says whether more may be there to
-- take, and whether low ones were left for want of room.
local function take_turns(knows, room, low_room)
    local lanes, ids = open_lanes(knows), {}
    local low_left = false
    local stored = call('HGET', K, 'passed') or '{}'
    local passed, priority = cjson.decode(stored), nil
    for _ = 1, room + 64 do
        if low_room <= 0 and #lanes.low > 0 then
            lanes.low, low_left = {}, true
        end
        priority = #ids < room and pick_priority(lanes, passed)
        if not priority then
            break
        end
        local choices = lanes[priority]
        local at = tick() % #choices + 1
        local id = take_from(choices[at])
        ids[#ids + 1] = id
        if id and priority == 'low' then
            low_room = low_room - 1
        end
        if drop_lane_if_empty(choices[at]) then
            table.remove(choices, at)
        end
    end
    if cjson.encode(passed) ~= stored then
        call('HSET', K, 'passed', cjson.encode(passed))
    end
    return ids, #lanes.high + #lanes.normal + #lanes.low > 0, low_left
end

