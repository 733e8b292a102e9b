import { runLooseRemoval } from "../src/artifacts/loose.ts";
import { retentionController } from "../src/artifacts/retention.ts";
import { probeController } from "../src/clusters/health/probe.ts";
import { CustomResources } from "../src/custom-resources/controller.ts";
import { Collector } from "../src/engine/collecting/collector.ts";
import { runJanitor } from "../src/engine/collecting/orphans.ts";
import { runnersOf, type WorkerEngine } from "../src/engine/engine.ts";
import { createReconciler, runPoller } from "../src/engine/running/poller.ts";
import { automationController } from "../src/fleet/automations/reconcile.ts";
import { changeController } from "../src/fleet/changes/advance.ts";
import { followController } from "../src/fleet/following/look.ts";
import { runNotifier } from "../src/fleet/notifiers/worker.ts";
import { rolloutController } from "../src/fleet/rollouts/advance.ts";
import { runArchiver } from "../src/logs/archive/archiver.ts";
import { openRunners } from "../src/service/runners.ts";
import type { Service } from "../src/service/service.ts";
import { reportFailure, runController } from "../src/store/control-loop.ts";

/** Starts every background duty. They stop with the service. */
export async function startWorkers(service: Service): Promise<void> {
  const runners = await openRunners(service);
  const stop = new AbortController();
  const { kubernetes, config } = service;
  const objects =
    kubernetes && config.customResources ? new CustomResources(service, kubernetes, stop.signal) : undefined;
  const gates = [...(objects?.gates ?? []), ...service.engine.gates];
  const engine: WorkerEngine = { ...service.engine, ...runners, gates, onAttemptOpened: () => collector.claimNow() };
  const collector: Collector = new Collector(engine, stop.signal);
  const { wakeUps, metrics } = service;
  metrics.addOwnGauge("attempts_followed", "Attempts whose log this worker reads.", () => collector.attendedCount);
  const reconciler = createReconciler(engine);
  const automations = automationController(service);
  const probeMs = engine.settings.probeSeconds * 1000;
  const controllers = [
    rolloutController(engine),
    changeController(engine),
    followController(engine, Math.max(1, config.resyncSeconds) * 1000),
    automations,
    retentionController(engine.store, engine.settings),
    ...(probeMs > 0 ? [probeController(engine, probeMs)] : []),
  ];
  const consumers = [
    wakeUps.consume(reconciler),
    service.schedulers.consume((id) =>
      automations.pass(id, stop.signal).catch((error: unknown) => reportFailure(engine.logger, "schedule", error)),
    ),
  ];
  const duties = Promise.all([
    runPoller(engine, { wakeUps, reconciler }, stop.signal),
    collector.run(),
    objects?.run(),
    runNotifier(service, stop.signal),
    runJanitor(engine, stop.signal),
    runArchiver(engine, stop.signal),
    runLooseRemoval(engine, stop.signal),
    ...controllers.map((controller) => runController(controller, engine.logger, stop.signal)),
  ]);

  service.shutdown.add(async () => {
    stop.abort();
    await Promise.all(consumers.map((stopConsuming) => stopConsuming()));
    for (const runner of runnersOf(engine)) runner.close();
    await duties;
  });
}
