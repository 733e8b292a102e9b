import { createRoot } from "react-dom/client";
import { Frame } from "./frame.tsx";
import { SessionGate } from "./session/gate.tsx";

const root = document.getElementById("app");
if (root) {
  createRoot(root).render(
    <SessionGate>
      <Frame />
    </SessionGate>,
  );
}
