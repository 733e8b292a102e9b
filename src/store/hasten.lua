-- Brings forward those members that are due later. One that is not in the set stays out of it.
local due, now = KEYS[1], tonumber(ARGV[1])

for index = 2, #ARGV do
  if tonumber(redis.call('ZSCORE', due, ARGV[index]) or now) > now then
    -- Removing comes first, because a full Redis lets a script go on once it has written.
    redis.call('ZREM', due, ARGV[index])
    redis.call('ZADD', due, ARGV[1], ARGV[index])
  end
end
