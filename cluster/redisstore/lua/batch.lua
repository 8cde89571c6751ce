-- Runs each key's ops between one load and one save. wire.go gives the layout.
-- The reply has the packed results, and then the number and the message of each
-- key that failed.
local input, pos, current = ARGV[1], nil, nil
local RESULT = '<ddddddddddd'
local results, count, reply = {}, 0, {''}

local function run(i, ops)
  for n = 1, ops do
    local verb, limitAt, cost, maxWait, a, b, holder
    verb, limitAt, cost, maxWait, pos = decode('<Bddd', input, pos)
    if verb > 128 then
      verb = verb - 128
      a, b, ticketEpoch, ticketRefunds, holder, pos = decode('<ddddBc0', input, pos)
    end
    if limitAt ~= current then
      current, opLimit, per, opCapacity, opWarmUp, kind = limitAt, decode('<ddddd', ARGV[2], limitAt)
    end
    if n == 1 then load(KEYS[i], i) end
    count = count + 1
    if verb == READ then
      results[count] = pack(RESULT, 1, 0, 0, 0, 0, 0, read(cost))
    elseif verb == PEEK then
      results[count] = pack(RESULT, 1, 0, 0, 0, 0, 0, 0, usage())
    else
      local ok, wait, mark, span, granted = step(verb, cost, maxWait, a or 0, b or 0, holder or '')
      results[count] = pack(RESULT, ok and 1 or 0, granted, mark, span, epoch, refunds, wait, usage())
    end
  end
  save(KEYS[i])
end

local start = 25
for i = 1, #KEYS do
  local before, ops = count, nil
  ops, start, pos = decode('<dd', input, start)
  local ok, err = pcall(run, i, ops)
  if not ok then
    count = before
    reply[#reply + 1] = i
    reply[#reply + 1] = type(err) == 'table' and err.err or tostring(err)
  end
end
reply[1] = table.concat(results, '', 1, count)
return reply
