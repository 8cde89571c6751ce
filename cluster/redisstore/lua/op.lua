-- What the algorithms share. The verbs are in the order of wire.go.
local TAKE, LEASE, REFUND, CHARGE, READ, PEEK, RESET, SETTLE = 1, 2, 3, 4, 5, 6, 7, 8
local min, max, floor, ceil = math.min, math.max, math.floor, math.ceil
local NEVER = math.huge

-- The limit of the op in hand. Kind is 1 for a leaky bucket, and the ticks in
-- the period for a window.
local opLimit, per, opCapacity, opWarmUp, kind

-- What the key in hand puts on a ticket, and the ticket of the op in hand. A new
-- key takes the caller's random epoch.
local epoch, refunds, ticketEpoch, ticketRefunds = 0, 0, 0, 0
local margin, newEpoch = decode('<dd', ARGV[1], 9)

-- ttl returns whole seconds that outlast a span, as text: Redis is slow to
-- format a number. A token bucket can owe for longer than a TTL can say.
local ttls = {}
local function ttl(span)
  local seconds = min(ceil(span / 1e6) + margin, 1e10)
  local text = ttls[seconds]
  if not text then
    text = string.format('%d', seconds)
    ttls[seconds] = text
  end
  return text
end
