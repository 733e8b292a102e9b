import type { WorkerEngine } from "../src/operations/engine.ts";
import { openRunner, type Service } from "../src/service/service.ts";
import { Collector } from "./collector.ts";
import { runJanitor } from "./janitor.ts";
import { runPoller } from "./poller.ts";
import { createReconciler } from "./reconciler.ts";

/** Starts every background duty. They stop with the service. */
export async function startWorkers(service: Service): Promise<void> {
  const runner = await openRunner(service);
  const stop = new AbortController();
  const engine: WorkerEngine = { ...service.engine, runner, onAttemptOpened: () => collector.claimNow() };
  const collector: Collector = new Collector(engine, stop.signal);
  const { wakeUps } = service;
  const reconciler = createReconciler(engine);
  const stopConsuming = wakeUps.consume(reconciler);
  const duties = Promise.all([
    runPoller(engine, { wakeUps, reconciler }, stop.signal),
    collector.run(),
    runJanitor(engine, stop.signal),
  ]);

  service.shutdown.add(async () => {
    stop.abort();
    await stopConsuming();
    runner.close();
    await duties;
  });
}
