import { expect, test } from 'vitest';
import { checkOf, run, scenarioFile } from './lab.js';

test('no check passes or fails on what came before the latest change, and no stall needs a fault', async () => {
  const { result } = await run(
    scenarioFile(`
cluster: { nodes: 1 }
queues:
  full: { type: classic, arguments: { x-max-length: 5, x-overflow: reject-publish } }
  q: {}
bindings: [{ exchange: amq.headers, queue: q, arguments: { x-match: all, region: eu, tier: 2 } }]
steps:
  - publish: { to: [full, q], rate: 50, via: n1 }
  - expect: { depth: full, is: 5 }
  - expect: { available: full, within: 1s }
  - expect: { exists: { bindings: [{ exchange: amq.headers, queue: q, arguments: { x-match: all, region: us, tier: 2 } }] }, within: 300ms }
  - expect: { absent: { bindings: [{ exchange: amq.headers, queue: q, arguments: { x-match: all, region: us, tier: 2 } }] } }
  - expect: { exists: { bindings: [{ exchange: amq.headers, queue: q, arguments: { tier: 2, region: eu, x-match: all } }] } }
  - ctl: { node: n1, run: [rabbitmqctl, set_vm_memory_high_watermark, 0] }
  - expect: { health: alarms, is: red }
  - expect: { unavailable: q, for: 4s }
  - ctl: { node: n1, run: [rabbitmqctl, set_vm_memory_high_watermark, 0.6] }
  - expect: { available: q }
  - ctl: { node: n1, run: [rabbitmq-upgrade, drain] }
  - expect: { shutOut: q, via: n1 }
  - alarm: { node: n1 }
  - restart: n1
  - expect: { available: q, within: 3m }
outcome:
  q: { maxStall: 3s }
`),
  );
  expect(
    result.checks.filter(({ verdict }) => verdict !== 'pass').map(({ id, verdict }) => `${id} ${verdict}`),
  ).toEqual(['step-3:available:full fail', 'step-4:exists fail', 'maxStall:q fail']);
  expect(checkOf(result, 'step-13:shutOut:q').detail).toContain('drain');
  expect(result.stalls.some(({ queue, verb, ms }) => queue === 'q' && verb === 'ctl' && ms > 4000)).toBe(true);
  // The alarm died with the broker, so the restart stays the last repair.
  expect(result.faults.map(({ fault }) => fault)).toEqual(['alarm', 'restart']);
});
