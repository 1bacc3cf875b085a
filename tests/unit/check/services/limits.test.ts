import { describe, expect, test } from 'vitest';
import { History, verdictOf } from '../history.js';
import { Service } from './service.js';

describe('failOn', () => {
  test.each([
    [['no-confirms'], false, 'fail'],
    [['all'], false, 'fail'],
    [['auto-ack'], false, 'pass'],
    [['all'], true, 'pass'],
    [['shared-connection'], true, 'inconclusive'],
    [['applied-twice'], true, 'inconclusive'],
  ])('%j, for a service whose confirms are %s', (failOn, confirms, verdict) => {
    const service = new Service(new History(), { failOn });
    const message = { n: 0, id: 'a', sum: 1, exchange: '', routingKey: 'orders', persistent: true, confirms: false };
    const result = (confirms ? service.publish('a') : service.wire('published', message)).finish(['a']);
    expect([verdictOf(result, 'service:shop:findings'), result.verdict]).toEqual([verdict, verdict]);
  });
});

describe('maxPause', () => {
  /** The nodes are dead for 8 s and boot for 4 s. The service next publishes this long after that. */
  function paused(nodes, lateMs, pass = (history, ms) => history.wait(ms)) {
    const history = new History();
    const service = new Service(history, { maxPause: '5s' }).publish('a');
    history.kill(nodes).wait(8000).fault('start', nodes).wait(4000);
    for (const node of nodes) history.add({ type: 'ready', node });
    pass(history, lateMs);
    return service
      .publish('b')
      .finish(['a', 'b'])
      .checks.find(({ id }) => id === 'service:shop:pause');
  }

  test('a pause counts whole while a majority runs', () => {
    expect(paused(['n1'], 0)).toMatchObject({ verdict: 'fail', detail: expect.stringContaining('for 12.0 s') });
  });

  test.each([
    [4900, 'pass'],
    [5100, 'fail'],
  ])('with no majority it counts from when the cluster serves: %i ms', (ms, verdict) => {
    expect(paused(['n1', 'n3'], ms).verdict).toBe(verdict);
  });

  test('a pause in which the lab stood still decides nothing', () => {
    expect(paused(['n1', 'n3'], 6000, (history, ms) => history.lag(ms)).verdict).toBe('inconclusive');
  });

  test('a long outage does not hide a shorter pause after it', () => {
    const history = new History();
    const service = new Service(history, { maxPause: '5s' }).publish('a');
    history.kill(['n1', 'n3']).wait(30_000).fault('start', ['n1', 'n3']);
    service.publish('b');
    history.wait(6000);
    expect(verdictOf(service.publish('c').finish(['a', 'b', 'c']), 'service:shop:pause')).toBe('fail');
  });

  test.each([
    ['there is no fault', () => {}, 'inconclusive'],
    [
      'the run ends within the limit, and the pause has not',
      (history) => history.kill('n1').wait(1000),
      'inconclusive',
    ],
    ['it never works again', (history) => history.kill('n1').wait(6000), 'fail'],
  ])('%s', (_, happen, verdict) => {
    const history = new History();
    const service = new Service(history, { maxPause: '5s' }).publish('a');
    happen(history);
    expect(verdictOf(service.finish(['a']), 'service:shop:pause')).toBe(verdict);
  });
});

describe('refusals', () => {
  const declare = (subject) => ({ method: 'queue.declare', subject, settings: ['not durable', 'auto-delete'] });
  const DENIED = 'INTERNAL_ERROR - Feature `transient_nonexcl_queues` is deprecated.\nBy default, this feature is not';
  const NOVEL = { reason: "PRECONDITION_FAILED - queue 'a' has too many of something", call: declare('a') };
  const SMALL = { reason: 'it closed', call: { method: 'connection.tune-ok', settings: ['frame_max 4096'] } };

  /** The service goes on publishing all the while. */
  function upgraded(from, to, { before = [], after = [] }) {
    const history = new History({ cluster: { rabbitmq: from } });
    const service = new Service(history).publish('a');
    for (const refused of before) service.wire('refused', refused);
    history.step({ upgrade: { node: 'n1', to } }, (step) => {
      const fault = { step, fault: 'upgrade', nodes: ['n1'] };
      history.add({ type: 'begin', ...fault }).add({ type: 'effect', ...fault, proof: 'seen' });
    });
    for (const refused of after) service.wire('refused', refused);
    const result = service.publish('b').finish(['a', 'b']);
    return { verdict: verdictOf(result, 'service:shop:refused'), findings: result.services.shop.findings };
  }

  test("Celery's queues get Celery's settings, once, and another queue gets its own fix", () => {
    const after = ['a@b.celery.pidbox', 'celeryev.1', 'mine'].map((name) => ({ reason: DENIED, call: declare(name) }));
    expect(upgraded('4.2.5', '4.3', { after })).toEqual({
      verdict: 'fail',
      findings: [
        {
          id: 'refused',
          detail:
            'RabbitMQ 4.3 refused its queue.declare of "a@b.celery.pidbox" (not durable, auto-delete): INTERNAL_ERROR - Feature `transient_nonexcl_queues` is deprecated.',
          fix: expect.stringContaining('control_queue_exclusive = True'),
        },
        { id: 'refused', detail: expect.stringContaining('"mine"'), fix: expect.stringContaining('as durable') },
      ],
    });
  });

  test.each([
    ['transient_nonexcl_queues', 'fail'],
    ['queue_master_locator', 'inconclusive'],
  ])('a node does not boot for a shared transient queue, and the service has used %s', (feature, verdict) => {
    const history = new History({ cluster: { rabbitmq: '4.2.5' } });
    new Service(history).publish('a').wire('deprecated', { feature, call: declare('mine') });
    history.abandon({ upgrade: { node: 'n1', to: '4.3' } }, (step) => {
      const reason = 'Error during startup: {error, {failed_to_deny_deprecated_features, [transient_nonexcl_queues]}}';
      history.add({ type: 'begin', step, fault: 'upgrade', nodes: ['n1'] });
      history.add({ type: 'crashed', node: 'n1', reason, foreseen: false });
    });
    const result = history.add({ type: 'end', how: 'failed', reason: 'n1 is down', sum: 0 }).result();
    expect([verdictOf(result, 'service:shop:refused'), result.verdict]).toEqual([verdict, verdict]);
  });

  test.each([
    ['an unknown error that is new', '4.3', { after: [NOVEL] }, 'fail'],
    ['an unknown error that the old version gave too', '4.3', { before: [NOVEL], after: [NOVEL] }, 'pass'],
    ['the error of a node that stops', '4.3', { after: [{ reason: 'CONNECTION_FORCED - shutdown' }] }, 'pass'],
    ['a queue whose node is away', '4.3', { after: [{ reason: 'NOT_FOUND - down', call: declare('a') }] }, 'pass'],
    ['a hang-up on small frames', '4.2.5', { after: [SMALL] }, 'fail'],
    ['a hang-up by a version that takes small frames', '4.2.5', { before: [SMALL] }, 'pass'],
  ])('%s', (_, to, refusals, verdict) => {
    expect(upgraded(to === '4.3' ? '4.2.5' : '3.13.7', to, refusals).verdict).toBe(verdict);
  });
});
