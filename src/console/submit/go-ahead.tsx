// What the plans of an operation and of a change share: findings to acknowledge, and the button that goes ahead.

import { type ReactNode, useState } from "react";
import type { DryRun, Finding, FindingCode } from "../../client/index.ts";
import { useAction } from "../data/use-action.ts";
import { codesIn } from "../forms/faults.ts";
import { NameCheck } from "../parts/ask.tsx";
import { toneOf } from "../parts/badge.tsx";
import { Check } from "../parts/field.tsx";
import { Notice, Problem } from "../parts/notice.tsx";

export function FindingNotice({ finding, children }: { finding: Finding; children?: ReactNode }): ReactNode {
  const { code, severity, message, acknowledged } = finding;
  return (
    <Notice tone={acknowledged ? "warn" : toneOf(severity)}>
      <h3>
        {code} {acknowledged && <span className="muted">acknowledged</span>}
      </h3>
      <p className="message">{message}</p>
      {children}
    </Notice>
  );
}

interface AcknowledgeProps {
  code: FindingCode;
  codes: FindingCode[];
  onChange: (codes: FindingCode[]) => void;
}

export function Acknowledge({ code, codes, onChange }: AcknowledgeProps): ReactNode {
  return (
    <Check
      label={`Acknowledge ${code}, and go ahead`}
      checked={codes.includes(code)}
      onChange={(isOn) => onChange(isOn ? [...codes, code] : codes.filter((other) => other !== code))}
    />
  );
}

/** Offers to acknowledge the dangers that a refusal names, and keeps showing those that have been. */
export function Acknowledgements({ error, ...chosen }: Omit<AcknowledgeProps, "code"> & { error: unknown }): ReactNode {
  return [...new Set([...chosen.codes, ...codesIn(error)])]
    .sort()
    .map((code) => <Acknowledge key={code} code={code} {...chosen} />);
}

interface GoAheadProps {
  plan: Pick<DryRun, "cluster" | "findings" | "warnings" | "isDestructive">;
  verb: string;
  onRun: (acknowledge: FindingCode[]) => Promise<unknown>;
  /** What the plan would do. */
  children: ReactNode;
}

export function GoAhead({ plan, verb, onRun, children }: GoAheadProps): ReactNode {
  const [acknowledged, setAcknowledged] = useState<FindingCode[]>([]);
  const [typed, setTyped] = useState("");
  const { run, isBusy, error } = useAction();
  const dangers = plan.findings.filter(({ severity }) => severity === "danger");
  const isBlocked = dangers.some(({ code, acknowledged: isListed }) => !isListed && !acknowledged.includes(code));
  const needsName = dangers.length > 0 || plan.isDestructive;
  return (
    <>
      {plan.findings.map((finding) => (
        <FindingNotice key={finding.code + finding.message} finding={finding}>
          {finding.severity === "danger" && !finding.acknowledged && (
            <Acknowledge code={finding.code} codes={acknowledged} onChange={setAcknowledged} />
          )}
        </FindingNotice>
      ))}
      {plan.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          <p>{warning}</p>
        </Notice>
      ))}
      {children}
      {needsName && <NameCheck name={plan.cluster} typed={typed} onChange={setTyped} />}
      <Problem error={error} advice={{ Acknowledge: "Show the plan again, to acknowledge it." }} />
      <div className="row">
        <button
          type="button"
          className={needsName ? "danger" : "primary"}
          disabled={isBusy || isBlocked || (needsName && typed !== plan.cluster)}
          onClick={() => void run(() => onRun(acknowledged))}
        >
          {verb}
        </button>
      </div>
    </>
  );
}
