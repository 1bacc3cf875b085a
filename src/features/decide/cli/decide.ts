import { randomInt } from 'node:crypto';
import { statSync } from 'node:fs';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { UsageError } from '../../../base/errors.js';
import { commandLine, slugOf } from '../../../base/formatting.js';
import { hidden } from '../../../base/secrets/hide.js';
import { statOf } from '../../../base/text-file.js';
import type { Consent } from '../../../cli/display.js';
import { EXIT, interruptible } from '../../../cli/exit.js';
import { complain, print, printJson, styleOf } from '../../../cli/output.js';
import { NEWEST_SERIES } from '../../../rabbitmq/versions.js';
import { columns, hanging } from '../../../report/layout.js';
import { verdictLine } from '../../../report/terminal.js';
import { requireAccess, requireWritable } from '../../../store/folder.js';
import { requireReplaceable, writeOutputs } from '../../../store/outputs.js';
import { configurationOf } from '../configuration.js';
import { type Decision, wantedTrials, weighOptions } from '../decision.js';
import { keepDefaultVersion, keptDefaultVersion } from '../default-version.js';
import { runTrials, savedEvidence, type TrialRunner } from '../gather.js';
import { renderAdr } from '../report/adr.js';
import { decisionRows, flawLines } from '../report/decision.js';
import { unmeasuredOf } from '../report/own-files.js';
import { loadRequirements } from '../requirements.js';
import type { Requirements } from '../requirements-schema.js';

interface DecideFlags extends Consent {
  readonly out?: string;
  readonly from?: string[];
  readonly like?: string[];
  readonly pick?: string;
  readonly adr?: string;
  readonly run: boolean;
  readonly image?: string;
  readonly jobs?: number;
  readonly json?: true;
}

const VERDICTS = { decided: 'pass', 'none qualifies': 'fail', open: 'inconclusive' } as const;

function requirePlaceFor(adr: string, source: string): void {
  requireAccess(dirname(adr), '--adr');
  const [there, own] = [statOf(adr), statSync(source)];
  if (there?.isDirectory()) throw new UsageError(`${adr} is a folder: name a file with --adr`);
  if (there?.ino === own.ino && there.dev === own.dev)
    throw new UsageError(`${adr} holds the requirements, and would be replaced: name another file with --adr`);
  requireReplaceable([adr], '--adr');
}

/** Runs one round of trials, and says on the terminal what could not run. */
function runnerFor(
  { install, yes, runtimeChoice, image, jobs = 1 }: DecideFlags,
  out: string,
  signal: AbortSignal,
): TrialRunner {
  return async (selected, round) => {
    const { execute } = await import('../../../cli/live.js');
    const flags = {
      install,
      yes,
      runtimeChoice,
      out,
      jobs,
      json: true as const,
      seed: randomInt(1_000_000),
      ...(image && { image }),
    };
    const results = await execute(selected, flags, signal);
    const { skipped, error } = results;
    for (const { scenario, reason } of round === 1 ? skipped : []) complain(`${scenario} cannot run here: ${reason}`);
    if (error !== undefined && error !== 'nothing could run') complain(`quorum-lab: ${hidden(error)}`);
    return results;
  };
}

function asJson(file: Requirements, { outcome, chosen, candidates }: Decision): object {
  const options = candidates.map(({ name, current, standing, nodes, copies, cells, price }) => ({
    name,
    current,
    standing,
    nodes,
    copies,
    unmeasuredQueues: file.options[name]?.own?.idle ?? 0,
    requirements: cells.map(({ requirement, trial, standing, measurements }) => ({
      ...requirement,
      ...(trial.upgrade && { versions: [trial.upgrade.from, ...trial.upgrade.hops] }),
      standing,
      ...(trial.obstacle?.error === null && { blocked: trial.obstacle.words }),
      runs: measurements.map(({ run, ...measured }) => ({ dir: run.dir, ...measured })),
    })),
    priceRun: price.run?.dir ?? null,
  }));
  return {
    verdict: VERDICTS[outcome],
    chosen,
    options,
    configuration: chosen === null ? null : configurationOf(file, chosen),
  };
}

export async function decide(source: string, flags: DecideFlags): Promise<number> {
  const asWritten = loadRequirements(source, flags.like, undefined, flags.pick);
  const { out = join('quorum-lab-runs', slugOf(basename(source, extname(source)))), from = [] } = flags;
  const adr = flags.adr ?? join(out, 'decision.md');
  // An option that cannot be run is bad input, and must be refused before anything starts.
  weighOptions(asWritten, []);
  requireWritable(out);
  requirePlaceFor(adr, source);
  const saved = await savedEvidence(from, out, flags.image, flags.jobs, flags.runtimeChoice?.recordedAs);
  const isVersionOpen = Object.values(asWritten.options).some(({ rabbitmq }) => !(rabbitmq ?? asWritten.rabbitmq));
  const needsDefault = flags.run && isVersionOpen && wantedTrials(weighOptions(asWritten, saved)).length > 0;
  const isMachineDefault = isVersionOpen && flags.image === undefined;
  // Without an engine, only what was saved can say which RabbitMQ an image holds, or which one the machine could get.
  const ofImage = flags.image?.includes('{version}') === false ? saved.at(-1)?.scenario.cluster.rabbitmq : undefined;
  const kept = isMachineDefault && !flags.run ? keptDefaultVersion([out, ...from]) : ofImage;

  return interruptible(async (signal) => {
    const usual = needsDefault
      ? await (await import('../../../cli/default-version.js')).machineDefault(flags, signal)
      : kept;
    if (isMachineDefault && flags.run) keepDefaultVersion(out, usual ?? NEWEST_SERIES);
    const file = usual === undefined ? asWritten : loadRequirements(source, flags.like, usual, flags.pick);
    const evidence = flags.run ? await runTrials(file, saved, out, runnerFor(flags, out, signal), signal) : saved;
    const decision = weighOptions(file, evidence);
    const given = [
      ...(flags.out ? ['--out', out] : []),
      ...from.flatMap((each) => ['--from', each]),
      ...(flags.adr ? ['--adr', adr] : []),
      ...(flags.image ? ['--image', flags.image] : []),
      ...(flags.jobs ? ['--jobs', String(flags.jobs)] : []),
      ...(flags.runtimeChoice?.words.making ?? []),
      ...(flags.like ? ['--like', ...flags.like] : []),
      ...(flags.pick ? ['--pick', flags.pick] : []),
    ];
    writeOutputs(
      { [adr]: renderAdr(file, decision, commandLine(['quorum-lab', 'decide', source, ...given])) },
      '--adr',
    );
    const verdict = VERDICTS[decision.outcome];
    const conclusion = {
      pass: `Chosen: ${decision.chosen}`,
      fail: 'No option qualifies',
      inconclusive: 'The evidence is too thin to decide',
    }[verdict];
    if (flags.json) printJson({ ...asJson(file, decision), adr: resolve(adr) });
    else {
      const style = styleOf(process.stdout);
      const notes = [...flawLines(decision), ...unmeasuredOf(file)].map((line) => hanging('', line, style.width));
      const ending = `${verdictLine(verdict, conclusion, style)}\nRecord: ${resolve(adr)}`;
      print(`\n${[columns(decisionRows(decision), 4), ...notes, ending].join('\n\n')}`);
    }
    return EXIT[verdict];
  });
}
