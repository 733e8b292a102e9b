// A Redis as the commands that fill it. They depend neither on our backup code nor on a version of RDB.
import type { Redis } from "ioredis";

export type Command = [name: string, key: string, ...words: string[]];

const READERS: Record<string, (redis: Redis, key: string) => Promise<Command[]>> = {
  string: async (redis, key) => [["SET", key, (await redis.get(key)) ?? ""]],
  list: async (redis, key) => [["RPUSH", key, ...(await redis.lrange(key, 0, -1))]],
  set: async (redis, key) => [["SADD", key, ...(await redis.smembers(key)).sort()]],
  hash: async (redis, key) => [["HSET", key, ...Object.entries(await redis.hgetall(key)).flat()]],
  // Reversed, each score comes before its member.
  zset: async (redis, key) => [["ZADD", key, ...(await redis.zrevrange(key, 0, -1, "WITHSCORES")).reverse()]],
  stream: async (redis, key) => (await redis.xrange(key, "-", "+")).map(([id, words]) => ["XADD", key, id, ...words]),
};

/** Nothing may write meanwhile. A key that would expire is left out, as it has by the time of any upgrade. */
export async function readCommands(redis: Redis): Promise<Command[]> {
  const commands: Command[] = [];
  for (const key of (await redis.keys("*")).sort()) {
    if ((await redis.pttl(key)) !== -1) continue;
    const read = READERS[await redis.type(key)];
    if (!read) throw new Error(`${key} has a type that a fixture cannot hold yet.`);
    commands.push(...(await read(redis, key)));
  }
  const binary = commands.find((command) => command.join().includes("\uFFFD"));
  if (binary) throw new Error(`${binary[1]} is not UTF-8, which a fixture cannot hold yet.`);
  return commands;
}

export async function runCommands(redis: Redis, commands: Command[]) {
  const pipeline = redis.pipeline();
  for (const [name, ...words] of commands) pipeline.call(name, ...words);
  for (const [error] of (await pipeline.exec()) ?? []) if (error) throw error;
}
