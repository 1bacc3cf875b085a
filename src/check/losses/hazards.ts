// The events of a run that are known to take messages from a queue, each with the time whose messages it takes.

import { listed } from '../../base/formatting.js';
import { FAULTS, type Fault } from '../../scenario/faults.js';
import type { Queue } from '../../scenario/labels.js';
import { holdersOf } from '../damage.js';
import type { RunRecord } from '../record.js';
import type { FaultRecord } from '../result.js';
import { happened, nameOf } from '../timeline.js';
import type { Reason } from './reason.js';
import { removalsFrom } from './removals.js';

/** Linux writes a dirty page back after about 35 s. An older message was on disk, and a power cut does not explain it. */
const WRITE_BACK_MS = 60_000;
/** A message that was sent this long before a fault may have been on its way still. */
const IN_FLIGHT_MS = 1000;

interface Span {
  readonly from: number;
  readonly to: number;
}

/** It takes the messages that came to the queue in that span. */
export interface LossHazard extends Reason, Span {
  readonly takesOnly?: 'transient';
  /** It also takes what consumers hold, which its quota leaves out. */
  readonly takesUnacked?: true;
}

interface Trigger {
  readonly t: number;
  readonly step: number | null;
  /** Completes "when ...". */
  readonly what: string;
}

function triggerOf(fault: FaultRecord): Trigger {
  return { t: fault.effect ?? fault.begin, step: fault.step, what: happened(fault) };
}

function upTo({ t, step }: Trigger, cause: Reason['cause'], why: string, from = 0): LossHazard {
  return { from, to: t, cause, why, steps: step === null ? [] : [step] };
}

/** Whether the fault's nodes have lost what was on their disks. */
export function takesData({ steps }: RunRecord, { fault, step }: FaultRecord): boolean {
  const written = steps[(step ?? 0) - 1];
  if (written?.verb === 'deletePod') return written.args.volume === 'new';
  if (written?.verb !== 'recreate') return fault === 'destroy';
  return written.args.volume === 'new' || written.args.hostname !== undefined;
}

export class Hazards {
  readonly #queue: Queue;
  readonly #holders: readonly string[];
  readonly #isMirrored: boolean;

  constructor(
    private readonly record: RunRecord,
    label: string,
  ) {
    this.#queue = record.labels.queue(label);
    this.#isMirrored = record.lossEvidence.mirrored.has(label);
    this.#holders = holdersOf(record, label);
  }

  /** The earliest first. */
  get all(): LossHazard[] {
    const classic = this.#isMirrored
      ? this.#splits()
      : [...this.#restarts(), ...this.#killedProcesses(), ...this.#fullDisks()];
    const onDisks = this.#isMirrored ? [] : [...this.#lostVolumes(), ...this.#powerCuts()];
    return [...this.#orders(), ...(this.#queue.type === 'classic' ? classic : []), ...onDisks].sort(
      (a, b) => a.to - b.to,
    );
  }

  /** The times at which too many of its nodes were down for it to take a message. */
  get outages(): (Span & Trigger)[] {
    if (this.#isMirrored) return [];
    const isDeath = ({ fault }: FaultRecord): boolean => ['down', 'destroyed'].includes(FAULTS[fault].leaves ?? '');
    return this.#together(isDeath).flatMap(({ fault, hit }) => {
      if (hit.length < this.#holders.length / 2) return [];
      const back = this.record.timeline.faults.find(
        (later) =>
          later.begin > fault.begin &&
          FAULTS[later.fault].leaves === 'running' &&
          later.nodes.some((n) => hit.includes(n)),
      );
      return [{ ...triggerOf(fault), from: fault.begin - IN_FLIGHT_MS, to: back?.ready ?? Number.POSITIVE_INFINITY }];
    });
  }

  /** Each such fault on one of the queue's nodes, with all of them that it or an earlier one then kept down. */
  #together(isMeant: (fault: FaultRecord) => boolean): { fault: FaultRecord; hit: string[] }[] {
    const down = new Set<string>();
    return this.record.timeline.faults.flatMap((fault) => {
      const own = fault.nodes.filter((node) => this.#holders.includes(node));
      const isHit = own.length > 0 && isMeant(fault);
      if (isHit) for (const node of own) down.add(node);
      const hit = [...down];
      if (FAULTS[fault.fault].leaves === 'running') for (const node of own) down.delete(node);
      return isHit ? [{ fault, hit }] : [];
    });
  }

  #faults(...kinds: Fault[]): FaultRecord[] {
    return this.#together(({ fault }) => kinds.includes(fault)).map(({ fault }) => fault);
  }

