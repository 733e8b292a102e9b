import type { ActionInput, ActionType, PlannedAction } from "../../engine/steps/action-type.ts";
import { type CommandWord, fileOf, homeOf, toScript, withPodPaths } from "../../engine/steps/command.ts";
import { joinWords } from "../../model/shell-words.ts";
import { withFinalNewline, withUnixLines } from "../../model/text.ts";
import { argumentsMasking } from "../../platform/secrets/mask-arguments.ts";
import { scriptMasking } from "../../platform/secrets/masks.ts";
import { taskIn } from "../ansible/output.ts";
import { namesDestructivePlaybook } from "../ansible/playbook-options.ts";
import { guardRails } from "../kubespray/review.ts";

const PLAIN = { files: [], faults: [], warnings: [], scope: "cluster" as const, isReadOnly: false };

export const shell = {
  takes: "script",
  takesGit: true,
  plan: planShell,
  grant: "script",
  protectedAs: ["shell"],
  isDestructive: namesDestructivePlaybook,
  reviewer: guardRails,
  sendsNoReports: true,
  // A script may run Ansible.
  taskIn,
} satisfies ActionType;

function planShell({ action, words, content, checkout }: ActionInput): PlannedAction {
  const shownWords = [argumentsMasking.mask(words)].flat();
  if (content === undefined) {
    // `set --` goes on the script's first line, so that bash's messages give the user's own line numbers.
    const withArguments = (text: string, given: string[]): string =>
      given.length > 0 ? `set -- ${joinWords(given)}; ${text}` : text;
    const text = withUnixLines(action);
    return {
      ...PLAIN,
      script: withFinalNewline(withArguments(text, words)),
      command: withArguments(scriptMasking.mask(text), shownWords),
    };
  }
  const program: CommandWord = checkout ? fileOf(checkout) : { folder: "bin", name: action };
  const run = `exec ${toScript([program, ...words])}\n`;
  const message =
    "holds a secret that would show in the script's argument list. " +
    "Pass it as a variable, which the script finds in $CONF_DIR/vars.json.";
  return {
    ...PLAIN,
    script: checkout ? inCheckout(run, toScript([homeOf(checkout)]), toScript([program])) : run,
    command: joinWords(withPodPaths([program, ...shownWords])),
    files: checkout ? [] : [{ folder: "bin", name: action, text: withFinalNewline(withUnixLines(content)) }],
    faults: argumentsMasking.secrets(words).length > 0 ? [{ field: "extraArgs", message }] : [],
  };
}

/** A script that was committed from Windows is not executable, and may have CRLF line ends and a byte-order mark. */
function inCheckout(script: string, home: string, file: string): string {
  return `chmod +x ${file}
IFS= read -r first <${file} || :
if [[ $first == *$'\\r' || $first == $'\\xef\\xbb\\xbf'* ]]; then
  text=$(tr -d '\\r' <${file})
  printf '%s\\n' "\${text#$'\\xef\\xbb\\xbf'}" >${file}
fi
export CLUSTEROPS_RETURN_TO=$PWD
cd ${home}
${script}`;
}
