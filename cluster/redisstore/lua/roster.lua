-- The live instances, in one hash. A field "i:<id>" holds the weight, the
-- offset, when it was last seen and when it expires, and then any group's offset
-- and name. The field "fleet" holds the size, the weight, a time before which none
-- expires and the latest time seen, and then each group's size, weight and name.
--
-- The first release knows no groups, and cuts them off whatever it writes. So they
-- are missing exactly while it may be running, and prune puts them back.
local min, max, ceil = math.min, math.max, math.ceil
local GROUP = '<ddHc0'
local key, verb = KEYS[1], ARGV[2]
local size, total, checkAt, now, groups = 0, 0, math.huge, clock, ''
local fleet = call('HGET', key, 'fleet')
if fleet then
  local rest
  size, total, checkAt, now, rest = decode('<dddd', fleet)
  groups = rest <= #fleet and fleet:sub(rest)
end
now = max(now, clock)

local function member(field, value)
  local m, rest = {field = field, value = value, groupOffset = 0, group = ''}, nil
  m.weight, m.offset, m.seen, m.expires, rest = decode('<dddd', value)
  if rest <= #value then m.groupOffset, m.group = decode('<d', value, rest), value:sub(rest + 8) end
  return m
end

local function write(m)
  local value = pack('<dddd', m.weight, m.offset, m.seen, m.expires)
  if m.group ~= '' then value = value .. pack('<d', m.groupOffset) .. m.group end
  if value ~= m.value then call('HSET', key, m.field, value) end
end

local function members()
  local list, fields = {}, call('HGETALL', key)
  for i = 1, #fields, 2 do
    if fields[i] ~= 'fleet' then list[#list + 1] = member(fields[i], fields[i + 1]) end
  end
  return list
end

if verb == 'list' then
  local list = {}
  for _, m in ipairs(members()) do
    if m.expires > now then list[#list + 1] = pack('<dd', m.weight, m.seen) .. m.field:sub(3) end
  end
  return list
end

-- count adds a member to its group, or with a sign of -1 takes it out. It returns
-- the weight that the group had.
local function count(m, sign)
  if m.group == '' then groups = false end
  if not groups then return 0 end
  local start, rest, n, weight, name = 1, 1, 0, 0, nil
  while name ~= m.group and rest <= #groups do
    start = rest
    n, weight, name, rest = decode(GROUP, groups, start)
  end
  if name ~= m.group then start, n, weight = rest, 0, 0 end
  local entry = n + sign > 0 and pack(GROUP, n + sign, weight + sign * m.weight, #m.group, m.group) or ''
  groups = groups:sub(1, start - 1) .. entry .. groups:sub(rest)
  return weight
end

-- prune drops the expired, and closes the gaps in the offsets.
local function prune()
  local list, named, ordered, grouped = members(), {}, {}, true
  table.sort(list, function(a, b) return a.offset < b.offset end)
  size, total, checkAt = 0, 0, math.huge
  for _, m in ipairs(list) do
    if m.expires <= now then
      call('HDEL', key, m.field)
    else
      local g = named[m.group]
      if not g then
        g = {size = 0, weight = 0, name = m.group}
        named[m.group], ordered[#ordered + 1] = g, g
      end
      m.offset, m.groupOffset, grouped = total, g.weight, grouped and m.group ~= ''
      size, total, checkAt = size + 1, total + m.weight, min(checkAt, m.expires)
      g.size, g.weight = g.size + 1, g.weight + m.weight
      write(m)
    end
  end
  for i, g in ipairs(ordered) do ordered[i] = pack(GROUP, g.size, g.weight, #g.name, g.name) end
  groups = grouped and table.concat(ordered)
end

local field, group = 'i:' .. ARGV[3], ARGV[4]
local weight, lifetime = decode('<dd', ARGV[1], 9)
if now >= checkAt then prune() end
local known = call('HGET', key, field)
local m = known and member(field, known)
if m and m.weight ~= weight then -- one that leaves has weight 0
  call('HDEL', key, field)
  prune()
  m = nil
end

if verb == 'beat' then
  if not m then
    m = {field = field, weight = weight, offset = total, group = group}
    size, total, m.groupOffset = size + 1, total + weight, count(m, 1)
  elseif m.group ~= group then
    count(m, -1)
    m.group = group
    m.groupOffset = count(m, 1)
  end
  m.seen, m.expires, checkAt = now, now + lifetime, min(checkAt, now + lifetime)
  write(m)
end
if size == 0 then
  call('DEL', key)
  return {}
end
call('HSET', key, 'fleet', pack('<dddd', size, total, checkAt, now) .. (groups or ''))
if verb ~= 'beat' then return {} end
local millis = ceil((now - clock + lifetime) / 1000)
if call('PTTL', key) < millis then call('PEXPIRE', key, millis) end
return pack('<ddddd', size, total, m.offset, known and 0 or 1, groups and m.groupOffset or 0) .. (groups or '')
