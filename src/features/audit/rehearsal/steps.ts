// The steps of a rehearsal. Each fault gets messages of its own, which are read before the next fault begins, so that
// a loss can only be that fault's.

import { grouped } from '../../../base/grouped.js';
import type { Audited } from '../../../definitions/audit.js';
import { isMirroring } from '../../../definitions/model/keys.js';
import { without } from '../../../definitions/model/policies.js';
import {
  type MessagePrediction,
  nodesHit,
  type PredictedFault,
  type Prediction,
  predictionOf,
} from '../../../definitions/model/predictions.js';
import { idOf } from '../../../rabbitmq/resources.js';
import { isFrom } from '../../../rabbitmq/versions.js';
import { type Amount, nodeNames } from '../../../scenario/schema.js';
import type { Policy } from '../../../scenario/topology.js';
import { MESSAGE_BYTES, type SampledQueue, SHORT_MS } from './sample.js';
import type { RehearsedTopology } from './topology.js';

export const MODES = ['persistent', 'transient'] as const;
export type Mode = (typeof MODES)[number];

export const TITLES: Readonly<Record<PredictedFault, string>> = {
  powerCut: 'power cut',
  nodeLoss: 'node loss',
  majorityLoss: 'majority loss',
  restart: 'restart',
  upgrade: 'upgrade',
};

/** What is predicted of one queue in one fault, and where the result will say what happened. Steps count from 1. */
export interface QueueExpectation {
  readonly prediction: Prediction;
  /** The names of its publishers. */
  readonly batches: Readonly<Record<Mode, string>>;
  readonly serviceStep: number | undefined;
  readonly presenceStep: number | undefined;
}

export interface Phase {
  readonly fault: PredictedFault;
  readonly expectations: ReadonlyMap<SampledQueue, QueueExpectation>;
  /** Passes once the fault has happened and the cluster is whole again. */
  readonly wholeStep: number;
  /** Passes for each queue that was read to its end before the next fault. */
  readonly readStep: number | undefined;
}

interface Judged {
  lost: Amount;
  readonly order: 'any';
  readonly from: Record<string, { lost: Amount; discarded?: Amount }>;
}

const PROBES_A_SECOND = 4;

export class RehearsalSteps {
  readonly steps: object[] = [];
  /** What to say above a step, by its index. */
  readonly comments = new Map<number, string>();
  readonly outcome: ReadonlyMap<string, Judged>;
  readonly phases: Phase[] = [];
  /** The name of the publisher whose messages are rejected, for each queue that has one. */
  readonly rejections = new Map<SampledQueue, string>();

  constructor(
    private readonly audited: Audited,
    private readonly sampledQueues: readonly SampledQueue[],
    private readonly topology: RehearsedTopology,
    private readonly policies: readonly Policy[],
    private readonly faults: readonly PredictedFault[],
  ) {
    this.outcome = new Map(sampledQueues.map(({ label }) => [label, { lost: 'any', order: 'any', from: {} }]));
    this.#rejectSome();
    for (const fault of faults) this.#rehearse(fault);
  }

