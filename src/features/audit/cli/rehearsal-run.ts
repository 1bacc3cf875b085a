// What every rehearsal does with the scenario that it has written: saves it, runs it, and reports.

import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { codeOf, messageOf, UsageError } from '../../../base/errors.js';
import { createFile, statOf } from '../../../base/text-file.js';
import type { Results } from '../../../check/result.js';
import type { Verdict } from '../../../check/verdict.js';
import type { Consent } from '../../../cli/display.js';
import { EXIT, interruptible } from '../../../cli/exit.js';
import { complain, PROGRAM, print, printJson, styleOf, write } from '../../../cli/output.js';
import { type Document, toMarkdown, toTerminal } from '../../../report/document.js';
import { parseScenario } from '../../../scenario/parse.js';
import type { ServiceSettings } from '../../../service/options.js';
import { defaultOut, requireWritable } from '../../../store/folder.js';
import type { InputFlags } from './audit.js';

export interface RehearseFlags extends Omit<InputFlags, 'failOn'>, Consent, ServiceSettings {
  readonly acceptEdits?: true;
  readonly plan?: string;
  readonly all?: true;
  readonly powerCut?: true;
  readonly writeOnly?: string;
  readonly out?: string;
  readonly image?: string;
  readonly podsLike?: string;
  readonly seed?: number;
}

/** Never replaces a file, since the user may have edited the scenario in it. Returns false if there is one. */
function writeNew(file: string, text: string): boolean {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text, { flag: 'wx' });
    return true;
  } catch (error) {
    if (codeOf(error) === 'EEXIST' && (error as NodeJS.ErrnoException).syscall === 'open') return false;
    throw new UsageError(`cannot write ${file}: ${messageOf(error)}`);
  }
}

/**
 * Saves the scenario as rehearsal.yaml, or the first name like it that is free for its reports too. Returns that path,
 * without ".yaml".
 */
function saveInto(out: string, yaml: string): string {
  requireWritable(out);
  for (let count = 1; ; count++) {
    const stem = join(out, count === 1 ? 'rehearsal' : `rehearsal-${count}`);
    const isFree = ['json', 'md', 'html'].every((ending) => !statOf(`${stem}.${ending}`));
    if (isFree && writeNew(`${stem}.yaml`, yaml)) return stem;
  }
}

interface Report {
  readonly verdict: Verdict;
  readonly json: object;
  readonly page: Document;
  /** With what is too long for a terminal. */
  readonly fullPage?: Document;
  readonly html?: string;
}

export function htmlBeside(scenario: string): string {
  return scenario.replace(/\.yaml$/, '.html');
}

/** Makes the report of a run. `scenario` is the path of what was run. */
export type Finished = (results: Results, scenario: string | null) => Report | Promise<Report>;

/** With `--write-only -`, stdout is for the scenario alone. */
export function show({ json, page, fullPage = page }: Omit<Report, 'verdict'>, flags: RehearseFlags): void {
  if (flags.json) printJson(json);
  else if (flags.writeOnly === '-') write(process.stderr, `${toTerminal(page, styleOf(process.stderr))}\n`);
  else print(flags.markdown ? toMarkdown(fullPage) : toTerminal(page, styleOf(process.stdout)));
}

export function writeOnly(yaml: string, file: string, opening: Document, flags: RehearseFlags): number {
  parseScenario(yaml, 'the rehearsal');
  if (file === '-') process.stdout.write(yaml);
  else if (!writeNew(file, yaml)) throw new UsageError(`${file} exists already: remove it, or choose another name`);
  const page = [...opening, ...(file === '-' ? [] : [{ heading: `Wrote ${file}, which "${PROGRAM} run" takes` }])];
  if (page.length > 0) show({ json: {}, page }, flags);
  return EXIT.pass;
}

/** `saved` is the scenario without its secrets. */
export async function runRehearsal(
  yaml: string,
  version: string,
  flags: RehearseFlags,
  finish: Finished,
  saved = yaml,
): Promise<number> {
  const scenario = parseScenario(yaml, 'the rehearsal');
  const { out = defaultOut(), image, seed, install, yes, runtimeChoice } = flags;
  const stem = saveInto(out, saved);
  const source = `${stem}.yaml`;
  const { execute } = await import('../../../cli/live.js');
  return interruptible(async (signal) => {
    // Stdout is for the report alone, in whichever format, and `json` keeps the run's own words off it.
    const runFlags = {
      out,
      image,
      seed,
      install,
      yes,
      runtimeChoice,
      rabbitmq: [version],
      json: true as const,
      hidesPasses: true,
    };
    const results = await execute([{ scenario, source }], runFlags, signal);
    const report = await finish(results, source);
    show(report, flags);
    if (results.error !== undefined) complain(`quorum-lab: ${results.error}`);
    createFile(`${stem}.json`, `${JSON.stringify(report.json, null, 2)}\n`);
    createFile(`${stem}.md`, `${toMarkdown(report.fullPage ?? report.page)}\n`);
    if (report.html !== undefined) createFile(htmlBeside(source), report.html);
    return EXIT[report.verdict];
  });
}
