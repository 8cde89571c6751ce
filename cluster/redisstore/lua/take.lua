-- The commonest batch: plain takes from buckets that keep their limit. It does
-- what bucket.lua would, but makes no function, which is most of the cost of a
-- short script. take.go gives the layout.
local input = {decode('<' .. ('d'):rep(#ARGV[1] / 8), ARGV[1])}
local states, out, n, pos = call('MGET', unpack(KEYS)), {}, 0, 4
local seconds, ttl

for i = 1, #KEYS do
  local ops, limit, per, capacity = input[pos], input[pos + 1], input[pos + 2], input[pos + 3]
  local state, now, used, epoch, refunds = states[i], clock, 0, input[3], 0
  if state then
    local saved, was, oldLimit, oldCapacity
    saved, was, oldLimit, oldCapacity, epoch, refunds = decode('<dddddd', state)
    if saved > now then now = saved end
    used = was - (now - saved) * limit / per
    if used < 0 then used = 0 end
    if oldLimit ~= limit or oldCapacity ~= capacity then now = -1 end
  end
  out[n + 1], out[n + 2], out[n + 3], n = now, epoch, refunds, n + 3
  if now >= 0 then
    local taken
    for at = pos + 4, pos + 2 + 2 * ops, 2 do
      n = n + 1
      out[n] = used
      if used <= input[at + 1] then used, taken = used + input[at], true end
    end
    if taken then
      local span = ceil((used * per / limit + now - clock) / 1e6) + input[2]
      if span ~= seconds then seconds, ttl = span, ('%d'):format(min(span, 1e10)) end
      local next = pack('<dddddd', now, used, limit, capacity, epoch, refunds)
      call('SET', KEYS[i], refunds > 0 and next .. state:sub(49) or next, 'EX', ttl)
    end
  end
  pos = pos + 4 + 2 * ops
end
return pack('<' .. ('d'):rep(n), unpack(out))
