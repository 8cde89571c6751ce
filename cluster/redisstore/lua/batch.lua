-- Runs ops in order, and loads and saves each key once. encode.go gives the layout.
-- The reply has the packed results, and then the number and the message of each
-- run of linked ops that failed. Or it is only the clock, if that is not in the
-- periods of the batch's calendars: see calendar.go.
if ARGV[3] then
  local from, to = decode('<dd', ARGV[3])
  if clock < from or clock >= to then return {clock} end
end

local HEADER_SIZE, OP_SIZE = 24, 30
local RESULT = '<ddddddddddddd'
local ops, extras = ARGV[1], ARGV[2]
local families, states, stateFamilies, results = {}, {}, {}, {}
local family, currentLimit

-- open makes an op's limit and family current, and returns its key's state.
local function open(key, limitAt)
  if limitAt ~= currentLimit then
    local which
    currentLimit, which, opLimit, per, opCapacity, opWarmUp, kind = limitAt, decode('<Bddddd', extras, limitAt)
    family = families[which] or (which == 1 and buckets or which == 2 and windows or which == 3 and slots or calendars)()
    families[which] = family
  end
  local s = states[key]
  if not s then
    s = family.load(key)
    states[key], stateFamilies[key] = s, family
  end
  return s
end

local function runOther(s, verb, cost, maxWait, extra)
  local ok, wait, mark, span, granted = true, 0, 0, 0, 0
  if verb == READ then -- on a copy, as it converts
    local copy = {}
    for name, value in pairs(s) do copy[name] = value end
    s, wait = copy, family.delay(copy, cost)
  elseif verb == LEASE then
    wait = family.delay(s, cost)
    ok = wait <= maxWait
    if ok then
      -- A binary search for the most tokens that come in time.
      local longest, most, n = family.leasesAhead and max(maxWait, family.delay(s, cost, true)) or wait, extra.most, extra.most
      while cost < most do
        if family.delay(s, n, true) <= longest then cost = n else most = n - 1 end
        n = ceil((cost + most) / 2)
      end
      wait, granted = family.delay(s, cost, true), cost
      mark, span = family.take(s, cost, wait)
    end
  elseif verb ~= PEEK then
    ok = family.other(s, verb, cost, extra)
  end
  return pack(RESULT, ok and 1 or 0, granted, mark, span, s.epoch, s.refunds, wait, family.usage(s))
end

-- takeRepeatedly answers many like takes with one result where it can: when all fit
-- at once, and from the first that is refused.
local function takeRepeatedly(s, times, cost, maxWait)
  local count, packed = family.delay(s, cost * times) == 0 and times or 1, {}
  while times > 0 do
    local wait = family.delay(s, cost)
    if wait > maxWait then
      packed[#packed + 1] = pack(RESULT, 0, times, 0, 0, s.epoch, s.refunds, wait, family.usage(s))
      break
    end
    local mark, span = family.take(s, cost * count, wait)
    packed[#packed + 1] = pack(RESULT, 1, count, mark, span / count, s.epoch, s.refunds, wait, family.usage(s))
    times = times - count
  end
  return table.concat(packed)
end

-- run does the nth op and those that are linked to it, and returns whether they
-- were charged. Each is checked on the way in, and charged on the way out.
local function run(n, allFit)
  local verb, linked, times, key, limitAt, extraAt, cost, maxWait = decode('<BBHHI4I4dd', ops, HEADER_SIZE + 1 + (n - 1) * OP_SIZE)
  local s, extra = open(key, limitAt), nil
  if extraAt > 0 then
    extra = {}
    extra.most, extra.ttl, extra.mark, extra.span, extra.epoch, extra.refunds, extra.holder = decode('<ddddddBc0', extras, extraAt)
  end
  if verb ~= TAKE then
    results[n] = runOther(s, verb, cost, maxWait, extra)
    return
  elseif times > 1 then
    results[n] = takeRepeatedly(s, times, cost, maxWait)
    return
  end
  local longest = family.enqueue and 0 or maxWait
  local wait = family.delay(s, cost, false, extra)
  if linked > 0 then
    allFit = run(n + 1, allFit and wait <= longest)
    open(key, limitAt)
    if s.dirty then wait = family.delay(s, cost, false, extra) end -- a later op may have had the same key
  end
  local ok, mark, span = allFit and wait <= longest, 0, 0
  if ok then
    mark, span = family.take(s, cost, wait, extra)
  elseif wait <= longest then
    wait = 0
  elseif family.enqueue then
    family.enqueue(s, maxWait, extra)
  end
  results[n] = pack(RESULT, ok and 1 or 0, 1, mark, span, s.epoch, s.refunds, wait, family.usage(s))
  return ok
end

-- A client drops its connection to a demoted master only when the reply itself is
-- that error, and Redis 6 would put other words before it.
local function demoted(err)
  return (type(err) == 'table' and err.err or tostring(err)):find('READONLY', 1, true) and redis.error_reply('READONLY this server is a replica')
end

local reply, count, n = {''}, (#ops - HEADER_SIZE) / OP_SIZE, 1
while n <= count do
  local last = n + ops:byte(HEADER_SIZE + 2 + (n - 1) * OP_SIZE)
  local ok, err = pcall(run, n, true)
  if not ok then
    if demoted(err) then return demoted(err) end
    for i = n, last do results[i] = '' end
    reply[#reply + 1] = n
    reply[#reply + 1] = type(err) == 'table' and err.err or tostring(err)
    currentLimit = nil
  end
  n = last + 1
end
for i = 1, #KEYS do
  local s = states[i]
  if s and s.dirty then
    local ok, err = pcall(stateFamilies[i].save, s, KEYS[i])
    if not ok then return demoted(err) or error(err, 0) end
  end
end
reply[1] = table.concat(results)
return reply
