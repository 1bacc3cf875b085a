import { Shapes } from '../../../../src/clients/shapes.js';
import { History } from '../history.js';

/** A service that publishes to `orders` with confirms, on one connection at a time. */
export class Service {
  #connection = 0;
  #n = 0;
  #shapes = new Shapes((n, parts) => this.history.add({ type: 'shape', client: 90, n, parts }));

  constructor(history, args = {}) {
    this.history = history;
    history.step({ service: { run: ['node', 'server.js'], via: 'n2', to: 'orders', ...args }, as: 'shop' }, (step) => {
      history.add({ type: 'program', client: 90, step });
      this.connect();
    });
  }

  wire(kind, fields = {}) {
    this.history.add({ type: 'wire', client: 90, connection: this.#connection, kind, ...fields });
    return this;
  }

  connect() {
    this.#connection++;
    return this.wire('opened', { node: 'n2', vhost: '/', heartbeat: 10 });
  }

  publish(id, answer = 'confirmed', fields = {}) {
    const n = this.#n++;
    this.wire('published', {
      n,
      id,
      sum: 1,
      exchange: '',
      routingKey: 'orders',
      persistent: true,
      confirms: true,
      ...fields,
    });
    return this.wire('answered', { n, answer });
  }

  /** A body that is no text is sent as JSON. */
  shape(body, properties = {}, name = 'body') {
    return this.#shapes.of(properties, name, Buffer.from(typeof body === 'string' ? body : JSON.stringify(body)));
  }

  subscribe(queue = 'orders') {
    return this.wire('subscribed', { queue, autoAck: false });
  }

  take(id, reply = 'ack', fields = {}) {
    return this.wire('delivered', { queue: 'orders', id, redelivered: false, reply, heldMs: 0, ...fields });
  }

  request(n, status) {
    this.history.add({ type: 'requested', client: 90, n }).add({ type: 'responded', client: 90, n, status });
    return this;
  }

  finish(held, others = {}) {
    this.history.add({ type: 'stopped', client: 90 });
    this.history.add({ type: 'exited', client: 90, how: 'SIGTERM', isAsked: true, isDone: false, lastWords: '' });
    return this.history.finish({ orders: held, ...others });
  }
}

export const HTTP = { http: { url: 'http://127.0.0.1:1/' } };

/** For a story with too few messages to show a pace, in which the lab could not rule out a dropped one. */
export const NO_PACE = { expendable: ['orders'] };

export const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);

/** A service is called every 50 ms, with a fault from the request `faultAt` on that lasts for 30. `messagesOf` gives the fields of each publish. */
export function called({ history = new History(), args = {}, count = 150, faultAt = 60 }, messagesOf) {
  const service = new Service(history, { ...HTTP, ...args });
  const ids = [];
  for (const n of range(0, count)) {
    if (n === faultAt) history.kill('n1');
    if (n === faultAt + 30) history.fault('start', 'n1');
    service.request(n, 202);
    for (const [index, { id = `${n}-${index}`, ...fields }] of messagesOf(n, service).entries()) {
      ids.push(id);
      service.publish(id, 'confirmed', { requests: [n], ...fields });
    }
    history.wait(50);
  }
  return service.finish(ids);
}
