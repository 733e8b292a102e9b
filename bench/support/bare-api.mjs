// The least that accepts work durably on our stack: Express, one Lua write, and a BullMQ add.
import { Queue } from "bullmq";
import express from "express";
import { Redis } from "ioredis";

const connection = { path: process.argv[2] };
const redis = new Redis(connection);
redis.defineCommand("store", { numberOfKeys: 1, lua: "return redis.call('SET', KEYS[1], ARGV[1], 'NX')" });
const queue = new Queue("bare", { connection });

const server = express()
  .post("/api/v1/operations", express.json(), async ({ body }, response) => {
    await redis.store(`operation:${body.metadata.name}`, JSON.stringify(body));
    await queue.add("run", { name: body.metadata.name });
    response.status(202).json(body);
  })
  .listen(0, "127.0.0.1", () => process.send(server.address().port));
