-- vault.lua: sealed secrets. Redis never sees a key or a secret, only which master key is in use.
--
--   :secrets:TENANT or USER  hash  name -> "KEY_ID:SEALED"
--   :vault                   zset  who has any, in order of name

local MOST_SECRETS = 1000

local function has_key(about, id)
    for _, known in ipairs(about.keys) do
        if known == id then
            return true
        end
    end
    return false
end

local function pin_key(id)
    for _, host in ipairs(live_hosts()) do
        if not has_key(cjson.decode(call('GET', key('host', host))), id) then
            refuse('wrong_key', 'the host ' .. host .. ' does not have the master key ' .. id)
        end
    end
    call('HSET', K, 'master_key', id)
    for _, host in ipairs(live_hosts()) do -- Now, as a reload without the old key may follow.
        notify(host, 'key', id)
    end
end

-- Gives the id of the master key that secrets are sealed under, or null before there is one.
expose('key', READS, 0, function()
    return quote(call('HGET', K, 'master_key'))
end)

-- FROM TO: changes that key, if it is still FROM ('' for none) and every live host has TO.
expose('pin_key', WRITES, 2, function(args)
    local pinned = call('HGET', K, 'master_key') or ''
    if pinned ~= args[2] and pinned ~= args[1] then
        refuse('wrong_key', 'secrets are sealed under the master key ' .. pinned)
    end
    pin_key(args[2])
    return '{}'
end)

-- HOLDER NAME SEALED [EXPECTED]. With EXPECTED, it changes nothing unless that is still there.
expose('set_secret', WRITES, 3, function(args)
    local secrets, id = key('secrets', args[1]), args[3]:match('^(%x+):')
    local pinned, present = call('HGET', K, 'master_key'), call('HGET', secrets, args[2])
    if args[4] and present ~= args[4] then
        return '{"set":' .. tostring(present == args[3]) .. '}'
    elseif not present and call('HLEN', secrets) >= MOST_SECRETS then
        refuse('too_large', 'one user or tenant may have ' .. MOST_SECRETS .. ' secrets')
    elseif pinned and pinned ~= id then
        refuse('stale_key', pinned)
    elseif not pinned then
        pin_key(id)
    end
    call('HSET', secrets, args[2], args[3])
    call('ZADD', K .. ':vault', 0, args[1])
    return '{"set":true}'
end)

-- HOLDER NAME
expose('remove_secret', WRITES, 2, function(args)
    local removed = call('HDEL', key('secrets', args[1]), args[2]) == 1
    if call('EXISTS', key('secrets', args[1])) == 0 then
        call('ZREM', K .. ':vault', args[1])
    end
    return '{"removed":' .. tostring(removed) .. '}'
end)

local function secrets_json(holder)
    local flat, members = call('HGETALL', key('secrets', holder)), {}
    for i = 1, #flat, 2 do
        members[#members + 1] = quote(flat[i]) .. ':' .. quote(flat[i + 1])
    end
    return '{' .. table.concat(members, ',') .. '}'
end

-- HOLDER...: gives an array with each one's {NAME: SEALED}.
expose('secrets', READS, 1, function(args)
    local all = {}
    for i, holder in ipairs(args) do
        all[i] = secrets_json(holder)
    end
    return '[' .. table.concat(all, ',') .. ']'
end)

-- AFTER: gives {HOLDER: {NAME: SEALED}} for the next few holders.
expose('scan_secrets', READS, 1, function(args)
    local members = {}
    for i, holder in ipairs(call('ZRANGE', K .. ':vault', '(' .. args[1], '+', 'BYLEX', 'LIMIT', 0, BATCH)) do
        members[i] = quote(holder) .. ':' .. secrets_json(holder)
    end
    return '{' .. table.concat(members, ',') .. '}'
end)

