// The faults of `try`, each with its repair.

export const TRY_FAULTS = ['kill', 'stop', 'loseMachine', 'alarm', 'majority', 'dropConnections'] as const;
export type TryFault = (typeof TRY_FAULTS)[number];

/** The name of the service's step. */
export const SERVICE = 'service';
const ITS_NODE = { nodeOf: SERVICE };

function outage(fault: object, length: string): object[] {
  return [fault, { sleep: length }, { start: 'down' }];
}

/** `queue` is one that the service uses. */
export function stepsOfFault(fault: TryFault, queue: string): object[] {
  switch (fault) {
    case 'kill':
      return outage({ kill: { leader: queue } }, '8s');
    case 'stop':
      return outage({ stop: ITS_NODE }, '8s');
    case 'loseMachine':
      // Long enough for two heartbeat timeouts.
      return outage({ loseMachine: ITS_NODE }, '25s');
    case 'alarm':
      return [{ alarm: { node: ITS_NODE }, as: 'alarmed' }, { sleep: '5s' }, { relieve: 'alarmed' }];
    case 'majority':
      return outage({ kill: { except: ITS_NODE } }, '5s');
    case 'dropConnections':
      return [{ dropConnections: 'all' }];
  }
}
