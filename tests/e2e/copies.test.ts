import { expect, test } from 'vitest';
import { run, scenarioFile, verdicts } from './lab.js';

test('each copy is followed through shared dead letters, a retry cycle, expiry and a shovel', async () => {
  const { exitCode, result } = await run(
    scenarioFile(`
cluster: { nodes: 1, plugins: [rabbitmq_shovel] }
queues:
  a: { deadLetter: dead }
  b: { deadLetter: dead }
  c: { type: classic, deadLetter: dead }
  dead: {}
  work: { deadLetter: retry }
  retry: { type: classic, deadLetter: work, arguments: { x-message-ttl: 10 } }
  delay: { deadLetter: due }
  due: {}
  inbox: {}
  outbox: {}
  urgent: { type: classic, arguments: { x-max-priority: 5 } }
  ruled: { type: classic }
  eu: {}
  us: {}
policies:
  - { name: dlx, pattern: ^ruled$, definition: { dead-letter-exchange: amq.topic, dead-letter-routing-key: dead.eu } }
bindings:
  - { exchange: amq.topic, queue: eu, routingKey: "*.eu" }
  - { exchange: amq.topic, queue: us, routingKey: "*.us" }
  - { exchange: amq.fanout, queue: a }
  - { exchange: amq.fanout, queue: b }
  - { exchange: amq.fanout, queue: c }
steps:
  - publish: { to: [a, b, c], exchange: amq.fanout, count: 20 }
  - consume: { from: [a, c], reply: reject, count: 20 }
  - ctl: { node: n1, run: [rabbitmqctl, purge_queue, b] }
  - consume: { from: dead, reply: never, count: 40 }

  - publish: { to: work, count: 7 }
  - consume: { from: work, reply: reject, count: 7 }
  - expect: { depth: work, is: 7 }
  - consume: { from: work, reply: never, count: 7 }
  - expect: { depth: work, is: 7 }
  - ctl: { node: n1, run: [rabbitmqctl, purge_queue, work] }

  - publish: { to: delay, count: 5, expiration: 10ms }
  - expect: { depth: due, is: 5 }
  - publish: { to: delay, count: 3, expiration: 1h }
  - ctl: { node: n1, run: [rabbitmqctl, purge_queue, delay] }

  - publish: { to: inbox, count: 9 }
  - ctl:
      node: n1
      run: [rabbitmqctl, set_parameter, shovel, mover, '{"src-uri":"amqp://","src-queue":"inbox","dest-uri":"amqp://","dest-queue":"outbox"}']
  - expect: { depth: outbox, is: 9, within: 30s }
  - consume: { from: outbox, reply: never, autoAck: true, count: 9 }

  - publish: { to: urgent, count: 4, priority: 1 }
  - publish: { to: urgent, count: 4, priority: 5 }
    as: high
  - consume: { from: urgent, reply: reject, count: 4 }

  - publish: { to: ruled, count: 6 }
  - consume: { from: ruled, reply: reject, count: 6 }
  - expect: { depth: eu, is: 6 }
  - delete: eu
outcome:
  eu: { queue: gone, lost: none }
  us: { lost: any }
  dead: { duplicated: none }
  urgent: { discarded: none, from: { high: { discarded: all } } }
`),
  );
  expect(exitCode).toBe(1);
  expect(result.queues).toMatchObject({
    a: { discarded: 20, lost: 0 },
    b: { discarded: 0, lost: 20 },
    dead: { claimed: 40, processed: 40, redelivered: 40, lost: 0 },
    work: { discarded: 0, lost: 7 },
    retry: { discarded: 7, lost: 0 },
    delay: { discarded: 5, lost: 3 },
    due: { processed: 5, lost: 0 },
    inbox: { processed: 9, lost: 0 },
    outbox: { claimed: 9, lost: 9 },
    eu: { lost: 6 },
    us: { claimed: 0 },
  });
  expect(Object.entries(verdicts(result)).filter(([, verdict]) => verdict !== 'pass')).toEqual(
    ['b', 'work', 'delay', 'outbox', 'eu'].map((queue) => [`lost:${queue}`, 'fail']),
  );
});
