// Against an API server that has one pod, its claim and their events.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { Api } from '../../../src/runtime/kubernetes/api.js';
import { awaitPod } from '../../../src/runtime/kubernetes/await-pod.js';
import { diagnoseKubernetes } from '../../../src/runtime/kubernetes/commands.js';
import { PodMachine } from '../../../src/runtime/kubernetes/machine.js';
import { Workspace } from '../../../src/runtime/kubernetes/workspace.js';
import { scratch } from '../scratch.js';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

const CHOICE = { context: 'dev', namespace: 'lab', pods: {} };
const CLAIM = 'persistence-rabbitmq-1';
const RUNNING = { podIP: '192.0.2.1', containerStatuses: [{ name: 'rabbitmq', state: { running: {} } }] };

/** Ten seconds pass with each look at the pod. With the look `bindsAt`, the claim is bound and the pod runs. */
async function cluster({ pod, storageClassName, events = [], bindsAt }) {
  const state = { looks: 0, pod, claim: pod && { metadata: { name: CLAIM }, spec: { storageClassName } } };
  const now = performance.now.bind(performance);
  vi.spyOn(performance, 'now').mockImplementation(() => now() + state.looks * 10_000);
  const answer = (method, { pathname, searchParams }, body) => {
    const isBound = state.looks >= bindsAt;
    const kind = pathname.split('/namespaces/lab/')[1] ?? pathname;
    if (kind.startsWith('/version')) return { gitVersion: 'v1.34.0' };
    if (kind.endsWith('reviews')) return { status: { allowed: true } };
    if (method === 'DELETE' && kind === 'pods') state.pod = undefined;
    if (method === 'DELETE' && kind === 'persistentvolumeclaims') state.claim = undefined;
    if (method === 'POST' && !searchParams.has('dryRun')) {
      const [{ name, ephemeral }] = body.spec.volumes;
      const { metadata, spec } = ephemeral.volumeClaimTemplate;
      state.pod = body;
      state.claim = { metadata: { ...metadata, name: `${body.metadata.name}-${name}` }, spec };
    }
    if (kind.startsWith('pods/')) {
      const runs = ++state.looks >= bindsAt;
      return runs ? { ...state.pod, spec: { ...state.pod.spec, nodeName: 'one' }, status: RUNNING } : state.pod;
    }
    const { claim } = state;
    if (kind === 'persistentvolumeclaims' && claim) {
      const status = { phase: isBound ? 'Bound' : 'Pending' };
      return { items: [{ ...claim, metadata: { ...claim.metadata, uid: 'this' }, status }] };
    }
    if (kind !== 'events') return { items: [] };
    const lastTimestamp = new Date().toISOString();
    return {
      items: events.map(([reason, message, uid = 'this']) => {
        return { reason, message, lastTimestamp, involvedObject: { name: claim.metadata.name, uid } };
      }),
    };
  };
  const server = createServer(async (request, response) => {
    const body = JSON.parse((await text(request)) || '{}');
    const reply = answer(request.method, new URL(request.url, 'http://api'), body);
    response.writeHead(reply ? 200 : 404, { 'content-type': 'application/json' }).end(JSON.stringify(reply ?? {}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const folder = scratch();
  const config = {
    clusters: [{ name: 'dev', cluster: { server: `http://127.0.0.1:${server.address().port}` } }],
    contexts: [{ name: 'dev', context: { cluster: 'dev' } }],
  };
  writeFileSync(join(folder, 'config'), JSON.stringify(config));
  vi.stubEnv('KUBECONFIG', join(folder, 'config'));
  vi.stubEnv('XDG_CACHE_HOME', folder);
  return { state, workspace: new Workspace(new Api('dev'), CHOICE, 'one') };
}

/** While the scheduler waits for a volume, the pod has no condition at all. */
const WAITING = {
  metadata: { name: 'rabbitmq-1', uid: 'pod' },
  spec: {
    containers: [{ name: 'rabbitmq' }],
    volumes: [{ name: 'persistence', persistentVolumeClaim: { claimName: CLAIM } }],
  },
  status: { phase: 'Pending' },
};
const NO_CLASS = ['FailedBinding', 'no persistent volumes available for this claim and no storage class is set'];
const ASKED = ['ExternalProvisioning', "Waiting for a volume to be created by the external provisioner 'ebs'"];
const AT_WORK = ['Provisioning', 'External provisioner is provisioning volume for claim'];
const FAILED = ['ProvisioningFailed', 'failed to provision volume with StorageClass "gp3": UnauthorizedOperation'];

test.each([
  [
    'no default class',
    undefined,
    [NO_CLASS],
    /no storage class is set. .*no default storage class.*--storage-class/,
    1,
  ],
  [
    'a class that is not there',
    'gp',
    [['ProvisioningFailed', 'storageclass.storage.k8s.io "gp" not found']],
    /"gp"/,
    1,
  ],
  ['a provisioner that is not installed', 'gp3', [ASKED], /external provisioner 'ebs'/, 3],
  ['a provisioner that fails', 'gp3', [AT_WORK, FAILED, ASKED], /UnauthorizedOperation/, 3],
])('%s ends the wait early, with the reason', async (_, storageClassName, events, reason, looks) => {
  const { state, workspace } = await cluster({ pod: WAITING, storageClassName, events });
  const { message } = await awaitPod(workspace, 'rabbitmq-1').catch((error) => error);
  expect(message).toContain(`the claim ${CLAIM} cannot be bound`);
  expect(message).toMatch(reason);
  expect(state.looks).toBeLessThanOrEqual(looks);
});

test.each([
  ['a provisioner that is slow', [AT_WORK, ASKED], 6],
  ['a provisioner that fails once', [FAILED, ASKED], 3],
  ["an earlier claim's failure", [[...FAILED, 'earlier'], AT_WORK], 6],
])('%s is waited out', async (_, events, bindsAt) => {
  const { workspace } = await cluster({ pod: WAITING, storageClassName: 'gp3', events, bindsAt });
  expect((await awaitPod(workspace, 'rabbitmq-1')).spec.nodeName).toBe('one');
});

test('a pod that no machine takes is given up with the reason', async () => {
  const status = { conditions: [{ type: 'PodScheduled', status: 'False', message: 'Insufficient memory.' }] };
  const events = [['WaitForFirstConsumer', 'waiting for first consumer to be created before binding']];
  const { workspace } = await cluster({ pod: { ...WAITING, status }, storageClassName: 'gp3', events });
  await expect(awaitPod(workspace, 'rabbitmq-1')).rejects.toThrow(/cannot be scheduled: Insufficient memory.$/);
});

test.each([
  [{}, { events: [NO_CLASS] }, 'problem', 'no default storage class'],
  [{ storageClass: 'gp3' }, { events: [ASKED, FAILED] }, 'problem', 'UnauthorizedOperation'],
  [
    { storageClass: 'gp3', storage: '9Gi' },
    { bindsAt: 2 },
    'ok',
    'A claim for 9Gi of the storage class gp3 was bound.',
  ],
])('the doctor tries a claim with %j, and leaves nothing', async (pods, world, status, words) => {
  const { state } = await cluster(world);
  const found = await diagnoseKubernetes({ ...CHOICE, pods }, { signal: new AbortController().signal });
  expect(found).toContainEqual({ topic: 'storage', status, detail: expect.stringContaining(words) });
  expect([state.pod, state.claim]).toEqual([undefined, undefined]);
});

test("an injected first container is not taken for the broker's", async () => {
  const containers = [
    { name: 'mesh', image: 'mesh:1' },
    { name: 'rabbitmq', image: 'rabbitmq:4' },
  ];
  const { workspace } = await cluster({ pod: { ...WAITING, spec: { containers } } });
  expect((await new PodMachine({ name: 'n1', ports: {}, workspace }).inspect()).imageId).toBe('rabbitmq:4');
});

test('an injected container that keeps the others from starting is named', async () => {
  const initContainerStatuses = [{ name: 'mesh-init', state: { waiting: { reason: 'CrashLoopBackOff' } } }];
  const { workspace } = await cluster({ pod: { ...WAITING, status: { initContainerStatuses } } });
  await expect(awaitPod(workspace, 'rabbitmq-1')).rejects.toThrow('CrashLoopBackOff (in its container mesh-init)');
});
