-- Fixed windows, sliding windows and sliding logs: meter.Window. The key is a
-- list. Element 0 is the header, as save lists it, and holds the newest entry.
-- The older entries follow, each a tick and a running sum.
local function windows()
  -- Sums wrap where doubles are still exact, and only their differences are used.
  local WRAP, MOST_USED, MOST_ENTRIES = 2 ^ 52, 2 ^ 51, 2 ^ 20
  -- How many later entries a refund may rewrite.
  local MOST_REWRITES = 256

  local function used(w) return (w.newestSum - w.expired) % WRAP end

  -- at returns an entry by age, from 1. The newest is w.older + 1.
  local function at(w, i)
    if i > w.older then return w.newestTick, w.newestSum end
    return decode('<dd', call('LINDEX', w.key, i))
  end

  local function sumBefore(w, i)
    if i == 1 then return w.expired end
    local _, sum = at(w, i - 1)
    return sum
  end

  -- search returns the first entry whose tick is past a time, or whose sum covers
  -- an amount, or else the newest. It gallops from the oldest.
  local function search(w, after, amount)
    local lo, hi, probe = 1, w.older + 1, 1
    while lo < hi do
      local i = probe < hi and probe or floor((lo + hi) / 2)
      local tick, sum = at(w, i)
      if tick > after or (sum - w.expired) % WRAP >= amount then hi = i else lo = i + 1 end
      probe = probe * 2
    end
    return lo
  end

  -- drop leaves the last dropped entry where save puts the header.
  local function drop(w, n)
    if n == 0 then return end
    call('LTRIM', w.key, n, -1)
    w.older, w.dirty = w.older - n, true
    w.oldestTick = at(w, 1)
  end

  local function load(i)
    local header = call('LINDEX', KEYS[i], '0')
    local now, limit, expired, newestTick, newestSum, older, oldestTick, epoch, refunds = 0, opLimit, 0, 0, 0, 0, 0, newEpoch, 0
    if header then
      local rest
      now, limit, expired, newestTick, newestSum, older, oldestTick, epoch, rest = decode('<dddddddd', header)
      -- The first release neither writes nor reads the count of refunds.
      if rest < #header then refunds = decode('<d', header, rest) end
    end
    if clock > now then now = clock end
    local w = {
      key = KEYS[i], exists = header, dirty = false, savedTick = newestTick, latestTick = 0, per = per, now = now, limit = limit, expired = expired,
      newestTick = newestTick, newestSum = newestSum, older = older, oldestTick = oldestTick, epoch = epoch, refunds = refunds,
    }
    if newestTick <= now - per then
      w.expired = newestSum
      drop(w, older)
    elseif older > 0 and oldestTick <= now - per then
      local live = search(w, now - per, NEVER)
      w.expired = sumBefore(w, live)
      drop(w, live - 1)
    end
    return w
  end

  -- An empty window keeps its key, and a TTL is never shortened: see driver.History.
  local function save(w, key)
    local header = pack('<ddddddddd', w.now, w.limit, w.expired, w.newestTick, w.newestSum, w.older, w.oldestTick, w.epoch, w.refunds)
    if w.exists then call('LSET', key, '0', header) else call('RPUSH', key, header) end
    if w.latestTick > w.savedTick or not w.exists then
      local span = max(0, w.latestTick + w.per - clock)
      if w.refunds == 0 or call('PTTL', key) * 1000 < span + margin * 1e6 then call('EXPIRE', key, ttl(span)) end
    end
  end

  local function convert(w)
    if w.limit ~= opLimit then w.limit, w.dirty = opLimit, true end
  end

  local function delay(w, cost)
    convert(w)
    if opLimit == 0 or cost > opLimit then return NEVER end
    local turn, excess = w.newestTick > w.now and w.newestTick or w.now, used(w) + cost - opLimit
    if excess > 0 then turn = max(turn, at(w, search(w, NEVER, excess)) + per) end
    return turn - w.now
  end

  local function take(w, cost, wait)
    local had, tick = used(w), w.now + wait
    if cost > MOST_USED - had then cost = MOST_USED - had end
    if cost == 0 then return w.newestTick, 0 end
    if kind == 1 then
      tick = tick - tick % per
    elseif kind > 0 then
      local into = tick % per
      tick = tick - into + ceil(floor(into * kind / per) * per / kind)
    end
    if tick > w.newestTick then
      if had > 0 and w.older < MOST_ENTRIES then
        local entry = pack('<dd', w.newestTick, w.newestSum)
        if w.exists then call('RPUSH', w.key, entry) else call('RPUSH', w.key, '', entry) end
        if w.older == 0 then w.oldestTick = w.newestTick end
        w.older, w.exists = w.older + 1, true
      end
      w.newestTick = tick
      if tick > w.latestTick then w.latestTick = tick end
    end
    w.newestSum, w.dirty = (w.newestSum + cost) % WRAP, true
    return w.newestTick, cost
  end

  local function usage(w)
    local sum, limit = used(w), w.limit
    if sum == 0 then return 0, limit, 0, limit, w.newestSum, 0 end
    -- One unit must expire, and any debt before it. Only a refund leaves an entry empty.
    local first = w.older > 0 and w.oldestTick or w.newestTick
    if w.older > 0 and (sum > limit or w.refunds > 0) then first = at(w, search(w, NEVER, max(0, sum - limit) + 1)) end
    local remaining = (w.newestTick > w.now or sum > limit) and 0 or limit - sum
    return sum, remaining, w.newestTick + per - w.now, limit, w.newestSum, first + per - w.now
  end

  local function refund(w, ticket)
    local i = search(w, ticket.mark - 1, NEVER)
    local tick, sum = at(w, i)
    if tick ~= ticket.mark then return end
    local back = min(floor(ticket.span + 0.5), (sum - sumBefore(w, i)) % WRAP)
    w.refunds, w.dirty = w.refunds + 1, true
    if w.older - i > MOST_REWRITES then
      -- Cancel the oldest charges in its place. They would have expired sooner,
      -- so this errs on the side of refusing.
      drop(w, search(w, NEVER, back + 1) - 1)
      w.expired = (w.expired + back) % WRAP
      return
    end
    for j = i, w.older do
      tick, sum = at(w, j)
      call('LSET', w.key, j, pack('<dd', tick, (sum - back) % WRAP))
    end
    w.newestSum = (w.newestSum - back) % WRAP
    while w.older > 0 and w.newestSum == sumBefore(w, w.older + 1) do
      w.newestTick, w.older = decode('<d', call('RPOP', w.key)), w.older - 1
    end
    if used(w) == 0 then w.newestTick = 0 end
  end

  local function other(w, verb, cost, extra)
    local function empty()
      drop(w, w.older)
      w.expired, w.newestTick, w.dirty = w.newestSum, 0, true
    end

    convert(w)
    local had, newest = used(w), min(0, w.newestTick - w.now)
    if verb == REFUND or verb == SETTLE then
      if extra.epoch == w.epoch then refund(w, extra) end
    elseif verb == RESET then
      empty()
      w.epoch, w.refunds = w.epoch + 1, w.refunds + 1
    elseif verb == CHARGE then
      if opLimit > 0 then take(w, cost, 0) end
    elseif opLimit > 0 and cost > had and extra.ttl > 0 then
      empty()
      take(w, cost - had, min(extra.ttl - per, had > 0 and newest or 0))
      take(w, had, newest)
    end
    return true
  end

  return {load = load, save = save, delay = delay, take = take, usage = usage, other = other}
end

