import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { trialOf } from '../../../../src/features/try/inputs.js';
import { ID } from '../../../../src/scenario/variables.js';
import { sampleIn, serviceOf } from '../../../../src/service/step.js';
import { scratch } from '../../scratch.js';

function saved(text) {
  const folder = scratch();
  writeFileSync(join(folder, 'body.json'), text);
  return join(folder, 'body.json');
}

test("a message's id can stand as a number, and a request's cannot", () => {
  const file = saved(`{"id": ${ID}}`);
  expect(sampleIn(file).contentType).toBe('application/json');
  expect(() => serviceOf(['node'], { http: 'http://127.0.0.1:1/', request: file })).toThrow(/check its quotes/);
});

test('a long patience also holds for the start, and a short one does not', () => {
  expect(['90s', '5s'].map((patience) => serviceOf(['node'], { patience }).patience)).toEqual(['90s', undefined]);
});

test('a .json file that begins with a comment is not sent as plain text', () => {
  expect(() => sampleIn(saved('// an order\n{}'))).toThrow(/body\.json.*not valid JSON/);
});

test.each([
  [['docker', 'compose', 'up'], {}, /give its file with --compose/],
  [[], {}, /give the command/],
  [[], { compose: ['absent.yaml'] }, /absent.yaml is no file/],
  [['node'], { hosts: true, faults: ['dropConnections'] }, /fault of the balancer/],
  [['node'], { feed: { orders: { sample: 'absent.json' } } }, /absent.json/],
])('%j with %j is refused', (command, options, said) => {
  expect(() => trialOf(command, options)).toThrow(said);
});

test('with a list of hosts, no fault is aimed at the balancer', () => {
  const { service, faults } = trialOf(['node'], { hosts: true });
  expect([service.via, service.env.AMQP_URL]).toEqual(['all', expect.stringContaining('_URLS')]);
  expect(faults).not.toContain('dropConnections');
});
