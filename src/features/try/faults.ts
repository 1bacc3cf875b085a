// The faults of `try`, each with its repair.

/** The first two aim at the nodes on which a run begins, so they always come first. */
export const TRY_FAULTS = [
  'partialPartition',
  'noLeader',
  'kill',
  'stop',
  'loseMachine',
  'alarm',
  'majority',
  'dropConnections',
] as const;
export type TryFault = (typeof TRY_FAULTS)[number];

/** The name of the service's step. */
export const SERVICE = 'service';

export function inOrder(faults: readonly TryFault[]): TryFault[] {
  return [...new Set([...TRY_FAULTS.slice(0, 2).filter((fault) => faults.includes(fault)), ...faults])];
}

export interface Aim {
  /** One that the service uses. It begins with its leader on n1. */
  readonly queue: string;
  /** The target that means the service's node. */
  readonly node: object;
  /** The node on which the service begins, if there is a partial partition. */
  readonly lastNode: string;
  /** How long that partition lasts. */
  readonly cutSeconds: number;
}

function outage(fault: object, length: string): object[] {
  return [fault, { sleep: length }, { start: 'down' }];
}

export function stepsOfFault(fault: TryFault, { queue, node, lastNode, cutSeconds }: Aim): object[] {
  switch (fault) {
    case 'partialPartition':
      return [{ cut: { from: 'n1', to: lastNode }, as: fault }, { sleep: `${cutSeconds}s` }, { heal: null }];
    case 'noLeader':
      // Both its node and the leader go, so it must subscribe again while nothing can answer. Clients give that 20 s.
      return outage({ kill: { except: 'n2' }, as: fault }, '30s');
    case 'kill':
      return outage({ kill: { leader: queue } }, '8s');
    case 'stop':
      return outage({ stop: node }, '8s');
    case 'loseMachine':
      // Long enough for two heartbeat timeouts.
      return outage({ loseMachine: node }, '25s');
    case 'alarm':
      return [{ alarm: { node }, as: fault }, { sleep: '5s' }, { relieve: fault }];
    case 'majority':
      return outage({ kill: { except: node }, as: fault }, '5s');
    case 'dropConnections':
      return [{ dropConnections: 'all' }];
  }
}
