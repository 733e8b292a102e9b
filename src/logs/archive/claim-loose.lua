-- Leases objects that are due for removal. Whoever may still be writing one loses the right to point to it.
local loose, deleted = KEYS[1], KEYS[2]
local state_prefix, now, lease_end, most = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

-- In both loops removing comes first, because a full Redis lets a script go on once it has written.
for _, pointer in ipairs(redis.call('LPOP', deleted, most) or {}) do
  redis.call('ZADD', loose, 0, string.match(pointer, '^%S+'))
end

local names = redis.call('ZRANGEBYSCORE', loose, '-inf', now, 'LIMIT', 0, most)
for _, name in ipairs(names) do
  redis.call('ZREM', loose, name)
  redis.call('ZADD', loose, lease_end, name)
  local state = state_prefix .. string.match(name, '^(.*)%.%x+%.gz$')
  if redis.call('HGET', state, 'upload') == name then redis.call('HDEL', state, 'upload') end
end
return names
