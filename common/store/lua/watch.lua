-- watch.lua: following a turn without a blocked connection of its own.

-- ID: from now on the turn's events are signalled on :activity. Gives its state and its birth.
expose('watch', WRITES, 1, function(args)
    local record = key('turn', args[1])
    local turn = call('HMGET', record, 'state', 'born', 'watched')
    if turn[1] and not ENDED[turn[1]] and not turn[3] then
        call('HSET', record, 'watched', 1)
    end
    return turn
end)
