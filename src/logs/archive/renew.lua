-- Extends the leases of uploads that are still their logs' own.
local due, loose = KEYS[1], KEYS[2]
local state_prefix, lease_end, loose_at, ending = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

for index = 5, #ARGV do
  local id = ARGV[index]
  if redis.call('HGET', state_prefix .. id, 'upload') == id .. ending then
    -- Removing comes first, because a full Redis lets a script go on once it has written.
    redis.call('ZREM', due, id)
    redis.call('ZADD', due, lease_end, id)
    redis.call('ZADD', loose, loose_at, id .. ending)
  end
end
