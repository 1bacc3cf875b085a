import { expect, test } from 'vitest';
import { leftOpenSection } from '../../../../../src/features/audit/report/left-open.js';
import { rehearsedPlanPage } from '../../../../../src/features/audit/report/migration.js';
import { unresolvedOf } from '../../../../../src/features/audit/report/runbook.js';
import { policy, QUORUM, queue } from '../../../definitions/definitions.js';
import { filesOf, MIRRORED, migrationOf, rehearsalOf, SHOP } from './plans.js';

const DAY = 86_400_000;
const LEASES = {
  policies: [policy('ha', '^(lease|plain)', MIRRORED)],
  queues: [queue('lease', { 'x-expires': DAY }), queue('plain'), queue('stays', { ...QUORUM, 'x-expires': DAY })],
};
const PASSED = { verdict: 'pass', stages: [], confirmed: 1, lost: 0, problems: [], health: [], unjudged: [] };

test('the runbook and the rehearsal name the same differences, with the queues that the files show', () => {
  const files = filesOf(LEASES);
  const page = JSON.stringify(rehearsedPlanPage('plan', rehearsalOf(files), PASSED, []), null, 1);
  for (const text of [files['runbook.md'], page]) {
    expect(text).toMatch(/does not renew its expiry.*That is so for lease\./);
    expect(text).toMatch(/goes to the back.*That is so for lease and plain\./);
    expect(text).toMatch(/From 4.0 on, the .*priority/);
    expect(text).toContain('at most 2,000 unacknowledged');
  }
  expect(page).toContain('moves 1 queue whose expiry');
  expect(files['runbook.md']).toContain('sets the default queue type of its vhost to "classic"');
});

test('a moved queue with an expiry is left open, and no other', () => {
  expect(unresolvedOf(migrationOf(LEASES))).toEqual([expect.stringMatching(/Keep a consumer on it.* for lease\.$/)]);
  expect(JSON.stringify(leftOpenSection(migrationOf(LEASES)))).toContain('no longer renew: lease.');
  expect(unresolvedOf(migrationOf(SHOP))).toEqual([]);
});

test('a retry cycle and a full queue are named, and only where a queue could have them', () => {
  const retried = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'plain' };
  const lock = { 'x-max-length': 1, 'x-overflow': 'reject-publish' };
  const queues = [queue('lease', retried), queue('lease.lock', lock), queue('plain')];
  const { 'runbook.md': text } = filesOf({ ...LEASES, queues });
  expect(text).toMatch(/sees a cycle.*That is so for lease\.\n/);
  expect(text).toMatch(/as a lock.*That is so for lease\.lock\.\n/);
  expect(filesOf(LEASES)['runbook.md']).not.toMatch(/sees a cycle|as a lock/);
});

test('a plan names no difference that it does not bring', () => {
  expect(filesOf({ queues: [queue('ledger', QUORUM)] })['runbook.md']).not.toContain('does otherwise');
  expect(filesOf(SHOP)['runbook.md']).not.toContain('does not renew');
});