  /** The `ctl` steps that ran this command of rabbitmqctl, and succeeded. */
  #commands(command: string): { nodes: readonly string[]; trigger: Trigger }[] {
    return this.record.steps.flatMap((step) => {
      const ran = this.record.lossEvidence.steps.get(step.number);
      if (step.verb !== 'ctl' || !step.args.run.includes(command) || !ran?.calls.length) return [];
      return [
        { nodes: ran.calls.map(({ node }) => node), trigger: { t: ran.end, step: step.number, what: nameOf(step) } },
      ];
    });
  }

  /** What the scenario itself told the broker to do to the queue. */
  #orders(): LossHazard[] {
    const { timeline } = this.record;
    const { label } = this.#queue;
    return removalsFrom(this.record, label).map(({ how, step, what, begin, end, ready }) => {
      if (how === 'purge') return upTo({ t: end, step, what }, 'purged', `purged by ${what}`);
      const hazard = upTo({ t: end, step, what }, 'queue-gone', `went with the queue when ${what} deleted it`);
      // A queue that cannot be reached is said to have no ready messages.
      const isHarmed = timeline.causes.some(
        (cause) => cause.kind === 'harm' && cause.begin <= end && timeline.endOf(cause) >= begin,
      );
      if (ready === undefined || isHarmed) return hazard;
      return { ...hazard, quota: { key: `ready in ${label} at step ${step}`, most: ready }, takesUnacked: true };
    });
  }

  #restarts(): LossHazard[] {
    const [home = ''] = this.#holders;
    const exits: Trigger[] = [
      ...this.#together(({ fault }) => FAULTS[fault].harms && (FAULTS[fault].leaves ?? 'paused') !== 'paused').map(
        ({ fault }) => triggerOf(fault),
      ),
      ...this.record.lossEvidence.crashes.flatMap(({ node, t }) =>
        node === home ? [{ t, step: null, what: `${home} exited` }] : [],
      ),
      ...this.#commands('stop_app').flatMap(({ nodes, trigger }) =>
        nodes.includes(home) ? [{ ...trigger, what: `${trigger.what} stopped ${home}` }] : [],
      ),
    ];
    return exits.map((trigger) =>
      this.#queue.durable
        ? {
            ...upTo(
              trigger,
              'not-persistent',
              `not persistent, and so forgotten by this classic queue when ${trigger.what}`,
            ),
            takesOnly: 'transient',
          }
        : upTo(trigger, 'queue-gone', `went with the queue, which is not durable, when ${trigger.what}`),
    );
  }

  /** A classic queue that is started again reads back only what it would after a boot. */
  #killedProcesses(): LossHazard[] {
    return this.#faults('killProcess').flatMap((fault) => {
      const written = this.record.steps[(fault.step ?? 0) - 1];
      if (written?.verb !== 'killProcess' || written.args.queue !== this.#queue.key) return [];
      const why = `not persistent in a durable queue, and so forgotten when step ${fault.step} killed the queue's process`;
      return {
        ...upTo(triggerOf(fault), 'not-persistent', why),
        ...(this.#queue.durable && { takesOnly: 'transient' }),
      };
    });
  }

  #lostVolumes(): LossHazard[] {
    const { steps, lossEvidence } = this.record;
    return this.#together((fault) => takesData(this.record, fault)).flatMap(({ fault, hit }) => {
      if (hit.length <= this.#holders.length / 2) return [];
      // A copy of the volumes brings back all that was there when it was made.
      const backup = steps.findLast(
        (step) =>
          step.verb === 'backup' &&
          'volume' in step.args &&
          steps.slice(fault.step ?? 0).some((later) => later.verb === 'restore' && later.args === step.as),
      );
      const from = (backup && lossEvidence.steps.get(backup.number)?.begin) ?? 0;
      const trigger = triggerOf(fault);
      const written = steps[(fault.step ?? 0) - 1];
      const isRenamed = written?.verb === 'recreate' && written.args.volume === 'keep';
      const how = isRenamed ? 'under another host name, which hides the old data' : 'and the data went too';
      if (hit.length === this.#holders.length)
        return [
          upTo(trigger, 'queue-gone', `went with the queue when ${trigger.what}${isRenamed ? '' : ','} ${how}`, from),
        ];
      const why = `not on the surviving members when the data of ${listed(hit)}, a majority, was lost for good`;
      return [upTo(trigger, 'majority-lost', why, from)];
    });
  }

  /** A quorum queue confirms only what a majority has fsynced, so a power cut is no excuse for it. */
  #powerCuts(): LossHazard[] {
    const { type } = this.#queue;
    if (type === 'quorum') return [];
    return this.#together(({ fault }) => fault === 'powerCut').flatMap(({ fault, hit }) => {
      const trigger = triggerOf(fault);
      const why = `not yet on disk when ${trigger.what}: a ${type === 'stream' ? type : 'classic queue'} confirms before it fsyncs`;
      return hit.length > this.#holders.length / 2
        ? [upTo(trigger, 'not-synced', why, fault.begin - WRITE_BACK_MS)]
        : [];
    });
  }

  #endOf(fault: FaultRecord): number {
    const { timeline } = this.record;
    const cause = timeline.causes.find(({ begin }) => begin === fault.begin);
    return cause ? timeline.endOf(cause) : Number.POSITIVE_INFINITY;
  }

  /** A classic queue writes late, so a full disk can take messages that were confirmed before it filled. */
  #fullDisks(): LossHazard[] {
    const [home = ''] = this.#holders;
    if (!this.record.lossEvidence.outOfSpace.has(home)) return [];
    return this.#faults('fillDisk').map((fault) => {
      const why = `confirmed and never written, since the disk of ${home} was full: its log says "enospc"`;
      return upTo({ ...triggerOf(fault), t: this.#endOf(fault) }, 'disk-full', why, fault.begin - WRITE_BACK_MS);
    });
  }

  /** The two sides stay apart after the network is healed, until the nodes of one have been restarted. */
  #splits(): LossHazard[] {
    const { faults } = this.record.timeline;
    return faults
      .filter(({ fault }) => FAULTS[fault].blocks === 'peers')
      .map((fault) => {
        const healed = this.#endOf(fault);
        const restart = faults.find(({ begin, fault: later }) => begin > healed && FAULTS[later].leaves !== undefined);
        const trigger = { ...triggerOf(fault), t: restart?.effect ?? healed };
        const why = `confirmed by one side of this mirrored queue after ${trigger.what}, and only the other side's copy was kept`;
        return upTo(trigger, 'split-brain', why, fault.begin - IN_FLIGHT_MS);
      });
  }
}
