// Which of a day's faults still last, by its record.
import { FAULTS, type Fault, targetsOf } from '../faults/table.js';
import type { DayEvent, DayEventOf } from './day.js';

export interface Lasting {
  readonly step: number | null;
  readonly fault: Fault;
  /** Those on which it has not ended. */
  readonly nodes: readonly string[];
}

/** Whether the effect ends the fault on the nodes that the two share. */
export function ends(effect: DayEventOf<'effect'>, { fault, step }: Lasting): boolean {
  const [{ undoneBy, leaves, diesWithBroker }, later] = [FAULTS[fault], FAULTS[effect.fault]];
  if (undoneBy === effect.fault) return (effect.of ?? step) === step;
  if (later.leaves === undefined) return false;
  return leaves !== undefined || (diesWithBroker === true && later.harms && later.leaves !== 'paused');
}

export function lastingAfter(events: readonly DayEvent[], before: readonly Lasting[] = []): readonly Lasting[] {
  return events.reduce((lasting, event) => {
    if (event.type === 'down') return [];
    if (event.type !== 'effect') return lasting;
    const { step, fault, nodes } = event;
    const left = lasting
      .map((each) =>
        ends(event, each) ? { ...each, nodes: each.nodes.filter((node) => !nodes.includes(node)) } : each,
      )
      .filter((each) => each.nodes.length > 0);
    const lasts = FAULTS[fault].undoneBy !== undefined || FAULTS[fault].leaves === 'destroyed';
    return lasts ? [...left, { step, fault, nodes }] : left;
  }, before);
}

/** The queues whose leader or follower the fault is aimed at. */
export function queuesNamedBy(fault: Fault, args: unknown): string[] {
  return targetsOf(fault, args).flatMap(({ target }) => {
    if ('leader' in target) return target.leader;
    return 'follower' in target ? target.follower : [];
  });
}
