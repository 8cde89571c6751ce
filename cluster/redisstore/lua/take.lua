-- The commonest batch: plain takes from buckets that keep their limit. It does
-- what bucket.lua would, but makes no function and for one key no table, which
-- are most of the cost of a short script. take.go gives the layout.
local input, keys = ARGV[1], KEYS
local margin, newEpoch, pos = decode('<dd', input, 9)
local states, out, seconds, ttl
if #keys > 1 then states, out = call('MGET', unpack(keys)), {} end

for i = 1, #keys do
  local runs, limit, per, capacity, ops, cost, ceiling
  runs, limit, per, capacity, ops, cost, ceiling, pos = decode('<ddddddd', input, pos)
  local now, used, epoch, refunds, state = clock, 0, newEpoch, 0, nil
  if states then state = states[i] else state = call('GET', keys[1]) end
  if state then
    local saved, was, oldLimit, oldCapacity
    saved, was, oldLimit, oldCapacity, epoch, refunds = decode('<dddddd', state)
    if saved > now then now = saved end
    used = was - (now - saved) * limit / per
    if used < 0 then used = 0 end
    if oldLimit ~= limit or oldCapacity ~= capacity then now = -1 end
  end
  local before, taken = used, false
  for run = 1, runs do
    if run > 1 then ops, cost, ceiling, pos = decode('<ddd', input, pos) end
    for _ = 1, ops do
      if used > ceiling then break end
      used, taken = used + cost, true
    end
  end
  if taken and now >= 0 then
    local span = (used * per / limit + now - clock) / 1e6
    span = span - span % 1 + 1 + margin
    if span ~= seconds then seconds, ttl = span, ('%d'):format(span < 1e10 and span or 1e10) end
    local next = pack('<dddddd', now, used, limit, capacity, epoch, refunds)
    call('SET', keys[i], refunds > 0 and next .. state:sub(49) or next, 'EX', ttl)
  end
  local reply = pack('<dddd', now, before, epoch, refunds)
  if not out then return reply end
  out[i] = reply
end
return table.concat(out)
