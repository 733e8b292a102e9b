import { destination, type Logger, pino, stdTimeFunctions } from "pino";

/** JSON lines on stderr, which leaves stdout to what a command prints for people. */
export function createLogger(level: string): Logger {
  return pino(
    {
      level,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // A library's error may carry the command or the request that failed, secrets and all.
      serializers: { err: (error: unknown) => (error instanceof Error ? error.stack : String(error)) },
    },
    destination({ dest: 2, sync: true }),
  );
}
