-- watch.lua: following a turn without a blocked connection of its own.

-- ID FLAG: sets a field that has the turn signal on :activity from now on: `watched` for every
-- event, `awaited` for when it ends or needs action. Gives its state and its birth.
expose('watch', WRITES, 2, function(args)
    local record, flag = key('turn', args[1]), args[2] == 'watched' and 'watched' or 'awaited'
    local turn = call('HMGET', record, 'state', 'born', flag)
    if turn[1] and not ENDED[turn[1]] and not turn[3] then
        call('HSET', record, flag, 1)
    end
    return turn
end)
