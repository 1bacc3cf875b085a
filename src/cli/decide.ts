import { createHash, randomInt } from 'node:crypto';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { parse } from 'yaml';
import { messageOf, UsageError } from '../errors.js';
import { type Decision, type Evidence, wantedTrials, decide as weigh } from '../evidence/decision.js';
import { loadRequirements, type Requirements } from '../evidence/requirements.js';
import { commandLine, slugOf } from '../formatting.js';
import { renderAdr } from '../report/adr.js';
import { decisionRows } from '../report/decision.js';
import { columns } from '../report/layout.js';
import { verdictLine } from '../report/terminal.js';
import type { Selected } from '../scenario/catalogue.js';
import type { Scenario } from '../scenario/schema.js';
import { scenarioText } from '../scenario/write.js';
import { concealed } from '../secrets/conceal.js';
import { hidden } from '../secrets/hide.js';
import { requireWritable } from '../store/folder.js';
import { findSaved, judgeRun } from '../store/saved.js';
import { createFile, replaceFile, statOf } from '../text-file.js';
import type { Consent } from './display.js';
import { EXIT, interruptible } from './exit.js';
import { complain, print, printJson, styleOf } from './output.js';

interface DecideFlags extends Consent {
  readonly out?: string;
  readonly from?: string[];
  readonly adr?: string;
  readonly run: boolean;
  readonly image?: string;
  readonly json?: true;
}

const VERDICTS = { decided: 'pass', 'none qualifies': 'fail', open: 'inconclusive' } as const;

/** A run on another image says nothing of the one that was asked for. */
function isOf(image: string | undefined, { scenario, result }: Evidence): boolean {
  const asked = image?.replaceAll('{version}', scenario.cluster.rabbitmq ?? '');
  return asked === undefined || result.environment.images?.broker.ref === asked;
}

function requireReplaceable(adr: string, source: string): void {
  try {
    requireWritable(dirname(adr));
  } catch (error) {
    throw new UsageError(messageOf(error).replace(/--out$/, '--adr'));
  }
  const [there, own] = [statOf(adr), statSync(source)];
  if (there?.isDirectory()) throw new UsageError(`${adr} is a folder: name a file with --adr`);
  if (there?.ino === own.ino && there.dev === own.dev)
    throw new UsageError(`${adr} holds the requirements, and would be replaced: name another file with --adr`);
}

async function evidenceIn(dirs: readonly string[]): Promise<Evidence[]> {
  const evidence: Evidence[] = [];
  for (const dir of dirs) {
    const seen: { scenario?: Scenario } = {};
    const result = await judgeRun(dir, {
      event(_, record) {
        seen.scenario = record.scenario;
      },
      missing() {},
    });
    if (seen.scenario) evidence.push({ scenario: seen.scenario, result });
  }
  return evidence;
}

/** Runs each trial that is still wanted, round after round. A run that does not count is not made up for. */
async function gatherEvidence(
  file: Requirements,
  evidence: Evidence[],
  out: string,
  flags: DecideFlags,
  signal: AbortSignal,
): Promise<void> {
  const { execute } = await import('./live.js');
  for (let round = 1; round <= file.runs && !signal.aborted; round++) {
    const selected = wantedTrials(weigh(file, evidence)).map(({ scenario, text: whole }): Selected => {
      const text = scenarioText(concealed(parse(whole) as object));
      const source = join(
        out,
        'scenarios',
        `${scenario.name}-${createHash('sha256').update(text).digest('hex').slice(0, 6)}.yaml`,
      );
      createFile(source, text);
      return { scenario, source };
    });
    if (selected.length === 0) return;
    const { install, yes, image } = flags;
    const { runs, skipped, error } = await execute(
      selected,
      { install, yes, out, json: true, seed: randomInt(1_000_000), ...(image && { image }) },
      signal,
    );
    evidence.push(...(await evidenceIn(runs.map(({ dir }) => dir))));
    for (const { scenario, reason } of round === 1 ? skipped : []) complain(`${scenario} cannot run here: ${reason}`);
    if (error === undefined) continue;
    if (error !== 'nothing could run') complain(`quorum-lab: ${hidden(error)}`);
    return;
  }
}

function asJson({ outcome, chosen, candidates }: Decision): object {
  const options = candidates.map(({ name, standing, nodes, copies, cells, price }) => ({
    name,
    standing,
    nodes,
    copies,
    requirements: cells.map(({ requirement, standing, measurements }) => ({
      ...requirement,
      standing,
      runs: measurements.map(({ run, ...measured }) => ({ dir: run.dir, ...measured })),
    })),
    priceRun: price.run?.dir ?? null,
  }));
  return { verdict: VERDICTS[outcome], chosen, options };
}

export async function decide(source: string, flags: DecideFlags): Promise<number> {
  const file = loadRequirements(source);
  const { out = join('quorum-lab-runs', slugOf(basename(source, extname(source)))), from = [] } = flags;
  const adr = flags.adr ?? join(out, 'decision.md');
  // An option that cannot be run is bad input, and must be refused before anything starts.
  weigh(file, []);
  requireWritable(out);
  requireReplaceable(adr, source);
  const hasRuns = existsSync(out) && readdirSync(out).some((name) => /^index.*\.json$/.test(name));
  const paths = [...from, ...(hasRuns ? [out] : [])];
  const saved = await evidenceIn(paths.length > 0 ? findSaved(paths).dirs : []);
  const evidence = saved.filter((each) => isOf(flags.image, each));

  return interruptible(async (signal) => {
    if (flags.run) await gatherEvidence(file, evidence, out, flags, signal);
    const decision = weigh(file, evidence);
    const given = [
      ...(flags.out ? ['--out', out] : []),
      ...from.flatMap((each) => ['--from', each]),
      ...(flags.adr ? ['--adr', adr] : []),
      ...(flags.image ? ['--image', flags.image] : []),
    ];
    replaceFile(adr, renderAdr(file, decision, commandLine(['quorum-lab', 'decide', source, ...given])));
    const verdict = VERDICTS[decision.outcome];
    const conclusion = {
      pass: `Chosen: ${decision.chosen}`,
      fail: 'No option qualifies',
      inconclusive: 'The evidence is too thin to decide',
    }[verdict];
    if (flags.json) printJson({ ...asJson(decision), adr: resolve(adr) });
    else
      print(
        `\n${columns(decisionRows(decision), 4)}\n\n${verdictLine(verdict, conclusion, styleOf(process.stdout))}\nRecord: ${resolve(adr)}`,
      );
    return EXIT[verdict];
  });
}
