-- What the algorithms share. The verbs are in the order of encode.go.
local TAKE, LEASE, REFUND, CHARGE, READ, PEEK, RESET, RESTORE, SETTLE = 1, 2, 3, 4, 5, 6, 7, 8, 9
local min, max, floor, ceil = math.min, math.max, math.floor, math.ceil
local NEVER = math.huge

-- The limit of the op in hand. Kind is 1 for a leaky bucket, the ticks in the
-- period for a window, and the period's end for a calendar.
local opLimit, per, opCapacity, opWarmUp, kind

-- A key outlasts its use by margin seconds. A new one takes the caller's random epoch.
local margin, newEpoch = decode('<dd', ARGV[1], 9)

-- A token bucket can owe for longer than a TTL can say.
local MOST_SECONDS = 1e10

-- ttl returns whole seconds that outlast a span, as text: Redis is slow to
-- format a number.
local lastSeconds, lastText
local function ttl(span)
  local seconds = ceil(span / 1e6) + margin
  if seconds ~= lastSeconds then lastSeconds, lastText = seconds, ('%d'):format(min(seconds, MOST_SECONDS)) end
  return lastText
end

-- Each of the next four files is a function that makes a family of algorithms.
-- Making a function is a good part of what a short script costs, so a family is
-- made only when an op needs it, and rare steps make their own helpers. A family has:
--
--   load(i)          returns the state of KEYS[i], a table
--   save(s, key)     writes a state that is dirty
--   delay(s, cost)   moves the key to the op's limit, and returns a take's wait
--   take(s, cost, wait)   charges, and returns the ticket's mark and span
--   usage(s)         returns used, remaining, reset, limit, History.Total and refill
--   other(s, verb, cost, extra)   runs any other verb, and returns whether it is OK

