export interface Outgoing {
  method: string | undefined;
  headers: Record<string, string>;
  body: string | undefined;
  signal: AbortSignal | undefined;
  /** 0 is for ever. */
  silenceMs: number;
  /** What to fail with after such a silence. */
  timeOut(): Error;
}

export interface Incoming {
  status: number;
  /** By their names in lower case. */
  headers: Record<string, string | string[] | undefined>;
  chunks: AsyncIterable<Uint8Array>;
}

const KEEP_ALIVE_MS = 30_000;

/** Uses node:http, since fetch is slow to load and cuts a log that is silent for five minutes. The console has its own. */
export async function send(url: URL, { method, headers, body, signal, ...outgoing }: Outgoing): Promise<Incoming> {
  const { request } = await (url.protocol === "https:" ? import("node:https") : import("node:http"));
  return new Promise((resolve, reject) => {
    const sent = request(url, { method, headers, signal }, (response) =>
      resolve({ status: response.statusCode ?? 0, headers: response.headers, chunks: response }),
    );
    sent.on("error", reject).setSocketKeepAlive(true, KEEP_ALIVE_MS);
    sent.setTimeout(outgoing.silenceMs, () => sent.destroy(outgoing.timeOut()));
    sent.end(body);
  });
}
