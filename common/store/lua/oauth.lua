-- oauth.lua: a user's short-lived notes: sign-ins under way, who is refreshing a grant, and the
-- scopes that one lacks. common/oauth gives them their meaning.
--
--   :oauth:USER  hash  name -> "UNTIL TEXT"

local MOST_SIGN_INS = 20 -- Of one user. A further one ends the oldest.

-- Gives those that have not lapsed, each as {name, until_at, text}, and then the others' names.
local function read_notes(user)
    local flat, live, lapsed = call('HGETALL', key('oauth', user)), {}, {}
    for i = 1, #flat, 2 do
        local until_at, text = flat[i + 1]:match('^(%d+) (.*)$')
        if tonumber(until_at) > now() then
            live[#live + 1] = { name = flat[i], until_at = tonumber(until_at), text = text }
        else
            lapsed[#lapsed + 1] = flat[i]
        end
    end
    return live, lapsed
end

local function view(user, secret)
    local members = {}
    for i, note in ipairs((read_notes(user))) do
        members[i] = quote(note.name) .. ':' .. quote(note.text)
    end
    return '{"sealed":' .. quote(call('HGET', key('secrets', user), secret))
        .. ',"notes":{' .. table.concat(members, ',') .. '}}'
end

-- Removes what has lapsed or is too much, and sees to it that the rest goes in time.
local function tidy(user)
    local live, doomed = read_notes(user)
    table.sort(live, function(a, b)
        return a.until_at > b.until_at
    end)
    local sign_ins = 0
    for _, note in ipairs(live) do
        if note.name:find('^sign_in:') then
            sign_ins = sign_ins + 1
            doomed[#doomed + 1] = sign_ins > MOST_SIGN_INS and note.name or nil
        end
    end
    for _, name in ipairs(doomed) do
        call('HDEL', key('oauth', user), name)
    end
    if live[1] then
        schedule('drop', 'oauth:' .. user, live[1].until_at)
    else
        unschedule('drop', 'oauth:' .. user)
    end
end

-- USER SECRET: gives {"sealed": that secret or null, "notes": {NAME: TEXT}}.
expose('oauth_view', READS, 2, function(args)
    return view(args[1], args[2])
end)

-- USER SECRET NAME TEXT KEEP_MS [OLD]: sets a note, and gives the same. With OLD, it changes
-- nothing unless the note holds that, or TEXT already. An empty text stands for no note.
expose('oauth_swap', WRITES, 5, function(args)
    local user, name, text, old = args[1], args[3], args[4], args[6]
    local present = ''
    for _, note in ipairs((read_notes(user))) do
        present = note.name == name and note.text or present
    end
    if not old or present == old or present == text then
        local until_at = text == '' and 0 or now() + args[5]
        call('HSET', key('oauth', user), name, string.format('%d ', until_at) .. text)
        tidy(user)
    end
    return view(user, args[2])
end)