  #add(step: object): number {
    return this.steps.push(step);
  }

  #addFor(sampledQueues: readonly SampledQueue[], step: (labels: string[]) => object): number | undefined {
    return sampledQueues.length > 0 ? this.#add(step(sampledQueues.map(({ label }) => label))) : undefined;
  }

  #judge({ label }: SampledQueue): Judged {
    return this.outcome.get(label) as Judged;
  }

  /** The queue, its dead-letter queue, that one's, and so on. */
  #chainOf(sampled: SampledQueue): SampledQueue[] {
    const chain = new Set([sampled]);
    for (const { target } of chain) chain.add(this.sampledQueues.find(({ queue }) => queue === target) ?? sampled);
    return [...chain];
  }

  /** The judge cannot call a loss expected if any limit down the chain could explain it. Those are only reported. */
  #expected(sampled: SampledQueue, prediction: MessagePrediction): Amount {
    if (sampled.exemption !== undefined || prediction === 'at-risk') return 'any';
    if (prediction === 'kept') return 'none';
    return this.#chainOf(sampled).some(({ ttlMs, capacity }) => ttlMs < SHORT_MS || capacity < Infinity)
      ? 'any'
      : 'all';
  }

  #wayIn({ queue, entry: { exchange, routingKey } }: SampledQueue): object {
    return exchange === '' ? {} : { exchange: this.topology.exchangeLabel(queue.vhost, exchange), routingKey };
  }

  #publish(group: readonly SampledQueue[], mode: Mode, as: string): void {
    const first = group[0] as SampledQueue;
    const how = {
      count: first.batch,
      size: MESSAGE_BYTES,
      via: 'n1',
      ...(mode === 'transient' && { persistent: false }),
    };
    this.#addFor(group, (to) => ({ publish: { to, ...this.#wayIn(first), ...how }, as }));
  }

  /** A stream keeps what is read, so only the final drain counts its messages. */
  #read(name: string): number | undefined {
    const queues = this.sampledQueues.filter(({ queue }) => queue.type !== 'stream');
    // A dead letter that is owed at least once, and found its queue down, is tried again after three minutes.
    const mayWait = queues.some(
      ({ queue, exemption }) => exemption && queue.deadLettering?.strategy === 'at-least-once',
    );
    this.#addFor(queues, (from) => ({ consume: { from, via: 'n1' }, as: name }));
    const step = this.#addFor(queues, (depth) => ({ expect: { depth, is: 0, within: mayWait ? '4m' : '1m' } }));
    if (step !== undefined) this.#add({ end: name });
    return step;
  }

  #rejectSome(): void {
    const sources = this.sampledQueues.filter(({ rejects }) => rejects);
    if (sources.length === 0) return;
    this.comments.set(this.steps.length, 'No fault yet: where do rejected messages go?');
    for (const [index, sampled] of sources.entries()) {
      const name = `rejected-${index + 1}`;
      const target = this.#chainOf(sampled)[1];
      this.rejections.set(sampled, name);
      this.#publish([sampled], 'persistent', name);
      const isExposed = target?.queue.type === 'stream' && this.faults.includes('powerCut');
      if (target) this.#judge(target).from[name] = { lost: this.#expected(target, isExposed ? 'at-risk' : 'kept') };
      else this.#judge(sampled).from[name] = { lost: 'none', discarded: 'all' };
    }
    for (const alike of grouped(sources, ({ batch }) => String(batch)).values()) {
      this.#addFor(alike, (from) => ({ consume: { from, reply: 'reject', count: alike[0]?.batch, via: 'n1' } }));
    }
    this.#add({ sleep: '500ms' });
    this.#read('dead-letter-reader');
  }

  #rehearse(fault: PredictedFault): void {
    const { broker, upgraded } = this.audited;
    const slug = TITLES[fault].replace(' ', '-');
    const modelled = (fault === 'upgrade' && upgraded ? upgraded : broker).queues;
    const predictions = new Map(
      this.sampledQueues.map((sampled) => [
        sampled,
        predictionOf(modelled.get(idOf(sampled.queue)) ?? sampled.queue, fault, broker),
      ]),
    );
    const those = <Key extends keyof Prediction>(key: Key, value: Prediction[Key]): SampledQueue[] =>
      this.sampledQueues.filter((sampled) => predictions.get(sampled)?.[key] === value);
    this.comments.set(this.steps.length, `The ${TITLES[fault]}.`);
    if (fault === 'upgrade') this.#prepareUpgrade();

    const batches = new Map<SampledQueue, Record<Mode, string>>();
    const groups = grouped(this.sampledQueues, (sampled) =>
      sampled.entry.exchange === '' ? `${sampled.batch}` : `own ${sampled.label}`,
    );
    for (const [index, group] of [...groups.values()].entries()) {
      const suffix = index > 0 ? `-${index + 1}` : '';
      const names = { persistent: `${slug}-persistent${suffix}`, transient: `${slug}-transient${suffix}` };
      for (const mode of MODES) this.#publish(group, mode, names[mode]);
      for (const sampled of group) {
        batches.set(sampled, names);
        for (const mode of MODES)
          this.#judge(sampled).from[names[mode]] = {
            lost: this.#expected(sampled, (predictions.get(sampled) as Prediction)[mode]),
          };
      }
    }

    const stopping = those('service', 'stops').filter(({ isProbed }) => isProbed);
    const serving = those('service', 'continues').filter(({ isProbed }) => isProbed);
    const probe = { rate: PROBES_A_SECOND, size: MESSAGE_BYTES, via: `n${broker.nodes}` };
    const isProbing = this.#addFor([...stopping, ...serving], (to) => ({
      publish: { to, ...probe },
      as: `${slug}-probe`,
    }));
    for (const sampled of serving) {
      // A probe that a limit sends on during the fault can go missing on the way, and no one can say in which queue.
      const isExempt = this.sampledQueues.some((each) => each.exemption && this.#chainOf(each).includes(sampled));
      if (sampled.queue.type === 'quorum' && !isExempt) this.#judge(sampled).lost = 'none';
    }
    const hit = nodeNames(nodesHit(fault, broker.nodes));
    if (fault === 'upgrade') this.#add({ upgrade: { node: 'all', to: upgraded?.version } });
    else if (fault === 'restart') this.#add({ stop: 'all' });
    else this.#add(fault === 'powerCut' ? { powerCut: 'all' } : { kill: hit });
    const stopsStep = this.#addFor(stopping, (unavailable) => ({ expect: { unavailable, for: '2s' } }));
    const servesStep = this.#addFor(serving, (available) => ({ expect: { available, within: '45s' } }));
    if (isProbing) this.#add({ end: `${slug}-probe` });
    if (fault !== 'upgrade') this.#add({ start: 'down' });
    const wholeStep = this.#add({
      expect: { cluster: 'whole', ...(fault === 'upgrade' && { rabbitmq: upgraded?.version }) },
    });

    const keptStep = this.#addFor(those('queue', 'kept'), (queues) => ({ expect: { exists: { queues } } }));
    const goneStep = this.#addFor(those('queue', 'gone'), (queues) => ({ expect: { absent: { queues } } }));
    this.#declareAgain([...those('queue', 'gone'), ...those('queue', 'at-risk')], fault);
    const expectations = [...predictions].map(([sampled, prediction]): [SampledQueue, QueueExpectation] => [
      sampled,
      {
        prediction,
        batches: batches.get(sampled) as QueueExpectation['batches'],
        serviceStep: stopping.includes(sampled) ? stopsStep : serving.includes(sampled) ? servesStep : undefined,
        presenceStep: { kept: keptStep, gone: goneStep, 'at-risk': undefined }[prediction.queue],
      },
    ]);
    this.phases.push({ fault, expectations: new Map(expectations), wholeStep, readStep: this.#read(`${slug}-reader`) });
  }

  /** Puts back what the fault took, as the applications would when they reconnect. */
  #declareAgain(queues: readonly SampledQueue[], fault: PredictedFault): void {
    const all = Object.entries(this.topology.exchanges);
    const isMnesia = this.audited.broker.metadataStore === 'mnesia';
    const transient = all.flatMap(([label, { durable }]) => (durable === false ? [label] : []));
    if (fault === 'restart' && transient.length > 0)
      this.#add({ expect: { [isMnesia ? 'absent' : 'exists']: { exchanges: transient } } });
    const lost = isMnesia ? transient : [];
    const again = all.filter(([label, { boundTo = [] }]) =>
      [label, ...boundTo.map(({ exchange }) => exchange)].some((each) => lost.includes(each)),
    );
    if (again.length > 0) this.#add({ declare: { exchange: again.map(([label]) => label) } });
    this.#addFor(queues, (queue) => ({ declare: { queue } }));
    for (const bind of this.topology.travelled) {
      if (lost.includes(bind.exchange) || queues.some(({ label }) => label === bind.queue)) this.#add({ bind });
    }
  }

  #prepareUpgrade(): void {
    const ctl = (...words: string[]): number => this.#add({ ctl: { node: 'n1', run: ['rabbitmqctl', ...words] } });
    ctl('enable_feature_flag', 'all');
    // A 4.x node does not boot while any policy mirrors.
    const mirroring = this.policies.filter(({ definition }) => 'ha-mode' in definition);
    for (const policy of isFrom(this.audited.upgraded?.version ?? '0', '4.0') ? mirroring : []) {
      const definition = without(policy.definition, isMirroring);
      if (Object.keys(definition).length > 0) this.#add({ policy: { ...policy, definition } });
      else
        ctl(policy.operator ? 'clear_operator_policy' : 'clear_policy', `--vhost=${policy.vhost}`, '--', policy.name);
    }
  }
}
