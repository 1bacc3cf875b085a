import { expect, test } from 'vitest';
import {
  byteSize,
  counted,
  escapedInQuotes,
  inert,
  listed,
  printable,
  timeSpan,
  unknownName,
} from '../../../src/base/formatting.js';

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

const UNSEEN = ['202e', '202a', '2066', '2069', '200f', '61c', '200b', '200d', '2028', '2060', 'feff', '3164', 'e0041'];

test.each(UNSEEN)('the invisible U+%s is spelt out', (code) => {
  expect(printable(`a${String.fromCodePoint(Number.parseInt(code, 16))}b`)).toBe(`a\\u{${code}}b`);
});

test('a letter or an emoji shelters no control, and no run of invisible characters', () => {
  expect(printable('ש\u202e😀\ufe0f\ufe01\u{e0041}')).toBe('ש\\u{202e}😀\ufe0f\\u{fe01}\\u{e0041}');
});

test.each([
  'שלום مرحبا 注文 заказ e\u0301',
  'می\u200cخواهم',
  'क्\u200dष',
  'สวัสดี\u200bครับ',
  '葛\u{e0100}',
  '👨\u200d👩\u200d👧 ❤\ufe0f\u200d🔥 👍🏽 1\ufe0f\u20e3 🇩🇪 ©\ufe0f',
  '🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}',
  '::1 is loopback\nstd::io::Error\n## [a heading]',
])('%s is ordinary text', (text) => {
  expect(inert(printable(text))).toBe(text);
});

test.each([
  ['::error::x', '\\x3a:error::x'],
  ['a\n \t\u00a0::set-output name=a::b', 'a\n \t\u00a0\\x3a:set-output name=a::b'],
  ['see ###[error]x', 'see ##\\x23[error]x'],
  ['a ##vso[task.complete] ##teamcity[x]', 'a #\\x23vso[task.complete] #\\x23teamcity[x]'],
])('%j is no command to a CI', (text, shown) => {
  expect(inert(text)).toBe(shown);
});

test('JSON is made printable and inert without a change to its values', () => {
  const document = { '##[error]': ['\\\u202e\x9b\x7f\u2028\u{e0041}\n::error::x', '\\##vso[a] 👩\u200d🔬'] };
  const text = escapedInQuotes(JSON.stringify(document, null, 2));
  expect(JSON.parse(text)).toEqual(document);
  expect(inert(printable(text))).toBe(text);
  expect(text).toContain('👩\u200d🔬');
});
