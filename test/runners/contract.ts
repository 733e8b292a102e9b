import { expect, it, vi } from "vitest";
import type { Holding, LaunchFile, Runner } from "../../src/runners/runner.ts";
import { begin, beginLingering, commit, LINGER, launchOf, numbers, readLog, until, WAIT } from "./attempts.ts";

/** What every runner must do. The two runners stand for two workers, and only the first is watching. */
export function keepsTheContract(runners: () => [Runner, Runner]): void {
  const holding = async (id: string): Promise<Holding | undefined> =>
    (await runners()[1].holdings()).find(({ ref }) => ref.id === id);

  it("runs the steps with their files, and reports each", async () => {
    const [runner] = runners();
    const files: LaunchFile[] = [
      { folder: "conf", name: "hosts.yml", text: "hosts\n" },
      { folder: "auth", name: "key", text: "key\n" },
      { folder: "installer", name: "site.yml", text: "site\n" },
      { folder: "bin", name: "drain.sh", text: "#!/bin/sh\necho $CLUSTER_NAME $CARRIED" },
    ];
    const launch = launchOf(
      [
        ["preHook", `export CARRIED=yes; cat "$CONF_DIR/hosts.yml" "$AUTH_DIR/key" site.yml`],
        "drain.sh",
        ["postHook", "printf 'no newline' >&2; exit 3"],
        ["failureHook", "echo sorry"],
      ],
      { files },
    );
    const handle = await begin(runner, launch);
    const log = await readLog(runner, handle);
    expect(log).toMatchObject({ lines: ["hosts", "key", "site", "edge-1 yes", "no newline", "sorry"], hasGap: false });
    const seen = await until(runner, handle, "exited", { exitCode: 3 });
    expect(seen.cause).toBeUndefined();
    expect(seen.steps.map((step) => step.exitCode)).toEqual([0, 0, 3, 0]);
    const times = [seen.startTime, ...seen.steps.flatMap((step) => [step.startTime, step.endTime]), seen.endTime];
    expect(times).toEqual(times.toSorted((a = 0, b = 0) => a - b));
  });

  it("starts once, however often two workers prepare and start", async () => {
    const [first, second] = runners();
    const launch = launchOf(["echo ran"]);
    const [handle, ...others] = await Promise.all([
      commit(first, launch),
      commit(second, launch),
      commit(first, launch),
    ]);
    expect(others).toEqual([handle, handle]);
    await second.start({ ...handle, instance: "another" });
    expect(await second.observe(handle)).toEqual({ kind: "gated" });

    await Promise.all([first, second, first, second].map((runner) => runner.start(handle)));
    const seen = await until(second, handle, "exited", { exitCode: 0 });
    expect(await second.prepare(launch)).toEqual(handle.placement);
    await second.start(handle);
    await second.stop(handle);
    expect(await second.observe(handle)).toEqual(seen);
    expect(await second.observe({ ...handle, instance: undefined })).toMatchObject({ instance: handle.instance });
    expect((await readLog(second, handle)).lines).toEqual(["ran"]);
  });

  it("keeps an instance that was stopped at its gate from ever starting", async () => {
    const [first, second] = runners();
    const handle = await commit(first, launchOf(["echo no"]));
    await Promise.all([first.stop(handle), second.stop(handle)]);
    await second.start(handle);
    await until(second, handle, "neverStarted", { cause: { reason: "Stopped" } });
    expect(await readLog(second, handle)).toMatchObject({ lines: [], hasGap: false });
    await first.release(handle);
    await vi.waitFor(async () => expect(await holding(handle.ref.id)).toBeUndefined(), WAIT);
  });

  it("stops a running step with SIGTERM, and keeps its log", async () => {
    const [first, second] = runners();
    const handle = await beginLingering(first, launchOf([`trap 'echo tidied; exit 5' TERM; ${LINGER}`, "echo no"]));
    await until(second, handle, "running");
    expect(await holding(handle.ref.id)).toEqual({ ref: handle.ref, isUnreleased: true, mayBeRunning: true });
    expect(await runners()[1].holding(handle.ref)).toMatchObject({ isUnreleased: true, mayBeRunning: true });
    await Promise.all([first.stop(handle), second.stop(handle)]);
    await until(first, handle, "exited", { exitCode: 5, cause: { reason: "Stopped" }, steps: [{ exitCode: 5 }] });
    expect((await readLog(second, handle)).lines.at(-1)).toBe("tidied");
  });

  it("kills a step that ignores SIGTERM", async () => {
    const [runner] = runners();
    const handle = await beginLingering(runner, launchOf([`trap '' TERM; ${LINGER}`]));
    await runner.stop(handle);
    const seen = await until(runner, handle, "exited", { exitCode: 137, cause: { reason: "Stopped" } });
    expect(seen.steps).toEqual([{ index: 0, startTime: expect.any(Number) }]);
  });

  it("enforces the deadline by itself", async () => {
    const [runner] = runners();
    const handle = await begin(runner, launchOf([LINGER], { deadlineSeconds: 2 }));
    // On a busy node the deadline can pass before the container starts.
    await vi.waitFor(
      async () => expect(await runner.observe(handle)).toMatchObject({ cause: { reason: "DeadlineExceeded" } }),
      WAIT,
    );
  });

  it("gives each line once when another worker resumes the output", async () => {
    const [first, second] = runners();
    const long = "head -c 200000 /dev/zero | tr '\\0' x; echo";
    const handle = await begin(
      first,
      launchOf([`trap 'seq 20000; ${long.replaceAll("'", '"')}; exit' TERM; ${LINGER}`]),
    );
    await readLog(first, handle, { stopAt: "ready" });
    await first.stop(handle);
    const head = await readLog(first, handle, { stopAt: "100" });
    const tail = await readLog(second, handle, { from: head.cursor });
    expect([...head.lines, ...tail.lines].filter((line) => /^\d+$/.test(line))).toEqual(numbers(20000));
    expect([head.hasGap, tail.hasGap]).toEqual([false, false]);
    const cut = [...head.outputs, ...tail.outputs].flatMap((output) => output.lines).find((line) => line.cut);
    expect((cut?.text.length ?? 0) + (cut?.cut?.bytes ?? 0) + (cut?.cut?.tail.length ?? 0)).toBe(200000);
    expect(await readLog(second, handle, { from: tail.cursor })).toMatchObject({ lines: [], hasGap: false });
  });

  it("tells a watcher of the end of an attempt that another worker began", async () => {
    const [first, second] = runners();
    const handle = await beginLingering(second, launchOf([LINGER]));
    const kinds: string[] = [];
    const done = new AbortController();
    const watching = first.watch((ref) => {
      if (ref.id === handle.ref.id) void first.observe(handle).then((seen) => kinds.push(seen.kind));
    }, done.signal);
    await vi.waitFor(() => expect(kinds).not.toEqual([]), WAIT);
    await second.stop(handle);
    await vi.waitFor(() => expect(kinds).toContain("exited"), WAIT);
    done.abort();
    await watching;
  });

  it("holds an attempt until it is released", async () => {
    const [first, second] = runners();
    const handle = await begin(first, launchOf(["true"]));
    await until(second, handle, "exited");
    expect(await holding(handle.ref.id)).toEqual({ ref: handle.ref, isUnreleased: true, mayBeRunning: false });
    expect(await runners()[1].holding(handle.ref)).toMatchObject({ isUnreleased: true, mayBeRunning: false });
    await Promise.all([first.release(handle), second.release(handle)]);
    expect((await holding(handle.ref.id))?.isUnreleased).toBeFalsy();
  });

  it("releases what was prepared, given only its name", async () => {
    const [runner] = runners();
    const { ref, placement } = await commit(runner, launchOf(["true"]));
    await runner.release({ ref });
    await until(runner, { ref, placement }, "absent");
    await runner.release({ ref });
    await vi.waitFor(async () => expect(await holding(ref.id)).toBeUndefined(), WAIT);
  });

  it("removes a running attempt, after which nothing is known of it", async () => {
    const [runner] = runners();
    const handle = await beginLingering(runner, launchOf([`trap '' TERM; ${LINGER}`]));
    await Promise.all(runners().map((each) => each.remove(handle.ref)));
    await vi.waitFor(async () => expect(await holding(handle.ref.id)).toBeUndefined(), WAIT);
    await until(runner, handle, "unknown");
    expect((await readLog(runner, handle)).hasGap).toBe(true);
  });
}
