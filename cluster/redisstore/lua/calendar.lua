-- Calendar quotas: meter.Calendar. The key is a string of doubles, as save lists them.
-- Redis has no zone data, so the caller says when the period ends, as the limit's kind,
-- and batch.lua checks that the clock is in that period.
local function calendars()
  -- A key outlasts its period by GRACE, so that a clock that steps back, or that of a
  -- slower caller, does not start the period again. SLACK is calendar.Slack.
  local GRACE, SLACK, MOST_USED = 3600e6, 12 * 3600e6, 2 ^ 52

  local function load(i)
    local state = call('GET', KEYS[i])
    local c = {ends = kind, used = 0, limit = opLimit, epoch = newEpoch, refunds = 0, dirty = false}
    if state then c.ends, c.used, c.limit, c.epoch, c.refunds = decode('<ddddd', state) end
    if clock >= c.ends then c.ends, c.used, c.refunds = kind, 0, c.refunds + 1 end
    return c
  end

  local function save(c, key)
    call('SET', key, pack('<ddddd', c.ends, c.used, c.limit, c.epoch, c.refunds), 'EX', ttl(c.ends - clock + GRACE))
  end

  local function convert(c)
    if c.limit ~= opLimit then c.limit, c.dirty = opLimit, true end
  end

  local function delay(c, cost)
    convert(c)
    if opLimit == 0 or cost > opLimit then return NEVER end
    return c.used + cost > opLimit and c.ends - clock or 0
  end

  local function take(c, cost)
    c.used, c.dirty = min(c.used + cost, MOST_USED), true
    return c.ends, cost
  end

  local function usage(c)
    return c.used, max(0, c.limit - c.used), c.ends - clock, c.limit, c.used, c.ends - clock
  end

  local function other(c, verb, cost, extra)
    convert(c)
    if verb == REFUND or verb == SETTLE then
      if extra.epoch == c.epoch and extra.mark == c.ends then
        c.used, c.refunds, c.dirty = max(0, c.used - floor(extra.span + 0.5)), c.refunds + 1, true
      end
    elseif verb == RESET then
      c.ends, c.used, c.epoch, c.refunds, c.dirty = kind, 0, c.epoch + 1, c.refunds + 1, true
    elseif opLimit > 0 and verb == CHARGE then
      take(c, cost)
    elseif opLimit > 0 and cost > c.used and c.ends - clock < extra.ttl + SLACK then
      take(c, cost - c.used)
    end
    return true
  end

  return {load = load, save = save, delay = delay, take = take, usage = usage, other = other}
end

