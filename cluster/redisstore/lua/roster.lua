-- The live instances, in one hash. A field "i:<id>" holds the weight, the
-- offset, when it was last seen and when it expires. The field "fleet" holds the
-- size, the weight, a time before which none expires, and the latest time seen.
local min, max, ceil = math.min, math.max, math.ceil
local key, verb = KEYS[1], ARGV[2]
local size, total, checkAt, now = 0, 0, math.huge, clock
local fleet = call('HGET', key, 'fleet')
if fleet then size, total, checkAt, now = decode('<dddd', fleet) end
now = max(now, clock)

local function each(visit)
  local fields = call('HGETALL', key)
  for i = 1, #fields, 2 do
    if fields[i] ~= 'fleet' then visit(fields[i], decode('<dddd', fields[i + 1])) end
  end
end

if verb == 'list' then
  local list = {}
  each(function(field, weight, _, seen, expires)
    if expires > now then list[#list + 1] = pack('<dd', weight, seen) .. field:sub(3) end
  end)
  return list
end

-- prune drops the expired, and closes the gaps in the offsets.
local function prune()
  local live, weights = {}, 0
  checkAt = math.huge
  each(function(field, weight, _, seen, expires)
    if expires <= now then
      call('HDEL', key, field)
    else
      live[#live + 1], weights, checkAt = {field, weight, seen, expires}, weights + weight, min(checkAt, expires)
    end
  end)
  if weights == total then return end
  size, total = #live, 0
  for _, m in ipairs(live) do
    call('HSET', key, m[1], pack('<dddd', m[2], total, m[3], m[4]))
    total = total + m[2]
  end
end

local field = 'i:' .. ARGV[3]
local weight, lifetime = decode('<dd', ARGV[1], 9)
if now >= checkAt then prune() end
local known, offset = call('HGET', key, field), nil
if known then
  local was
  was, offset = decode('<dd', known)
  if was ~= weight then -- one that leaves has weight 0
    call('HDEL', key, field)
    prune()
    offset = nil
  end
end

if verb == 'beat' then
  if not offset then size, offset, total = size + 1, total, total + weight end
  checkAt = min(checkAt, now + lifetime)
  call('HSET', key, field, pack('<dddd', weight, offset, now, now + lifetime))
end
if size == 0 then
  call('DEL', key)
  return {}
end
call('HSET', key, 'fleet', pack('<dddd', size, total, checkAt, now))
local millis = ceil((now - clock + lifetime) / 1000)
if verb == 'beat' and call('PTTL', key) < millis then call('PEXPIRE', key, millis) end
return {size, total, offset or 0, known and 0 or 1}
