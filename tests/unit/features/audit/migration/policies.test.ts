import { expect, test } from 'vitest';
import { policy, queue } from '../../../definitions/definitions.js';
import { filesOf, MIRRORED } from './plans.js';

const HA = { ...policy('ha-job', '^job', MIRRORED), priority: 10, 'apply-to': 'all' };

function planWith(other) {
  const files = filesOf({ policies: [HA, other], queues: [queue('job.1')] });
  const kept = JSON.parse(files['definitions.json']).policies.find(({ name }) => name === HA.name);
  return { kept, runbook: files['runbook.md'] };
}

test.each([0, 10])(
  'a mirroring policy goes on covering one of priority %i that matches no queue of the export',
  (priority) => {
    const { kept, runbook } = planWith({ ...policy('cap', '^job.tenant', { 'max-length': 100 }), priority });
    expect(kept).toMatchObject({ pattern: '^job', priority: 10, 'apply-to': 'classic_queues' });
    expect(kept.definition).toEqual({ 'queue-version': 2 });
    expect(runbook).toMatch(/stay with their pattern and priority.*: ha-job\./);
    expect(runbook).not.toMatch(/clear_policy .* ha-job/);
  },
);

test('a mirroring policy is removed if it covers nothing', () => {
  expect(planWith({ ...policy('cap', '^other', { 'max-length': 100 }), priority: 11 }).kept).toBeUndefined();
  expect(planWith({ ...policy('ha-all', '.*', MIRRORED), priority: 0 }).kept).toBeUndefined();
});

test('the runbook says why a policy is narrowed to exchanges', () => {
  const lower = { ...policy('ae', '.*', { 'alternate-exchange': 'amq.fanout' }), priority: 0, 'apply-to': 'exchanges' };
  const { kept, runbook } = planWith(lower);
  expect(kept['apply-to']).toBe('exchanges');
  expect(runbook).toMatch(/stay with "apply-to": "exchanges".*"queue-version": 2.*: ha-job\./);
});
