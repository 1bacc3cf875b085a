import { expect, test } from 'vitest';
import { electionIn, lastOutput, lastWords } from '../../../src/cluster/log.js';

const logged = (level, text) => `2026-01-01 10:00:00.123456+00:00 [${level}] <0.812.0> ${text}`;
const change = (name, states) => `queue '${name}' in vhost '/': ${states} in term: 12 machine version: 7`;

test.each(['orders', "it's a queue"])('a won election of %j is read with its vhost and term', (name) => {
  expect(electionIn(logged('notice', change(name, 'candidate -> leader')))).toEqual({ name, vhost: '/', term: 12 });
});

test.each([
  change('orders', 'pre_vote -> candidate'),
  change('orders', 'leader -> follower'),
  `client said: ${change('orders', 'candidate -> leader')}`,
])('%s is no election', (text) => {
  expect(electionIn(logged('notice', text))).toBeUndefined();
});

test.each([
  [
    'its errors, each once',
    [
      logged('info', 'starting'),
      ...['BOOT FAILED', '=====', 'bad key', 'bad key'].map((text) => logged('error', text)),
      'bye',
    ],
    'bad key',
  ],
  ['its last lines, if it logged no error', ['a', 'b', logged('info', 'c'), '', 'd'], 'b c d'],
  ['not empty, if it logged nothing', [], 'nothing'],
])("a broker's last words are %s", (_, tail, words) => {
  expect(lastWords(tail)).toMatch(new RegExp(`^(it logged )?${words}$`));
});

const failedBoot = (cause) => [
  'BOOT FAILED',
  '===========',
  'Error during startup: {error,',
  '                       {{shutdown,',
  '                         {failed_to_start_child,ra_log_sup,',
  '                          {shutdown,',
  '                           {failed_to_start_child,ra_log_wal_sup,',
  '                            {shutdown,',
  '                             {failed_to_start_child,ra_log_wal,',
  `                              ${cause}}}}}}},`,
  '                        {child,undefined,quorum_queues,',
  '                         {ra_system_sup,start_link,',
];
const asErrors = (lines) => lines.map((text) => logged('error', text));
const ofAnother = (text) => `2026-01-01 10:00:00.100000+00:00 [error] <0.515.0> ${text}`;

// The first two shapes are those of 4.2.5 and 4.3.6 with a damaged write-ahead log.
test.each([
  [
    'the log comes first',
    '{unknown_wal_file_format,<<"ÿ},ÿ">>,255}',
    (lines) => [...asErrors(lines), ...lines, ofAnother('  crasher:')],
  ],
  [
    'stderr cuts into an earlier report',
    'wal_checksum_validation_failure',
    (lines) => [
      ...lines.slice(0, 2),
      ofAnother('       compress_mem_tables => true,'),
      ...asErrors(lines),
      ...lines.slice(2),
    ],
  ],
  ['only stderr tells of it', 'enospc', (lines) => lines],
])('a failed boot is put down to its innermost error when %s', (_, cause, shape) => {
  expect(lastWords(shape(failedBoot(cause)))).toBe(`Error during startup: ra_log_wal did not start: ${cause}`);
});

test('an error that no supervisor has wrapped is given whole', () => {
  const lines = [
    'BOOT FAILED',
    'Error during startup: {error,',
    ...'abcdef'.split('').map((each) => `   {${each},`),
    '   cause}',
  ];
  expect(lastWords(asErrors(lines))).toBe('Error during startup: {error, {a, {b, {c, {d, {e, {f, cause}');
});

test('last words are kept short', () => {
  expect(lastWords([logged('error', 'x'.repeat(100_000))]).length).toBeLessThan(2000);
});

test('the last output has all that follows the failure, up to a limit, and nothing from before it', () => {
  const advice = Array.from({ length: 60 }, (_, index) => logged('error', `advice ${index}`));
  const tail = [logged('error', 'earlier'), logged('error', 'BOOT FAILED'), ...advice, logged('notice', '{the_cause}')];
  expect(lastOutput(tail)).toMatch(/^BOOT FAILED\nadvice 0\n.*\n\{the_cause\}$/s);
  expect(lastOutput([...tail, 'x'.repeat(100_000)])).toHaveLength(20_000);
});
