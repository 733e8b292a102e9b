import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { FRAGMENT_HOOKS } from "./data/route.ts";
import { Frame } from "./frame.tsx";
import { SessionGate } from "./session/gate.tsx";

const root = document.getElementById("app");
if (root) {
  createRoot(root).render(
    <SessionGate>
      <Router {...FRAGMENT_HOOKS}>
        <Frame />
      </Router>
    </SessionGate>,
  );
}
