import { expect, test } from 'vitest';
import { LogFile } from '../../../../src/features/audit/live/logs.js';

const REPORT = [
  'supervisor: {local,ra_log_sup}',
  'errorContext: shutdown',
  'reason: reached_max_restart_intensity',
].map((text) => `2026-01-01 10:00:00.000001+00:00 [error] <0.1.0>     ${text}`);

test.each([
  ['in order is read', REPORT, 0],
  ['with the newest line first is counted as unread', REPORT.toReversed(), 1],
])("a supervisor's report %s", (_, lines, unread) => {
  const log = new LogFile('n1.log');
  for (const line of lines) log.take(line);
  expect(log.unread).toBe(unread);
});
