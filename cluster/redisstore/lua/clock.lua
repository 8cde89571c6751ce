-- Every script starts here. Times are microseconds since the Unix epoch, which
-- a double holds exactly. Numbers cross the wire packed, because Lua would
-- print only 14 digits of one, and Redis would cut off its fraction.
local call, pack, decode = redis.call, struct.pack, struct.unpack

-- ARGV[1] starts with the caller's clock, for servers that refuse TIME.
local time = redis.pcall('TIME')
local clock = time.err and decode('<d', ARGV[1]) or time[1] * 1000000 + time[2]
