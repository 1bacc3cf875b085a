// The faults as a test writes them. They are spelled out so that a user's compiler needs no schema library, and
// input.ts does not compile if they differ from the table of faults.

type OneOrMore = string | readonly string[];
type PlainTarget =
  | OneOrMore
  | { readonly leader: string }
  | { readonly follower: string }
  | { readonly zone: OneOrMore }
  /** Only a scenario has services, or a second site. */
  | { readonly site: 'first' | 'second' }
  | { readonly nodeOf: string };
/** Node names, `all` or `down`; a role in a queue; a zone; or every node but those. */
type Target = PlainTarget | { readonly except: PlainTarget };
/** Such as `500ms`, `5s` or `1m30s`. */
type Duration = string;

export interface WrittenArgs {
  kill: Target;
  stop: Target;
  start: Target;
  restart: Target;
  pause: Target;
  resume: Target;
  disconnect: Target;
  dropConnections: Target;
  drain: Target;
  destroy: Target;
  recreate: { node: Target; volume?: 'keep' | 'new'; hostname?: string };
  upgrade: { node: Target; to: string };
  /** Only a scenario's cluster has room for new nodes. */
  addNode: OneOrMore;
  loseMachine: Target;
  powerCut: Target;
  outOfMemory: Target;
  killProcess: {
    node: Target;
    process: 'member' | 'wal' | 'segmentWriter' | 'streamCoordinator' | 'metadataStore';
    queue?: string | undefined;
  };
  corrupt: {
    node: Target;
    file: 'wal' | 'segment' | 'snapshot' | 'metadata' | 'streamSegment' | 'classicQueue' | 'messageStore';
    how?: 'flip' | 'truncate' | 'delete';
    queue?: string | undefined;
    bytes?: number | undefined;
  };
  wipeMember: { node: Target; queue?: string | undefined };
  evict: Target;
  deletePod: { node: Target; volume?: 'keep' | 'new' };
  rollout: Target;
  isolate: Target;
  partition: readonly Target[];
  cut: { from: Target; to: Target; oneWay?: boolean };
  flap: { node: Target; down: Duration; up: Duration; times: number };
  blip: Target;
  packetLoss: { node: Target; percent: number };
  cutClients: Target;
  delay: { from: Target; to: Target; by: Duration };
  alarm: { node: Target; resource?: 'memory' | 'disk' };
  fillDisk: Target;
  stallDisk: Target;
  starveCpu: { node: Target; percent?: number };
  relieve: Target;
}

export type FaultName = keyof WrittenArgs | 'heal';

/** Such as `{ isolate: { leader: 'orders' } }`. */
export type LabFault =
  'heal' | { [F in keyof WrittenArgs]: { readonly [Key in F]: WrittenArgs[F] } }[keyof WrittenArgs];
