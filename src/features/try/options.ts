// What `try` and `tryService` are told. A new option is a key here, its schema in inputs.ts, and a flag of the same name.
import type { ServiceFindingId } from '../../scenario/service-findings.js';
import type { TryFault } from './faults.js';

/** Each is the flag of `quorum-lab try` of the same name. A duration is a text such as `20s`. */
export interface ServiceOptions {
  /** What the run is called in reports and trends. By default it is named after the folder and the command. */
  readonly name?: string | undefined;
  /** More variables for the service. One that is null gets the cluster's URL, as `AMQP_URL` does. */
  readonly env?: Readonly<Record<string, string | null>> | undefined;
  /** The folder in which the service starts. */
  readonly cwd?: string | undefined;
  /** An endpoint of the service, on loopback, for the lab to call. */
  readonly http?: string | undefined;
  /** A file with the body of those requests. */
  readonly request?: string | undefined;
  /** A file with the message to feed it. */
  readonly sample?: string | undefined;
  /** A shell command that prints the id of each request or message that the service's store holds. */
  readonly verify?: string | undefined;
  /** How long the service takes to begin all its work, if it begins some of it late. */
  readonly warmUp?: string | undefined;
  /** Files and folders that `audit` reads. */
  readonly like?: readonly string[] | undefined;
  readonly pick?: string | undefined;
  readonly vhost?: string | undefined;
  readonly faults?: readonly TryFault[] | undefined;
  /** A rolling upgrade to this version follows the faults, of which there are then none by default. */
  readonly upgradeTo?: string | undefined;
  /** How long it may take to work again after a repair. */
  readonly patience?: string | undefined;
  /** The findings that fail the run. */
  readonly failOn?: readonly (ServiceFindingId | 'all')[] | undefined;
  /** The longest that its work may pause while the cluster can serve it. */
  readonly maxPause?: string | undefined;
  readonly nodes?: number | undefined;
}
