import { expect, test } from 'vitest';
import { byteSize, counted, listed, printable, timeSpan, unknownName } from '../../src/words.js';

test.each([
  [counted(1, 'node'), '1 node'],
  [counted(0, 'node'), '0 nodes'],
  [counted(1200, 'publish', 'publishes'), '1,200 publishes'],
  [timeSpan(411.6), '412 ms'],
  [timeSpan(12_340), '12.3 s'],
  [timeSpan(150_000), '2m 30s'],
  [byteSize(999), '999 B'],
  [byteSize(-2_500_000), '-2.5 MB'],
  [listed(['a']), 'a'],
  [listed(['a', 'b', 'c'], 'or'), 'a, b or c'],
  [listed([...'abcdefghijklmno']), 'a, b, c, d, e, f, g, h, i, j and 5 more'],
])('figures and lists read as prose: %s', (actual, expected) => {
  expect(actual).toBe(expected);
});

test.each([
  ['kil', ['stop', 'kill'], 'did you mean "kill"'],
  ['KILL', ['stop', 'kill'], 'did you mean "kill"'],
  ['explode', ['stop', 'kill'], 'stop, kill'],
  ['x', ['a', 'b'], 'a, b'],
  ['x', [], 'none'],
])('a name is suggested only if it is close: %s among %j', (name, known, hint) => {
  expect(unknownName('step', name, known)).toContain(hint);
});

test('control characters are spelt out, and other text is left alone', () => {
  expect(printable('\x1b\r\0\x7f\x9b ü😀\n\t')).toBe('\\x1b\\x0d\\x00\\x7f\\x9b ü😀\n\t');
});
