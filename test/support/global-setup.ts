import { findRedisServer } from "../../src/service/embedded-redis/find-server.ts";

/** Fetches Redis, where it has to be fetched, before any test's clock is running. */
export default async function setup(): Promise<void> {
  await findRedisServer((message) => console.log(message));
}
