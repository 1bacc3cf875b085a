// How a team's service is started, called and fed, for each command that runs one.
import type { ServiceFindingId } from '../scenario/service-findings.js';

/** How the service is shipped, and how its traffic comes in. */
export interface ShippingOptions {
  /** The files of a Compose project. The command then names the services to judge, and may be empty. */
  readonly compose?: readonly string[] | undefined;
  /** By default a container has the policy of its own file or command, and a process has none. */
  readonly restart?: 'always' | 'on-failure' | 'never' | undefined;
  readonly tls?: boolean | undefined;
  /** It gets the URL of each node, with commas, in place of the balancer's. */
  readonly hosts?: boolean | undefined;
  /** By the queue's name, or `*` for each that is not named. */
  readonly feed?: Readonly<Record<string, 'off' | FeedOptions>> | undefined;
}

export interface FeedOptions {
  readonly exchange?: string | undefined;
  readonly key?: string | undefined;
  readonly headers?: Readonly<Record<string, string | number | boolean>> | undefined;
  /** A file with the message. */
  readonly sample?: string | undefined;
  /** Whether the messages are requests with `reply_to`. By default they are if the service answers them. */
  readonly reply?: boolean | undefined;
}

/** Each is the flag of `quorum-lab try` of the same name. A duration is a text such as `20s`. */
export interface ServiceSettings extends ShippingOptions {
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
  readonly vhost?: string | undefined;
  /** How long it may take to work again after a repair. */
  readonly patience?: string | undefined;
  /** The findings that fail the run. */
  readonly failOn?: readonly (ServiceFindingId | 'all')[] | undefined;
  /** The longest that its work may pause while the cluster can serve it. */
  readonly maxPause?: string | undefined;
  /** The parts of its messages and answers that may change after a fault, such as `body.region`. */
  readonly varies?: readonly string[] | undefined;
  /** The queues whose messages it may leave out during a fault, such as one for heartbeats. */
  readonly expendable?: readonly string[] | undefined;
  /** The queues whose consumers know a repeat by its content, whatever its `message_id`. */
  readonly idempotent?: readonly string[] | undefined;
}
