import { UsageError } from '../../../base/errors.js';
import { counted, listed } from '../../../base/formatting.js';
import type { Audited } from '../../../definitions/audit.js';
import { configOf } from '../../../definitions/config.js';
import { type Drop, Dropped } from '../../../definitions/dropped.js';
import type { PredictedFault } from '../../../definitions/model/predictions.js';
import { nonEmpty } from '../../../definitions/topology/scenario.js';
import { refusalOf } from '../../../rabbitmq/versions.js';
import { MAX_NODES } from '../../../scenario/values.js';
import { scenarioText } from '../../../scenario/write.js';
import { policiesOf } from './policies.js';
import { repairsOf } from './repairs.js';
import { type Omitted, type SampledQueue, sample } from './sample.js';
import { type Phase, RehearsalSteps, TITLES } from './steps.js';
import { topologyOf } from './topology.js';

export interface RehearsalPlan {
  /** An ordinary scenario file. Undefined if no queue can be rehearsed. */
  readonly yaml: string | undefined;
  readonly sampledQueues: readonly SampledQueue[];
  readonly isSample: boolean;
  readonly omitted: readonly Omitted[];
  readonly dropped: readonly Drop[];
  /** What the lab changed so that the cluster would boot. Each completes "the lab ...". */
  readonly repairs: readonly string[];
  readonly phases: readonly Phase[];
  readonly rejections: ReadonlyMap<SampledQueue, string>;
}

/** What the audit's model of the broker leaves out, and so the rehearsal too. */
const REFUSED = {
  'dangling-binding': 'binding',
  'binding-refused': 'binding',
  'policy-refused': 'policy',
  'mirroring-refused': 'mirroring rule',
} as const;

const HEADER = [
  'Written by "quorum-lab rehearse". Edit it as you like, and run it with "quorum-lab run FILE".',
  `"outcome" holds the audit's predictions. "lost: any" is only reported: timing, a time to live or a length limit decides.`,
  '',
];

export function planRehearsal(
  audited: Audited,
  { powerCut = false }: { powerCut?: boolean | undefined },
): RehearsalPlan {
  const { broker, upgraded, definitions } = audited;
  const { nodes, version } = broker;
  if (nodes > MAX_NODES)
    throw new UsageError(`the lab has at most ${MAX_NODES} nodes, not ${nodes}: choose fewer with --nodes`);
  const refusal = refusalOf(version);
  if (refusal) throw new UsageError(`${refusal}. Choose a version with --rabbitmq`);
  const isSkipping = [...audited.audit.findings, ...audited.audit.waived].find(
    ({ id }) => id === 'upgrade-skips-series',
  );
  if (isSkipping)
    throw new UsageError(
      `${version} cannot become ${upgraded?.version} in one upgrade: ${isSkipping.subjects[0]?.detail}. To rehearse the whole way, write a plan with "audit --plan DIR", and run "rehearse --plan DIR"`,
    );

  const dropped = new Dropped();
  for (const [what, count] of definitions.unread) dropped.add(what, 'private', count);
  for (const [id, what] of Object.entries(REFUSED))
    dropped.add(what, 'refused', broker.hits.filter((hit) => hit.id === id).length);
  const { sampledQueues, omitted, isSample } = sample(audited);
  const config = configOf(audited, dropped);
  const topology = topologyOf(sampledQueues, broker, dropped);
  const policies = policiesOf(
    sampledQueues.map(({ queue }) => queue),
    broker,
    dropped,
  );
  // The power cut comes first: it could take an earlier fault's messages from a stream, which is read only at the end.
  const faults: PredictedFault[] = [
    ...(powerCut ? ['powerCut' as const] : []),
    'nodeLoss',
    ...(nodes >= 3 ? ['majorityLoss' as const] : []),
    'restart',
    ...(upgraded ? ['upgrade' as const] : []),
  ];
  const written = new RehearsalSteps(audited, sampledQueues, topology, policies, faults);

  const { queues, exchanges, bindings } = topology;
  const scenario = {
    name: 'rehearsal',
    question: `Do these queues come through ${listed(faults.map((fault) => TITLES[fault]))} as the audit predicts?`,
    description: `${counted(sampledQueues.length, 'queue')} of ${broker.queues.size}${isSample ? ': one of each shape, and their dead-letter queues' : ''}.`,
    cluster: { nodes, rabbitmq: version, ...(Object.keys(config).length > 0 && { config }) },
    queues,
    ...nonEmpty({ exchanges, bindings, policies }),
    steps: written.steps,
    outcome: Object.fromEntries(written.outcome),
  };
  const style = { layout: 'listed', header: HEADER, comments: written.comments, lineWidth: 120 } as const;
  const yaml = sampledQueues.length > 0 ? scenarioText(scenario, style) : undefined;
  return {
    yaml,
    sampledQueues,
    isSample,
    omitted,
    dropped: dropped.list,
    repairs: repairsOf(audited),
    phases: written.phases,
    rejections: written.rejections,
  };
}
