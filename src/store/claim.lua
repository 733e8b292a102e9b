local key = KEYS[1]
local now, lease_end, most = ARGV[1], ARGV[2], ARGV[3]

local members = redis.call('ZRANGEBYSCORE', key, '-inf', now, 'LIMIT', 0, most)
for _, member in ipairs(members) do
  -- Removing comes first, because a full Redis lets a script go on once it has written.
  redis.call('ZREM', key, member)
  redis.call('ZADD', key, lease_end, member)
end
return members
