import { type ReactNode, useEffect, useRef, useState } from "react";
import type { ResourceId } from "../model/envelope.ts";
import { AuditPage } from "./audit/audit-page.tsx";
import { AutomationPage, AutomationsPage } from "./automations/automations-page.tsx";
import { ChangePage } from "./changes/change-page.tsx";
import { ChangesPage } from "./changes/changes-page.tsx";
import { ClusterPage } from "./clusters/cluster-page.tsx";
import { hrefOf, type Route, useRoute } from "./data/route.ts";
import { FleetPage } from "./fleet/fleet-page.tsx";
import { OperationPage } from "./operations/operation-page.tsx";
import { OperationsPage } from "./operations/operations-page.tsx";
import { Empty } from "./parts/notice.tsx";
import { Page } from "./parts/page.tsx";
import { ReferencePage } from "./reference/reference-page.tsx";
import { RolloutPage } from "./rollouts/rollout-page.tsx";
import { RolloutsPage } from "./rollouts/rollouts-page.tsx";
import { hasRole } from "./session/rights.ts";
import { useSession } from "./session/session.ts";
import { NewOperationPage } from "./submit/new-operation-page.tsx";

const SECTIONS = new Map([
  ["", { title: "Fleet", Content: FleetPage }],
  ["operations", { title: "Operations", Content: OperationsPage }],
  ["changes", { title: "Changes", Content: ChangesPage }],
  ["rollouts", { title: "Roll-outs", Content: RolloutsPage }],
  ["automations", { title: "Automations", Content: AutomationsPage }],
  ["audit", { title: "Audit", Content: AuditPage }],
  ["reference", { title: "API", Content: ReferencePage }],
]);

const DETAILS = new Map<string, (props: { id: ResourceId }) => ReactNode>([
  ["operations", OperationPage],
  ["clusters", ClusterPage],
  ["changes", ChangePage],
  ["rollouts", RolloutPage],
  ["automations", AutomationPage],
]);

function pageFor({ path: [section = "", namespace, name] }: Route): ReactNode {
  if (section === "new") return <NewOperationPage />;
  const [Detail, Content] = [DETAILS.get(section), SECTIONS.get(section)?.Content];
  if (Detail && namespace && name) return <Detail id={{ namespace, name }} />;
  if (Content && !namespace) return <Content />;
  return (
    <Page title="No such page">
      <Empty>
        Start from <a href="#/">the fleet</a>.
      </Empty>
    </Page>
  );
}

const THEME_KEY = "clusterops.theme";

function ThemeButton(): ReactNode {
  const [chosen, setChosen] = useState(localStorage.getItem(THEME_KEY));
  useEffect(() => {
    document.documentElement.style.colorScheme = chosen ?? "";
  }, [chosen]);
  const isDark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const toggle = (): void => {
    localStorage.setItem(THEME_KEY, isDark ? "light" : "dark");
    setChosen(isDark ? "light" : "dark");
  };
  return (
    <button type="button" className="quiet" onClick={toggle}>
      {isDark ? "Light theme" : "Dark theme"}
    </button>
  );
}

export function Frame(): ReactNode {
  const { me, signOut } = useSession();
  const route = useRoute();
  const place = route.path.join("/");
  const current = route.path[0] === "clusters" ? "" : (route.path[0] ?? "");
  const main = useRef<HTMLElement>(null);
  // As after a real page load, keyboard focus moves to the top of the new page.
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);
  const sections = [...SECTIONS].filter(([path]) => path !== "audit" || hasRole(me, "admin"));
  return (
    <>
      <header className="top">
        <a className="brand" href="#/">
          clusterops
        </a>
        <nav aria-label="Sections">
          {sections.map(([path, { title }]) => (
            <a key={path} href={hrefOf(path)} aria-current={path === current ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <div className="row">
          <span className="muted user">{me.user}</span>
          <ThemeButton />
          <button type="button" className="quiet" onClick={signOut}>
            Sign out
          </button>
        </div>
      </header>
      <main key={place} ref={main} tabIndex={-1} className="stack">
        {pageFor(route)}
      </main>
    </>
  );
}
