-- Concurrency. The key is a sorted set of holders. The score of one with a slot
-- is when it expires, and that of one in the queue is the same, negated.
local key, held, queue, dirty, expiry

local function load(k)
  key, dirty, expiry = k, false, 0
  call('ZREMRANGEBYSCORE', key, -clock, clock)
  queue = call('ZRANGEBYSCORE', key, '-inf', '0')
  held = call('ZCARD', key) - #queue
end

local function save()
  if dirty and call('PTTL', key) * 1000 < expiry then call('EXPIRE', key, ttl(expiry)) end
end

local function put(holder, sign, span)
  dirty, expiry = true, max(expiry, span)
  return call('ZADD', key, sign * (clock + span), holder)
end

-- find returns a holder's index in the queue, and how many stand before it.
local function find(holder)
  local index, ahead = nil, 0
  for i, other in ipairs(queue) do
    if other == holder then index = i elseif other < holder then ahead = ahead + 1 end
  end
  return index, ahead
end

local function step(verb, _, maxWait, span, _, holder)
  if verb == RESET then return true, 0, 0, 0, 0 end
  local index, ahead = find(holder)
  if verb == REFUND then
    local removed = call('ZREM', key, holder)
    if index then table.remove(queue, index) else held = held - removed end
  elseif verb == CHARGE or held + ahead < opLimit or not index and call('ZSCORE', key, holder) then
    held = held + put(holder, 1, span)
    if index then
      table.remove(queue, index)
      held = held + 1
    end
  elseif opLimit == 0 then
    return false, NEVER, 0, 0, 0
  else
    if maxWait > 0 and put(holder, -1, maxWait) == 1 then queue[#queue + 1] = holder end
    return false, 0.001, 0, 0, 0
  end
  return true, 0, 0, 0, 0
end

local function usage() return held, max(0, opLimit - held), 0, opLimit end
local function read() return 0, usage() end
