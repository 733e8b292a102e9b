import { once } from "node:events";
import { request } from "node:http";

/** Not by fetch, which would tidy a path and refuse a header. A stream that has no end is left early. */
export async function exchange(url: string, { body, ...options }) {
  const { hostname, port } = new URL(url);
  const sent = request({ hostname, port, ...options });
  const [response] = await once(sent.end(body), "response");
  const type = response.headers["content-type"]?.split(";")[0];
  const isEndless =
    response.statusCode === 200 && /[?&](watch|follow)=/.test(options.path) && type !== "application/json";
  // Only a plain watch is sure to have a first event.
  const isWorthReading = !isEndless || /(default|v1)\/\w+(\/one)?\?watch=true$/.test(options.path);
  const chunks: Buffer[] = [];
  for await (const chunk of isWorthReading && !(isEndless && options.headers["last-event-id"]) ? response : []) {
    chunks.push(chunk);
    if (isEndless && chunk.includes("\n")) break;
  }
  if (isEndless) sent.on("error", () => undefined).destroy();
  const text = Buffer.concat(chunks).toString();
  return {
    status: response.statusCode,
    headers: response.headers,
    type,
    text: isEndless ? text.slice(0, text.lastIndexOf("\n") + 1) : text,
  };
}
