// The commands that talk to a runtime.

import { randomInt } from 'node:crypto';
import { printable } from '../base/formatting.js';
import type { Result, Results } from '../check/result.js';
import { sweptSettingWarnings } from '../definitions/scenario-settings.js';
import { type Selected, select } from '../load/catalogue.js';
import { TESTED_VERSIONS } from '../rabbitmq/versions.js';
import { hanging } from '../report/layout.js';
import { renderSummary } from '../report/summary.js';
import { renderResult } from '../report/terminal.js';
import { runAll } from '../run/run-all.js';
import { diagnose } from '../runtime/open.js';
import type { Diagnosis } from '../runtime/runtime.js';
import type { Settings } from '../scenario/sweep.js';
import { defaultOut } from '../store/folder.js';
import { conclude } from './conclude.js';
import { confirm } from './confirm.js';
import { type Consent, Display, type DisplayFlags } from './display.js';
import { EXIT, interruptible } from './exit.js';
import { addToJobSummary, complain, print, printJson, styleOf } from './output.js';
import { commandFor } from './runtime-flags.js';
import { urlTable } from './url-table.js';

export interface RunFlags extends DisplayFlags {
  readonly out?: string;
  readonly rabbitmq?: string[];
  readonly image?: string;
  readonly seed?: number;
  readonly set?: Settings;
  readonly repeat?: number;
  readonly jobs?: number;
  readonly alerts?: string[];
  readonly shard?: { readonly index: number; readonly count: number };
  readonly cluster?: string;
  readonly keep?: true;
  readonly json?: true;
}

/** Runs the scenarios with progress on stderr, and writes the reports. `show` is not called under `--json`. */
export async function execute(
  selected: readonly Selected[],
  flags: RunFlags,
  signal: AbortSignal,
  show = (result: Result): void => print(`\n${renderResult(result, styleOf(process.stdout))}\n`),
): Promise<Results> {
  const { out = defaultOut(), rabbitmq, image, seed = randomInt(1_000_000), keep = false, json } = flags;
  const { set: settings, alerts, repeat, jobs, shard, cluster } = flags;
  const request = {
    selected,
    versions: rabbitmq,
    image,
    seed,
    settings,
    alerts,
    repeat,
    jobs,
    shard,
    cluster,
    out,
    keep,
  };
  const mayAsk = process.stdin.isTTY && process.stderr.isTTY;
  const ask = mayAsk ? (question: string) => confirm(question, signal) : undefined;
  const { html, ...results } = await runAll(
    { ...request, confirm: flags.yes || ask },
    new Display(signal, flags),
    ({ result, kept }) => {
      if (!json) show(result);
      if (!kept) return;
      (json ? complain : print)(
        `The cluster is still up, until "${commandFor(`down ${kept.id}`, flags)}":\n${urlTable(kept.nodes)}`,
      );
    },
  );
  if (html !== undefined) (json ? complain : print)(printable(`Report: ${html}`));
  return results;
}

export function run(words: readonly string[], flags: RunFlags): Promise<number> {
  const selected = select(words);
  for (const { source, scenario } of flags.rabbitmq || flags.set ? [] : selected) {
    for (const warning of sweptSettingWarnings(scenario)) complain(`${source}: warning: ${warning}`);
  }
  return interruptible(async (signal) => {
    const results = await execute(selected, flags, signal);
    addToJobSummary(() => renderSummary(results));
    return conclude(results, flags.json);
  });
}

export function doctor({ json, runtimeChoice }: Partial<Consent> & { json?: true }): Promise<number> {
  return interruptible(async (signal) =>
    tell(await diagnose(TESTED_VERSIONS, new Display(signal, { install: false, runtimeChoice })), json),
  );
}

function tell(observations: readonly Diagnosis[], json: true | undefined): number {
  const canRun = observations.every(({ status }) => status !== 'problem');
  if (json) printJson({ canRun, observations });
  else {
    for (const { topic, status, detail } of observations) {
      print(hanging(`${status.padEnd(9)}${topic.padEnd(17)}`, detail, styleOf(process.stdout).width));
    }
    print(canRun ? '\nThe lab can run here.' : '\nThe lab cannot run here yet.');
  }
  return canRun ? EXIT.pass : EXIT.inconclusive;
}
