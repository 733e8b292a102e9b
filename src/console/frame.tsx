import { type ReactNode, useEffect, useRef, useState } from "react";
import { Route, Switch, useLocation } from "wouter";
import type { ResourceId } from "../model/envelope.ts";
import { AuditPage } from "./audit/audit-page.tsx";
import { AutomationPage, AutomationsPage } from "./automations/automations-page.tsx";
import { NewAutomationPage } from "./automations/new-automation-page.tsx";
import { ChangePage } from "./changes/change-page.tsx";
import { ChangesPage } from "./changes/changes-page.tsx";
import { ClusterPage } from "./clusters/cluster-page.tsx";
import { NewClusterPage } from "./clusters/new-cluster-page.tsx";
import { hrefOf } from "./data/route.ts";
import { useHasDrafts } from "./data/use-draft.ts";
import { FleetPage } from "./fleet/fleet-page.tsx";
import { OperationPage } from "./operations/operation-page.tsx";
import { OperationsPage } from "./operations/operations-page.tsx";
import { Ask } from "./parts/ask.tsx";
import { Empty } from "./parts/notice.tsx";
import { Page } from "./parts/page.tsx";
import { ReferencePage } from "./reference/reference-page.tsx";
import { NewRolloutPage } from "./rollouts/new-rollout-page.tsx";
import { RolloutPage } from "./rollouts/rollout-page.tsx";
import { RolloutsPage } from "./rollouts/rollouts-page.tsx";
import { hasRole } from "./session/rights.ts";
import { useSession } from "./session/session.ts";
import { NewOperationPage } from "./submit/new-operation-page.tsx";
import { TokensPage } from "./tokens/tokens-page.tsx";

const SECTIONS = [
  { path: "", title: "Fleet", Content: FleetPage },
  { path: "operations", title: "Operations", Content: OperationsPage },
  { path: "changes", title: "Changes", Content: ChangesPage },
  { path: "rollouts", title: "Roll-outs", Content: RolloutsPage },
  { path: "automations", title: "Automations", Content: AutomationsPage },
  { path: "tokens", title: "Tokens", Content: TokensPage, isForAdmins: true },
  { path: "audit", title: "Audit", Content: AuditPage, isForAdmins: true },
  { path: "reference", title: "API", Content: ReferencePage },
];

const DETAILS = {
  operations: OperationPage,
  clusters: ClusterPage,
  changes: ChangePage,
  rollouts: RolloutPage,
  automations: AutomationPage,
};

function Pages(): ReactNode {
  return (
    <Switch>
      {SECTIONS.map(({ path, Content }) => (
        <Route key={path} path={`/${path}`} component={Content} />
      ))}
      <Route path="/new" component={NewOperationPage} />
      <Route path="/clusters/new" component={NewClusterPage} />
      <Route path="/rollouts/new" component={NewRolloutPage} />
      <Route path="/automations/new" component={NewAutomationPage} />
      {Object.entries(DETAILS).map(([plural, Detail]) => (
        <Route<ResourceId & Record<string, string>> key={plural} path={`/${plural}/:namespace/:name`}>
          {({ namespace, name }) => <Detail id={{ namespace, name }} />}
        </Route>
      ))}
      <Route>
        <Page title="No such page">
          <Empty>
            Start from <a href="#/">the fleet</a>.
          </Empty>
        </Page>
      </Route>
    </Switch>
  );
}

function SignOutButton(): ReactNode {
  const { signOut } = useSession();
  return useHasDrafts() ? (
    <Ask verb="Sign out" question="Drop what you have typed and not sent?" onConfirm={async () => signOut()} />
  ) : (
    <button type="button" className="quiet" onClick={signOut}>
      Sign out
    </button>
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
  const { me } = useSession();
  const [place] = useLocation();
  const [, section = ""] = place.split("/");
  const current = section === "clusters" ? "" : section;
  const main = useRef<HTMLElement>(null);
  // As after a real page load, keyboard focus moves to the top of the new page.
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);
  const sections = SECTIONS.filter(({ isForAdmins }) => !isForAdmins || hasRole(me, "admin"));
  return (
    <>
      <header className="top">
        <a className="brand" href="#/">
          clusterops
        </a>
        <nav aria-label="Sections">
          {sections.map(({ path, title }) => (
            <a key={path} href={hrefOf(path)} aria-current={path === current ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <div className="row">
          <span className="muted user">{me.user}</span>
          <ThemeButton />
          <SignOutButton />
        </div>
      </header>
      <main key={place} ref={main} tabIndex={-1} className="stack">
        <Pages />
      </main>
    </>
  );
}
