// A run against the cluster that it needs and against its floor, and a run on a standing cluster against one on a fresh one.
import { mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { median } from 'simple-statistics';
import { quietProgress } from '../dist/library/quiet.js';
import { openEngine } from '../dist/runtime/docker/engine.js';
import { bareCluster } from './bare-cluster.js';
import { floorOf } from './floor.js';
import { examiningSeconds, lab, ROUNDS, ratio, run, scratch, timed, withStandingCluster } from './measure.js';

/** `failover` as a user runs it. `seconds` end when the verdict is printed, and `whole` when the command does. */
async function failover(...flags) {
  const started = performance.now();
  const child = lab('run', 'failover', '--out', mkdtempSync(join(scratch, 'out-')), ...flags);
  let seconds;
  child.stdout.on('data', (text) => {
    if (/^PASS/m.test(text)) seconds ??= (performance.now() - started) / 1000;
  });
  const { stdout, stderr: progress } = await child;
  const whole = (performance.now() - started) / 1000;
  const dir = /^Run folder: (.*)$/m.exec(stdout)[1];
  return { seconds, whole, progress, result: { ...JSON.parse(readFileSync(join(dir, 'result.json'), 'utf8')), dir } };
}

/** The progress lines say when each phase began. */
function phasesOf({ seconds, whole, progress }) {
  const marks = [
    ...progress.matchAll(
      /^ *([\d.]+) s {2}(Starting|Declaring|Step \d+|Reading|Removing)\S*(?!.*\(still) ?(.*?)(?: {2}\[.*)?$/gm,
    ),
  ];
  const last = Number(marks.at(-1)[1]);
  const spans = marks
    .slice(0, -1)
    .map(([, at, phase, rest], index) => [`${phase} ${rest}`, Number(marks[index + 1][1]) - Number(at)]);
  return [
    ['Finding the engine', Number(marks[0][1])],
    ...spans,
    ['Starting Node', seconds - last],
    ['After the verdict: removing the cluster, and the reports', whole - seconds],
  ];
}

export async function speed() {
  const engine = await openEngine(await quietProgress({}));
  // The first run builds the images if need be, and is not timed.
  const { images } = (await run('redeclare')).result.environment;
  const [bare, fresh, reused] = [[], [], []];
  await withStandingCluster(async ({ cluster }) => {
    for (let round = 0; round < ROUNDS; round++) {
      bare.push(await timed(() => bareCluster(engine, images)));
      fresh.push(await failover());
      reused.push(await failover('--cluster', cluster));
    }
  });
  if (!reused.every(({ result }) => result.environment.reused)) throw new Error('the standing cluster was not used');

  const phases = fresh.map(phasesOf);
  for (const [index, [phase]] of phases[0].entries()) {
    console.log(
      `${median(phases.map((each) => each[index][1]))
        .toFixed(1)
        .padStart(6)} s  ${phase}`,
    );
  }
  const floors = fresh.map(({ result }, round) =>
    floorOf(result, phases[round].find(([phase]) => /^Starting \d/.test(phase))[1]),
  );
  const overFloor = (kind) => fresh.map(({ seconds }, round) => [seconds, floors[round][kind]]);
  const paired = (own, other) => own.map(({ seconds }, round) => [seconds, other[round].seconds]);
  return [
    ratio('failover / a bare cluster', paired(fresh, bare), 's', 'at most 2.2', (r) => r <= 2.2),
    ratio('failover / its boots and holds', overFloor('byEvents'), 's', 'at most 1.12', (r) => r <= 1.12),
    ratio("the same, with the boots as the brokers' logs time them", overFloor('byLogs'), 's'),
    ratio(
      'the check health in failover / a second',
      fresh.map(({ result }) => [examiningSeconds(result), 1]),
      's',
      'under 1',
      (r) => r < 1,
    ),
    ratio('failover with --cluster / without', paired(reused, fresh), 's', 'at most 0.6', (r) => r <= 0.6),
  ];
}
