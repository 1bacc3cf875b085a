// Why a message did not get from the first site to the second.
import { timeSpan } from '../../base/formatting.js';
import { type FederationLink, nodesOf, type ShovelLink } from '../../scenario/sites.js';
import type { QueueCopy } from '../copy.js';
import type { RunRecord } from '../record.js';
import type { FaultRecord } from '../result.js';
import { takesData } from './hazards.js';
import { type LostCopy, type Reason, reason } from './reason.js';

/** The fault after which no node of the first site had its data. */
function lossOfSite(record: RunRecord): FaultRecord | undefined {
  const site = nodesOf(record.scenario.cluster, 'first');
  const left = new Set(site);
  return record.timeline.faults.find((fault) => {
    const own = fault.nodes.filter((node) => site.includes(node));
    if (takesData(record, fault)) for (const node of own) left.delete(node);
    if (left.size === 0) return true;
    // A node that returns empty gets the data from those that are left.
    if (['recreate', 'deletePod'].includes(fault.fault)) for (const node of own) left.add(node);
    return false;
  });
}

export class Crossings {
  readonly lossOfSite: FaultRecord | undefined;
  readonly #lastCrossed = new Map<QueueCopy, number>();

  constructor(private readonly record: RunRecord) {
    this.lossOfSite = lossOfSite(record);
  }

  /** The link that was to carry the copy, unless a consumer had it. A federated copy is owed to the far queue at once. */
  linkOf({ inQueue, seq }: LostCopy): ShovelLink | FederationLink | undefined {
    const { shovels, federation } = this.record.scenario;
    if (!(shovels || federation) || inQueue.deliveries.get(seq) > 0) return undefined;
    return (
      Object.values(federation ?? {}).find(({ to }) => to === inQueue.queue) ??
      Object.values(shovels ?? {}).find(({ from }) => from === inQueue.queue)
    );
  }

  /** A link keeps the order, so a message was not just waiting if a later one of its publisher has crossed. */
  #isOvertaken({ inQueue, publishLog, seq }: LostCopy): boolean {
    const crossed = this.record.routes.isFederated(inQueue.queue) ? inQueue.deliveries : inQueue.shovelledOut;
    let last = this.#lastCrossed.get(inQueue) ?? publishLog.sentLength - 1;
    while (last >= 0 && crossed.get(last) === 0) last--;
    this.#lastCrossed.set(inQueue, last);
    return seq < last;
  }

  /** Undefined if nothing about the link explains the loss. */
  reasonOn(link: ShovelLink | FederationLink, copy: LostCopy): Reason | undefined {
    const { lossOfSite: end } = this;
    const { timeline } = this.record;
    const sentAt = copy.publishLog.sentAt(copy.seq);
    const isSafe = link.ackMode === 'on-confirm';
    const fault = timeline.causes.find((cause) => cause.kind === 'harm' && timeline.endOf(cause) >= sentAt);
    if (end && !this.#isOvertaken(copy)) {
      const how = isSafe ? '' : `, or were dropped on the way under the ack mode ${link.ackMode}`;
      const why = `had not crossed to the second site when the first was destroyed${how}`;
      return reason('not-crossed', why, fault?.step ?? null, end.step);
    }
    if (isSafe || !fault) return undefined;
    const kind = 'queueType' in link ? 'federation link' : 'shovel';
    const why = `taken by a ${kind} with the ack mode ${link.ackMode}, which does not wait for the second site's confirm`;
    return reason('auto-ack', why, fault.step);
  }

  /** Says how far back in time the second site was, given when the first message that it lacks was sent. */
  recoveryPoint(from: number): string {
    const lostAt = this.lossOfSite?.effect ?? this.lossOfSite?.begin ?? from;
    return `The first was sent ${timeSpan(Math.max(0, lostAt - from))} before the site was lost, which is the recovery point.`;
  }
}
