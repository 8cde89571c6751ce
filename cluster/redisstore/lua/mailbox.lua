-- One mailbox, as a hash from each sender to its message: the time at which that
-- expires, packed, and then its data. The key outlasts its last message.
local key, verb = KEYS[1], ARGV[2]

-- live drops the messages that have expired, and returns the rest as sender, data, ...
local function live()
  local all, found = call('HGETALL', key), {}
  for i = 1, #all, 2 do
    if decode('<d', all[i + 1]) > clock then
      found[#found + 1] = all[i]
      found[#found + 1] = string.sub(all[i + 1], 9)
    else
      call('HDEL', key, all[i])
    end
  end
  return found
end

if verb == 'read' then
  return live()
end
local from, data, ttl, most = ARGV[3], ARGV[4], tonumber(ARGV[5]), tonumber(ARGV[6])
if data == '' then
  call('HDEL', key, from)
  return 1
end
if not call('HGET', key, from) and #live() >= 2 * most then
  return 0
end
call('HSET', key, from, pack('<d', clock + ttl * 1000) .. data)
if call('PTTL', key) < ttl then
  call('PEXPIRE', key, ARGV[5])
end
return 1
