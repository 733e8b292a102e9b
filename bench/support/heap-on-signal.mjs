// Loaded into a process under measurement, with --expose-gc. On SIGUSR2 it prints what its heap holds alive.
import { setImmediate as nextTurn } from "node:timers/promises";

async function printLiveHeap() {
  // What a weak reference or a finalizer holds goes only in a later turn.
  for (let round = 0; round < 3; round++) {
    globalThis.gc();
    await nextTurn();
  }
  console.log(`live heap ${process.memoryUsage().heapUsed}`);
}

process.on("SIGUSR2", () => void printLiveHeap());
