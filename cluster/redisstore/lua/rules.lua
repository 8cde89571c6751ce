-- The fleet's rules or actions, in one hash with no TTL. "head" is the current number,
-- and each revision has the fields "id:<n>", "saved:<n>", "note:<n>", "data:<n>" and
-- perhaps "author:<n>". It is returned as its number and those five, in that order.
local key, verb = KEYS[1], ARGV[2]
local head = tonumber(call('HGET', key, 'head')) or 0

local function revision(n, withData)
  local r = call('HMGET', key, 'id:' .. n, 'saved:' .. n, 'note:' .. n, 'author:' .. n)
  return r[1] and {tostring(n), r[1], r[2], r[3], withData and call('HGET', key, 'data:' .. n) or '', r[4] or ''}
end

local found = {}
if verb == 'get' then
  found[1] = revision(ARGV[3] == '0' and head or ARGV[3], true) or nil
elseif verb == 'history' then
  for n = head, math.max(1, head - ARGV[3] + 1), -1 do
    found[#found + 1] = revision(n) or nil
  end
elseif head == tonumber(ARGV[3]) and (call('HGET', key, 'id:' .. head) or '') == ARGV[4] then
  local n, old = head + 1, head + 1 - ARGV[8]
  local saved = math.max(tonumber(ARGV[9]) or clock, (tonumber(call('HGET', key, 'saved:' .. head)) or 0) + 1)
  call('HSET', key, 'head', n, 'id:' .. n, ARGV[5], 'saved:' .. n, saved, 'note:' .. n, ARGV[6], 'data:' .. n, ARGV[7], 'author:' .. n, ARGV[10])
  call('HDEL', key, 'id:' .. old, 'saved:' .. old, 'note:' .. old, 'data:' .. old, 'author:' .. old)
  found[1] = revision(n)
end
return found
