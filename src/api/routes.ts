import { accessRoutes } from "./access-routes.ts";
import { approvalRoutes } from "./approval-routes.ts";
import { automationRoutes } from "./automation-routes.ts";
import { definitionRoutes } from "./definition-routes.ts";
import { hostKeyRoutes } from "./host-key-routes.ts";
import { inventoryRoutes } from "./inventory-routes.ts";
import { keptRoutes } from "./kept-routes.ts";
import { notifierRoutes } from "./notifier-routes.ts";
import { operationRoutes } from "./operation-routes.ts";
import { releaseRoutes } from "./release-routes.ts";
import { resultRoutes } from "./result-routes.ts";
import { rolloutRoutes } from "./rollout-routes.ts";
import type { Route } from "./route.ts";
import { servedDefinitions } from "./served-kinds.ts";
import { submitRoutes } from "./submit-routes.ts";
import { transferRoutes } from "./transfer-routes.ts";

export const ROUTES: Route[] = [
  ...submitRoutes,
  ...operationRoutes,
  ...resultRoutes,
  ...inventoryRoutes,
  ...hostKeyRoutes,
  ...keptRoutes,
  ...releaseRoutes,
  ...approvalRoutes,
  ...rolloutRoutes,
  ...accessRoutes,
  ...notifierRoutes,
  ...automationRoutes,
  ...transferRoutes,
  ...servedDefinitions.flatMap(definitionRoutes),
];

export const PREFIXES = ["/api/v1", "/api/v1/namespaces/{namespace}"];
