import type { Event } from '../history/events.js';
import type { PublishLog } from './publish-log.js';

export interface ServedMessage {
  readonly id: string;
  readonly t: number;
  readonly sentAt: number;
  readonly via: string;
}

/** One publisher's dealings with one node since `Availability.since`. Only messages first sent since then count. */
export class Contact {
  sent = 0;
  /** Sent on a connection that is still open, and not answered. */
  unanswered = 0;
  refusals = 0;
  refusedConnections = 0;
  firstRefusedAt: number | undefined;
  firstAttemptAt = Number.POSITIVE_INFINITY;
  lastAttemptAt = Number.NEGATIVE_INFINITY;
  firstConfirm: ServedMessage | undefined;
  lastConfirmAt = Number.NEGATIVE_INFINITY;
  /** The first attempt since its last confirm. */
  waitingSince: number | undefined;

  attempt(t: number): void {
    this.waitingSince ??= t;
    this.firstAttemptAt = Math.min(this.firstAttemptAt, t);
    this.lastAttemptAt = t;
  }
}

interface Connection {
  node: string | undefined;
  isBlocked: boolean;
  /** Tries on it that have no answer, however old. */
  unanswered: number;
  /** When it was opened, or last had an answer. */
  heardAt: number;
}

/** What clients have got from the cluster since the time that checks count from. */
export class Availability {
  since = 0;
  #contacts = new Map<PublishLog, Map<string, Contact>>();
  /** The first delivery for each queue, node it was sent through, and node it was delivered at. */
  #deliveries = new Map<string, (ServedMessage & { at: string })[]>();
  readonly #connections = new Map<PublishLog, Connection>();

  reset(t: number): void {
    this.since = t;
    this.#contacts = new Map();
    this.#deliveries = new Map();
  }

  contacts(publishLog: PublishLog): ReadonlyMap<string, Contact> {
    return this.#contacts.get(publishLog) ?? new Map();
  }

  isConfirmed(publishLog: PublishLog): boolean {
    return [...this.contacts(publishLog).values()].some(({ firstConfirm }) => firstConfirm);
  }

  deliveries(queue: string): (ServedMessage & { at: string })[] {
    return this.#deliveries.get(queue) ?? [];
  }

  connection(publishLog: PublishLog): Connection {
    let connection = this.#connections.get(publishLog);
    if (!connection) {
      connection = { node: undefined, isBlocked: false, unanswered: 0, heardAt: 0 };
      this.#connections.set(publishLog, connection);
    }
    return connection;
  }

  #contact(publishLog: PublishLog, node: string): Contact {
    let contacts = this.#contacts.get(publishLog);
    if (!contacts) {
      contacts = new Map();
      this.#contacts.set(publishLog, contacts);
    }
    let contact = contacts.get(node);
    if (!contact) {
      contact = new Contact();
      contacts.set(node, contact);
    }
    return contact;
  }

  #isFresh(publishLog: PublishLog, seq: number): boolean {
    return publishLog.answerableSince(seq) > this.since;
  }

  take(event: Event, publishLog: PublishLog): void {
    switch (event.type) {
      case 'connected':
      case 'disconnected': {
        const node = event.type === 'connected' ? event.node : undefined;
        this.#connections.set(publishLog, { node, isBlocked: false, unanswered: 0, heardAt: event.t });
        this.#contact(publishLog, event.node).unanswered = 0;
        break;
      }
      case 'blocked':
      case 'unblocked':
        this.connection(publishLog).isBlocked = event.type === 'blocked';
        break;
      case 'connectFailed': {
        const contact = this.#contact(publishLog, event.node);
        contact.refusedConnections++;
        contact.firstRefusedAt ??= event.t;
        contact.attempt(event.t);
        break;
      }
      case 'sent': {
        this.connection(publishLog).unanswered++;
        if (!this.#isFresh(publishLog, event.seq)) break;
        const contact = this.#contact(publishLog, event.node);
        contact.sent++;
        contact.unanswered++;
        contact.attempt(event.t);
        break;
      }
      case 'confirmed':
      case 'refused': {
        if (event.type === 'refused' && event.why === 'unsent') break;
        const connection = this.connection(publishLog);
        connection.unanswered = Math.max(0, connection.unanswered - 1);
        connection.heardAt = event.t;
        if (!this.#isFresh(publishLog, event.seq)) break;
        // An answer comes on the open connection, which for a retry need not be the first try's.
        const via = connection.node ?? publishLog.nodeOf(event.seq);
        const contact = this.#contact(publishLog, via);
        contact.unanswered = Math.max(0, contact.unanswered - 1);
        if (event.type === 'refused') contact.refusals++;
        else {
          const { seq, t } = event;
          contact.lastConfirmAt = t;
          contact.waitingSince = undefined;
          contact.firstConfirm ??= {
            id: publishLog.idOf(seq),
            t,
            sentAt: publishLog.answerableSince(seq),
            via,
          };
        }
        break;
      }
      default:
    }
  }

  delivered(queue: string, at: string, publishLog: PublishLog, seq: number, t: number): void {
    if (publishLog.sentAt(seq) <= this.since) return;
    let firsts = this.#deliveries.get(queue);
    if (!firsts) {
      firsts = [];
      this.#deliveries.set(queue, firsts);
    }
    const via = publishLog.nodeOf(seq);
    for (const first of firsts) if (first.via === via && first.at === at) return;
    firsts.push({ id: publishLog.idOf(seq), t, sentAt: publishLog.sentAt(seq), via, at });
  }
}
