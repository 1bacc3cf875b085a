import type { EventOf } from '../../history/events.js';
import type { WireEventOf } from '../../history/wire.js';
import type { StepOf } from '../../scenario/steps.js';
import type { Consumer } from '../delivery-log.js';
import type { RunRecord } from '../record.js';
import type { Connections } from './connections.js';
import type { Deliveries } from './deliveries.js';
import type { Episode, Work } from './episodes.js';
import type { ServiceRecovery } from './recovery.js';
import type { RequestLog } from './requests.js';
import type { ServiceLog, Try } from './service-log.js';
import type { TemporaryQueues } from './temporary.js';
import type { Usage } from './usage.js';

export type Wire<Kind extends EventOf<'wire'>['kind']> = WireEventOf<Kind> & { readonly t: number };

/** The part of a service's record to which its publishes and deliveries are added. */
export interface Traffic {
  readonly client: number;
  readonly step: StepOf<'service'>;
  readonly record: RunRecord;
  readonly connections: Connections;
  readonly requests: RequestLog;
  readonly recovery: ServiceRecovery;
  readonly deliveries: Deliveries;
  readonly temporary: TemporaryQueues;
  readonly usage: Usage;
  readonly episodes: readonly Episode[];
  readonly logs: Map<string, ServiceLog>;
  readonly sending: Map<string, { count: number; firstAt: number; latest: Try }>;
  readonly consumers: Map<string, Consumer>;
  readonly subscriptions: Map<string, Wire<'subscribed'>[]>;
  readonly habits: { readonly autoAck: Set<string>; wasBlockedConsuming: boolean };
  readonly rejected: Map<string, { readonly queue: string; readonly id: string; readonly t: number }>;
  readonly unfollowed: Set<string>;
  readonly boundDuringCut: Set<string>;
  readonly ignoredQueues: Set<string>;
  readonly isRunning: boolean;
  readonly isStopping: boolean;
  readonly isInAlarm: boolean;
  consumed: number;
  lastAutoAckAt: number;
  isUnowed(vhost: string, queue: string): boolean;
  cannotRead(why: string): void;
  worked(t: number): void;
  progress(work: Work, queue: string, startedAt: number, t: number): void;
}
