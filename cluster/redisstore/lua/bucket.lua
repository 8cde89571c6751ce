-- Token and leaky buckets: meter.Bucket, meter.WarmBucket and meter.Surplus.
-- The key is a string of doubles, as save lists them, and then
-- meter.Checkpoints: pairs of a count of refunds and a time.
--
-- Only a key with a warm-up has b.warm, and only one that was lowered has b.surplus.
-- The steps that every take runs compare by hand, as min and max are calls into C.
local function buckets()
  local LEAKY, COLD_FACTOR, MOST_CHECKPOINTS = 1, 3, 8
  local saved = call('MGET', unpack(KEYS))

  local function load(i)
    local state = saved[i]
    if not state then
      return {
        now = clock, used = 0, limit = opLimit, capacity = opCapacity, per = per, epoch = newEpoch, refunds = 0,
        dirty = false, warm = opWarmUp > 0 and {period = opWarmUp, warmth = 0, lastUse = 0, busyUntil = 0} or nil,
      }
    end
    local now, used, limit, capacity, epoch, refunds, rest = decode('<dddddd', state)
    if clock > now then now, used = clock, used - (clock - now) * limit / per end
    local b = {
      now = now, used = used > 0 and used or 0, limit = limit, capacity = capacity, per = per, epoch = epoch, refunds = refunds,
      dirty = false,
    }
    -- A negative capacity says that the numbers of a warm-up and a surplus follow.
    if capacity < 0 then
      local w, s = {}, {}
      w.period, w.warmth, w.lastUse, w.busyUntil, s.tokens, s.peak, s.since, s.lasts, rest = decode('<dddddddd', state, rest)
      b.capacity, b.warm, b.surplus = -1 - capacity, w.period > 0 and w or nil, s.tokens > 0 and s or nil
    end
    if rest <= #state then b.checkpoints = state:sub(rest) end
    return b
  end

  -- refill returns how long the bucket takes to mint some tokens.
  local function refill(b, tokens)
    return b.limit > 0 and ceil(tokens * b.per / b.limit) or 0
  end

  local function save(b, key)
    local span, w, s, state = refill(b, b.used), b.warm, b.surplus, nil
    if w or s then
      if s then span = max(span, s.since + s.lasts - b.now) end
      if w then span = max(span, w.busyUntil + w.period - b.now) end
      w, s = w or {period = 0, warmth = 0, lastUse = 0, busyUntil = 0}, s or {tokens = 0, peak = 0, since = 0, lasts = 0}
      state = pack('<dddddddddddddd', b.now, b.used, b.limit, -1 - b.capacity, b.epoch, b.refunds,
        w.period, w.warmth, w.lastUse, w.busyUntil, s.tokens, s.peak, s.since, s.lasts)
    else
      state = pack('<dddddd', b.now, b.used, b.limit, b.capacity, b.epoch, b.refunds)
    end
    if b.checkpoints then state = state .. b.checkpoints end
    span = span + b.now - clock
    -- A credit must not end a key sooner than instances were told: see driver.History.
    if b.refunds > 0 and call('PTTL', key) * 1000 >= span + margin * 1e6 then
      call('SET', key, state, 'KEEPTTL')
    else
      call('SET', key, state, 'EX', ttl(span))
    end
  end

  local function warmth(w, now)
    local busy = min(now, max(w.busyUntil, w.lastUse))
    return max(0, min(w.period, w.warmth + busy - w.lastUse) - (now - busy))
  end

  local function convert(b)
    local now, used, limit, w, s = b.now, b.used, b.limit, b.warm, b.surplus
    if limit == opLimit and b.capacity == opCapacity and (w and w.period or 0) == opWarmUp then return end
    local total, peak, room = used, limit, opCapacity
    if used > b.capacity and limit > 0 then room = room + (used - b.capacity) * opLimit / limit end
    if s and now - s.since < s.lasts then
      local left = s.tokens - (now - s.since) * max(0, s.peak - limit) / per
      if left > 0 then total, peak = total + left, max(peak, s.peak) end
    end
    b.warm = opWarmUp > 0 and {
      period = opWarmUp, warmth = w and warmth(w, now) * opWarmUp / w.period or 0,
      lastUse = w and now or 0, busyUntil = w and w.busyUntil or 0,
    } or nil
    b.surplus = total > room and {tokens = total - room, peak = peak, since = now, lasts = total * per / peak} or nil
    b.limit, b.capacity, b.used, b.refunds, b.dirty = opLimit, opCapacity, min(total, room), b.refunds + 1, true
  end

  -- coldSpan returns the tokens that a cost takes during a warm-up.
  local function coldSpan(b, cost)
    local w = b.warm
    return cost * COLD_FACTOR * w.period / (w.period + (COLD_FACTOR - 1) * warmth(w, b.now))
  end

  -- over returns tokens less the rounding error of the doubles that made them: a
  -- nanosecond's worth, and never a part of a token that matters.
  local function over(b, tokens)
    local slack = b.limit / per * 1e-3
    return tokens - (slack < 1e-6 and slack or 1e-6)
  end

  -- A lease is wide: it may exceed the burst, and waits for its last token.
  local function delay(b, cost, wide)
    if b.limit ~= opLimit or b.capacity ~= opCapacity or b.warm or opWarmUp > 0 then convert(b) end
    local span = b.warm and coldSpan(b, cost) or cost
    if not wide then
      if opLimit == 0 or cost > opCapacity and (kind ~= LEAKY or cost > opLimit) then return NEVER end
      local lead = kind == LEAKY and 1 or opCapacity
      if span > lead then span = lead end
    end
    local due = b.used - opCapacity + span
    return due > 0 and max(0, refill(b, over(b, due))) or 0
  end

  local function take(b, cost, wait)
    local now, w = b.now, b.warm
    local span = w and coldSpan(b, cost) or cost
    -- Checking for a ban takes nothing, and should leave no key.
    b.used, b.dirty = b.used + span, b.dirty or cost > 0 or w ~= nil
    if w then
      local credit = cost * 2 * COLD_FACTOR * per / opLimit
      w.warmth, w.lastUse = warmth(w, now), now
      w.busyUntil = min(max(w.busyUntil, now) + credit, now + wait + max(credit, refill(b, opCapacity), 1e6))
    end
    return now + refill(b, b.used), span
  end

  local function usage(b)
    local used, reset = over(b, b.used), refill(b, b.used)
    local whole = used > 0 and ceil(used) or 0
    local remaining, span, lead = b.capacity - whole, 1, 1
    if b.warm and b.limit > 0 then
      span = coldSpan(b, 1)
      lead = min(span, kind == LEAKY and 1 or b.capacity)
      remaining = floor((b.capacity - used - lead) / span) + 1
    end
    if remaining < 0 then remaining = 0 end
    local room = b.capacity - remaining * span - lead -- what may be used for one more call to fit
    return whole, remaining, reset, b.limit, b.now + reset, room > 0 and refill(b, b.used - room) or reset
  end

  local function refund(b, settled, ticket)
    local function keep(points)
      for i = #points - 1, 1, -1 do
        if points[i + 1].ends <= max(b.now, points[i].ends) then table.remove(points, i) end
      end
      if #points > MOST_CHECKPOINTS then
        local least = 1
        for i = 2, #points - 1 do
          if points[i + 1].ends - points[i].ends < points[least + 1].ends - points[least].ends then least = i end
        end
        table.remove(points, least)
      end
      for i, p in ipairs(points) do points[i] = pack('<dd', p.at, p.ends) end
      b.checkpoints = table.concat(points)
    end

    local now, points, ends = b.now, {}, ticket.mark
    for pos = 1, #(b.checkpoints or ''), 16 do
      local at, time = decode('<dd', b.checkpoints, pos)
      points[#points + 1] = {at = at, ends = time}
      -- The microsecond covers the rounding of the times.
      if at >= ticket.refunds then ends = min(ends, time + 1) end
    end
    local left, used = (ends - now) * opLimit / per, over(b, b.used)
    local span = min(ticket.span, left)
    if span <= 0 then return true end
    if not settled and used > opCapacity and used > (ticket.mark - now) * opLimit / per then return false end
    for _, p in ipairs(points) do
      if p.at >= ticket.refunds then p.ends = p.ends - span * per / opLimit end
    end
    b.used, b.dirty = max(0, b.used - span), true
    if used > left then points[#points + 1] = {at = b.refunds, ends = now + b.used * per / opLimit} end
    b.refunds = b.refunds + 1
    keep(points)
    return true
  end

  local function other(b, verb, cost, extra)
    convert(b)
    if verb == REFUND or verb == SETTLE then return extra.epoch ~= b.epoch or refund(b, verb == SETTLE, extra) end
    if verb == RESET then
      b.used, b.surplus, b.checkpoints, b.epoch, b.refunds, b.dirty = 0, nil, nil, b.epoch + 1, b.refunds + 1, true
    elseif opLimit > 0 then -- or the debt would never be paid
      b.used, b.dirty = verb == CHARGE and b.used + cost or max(b.used, cost), true
    end
    return true
  end

  return {load = load, save = save, delay = delay, take = take, usage = usage, other = other, leasesAhead = true}
end

