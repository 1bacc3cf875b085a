import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../base/errors.js';
import type { Random } from '../base/random.js';
import { connect } from '../clients/connect.js';
import type { ClientSession, SessionOptions } from '../clients/driver.js';
import type { Identities } from '../clients/identity.js';
import { LONGEST_RETRY_MS, type Recorder } from '../history/events.js';
import { milliseconds } from '../scenario/duration.js';
import type { Endpoint } from '../scenario/endpoint.js';
import type { Labels } from '../scenario/labels.js';
import type { ClientProtocol } from '../scenario/protocols.js';
import type { Bodies } from './bodies.js';
import type { Tracers } from './tracers.js';

const FIRST_RETRY_MS = 50;

/** What all of a run's clients share. */
export interface ClientContext {
  readonly history: Recorder;
  readonly labels: Labels;
  readonly bodies: Bodies;
  readonly identities: Identities;
  readonly tracers: Tracers;
  readonly jitter: Random;
  /** Those that the scenario's steps speak. */
  readonly protocols: readonly ClientProtocol[];
  /** A service may remember an id from an earlier run, so the publishers' ids must be new. */
  readonly feedsService: boolean;
  nextClient(): number;
}

/** One node for a pinned client. Several for one that fails over, in the order it tries them. */
export interface ClientRoute {
  readonly via: string;
  readonly endpoints: readonly Endpoint[];
}

export interface ReconnectingOptions {
  readonly client: number;
  readonly route: ClientRoute;
  readonly vhost: string;
  readonly confirms: boolean;
  readonly heartbeat: string | undefined;
  readonly session: Pick<SessionOptions, 'target' | 'source' | 'ownsSource' | 'mqttVersion' | 'isNamed'>;
  /** Throwing gives the session up. */
  opened(session: ClientSession): void | Promise<void>;
  lost?(): void;
}

/** Keeps a client connected, as an application would, and records every attempt. It tries until it is closed. */
export class ReconnectingClient {
  session: ClientSession | undefined;
  /** The first attempt has succeeded or failed. */
  hasTried = false;
  readonly #retrying = new AbortController();
  readonly #loop: Promise<void>;

  constructor(
    private readonly context: ClientContext,
    private readonly options: ReconnectingOptions,
  ) {
    this.#loop = this.#keepConnected();
  }

  async #keepConnected(): Promise<void> {
    const { signal } = this.#retrying;
    const { endpoints } = this.options.route;
    for (let attempt = 0, failures = 0; !signal.aborted; attempt++) {
      failures = (await this.#serve(endpoints[attempt % endpoints.length] as Endpoint)) ? 0 : failures + 1;
      this.hasTried = true;
      const longest = Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** failures);
      await delay(this.context.jitter(longest / 2, longest), undefined, { signal }).catch(() => undefined);
    }
  }

  /** Runs one session to its end, and returns whether it was ever ready for use. */
  async #serve(endpoint: Endpoint): Promise<boolean> {
    const { history } = this.context;
    const { client, vhost, confirms, heartbeat } = this.options;
    const heartbeatSeconds = heartbeat === undefined ? undefined : milliseconds(heartbeat) / 1000;
    const { signal } = this.#retrying;
    let session: ClientSession;
    try {
      session = await connect(endpoint, {
        ...this.options.session,
        peers: this.options.route.endpoints,
        name: `client ${client}`,
        vhost,
        confirms,
        heartbeatSeconds,
        signal,
      });
    } catch (error) {
      if (!signal.aborted)
        history.record({ type: 'connectFailed', client, node: endpoint.name, reason: messageOf(error) });
      return false;
    }
    this.session = session;
    const { node } = session;
    history.record({ type: 'connected', client, node });
    session.onBlocked = (reason) =>
      history.record(
        reason === undefined ? { type: 'unblocked', client, node } : { type: 'blocked', client, node, reason },
      );
    let wasUsed = false;
    try {
      signal.throwIfAborted();
      await this.options.opened(session);
      this.hasTried = true;
      wasUsed = true;
    } catch (error) {
      session.destroy(messageOf(error));
    }
    const reason = await session.ended;
    this.session = undefined;
    const { closed, isOwnError } = session;
    history.record({
      type: 'disconnected',
      client,
      node,
      reason,
      ...(closed && { closed }),
      ...(isOwnError && { isOwnError }),
    });
    this.options.lost?.();
    return wasUsed;
  }

  /** Keeps the present session, and opens no other. */
  stopRetrying(): void {
    this.#retrying.abort();
  }

  async close(isPolite: boolean): Promise<void> {
    this.stopRetrying();
    if (isPolite) await this.session?.close();
    else this.session?.destroy('the run was cut short');
    await this.#loop;
  }
}
