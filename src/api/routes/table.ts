import { KINDS } from "../../service/kinds/table.ts";
import type { Route } from "../route.ts";
import { accessRoutes } from "./access.ts";
import { artifactRoutes } from "./artifacts.ts";
import { attentionRoutes } from "./attention.ts";
import { automationRoutes } from "./automations.ts";
import { catalogRoutes } from "./catalog.ts";
import { changeRoutes } from "./changes.ts";
import { clusterRoutes } from "./clusters.ts";
import { hostKeyRoutes } from "./host-keys.ts";
import { inventoryRoutes } from "./inventories.ts";
import { keptRoutes } from "./kept.ts";
import { kindRoutes } from "./kinds.ts";
import { notifierRoutes } from "./notifiers.ts";
import { approvalRoutes, operationRoutes } from "./operations.ts";
import { releaseRoutes } from "./releases.ts";
import { resultRoutes } from "./results.ts";
import { rolloutRoutes } from "./rollouts.ts";
import { submitRoutes } from "./submit.ts";
import { transferRoutes } from "./transfer.ts";

export const ROUTES: Route[] = [
  ...KINDS.flatMap(kindRoutes),
  ...submitRoutes,
  ...operationRoutes,
  ...resultRoutes,
  ...artifactRoutes,
  ...clusterRoutes,
  ...inventoryRoutes,
  ...hostKeyRoutes,
  ...keptRoutes,
  ...catalogRoutes,
  ...releaseRoutes,
  ...approvalRoutes,
  ...rolloutRoutes,
  ...changeRoutes,
  ...attentionRoutes,
  ...accessRoutes,
  ...notifierRoutes,
  ...automationRoutes,
  ...transferRoutes,
];

export const PREFIXES = ["/api/v1", "/api/v1/namespaces/{namespace}"];
