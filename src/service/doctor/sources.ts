import type { Logger } from "pino";
import { Vault } from "../../sources/vault/vault.ts";
import type { Config } from "../config.ts";
import { attempting, type Finding } from "../finding.ts";

export function checkVault(config: Config, logger: Logger): Promise<Finding[]> {
  return attempting("Check that Vault is up and unsealed, and then the --vault-* settings.", async () => {
    if (!config.vaultAddress) return [];
    const vault = new Vault(config, logger);
    await vault.check().finally(() => vault.close());
    return [{ level: "ok", finding: `Vault admits the service to the KV version 2 engine "${config.vaultMount}".` }];
  });
}
