-- Token and leaky buckets: meter.Bucket, meter.WarmBucket and the conversion of
-- package ledger. The key is a string of doubles, as encode lists them.
local now, used, limit, capacity, warmUp
local warmth, lastUse, busyUntil
local surplus, peak, since, lasts
local dirty
-- meter.Checkpoints, packed: pairs of a count of refunds and a time.
local checkpoints
local MOST_CHECKPOINTS = 8

-- A negative capacity says that the eight numbers of a warm-up and a surplus follow.
local function encode()
  if warmUp == 0 and surplus == 0 then
    return pack('<dddddd', now, used, limit, capacity, epoch, refunds) .. checkpoints
  end
  return pack('<dddddddddddddd', now, used, limit, -1 - capacity, epoch, refunds,
    warmUp, warmth, lastUse, busyUntil, surplus, peak, since, lasts) .. checkpoints
end

local function restore(state)
  warmUp, warmth, lastUse, busyUntil, surplus, peak, since, lasts = 0, 0, 0, 0, 0, 0, 0, 0
  if not state then
    now, used, limit, capacity, warmUp = clock, 0, opLimit, opCapacity, opWarmUp
    epoch, refunds, checkpoints = newEpoch, 0, ''
    return
  end
  local saved, rest
  saved, used, limit, capacity, epoch, refunds, rest = decode('<dddddd', state)
  if capacity < 0 then
    capacity = -1 - capacity
    warmUp, warmth, lastUse, busyUntil, surplus, peak, since, lasts, rest = decode('<dddddddd', state, rest)
  end
  now, checkpoints = max(clock, saved), state:sub(rest)
  used = max(0, used - (now - saved) * limit / per)
end

local states = call('MGET', unpack(KEYS))
local function load(_, i)
  dirty = false
  restore(states[i])
end

-- refill returns how long the bucket takes to mint some tokens.
local function refill(tokens)
  return limit > 0 and ceil(tokens * per / limit) or 0
end

local function save(key)
  if not dirty then return end
  local span = refill(used)
  if surplus > 0 then span = max(span, since + lasts - now) end
  if warmUp > 0 then span = max(span, busyUntil + warmUp - now) end
  call('SET', key, encode(), 'EX', ttl(span + now - clock))
end

local function warmthNow()
  local busy = min(now, max(busyUntil, lastUse))
  return max(0, min(warmUp, warmth + busy - lastUse) - (now - busy))
end

local function convert()
  if limit == opLimit and capacity == opCapacity and warmUp == opWarmUp then return end
  local total, top, room = used, limit, opCapacity
  if used > capacity and limit > 0 then room = room + (used - capacity) * opLimit / limit end
  if now - since < lasts then
    local left = surplus - (now - since) * max(0, peak - limit) / per
    if left > 0 then total, top = total + left, max(top, peak) end
  end
  if warmUp > 0 and opWarmUp > 0 then
    warmth, lastUse = warmthNow() * opWarmUp / warmUp, now
  else
    warmth, lastUse, busyUntil = 0, 0, 0
  end
  limit, capacity, warmUp, dirty = opLimit, opCapacity, opWarmUp, true
  used, surplus = min(total, room), max(0, total - room)
  peak, since, lasts = top, now, surplus > 0 and total * per / top or 0
end

local function spanOf(cost)
  if warmUp == 0 then return cost end
  return cost * 3 * warmUp / (warmUp + 2 * warmthNow())
end

-- over returns tokens less the rounding error of the doubles that made them: a
-- nanosecond's worth, and never a part of a token that matters.
local function over(tokens)
  return tokens - min(limit / per * 1e-3, 1e-6)
end

-- A lease is wide: it may exceed the burst, and waits for its last token.
local function delay(cost, wide)
  local span = spanOf(cost)
  if not wide then
    if limit == 0 or cost > (kind == 1 and max(limit, capacity) or capacity) then return NEVER end
    span = min(span, kind == 1 and 1 or capacity)
  end
  local due = used - capacity + span
  return due > 0 and max(0, refill(over(due))) or 0
end

local function leaseWait(_, maxWait, least) return max(maxWait, delay(least, true)) end

local function take(cost, wait)
  local span = spanOf(cost)
  used, dirty = used + span, true
  if warmUp > 0 then
    local credit = cost * 6 * per / limit
    warmth, lastUse = warmthNow(), now
    busyUntil = min(max(busyUntil, now) + credit, now + wait + max(credit, refill(capacity), 1e6))
  end
  return now + refill(used), span
end

local function keep(points)
  for i = #points - 1, 1, -1 do
    if points[i + 1].ends <= max(now, points[i].ends) then table.remove(points, i) end
  end
  if #points > MOST_CHECKPOINTS then
    local least = 1
    for i = 2, #points - 1 do
      if points[i + 1].ends - points[i].ends < points[least + 1].ends - points[least].ends then least = i end
    end
    table.remove(points, least)
  end
  for i, p in ipairs(points) do points[i] = pack('<dd', p.at, p.ends) end
  checkpoints = table.concat(points)
end

local function refund(mark, span, settled)
  local points, ends = {}, mark
  for pos = 1, #checkpoints, 16 do
    local at, time = decode('<dd', checkpoints, pos)
    points[#points + 1] = {at = at, ends = time}
    -- The microsecond covers the rounding of the times.
    if at >= ticketRefunds then ends = min(ends, time + 1) end
  end
  local left = (ends - now) * limit / per
  span = min(span, left)
  if span <= 0 then return true end
  if not settled and over(used) > capacity and over(used) > (mark - now) * limit / per then return false end
  for _, p in ipairs(points) do
    if p.at >= ticketRefunds then p.ends = p.ends - span * per / limit end
  end
  local others = over(used) > left
  used, dirty = max(0, used - span), true
  if others then points[#points + 1] = {at = refunds, ends = now + used * per / limit} end
  refunds = refunds + 1
  keep(points)
  return true
end

local function charge(cost)
  used, dirty = used + cost, true
end

local function reset()
  used, surplus, checkpoints, dirty = 0, 0, '', true
end

local function usage()
  local whole = max(0, ceil(over(used)))
  local remaining = capacity - whole
  if warmUp > 0 and limit > 0 then
    local span = spanOf(1)
    remaining = floor((capacity - over(used) - min(span, kind == 1 and 1 or capacity)) / span) + 1
  end
  return whole, max(0, remaining), refill(used), limit
end

local function read(cost)
  local state, wasDirty = encode(), dirty
  convert()
  local wait, a, b, c, d = delay(cost), usage()
  restore(state)
  dirty = wasDirty
  return wait, a, b, c, d
end
