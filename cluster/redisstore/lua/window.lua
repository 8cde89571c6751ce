-- Fixed windows, sliding windows and sliding logs: meter.Window. The key is a
-- list. Element 0 is the header, as save lists it, and holds the newest entry.
-- The older entries follow, each a tick and a running sum.
--
-- Sums wrap where doubles are still exact, and only their differences are used.
local WRAP, MOST_USED, MOST_ENTRIES = 2 ^ 52, 2 ^ 51, 2 ^ 20
-- How many later entries a refund may rewrite.
local MOST_REWRITES = 256

local key, exists, dirty, savedTick
local now, limit, expired, newestTick, newestSum, older, oldestTick

local function used() return (newestSum - expired) % WRAP end

-- at returns an entry by age, from 1. The newest is older + 1.
local function at(i)
  if i > older then return newestTick, newestSum end
  return decode('<dd', call('LINDEX', key, i))
end

local function sumBefore(i)
  if i == 1 then return expired end
  local _, sum = at(i - 1)
  return sum
end

-- search returns the first entry whose tick is past a time, or whose sum covers
-- an amount, or else the newest. It gallops from the oldest.
local function search(after, amount)
  local lo, hi, probe = 1, older + 1, 1
  while lo < hi do
    local i = probe < hi and probe or floor((lo + hi) / 2)
    local tick, sum = at(i)
    if tick > after or (sum - expired) % WRAP >= amount then hi = i else lo = i + 1 end
    probe = probe * 2
  end
  return lo
end

-- drop leaves the last dropped entry where save puts the header.
local function drop(n)
  if n == 0 then return end
  call('LTRIM', key, n, -1)
  older, dirty = older - n, true
  oldestTick = at(1)
end

local function load(k)
  key, dirty = k, false
  exists = call('LINDEX', key, '0')
  if exists then
    now, limit, expired, newestTick, newestSum, older, oldestTick, epoch = decode('<dddddddd', exists)
  else
    now, limit, expired, newestTick, newestSum, older, oldestTick, epoch = 0, opLimit, 0, 0, 0, 0, 0, newEpoch
  end
  now, savedTick = max(now, clock), exists and newestTick
  if newestTick <= now - per then
    expired = newestSum
    drop(older)
  elseif older > 0 and oldestTick <= now - per then
    local live = search(now - per, NEVER)
    expired = sumBefore(live)
    drop(live - 1)
  end
end

local function save()
  if not dirty then return end
  if used() == 0 then
    call('DEL', key)
    return
  end
  local header = pack('<dddddddd', now, limit, expired, newestTick, newestSum, older, oldestTick, epoch)
  if exists then call('LSET', key, '0', header) else call('RPUSH', key, header) end
  if newestTick ~= savedTick then call('EXPIRE', key, ttl(newestTick + per - clock)) end
end

local function convert()
  if limit ~= opLimit then limit, dirty = opLimit, true end
end

local function delay(cost)
  if opLimit == 0 or cost > opLimit then return NEVER end
  local turn, excess = max(now, newestTick), used() + cost - opLimit
  if excess > 0 then turn = max(turn, at(search(NEVER, excess)) + per) end
  return turn - now
end

local function leaseWait(first) return first end

local function tickOf(t)
  if kind == 0 then return t end
  local into = t % per
  return t - into + ceil(floor(into * kind / per) * per / kind)
end

local function take(cost, wait)
  cost = min(cost, MOST_USED - used())
  if cost == 0 then return newestTick, 0 end
  local tick = tickOf(now + wait)
  if tick > newestTick then
    if used() > 0 and older < MOST_ENTRIES then
      local entry = pack('<dd', newestTick, newestSum)
      if exists then call('RPUSH', key, entry) else call('RPUSH', key, '', entry) end
      if older == 0 then oldestTick = newestTick end
      older, exists = older + 1, true
    end
    newestTick = tick
  end
  newestSum, dirty = (newestSum + cost) % WRAP, true
  return newestTick, cost
end

local function refund(mark, span)
  local i = search(mark - 1, NEVER)
  local tick, sum = at(i)
  if tick ~= mark then return true end
  local back = min(floor(span + 0.5), (sum - sumBefore(i)) % WRAP)
  dirty = true
  if older - i > MOST_REWRITES then
    -- Cancel the oldest charges in its place. They would have expired sooner,
    -- so this errs on the side of refusing.
    drop(search(NEVER, back + 1) - 1)
    expired = (expired + back) % WRAP
    return true
  end
  for j = i, older do
    tick, sum = at(j)
    call('LSET', key, j, pack('<dd', tick, (sum - back) % WRAP))
  end
  newestSum = (newestSum - back) % WRAP
  while older > 0 and newestSum == sumBefore(older + 1) do
    newestTick, older = decode('<d', call('RPOP', key)), older - 1
  end
  if used() == 0 then newestTick = 0 end
  return true
end

local function charge(cost) take(cost, 0) end

local function reset()
  drop(older)
  expired, newestTick, dirty = newestSum, 0, true
end

local function usage(under)
  local sum = used()
  under = under or limit
  if sum == 0 then return 0, under, 0, under end
  return sum, newestTick > now and 0 or max(0, under - sum), newestTick + per - now, under
end

local function read(cost) return delay(cost), usage(opLimit) end
