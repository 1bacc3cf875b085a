import { type Fault, targetsOf } from '../scenario/faults.js';

/** The queues whose leader or follower the fault is aimed at. */
export function queuesNamedBy(fault: Fault, args: unknown): string[] {
  return targetsOf(fault, args).flatMap(({ target }) => {
    if ('leader' in target) return target.leader;
    return 'follower' in target ? target.follower : [];
  });
}
