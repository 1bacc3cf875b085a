import { expect, test } from 'vitest';
import { BrokerLog } from '../../../src/rabbitmq/broker-log.js';

let tick = 0;
function entry(level, text) {
  const prefix = `2026-01-01 10:00:00.${String(++tick).padStart(6, '0')}+00:00 [${level}] <0.${tick}.0>`;
  return text.split('\n').map((line) => `${prefix} ${line}`);
}

const crash = (queue, body = 'x') =>
  entry(
    'error',
    `  crasher:
    initial call: ra_server_proc:init/1
    pid: <0.${tick}.0>
    registered_name: '%2F_${queue}'
    exception exit: {bad_entry,${tick},
                     <<"${body}">>}
      in function  gen_statem:loop/3`,
  );
const supervisor = (name, reason) =>
  entry(
    'error',
    `    supervisor: {<0.543.0>,${name}}
    errorContext: shutdown
    reason: ${reason}
    offender: [{pid,<0.1936.0>},
               {id,'%2F_orders'},
               {restart_type,transient}]`,
  );
const GAVE_UP = 'reached_max_restart_intensity';

function read(...entries) {
  const log = new BrokerLog();
  for (const line of entries.flat()) log.take(line);
  for (const line of entry('info', 'accepting AMQP connection')) log.take(line);
  return log;
}

test('a supervisor that gave up is told from one that restarts its child', () => {
  expect(read(supervisor('ra_server_sup', 'badarg'), supervisor('ra_server_sup', GAVE_UP)).entries).toMatchObject([
    { kind: 'gave-up', signature: 'ra_server_sup', about: ['%2F_orders'], count: 1, isPast: false },
  ]);
});

test('the last entry counts before another has begun', () => {
  const log = new BrokerLog();
  for (const line of supervisor('ra_log_sup', GAVE_UP)) log.take(line);
  expect(log.entries).toMatchObject([{ kind: 'gave-up' }]);
});

test('crashes that differ only in names and data have one signature, which holds neither', () => {
  const { entries } = read(crash('a', 'card 4111'), crash('a', 'card 5500'), crash('b'));
  expect(entries.map(({ about, count }) => [about, count])).toEqual([
    [['%2F_a'], 2],
    [['%2F_b'], 1],
  ]);
  expect(new Set(entries.map(({ signature }) => signature)).size).toBe(1);
  expect(JSON.stringify(entries)).not.toContain('card');
});

test('a boot puts what came before it in the past', () => {
  const boot = entry('info', ' Starting RabbitMQ 4.3.6 on Erlang 29');
  const { entries } = read(supervisor('ra_log_sup', GAVE_UP), boot, supervisor('rabbit_mgmt_sup', GAVE_UP));
  expect(entries.map(({ signature, isPast }) => [signature, isPast])).toEqual([
    ['ra_log_sup', true],
    ['rabbit_mgmt_sup', false],
  ]);
});

test('a new run on the same broker inherits only the supervisors that gave up', () => {
  const log = read(crash('a'), supervisor('ra_log_sup', GAVE_UP));
  log.forgetCrashes();
  expect(log.entries).toMatchObject([{ kind: 'gave-up' }]);
});

test('a flood of crashes is bounded, and crowds out no supervisor', () => {
  const flood = Array.from({ length: 1000 }, (_, index) => crash(`q${index}`));
  const log = read(...flood, supervisor('ra_log_sup', GAVE_UP));
  expect([log.entries.length, log.dropped, log.entries.at(-1).kind]).toEqual([201, 800, 'gave-up']);
});
