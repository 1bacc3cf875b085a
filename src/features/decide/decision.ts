import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { concealed } from '../../base/secrets/conceal.js';
import { STAND_IN } from '../../base/secrets/stand-ins.js';
import { type Result, ranAsWritten } from '../../check/result.js';
import type { Scenario } from '../../scenario/schema.js';
import { distinct } from '../../stats/measures.js';
import { memberPlacement } from './design.js';
import { type Compliance, type Measurement, measure } from './measurement.js';
import type { Requirement, Requirements } from './requirements-schema.js';
import { faultTrial, priceTrial, type TrialScenario } from './trials.js';

/** A saved run, with the scenario that it really ran. */
export interface TrialRun {
  readonly scenario: Scenario;
  readonly result: Result;
  /** It ran with another number of jobs or on another runtime, so its timings say nothing. A message that it lost is lost all the same. */
  readonly isUnlike?: true;
}

export interface RequirementResult {
  readonly requirement: Requirement;
  readonly trial: TrialScenario;
  readonly standing: Compliance;
  readonly measurements: readonly Measurement[];
}

export interface Candidate {
  readonly name: string;
  /** It is what the team runs today. */
  readonly current: boolean;
  readonly standing: Compliance;
  readonly nodes: number;
  readonly copies: number;
  readonly cells: readonly RequirementResult[];
  readonly price: { readonly trial: TrialScenario; readonly run: Result | undefined };
}

export interface Decision {
  readonly candidates: readonly Candidate[];
  /** Of those that meet every requirement, the one with the fewest nodes, then the fewest copies, then the current. */
  readonly chosen: string | null;
  /** `open` if an option that has too little evidence could still be the only one to qualify, or a cheaper one. */
  readonly outcome: 'decided' | 'none qualifies' | 'open';
}

function runsOf({ scenario }: TrialScenario, all: readonly TrialRun[], { areUnlike = false } = {}): Result[] {
  const evidence = all.filter(({ isUnlike = false }) => isUnlike === areUnlike);
  // A history holds no secret, so runs that differ only in one are runs of the same trial.
  const essence = ({ name: _, question: _question, description: _description, ...rest }: Scenario): unknown => {
    const cluster = { ...rest.cluster, like: rest.cluster.like?.map((path) => basename(path)) };
    return JSON.parse(JSON.stringify(concealed({ ...rest, cluster })).replace(new RegExp(STAND_IN, 'g'), ''));
  };
  const wanted = essence(scenario);
  return distinct(
    evidence.filter((each) => isDeepStrictEqual(essence(each.scenario), wanted)).map(({ result }) => result),
  );
}

function assess(
  file: Requirements,
  name: string,
  requirement: Requirement,
  evidence: readonly TrialRun[],
): RequirementResult {
  const trial = faultTrial(file, name, requirement);
  if (trial.obstacle?.error === null) return { requirement, trial, standing: 'not met', measurements: [] };
  const measurements = [
    ...runsOf(trial, evidence).map((run) => measure(run, trial, requirement)),
    ...runsOf(trial, evidence, { areUnlike: true })
      .map((run) => ({ ...measure(run, trial, requirement), stall: null }))
      .filter(({ lost, unexpected }) => (lost ?? 0) > requirement.maxLost || unexpected > 0),
  ];
  const count = (wanted: Compliance): number => measurements.filter(({ standing }) => standing === wanted).length;
  // One run that breaks a requirement shows that it can be broken. No number of runs shows the opposite.
  const standing = count('not met') > 0 ? 'not met' : count('met') >= file.runs ? 'met' : 'too thin';
  return { requirement, trial, standing, measurements };
}

export function weighOptions(file: Requirements, evidence: readonly TrialRun[]): Decision {
  const candidates = Object.entries(file.options).map(([name, option]): Candidate => {
    const cells = file.requirements.map((requirement) => assess(file, name, requirement, evidence));
    const standing =
      (['not met', 'too thin'] as const).find((each) => cells.some((cell) => cell.standing === each)) ?? 'met';
    const trial = priceTrial(file, name);
    const run = runsOf(trial, evidence).findLast(ranAsWritten);
    return {
      name,
      current: option.current,
      standing,
      nodes: option.nodes,
      copies: memberPlacement(option).members.length,
      cells,
      price: { trial, run },
    };
  });
  const [cheapest] = candidates
    .filter(({ standing }) => standing !== 'not met')
    .sort(
      (a, b) =>
        a.nodes - b.nodes ||
        a.copies - b.copies ||
        Number(b.current) - Number(a.current) ||
        Number(b.standing === 'met') - Number(a.standing === 'met'),
    );
  if (!cheapest) return { candidates, chosen: null, outcome: 'none qualifies' };
  return cheapest.standing === 'met'
    ? { candidates, chosen: cheapest.name, outcome: 'decided' }
    : { candidates, chosen: null, outcome: 'open' };
}

/** The trials of which one more run could change the record, each once. */
export function wantedTrials({ candidates }: Decision): TrialScenario[] {
  const wanted = candidates.flatMap(({ cells, price }) => [
    ...cells.filter(({ standing }) => standing === 'too thin').map(({ trial }) => trial),
    ...(price.run ? [] : [price.trial]),
  ]);
  return [...new Map(wanted.map((trial) => [trial.text, trial])).values()];
}
