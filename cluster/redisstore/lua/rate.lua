-- The verbs, over either a bucket or a window. A step returns whether it is OK,
-- the wait, the ticket's mark and span, and the size of a lease.
local function step(verb, cost, maxWait, a, b)
  convert()
  if verb == REFUND or verb == SETTLE then
    return ticketEpoch ~= epoch or refund(a, b, verb == SETTLE), 0, 0, 0, 0
  end
  if verb == RESET or verb == CHARGE then
    if verb == RESET then
      reset()
      epoch = epoch + 1
    elseif opLimit > 0 then
      charge(cost)
    end
    return true, 0, 0, 0, 0
  end
  local wait, granted = delay(cost), 0
  if wait > maxWait then return false, wait, 0, 0, 0 end
  if verb == LEASE then
    local most, longest, n = a, leaseWait(wait, maxWait, cost), a
    while cost < most do
      if delay(n, true) <= longest then cost = n else most = n - 1 end
      n = ceil((cost + most) / 2)
    end
    wait, granted = delay(cost, true), cost
  end
  local mark, span = take(cost, wait)
  return true, wait, mark, span, granted
end
