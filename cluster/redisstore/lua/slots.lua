-- Concurrency. The key is a sorted set of holders. The score of one with a slot
-- is when it expires, and that of one in the queue is the same, negated.
local function slots()
  -- A full limit cannot know the wait, and says a nanosecond.
  local FULL = 0.001

  local function load(i)
    local key = KEYS[i]
    call('ZREMRANGEBYSCORE', key, -clock, clock)
    local queue = call('ZRANGEBYSCORE', key, '-inf', '0')
    return {key = key, queue = queue, held = call('ZCARD', key) - #queue, expiry = 0, dirty = false, epoch = 0, refunds = 0}
  end

  local function save(s, key)
    if call('PTTL', key) * 1000 < s.expiry then call('EXPIRE', key, ttl(s.expiry)) end
  end

  local function put(s, holder, sign, span)
    s.dirty, s.expiry = true, max(s.expiry, span)
    return call('ZADD', s.key, sign * (clock + span), holder)
  end

  -- find returns a holder's index in the queue, and how many stand before it.
  local function find(s, holder)
    local index, ahead = nil, 0
    for i, name in ipairs(s.queue) do
      if name == holder then index = i elseif name < holder then ahead = ahead + 1 end
    end
    return index, ahead
  end

  local function delay(s, _, _, extra)
    if not extra then return 0 end -- a read
    local index, ahead = find(s, extra.holder)
    if s.held + ahead < opLimit or not index and call('ZSCORE', s.key, extra.holder) then return 0 end
    return opLimit == 0 and NEVER or FULL
  end

  local function take(s, _, _, extra)
    local index = find(s, extra.holder)
    s.held = s.held + put(s, extra.holder, 1, extra.ttl)
    if index then
      table.remove(s.queue, index)
      s.held = s.held + 1
    end
    return 0, 0
  end

  local function enqueue(s, maxWait, extra)
    if opLimit > 0 and maxWait > 0 and put(s, extra.holder, -1, maxWait) == 1 then s.queue[#s.queue + 1] = extra.holder end
  end

  local function usage(s) return s.held, max(0, opLimit - s.held), 0, opLimit, 0, 0 end

  local function other(s, verb, _, extra)
    if verb == CHARGE then
      take(s, 0, 0, extra)
    elseif verb ~= RESET then
      local index, removed = find(s, extra.holder), call('ZREM', s.key, extra.holder)
      if index then table.remove(s.queue, index) else s.held = s.held - removed end
    end
    return true
  end

  return {load = load, save = save, delay = delay, take = take, usage = usage, other = other, enqueue = enqueue}
end

