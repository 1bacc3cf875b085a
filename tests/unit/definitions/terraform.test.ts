import { expect, test } from 'vitest';
import { answersOf, auditsOf } from './folders.js';

const resource = (type, name, values) => ({
  address: `${type}.${name}`,
  mode: 'managed',
  type,
  name,
  values: { name, vhost: '/', ...values },
});
const queue = (name, settings) =>
  resource('rabbitmq_queue', name, {
    settings: [{ durable: true, auto_delete: false, arguments: null, arguments_json: null, ...settings }],
  });
const module = (resources) => ({ root_module: { child_modules: [{ address: 'module.mq', resources }] } });
const state = (...resources) => ({ 'show.json': { format_version: '1.0', values: module(resources) } });
const OLD = { rabbitmq: '4.2.5' };

test('the resources of a state are the definitions that the provider sends', () => {
  const definition = { 'max-length': '7', 'dead-letter-exchange': 'dlx' };
  const [audit] = auditsOf(
    state(
      queue('orders', { arguments_json: '{"x-queue-type":"quorum","x-message-ttl":5}' }),
      queue('dead', { arguments: { 'x-queue-type': 'quorum' } }),
      resource('rabbitmq_exchange', 'dlx', { settings: [{ type: 'fanout', durable: true }] }),
      resource('rabbitmq_binding', 'b', {
        source: 'dlx',
        destination: 'dead',
        destination_type: 'queue',
        routing_key: null,
      }),
      resource('rabbitmq_policy', 'cap', {
        policy: [{ pattern: '^orders$', priority: 0, apply_to: 'queues', definition }],
      }),
      resource('rabbitmq_shovel', 's', { info: [{ ack_mode: 'no-ack', source_uri: 'amqp://a:PLANTED@b' }] }),
      resource('rabbitmq_user', 'u', { password: 'PLANTED' }),
    ),
  );
  expect(audit).toMatchObject({ verdict: 'pass', notJudged: [] });
  expect(audit.queues[0]).toMatchObject({
    type: 'quorum',
    messageTtlMs: 5,
    maxLength: 7,
    deadLetter: { queues: ['dead'] },
  });
  expect(audit.findings.map(({ id }) => id)).toContain('link-ack-mode');
  expect(JSON.stringify(audit)).not.toContain('PLANTED');
});

test('a finding has the line of its resource', () => {
  const [{ findings }] = auditsOf(state(queue('q', { durable: false })), OLD);
  expect(findings).toMatchObject([{ id: 'non-durable-queue', subjects: [{ at: { file: 'show.json', line: 10 } }] }]);
});

test('the output is known with its keys in any order', () => {
  const sorted = { values: module([queue('q')]), format_version: '1.0' };
  expect(answersOf({ 'show.json': sorted })).toEqual(['pass on 3 of 4.3']);
});

test('a number among "arguments" is sent as text, which the broker refuses', () => {
  expect(answersOf(state(queue('q', { arguments: { 'x-message-ttl': '5' } })), OLD)).toEqual([
    'fail on 3 of 4.2.5, queue-refused',
  ]);
});

test('what the output leaves open is inconclusive', () => {
  const plan = (after_unknown) => ({
    'show.json': {
      format_version: '1.2',
      planned_values: module([queue('q')]),
      resource_changes: [{ address: 'rabbitmq_queue.q', change: { after_unknown } }],
    },
  });
  const verdictOf = (files) => auditsOf(files)[0].verdict;
  expect(verdictOf(plan({ id: true, settings: [{}] }))).toBe('pass');
  expect(verdictOf(plan({ id: true, settings: [{ arguments_json: true }] }))).toBe('inconclusive');
  const planned = (more) => verdictOf({ 'show.json': { ...plan({})['show.json'], ...more } });
  const written = (...resources) => ({ configuration: { root_module: { resources } } });
  const partial = [
    { errored: true },
    { complete: false },
    written(queue('r')),
    { prior_state: { values: module([queue('r')]) } },
  ];
  expect(partial.map(planned)).toEqual(partial.map(() => 'inconclusive'));
  expect([written(queue('q')), { ...written(queue('r')), complete: true }].map(planned)).toEqual(['pass', 'pass']);
  expect(verdictOf(state(queue('q'), resource('helm_release', 'mq', { chart: 'rabbitmq' })))).toBe('inconclusive');
  expect(verdictOf(state(queue('q'), queue('q', { durable: false })))).toBe('inconclusive');
});

test('a vhost or an exchange that another module makes is there', () => {
  const inShop = (each) => ({ ...each, values: { ...each.values, vhost: 'shop' } });
  const exchange = {
    ...resource('rabbitmq_exchange', 'x', { settings: [{ type: 'fanout', durable: true }] }),
    mode: 'data',
  };
  const binding = resource('rabbitmq_binding', 'b', { source: 'x', destination: 'q', destination_type: 'queue' });
  const answer = (...resources) => answersOf(state(...resources.map(inShop)));
  expect(answer(queue('q'), binding, exchange)).toEqual(['pass on 3 of 4.3']);
  expect(answer(queue('q'), binding)).toEqual(['fail on 3 of 4.3, dangling-binding']);
});
