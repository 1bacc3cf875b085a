// Each set-up is a sound one with one change. What the lab does not know to be harmless must not pass.
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { isHarmlessScript } from '../../../src/definitions/read/harmless.js';
import { auditsOf } from './folders.js';

/** "pass", the errors, or the causes of what was not judged. */
function outcomeOf(files) {
  const [{ verdict, findings, notJudged, nodes }] = auditsOf(files);
  // The flag gives a number, and settles nothing else.
  if (verdict !== 'pass' && !notJudged.some(({ why }) => why.endsWith('give --nodes')))
    expect(auditsOf(files, { nodes })[0].verdict).toBe(verdict);
  for (const { what } of notJudged) expect(what).toMatch(/:\d+$/);
  const errors = findings.flatMap(({ id, severity }) => (severity === 'error' ? id : []));
  return verdict === 'pass' ? 'it passes' : [...errors, ...notJudged.map(({ why }) => why)].join('\n');
}

test.each([
  [true, 'CMD-SHELL rabbitmq-diagnostics -q ping && rabbitmqctl -n rabbit@a status > /dev/null 2>&1 || exit 1'],
  [true, '/bin/bash -ec curl -f --user user:$(< $PASSWORD_FILE) 127.0.0.1:15672/api/health/checks/virtual-hosts'],
  [true, 'sh -c chown `id -u` /data\nfind /data -not -name "lost+found" | \\\n xargs -r chown -R "1:1"'],
  [true, 'if [ ! -z "$(cat /etc/pod-info/skip)" ]; then exit 0; fi; rabbitmq-upgrade drain -t 600'],
  [true, 'cp /secret/cookie /var/lib/rabbitmq/.erlang.cookie; chmod 600 /var/lib/rabbitmq/.erlang.cookie'],
  [false, 'rabbitmqctl stop_app && rabbitmqctl -n status reset'],
  [false, 'find /data -delete'],
  [false, 'find /data | xargs rm'],
  [false, 'echo "$(rm -rf /data)"'],
  [false, 'echo > /data/nodes_running_at_shutdown'],
  [false, 'rm -rf /data/mnesia /data/.erlang.cookie'],
  [false, 'curl -XDELETE localhost:15672/api/queues/a/b'],
  [false, "rabbitmqctl eval 'rabbit_db:reset().'"],
  [false, 'sleep 1 & $CLEAN'],
])('harmless is %s for %s', (isHarmless, script) => {
  expect(isHarmlessScript(script)).toBe(isHarmless);
});

const peers = (name) => [1, 2, 3].map((n) => `cluster_formation.classic_config.nodes.${n} = ${name(n)}\n`).join('');
const CONF = './rabbitmq.conf:/etc/rabbitmq/rabbitmq.conf';
const dataIn = (source, mode = '') => ({ volumes: [CONF, `${source}:/var/lib/rabbitmq${mode}`] });

function project({ each = () => ({}), conf = peers((n) => `rabbit@mq${n}`), services, volumes, networks, files }) {
  const brokers = [1, 2, 3].map((n) => {
    const own = each(n);
    const environment = { RABBITMQ_ERLANG_COOKIE: 'x', ...own.environment };
    return [`mq${n}`, { image: 'rabbitmq:4.2.5', hostname: `mq${n}`, ...dataIn(`data${n}`), ...own, environment }];
  });
  const defined = { data1: {}, data2: {}, data3: {}, one: {}, logs: {}, ...volumes };
  const compose = { services: { ...Object.fromEntries(brokers), ...services }, volumes: defined, networks };
  return { 'compose.yaml': stringify(compose), 'rabbitmq.conf': conf, ...files };
}

const renamed = (n) => ({ environment: { RABBITMQ_NODENAME: `rabbit@node${n}` } });
const NODES = peers((n) => `rabbit@node${n}`);
const NO_COOKIE = { RABBITMQ_ERLANG_COOKIE: undefined };
const cookieAt = (n, folder, source = './c') => ({
  environment: NO_COOKIE,
  volumes: [...dataIn(`data${n}`).volumes, `${source}:${folder}/.erlang.cookie`],
});
const helper = (command) => ({ helper: { image: 'busybox', command, volumes: ['data1:/data'] } });

test.each([
  ['it passes', {}],
  ['it passes', { each: () => dataIn('one') }],
  ['it passes', { each: (n) => ({ ...renamed(n), networks: { default: { aliases: [`node${n}`] } } }), conf: NODES }],
  [
    'it passes',
    {
      each: () => ({ env_file: 'a.env' }),
      conf: peers((n) => `$(N${n})`),
      files: { 'a.env': 'N1=rabbit@mq1\nN2=rabbit@mq2\nN3=rabbit@mq3' },
    },
  ],
  ['it passes', { services: helper('chown -R 999 /data') }],
  ['cannot fill in', { conf: peers((n) => `$(N${n})`) }],
  ['in memory', { each: (n) => dataIn(`/dev/shm/${n}`) }],
  ['in memory', { volumes: { data2: { driver_opts: { type: 'none', o: 'bind', device: '/run/mq' } } } }],
  ['the driver', { volumes: { data3: { driver: 'ramdisk' } } }],
  ['read-only', { each: (n) => dataIn(`data${n}`, ':ro') }],
  [
    'one data folder',
    { each: () => ({ ...dataIn('one'), environment: { RABBITMQ_MNESIA_DIR: '/var/lib/rabbitmq/a' } }) },
  ],
  ['storage-not-kept', { each: (n) => ({ tmpfs: `/var/lib/rabbitmq/mnesia/rabbit@mq${n}/quorum` }) }],
  ['can write', { services: helper('rm -rf /data/mnesia') }],
  ['this command', { each: () => ({ pre_stop: [{ command: 'rabbitmqctl reset' }] }) }],
  ['this command', { each: () => ({ healthcheck: { test: 'rabbitmqctl status || rabbitmqctl force_reset' } }) }],
  [
    'this command',
    { services: { job: { image: 'rabbitmq:4.2.5', command: 'rabbitmqctl -n rabbit@mq1 delete_queue q' } } },
  ],
  ['this variable', { each: () => ({ environment: { MNESIA_BASE: '/data' } }) }],
  ['this variable', { each: () => ({ environment: { RABBITMQ_BASE: '/data' } }) }],
  ['Erlang arguments', { each: () => ({ environment: { RABBITMQ_SERVER_START_ARGS: '-mnesia dir "/data"' } }) }],
  ['this key', { each: () => ({ net: 'none' }) }],
  ['Swarm', { each: () => ({ deploy: { mode: 'global' } }) }],
  ['one network', { each: () => ({ network_mode: 'bridge' }) }],
  ['no name that Docker gives', { each: renamed, conf: NODES }],
  ['no name that Docker gives', { each: () => ({ extra_hosts: ['mq2:127.0.0.1'] }) }],
  ['USE_LONGNAME', { each: (n) => ({ hostname: `mq${n}.local` }), conf: peers((n) => `rabbit@mq${n}.local`) }],
  ['cookie', { each: (n) => cookieAt(n, '/var/lib/rabbitmq', `./c${n}`) }],
  ['cookie', { each: () => ({ environment: { RABBITMQ_ERLANG_COOKIE: '' } }) }],
  ['cookie', { each: () => ({ environment: { ...NO_COOKIE, RABBITMQ_ERL_COOKIE: 'x' } }) }],
  ['cookie', { each: () => ({ environment: { ...NO_COOKIE, RABBITMQ_ERLANG_COOKIE_FILE: '/run/secrets/c' } }) }],
  ['cookie', { each: () => ({ environment: { ...NO_COOKIE, RABBITMQ_CTL_ERL_ARGS: '-setcookie x' } }) }],
  ['it passes', { each: () => ({ environment: { ...NO_COOKIE, RABBITMQ_SERVER_ERL_ARGS: '-setcookie x' } }) }],
  ['it passes', { each: (n) => cookieAt(n, '/var/lib/rabbitmq'), files: { c: 'secret' } }],
  ['cookie', { each: (n) => cookieAt(n, '/root') }],
  ['cookie', { each: (n) => ({ ...cookieAt(n, '/var/lib/rabbitmq'), environment: { RABBITMQ_ERLANG_COOKIE: n } }) }],
  ['it passes', { each: (n) => ({ hostname: `mq${n}.local` }) }],
  ['it passes', { conf: `cluster_formation.peer_discovery_backend = classic\n${peers((n) => `rabbit@mq${n}`)}` }],
  ['has no dot', { each: () => ({ environment: { RABBITMQ_USE_LONGNAME: 'true' } }) }],
  ['docker compose', { each: () => ({ environment: { RABBITMQ_USE_LONGNAME: '$LONG' } }) }],
  [
    'no name that Docker gives',
    {
      each: (n) => ({
        domainname: 'lan',
        environment: { RABBITMQ_USE_LONGNAME: 1, RABBITMQ_NODENAME: `rabbit@mq${n}.lan` },
      }),
      conf: peers((n) => `rabbit@mq${n}.lan`),
    },
  ],
  ['its container alone', { services: { web: { image: 'nginx', hostname: 'mq2' } } }],
  ['one network', { networks: { default: { name: 'host', external: true } } }],
  ['one network', { networks: { default: { driver_opts: { 'com.docker.network.bridge.enable_icc': 'false' } } } }],
  ['works in Compose', { conf: 'cluster_formation.peer_discovery_backend = kubernetes' }],
  ['cookie', { each: () => ({ environment: NO_COOKIE }), conf: 'cluster_formation.peer_discovery_backend = dns' }],
  ['nothing sets', { conf: 'default_pass = $(PASS)' }],
  ['keep the nodes apart', { conf: 'distribution.listener.interface = 127.0.0.1' }],
  ['this command', { each: () => ({ entrypoint: '/usr/local/bin/cluster-entrypoint.sh' }) }],
  ['it passes', { each: () => ({ entrypoint: 'docker-entrypoint.sh', command: 'rabbitmq-server' }) }],
  ['this command', { each: (n) => ({ volumes: [...dataIn(`data${n}`).volumes, './hosts:/etc/hosts'] }) }],
  ['Erlang arguments', { each: () => ({ environment: { RABBITMQ_SERVER_ERL_ARGS: '+S 2 -proto_dist inet_tls' } }) }],
  ['this variable', { each: (n) => ({ environment: { ERL_EPMD_PORT: 4369 + n } }) }],
  [
    'nothing shows that the broker gets',
    { each: (n) => ({ volumes: [`data${n}:/var/lib/rabbitmq`], environment: { RABBITMQ_CONF_FILE: '/a.conf' } }) },
  ],
  ['this key', { each: () => ({ deploy: { placement: { max_replicas_per_node: 1 } } }) }],
  ['chooses this volume', { each: (n) => dataIn(`$BASE/${n}`) }],
  ['it passes', { each: (n) => dataIn(`$PWD/${n}`) }],
  ['this command', { services: { job: { image: 'curl', command: 'curl -XDELETE mq1:15672/api/policies/a/b' } } }],
  ['chooses this volume', { volumes: { data1: { name: 'data-$BUILD' } } }],
  ['in memory', { volumes: { data1: { driver_opts: { type: 'ext4', device: '/dev/ram0' } } } }],
  ...['USE_LONGNAME=true', '. /etc/more.sh', 'BASE=/data'].map((line) => [
    'environment variables',
    {
      each: (n) => ({ volumes: [...dataIn(`data${n}`).volumes, './e:/etc/rabbitmq/rabbitmq-env.conf'] }),
      files: { e: line },
    },
  ]),
  ['in a circle', { each: (n) => ({ depends_on: [`mq${(n % 3) + 1}`] }) }],
  ['in a circle', { each: () => ({ depends_on: { mq1: { required: false } } }) }],
  ['in a circle', { services: { a: { image: 'a', links: ['b:c'] }, b: { image: 'b', network_mode: 'service:a' } } }],
  ['it passes', { each: (n) => ({ depends_on: ['mq1', 'mq2'].slice(0, n - 1) }) }],
  ['printable ASCII', { each: () => ({ environment: { RABBITMQ_ERLANG_COOKIE: 'clé' } }) }],
  ['different series', { each: (n) => ({ image: n === 1 ? 'rabbitmq:3.12' : 'rabbitmq:4.2.5' }) }],
  ['nothing is mounted at', { conf: 'load_definitions = /opt/d.json', files: { 'd.json': { queues: [] } } }],
])('Compose: %s (%#)', (outcome, how) => {
  expect(outcomeOf(project(how))).toContain(outcome);
});

test('--nodes does not join brokers that the files show apart, and a waiver does', () => {
  const waivers = [{ finding: 'not-audited', reason: 'We join them by hand.' }];
  for (const files of [project({ conf: 'heartbeat = 5' }), project({ each: () => ({ environment: NO_COOKIE }) })]) {
    const [{ verdict, facts }] = auditsOf(files, { nodes: 3 });
    const clustering = facts.find(({ fact }) => fact === 'clustering').value;
    expect([verdict, clustering]).toEqual(['inconclusive', expect.stringContaining('not shown')]);
    expect(auditsOf(files, { nodes: 3, waivers })[0].verdict).toBe('pass');
  }
});

const DATA = { name: 'data', mountPath: '/var/lib/rabbitmq' };
const shell = (script) => ({ command: ['sh', '-c', script] });
const beside = (more) => ({ name: 'other', image: 'busybox', volumeMounts: [DATA], ...more });
const yamlOf = (resources) => ({ 'mq.yaml': resources.map((each) => stringify(each)).join('---\n') });
const resource = (kind, rest) => ({ apiVersion: 'v1', kind, metadata: { name: 'mq' }, ...rest });

function manifests(change) {
  const name = { name: 'RABBITMQ_NODENAME', value: 'rabbit@$(POD).mq.default.svc.cluster.local' };
  const env = [
    { name: 'POD', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
    { name: 'RABBITMQ_ERLANG_COOKIE', value: 'x' },
    { name: 'RABBITMQ_ENABLED_PLUGINS', value: 'rabbitmq_peer_discovery_k8s' },
    name,
    { name: 'RABBITMQ_USE_LONGNAME', value: 'true' },
  ];
  const mount = { ...DATA };
  const broker = { image: 'rabbitmq:4.2.5', env, volumeMounts: [mount, { name: 'conf', mountPath: '/etc/rabbitmq' }] };
  const pod = { containers: [broker], volumes: [{ name: 'conf', configMap: { name: 'mq' } }] };
  const template = { metadata: { labels: { app: 'mq' } }, spec: pod };
  const selector = { matchLabels: { app: 'mq' } };
  const spec = {
    replicas: 3,
    serviceName: 'mq',
    selector,
    template,
    volumeClaimTemplates: [{ metadata: { name: 'data' } }],
  };
  const set = resource('StatefulSet', { apiVersion: 'apps/v1', spec });
  const service = { clusterIP: 'None', selector: { app: 'mq' } };
  const data = { 'rabbitmq.conf': 'cluster_formation.peer_discovery_backend = k8s\n' };
  const all = [set, resource('ConfigMap', { data }), resource('Service', { spec: service })];
  const useVolume = (volume) => pod.volumes.push({ name: spec.volumeClaimTemplates.pop().metadata.name, ...volume });
  change({ all, set, spec, pod, broker, env, name, mount, service, data, useVolume });
  return yamlOf(all);
}

const { assign } = Object;
const CLAIM = { persistentVolumeClaim: { claimName: 'mq' } };
const jobOn = (claimName) => {
  const spec = {
    containers: [beside(shell('rm -rf /var/lib/*'))],
    volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }],
  };
  return resource('Job', { apiVersion: 'batch/v1', spec: { template: { spec } } });
};
const [PARALLEL, PROBED] = [{ podManagementPolicy: 'Parallel' }, { readinessProbe: { tcpSocket: { port: 5672 } } }];
const folderFrom = (fieldPath) => [
  { name: 'PART', valueFrom: { fieldRef: { fieldPath } } },
  { name: 'RABBITMQ_MNESIA_BASE', value: '/var/lib/rabbitmq/$(PART)' },
];
const running = (script) =>
  resource('Job', {
    apiVersion: 'batch/v1',
    spec: { template: { spec: { containers: [{ image: 'tools', ...shell(script) }] } } },
  });
const backend = (name) => ({ 'rabbitmq.conf': `cluster_formation.peer_discovery_backend = ${name}` });
const ofApp = (app) => ({ podSelector: { matchLabels: { app } } });
const network = (spec, name = 'mq') =>
  resource('NetworkPolicy', {
    apiVersion: 'networking.k8s.io/v1',
    metadata: { name },
    spec: { podSelector: {}, ...spec },
  });
const DNS = ['UDP', 'TCP'].map((protocol) => ({ port: 53, protocol }));
const inNamespace = (name) => ({ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } } });
const leaving = (rule) => network({ policyTypes: ['Egress'], egress: [{ to: [ofApp('mq')] }, rule] });
const listing = (host) => ({ 'rabbitmq.conf': peers((n) => `rabbit@mq-${n - 1}.${host}.default.svc.cluster.local`) });

const cookieIn =
  (cookie) =>
  ({ all, env }) => {
    all.push(resource('Secret', { data: { cookie } }));
    env[1] = { name: 'RABBITMQ_ERLANG_COOKIE', valueFrom: { secretKeyRef: { name: 'mq', key: 'cookie' } } };
  };

test('a policy that deletes the claims is noted, and so is what a pass does not show', () => {
  const policy = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } };
  const [plain, deleting] = [{}, policy].map((more) =>
    JSON.stringify(auditsOf(manifests(({ spec }) => assign(spec, more)))),
  );
  expect(deleting).toContain('when the StatefulSet is deleted');
  expect(plain).not.toContain('when the StatefulSet is deleted');
  expect(plain).toContain('kubectl apply --dry-run=server');
});

test.each([
  ['it passes', () => {}],
  ['same before', ({ name }) => assign(name, { value: 'rabbit@mq-0.mq.default.svc.cluster.local' })],
  ['same before', ({ name }) => assign(name, { value: '$(POD)@$(POD).mq.default.svc.cluster.local' })],
  [
    'it passes',
    ({ name, spec }) => [
      assign(spec, { replicas: 1 }),
      assign(name, { value: 'rabbit@mq-0.mq.default.svc.cluster.local' }),
    ],
  ],
  ['it passes', cookieIn(btoa('a-cookie!\n'))],
  ['base64', cookieIn('my-secret-cookie!')],
  ['base64', cookieIn('YWJjZA')],
  ['printable ASCII', cookieIn('SWQOKODSQALRPCLNMEQG')],
  ['printable ASCII', cookieIn(btoa('a'.repeat(256)))],
  ['it passes', ({ service }) => assign(service, { type: 'ClusterIP' })],
  ...['NodePort', 'LoadBalancer', 'ExternalName'].map((type) => [
    'type ClusterIP',
    ({ service }) => assign(service, { type }),
  ]),
  ...['512m', 512, '512MB'].map((memory) => [
    'memory limit',
    ({ broker }) => assign(broker, { resources: { limits: { memory } } }),
  ]),
  ['it passes', ({ broker }) => assign(broker, { resources: { limits: { memory: '1288490188800m' } } })],
  ['classic, quorum or stream', ({ data }) => assign(data, backend('k8s\ndefault_queue_type = Quorum'))],
  ['it passes', ({ mount }) => assign(mount, { subPathExpr: '$(POD)' })],
  ['it passes', ({ data }) => assign(data, listing('mq'))],
  ['it passes', ({ pod }) => assign(pod, { initContainers: [beside(shell('chown -R 999 /var/lib/rabbitmq'))] })],
  ['it passes', ({ pod }) => pod.containers.push(beside({ volumeMounts: [{ ...DATA, readOnly: true }] }))],
  [
    'storage-not-kept',
    ({ set, mount, useVolume }) => [
      useVolume(CLAIM),
      assign(set, { kind: 'Deployment' }),
      assign(mount, { subPathExpr: '$(POD)' }),
    ],
  ],
  ['subPathExpr', ({ mount }) => assign(mount, { subPathExpr: '$(RELEASE)' })],
  ['read-only', ({ mount }) => assign(mount, { readOnly: true })],
  ['kind of volume', ({ useVolume }) => useVolume({ flexVolume: { driver: 'a' } })],
  [
    'one data folder',
    ({ env, useVolume }) => [useVolume(CLAIM), env.push({ name: 'RABBITMQ_MNESIA_DIR', value: '/var/lib/rabbitmq/a' })],
  ],
  ['hostPath', ({ all }) => all.push(resource('PersistentVolume', { spec: { hostPath: { path: '/mq' } } }))],
  ['can write', ({ pod }) => assign(pod, { initContainers: [beside(shell('rm -rf /var/lib/rabbitmq/*'))] })],
  ['can write', ({ pod }) => pod.containers.push(beside({ image: 'janitor' }))],
  ['this command', ({ broker }) => assign(broker, { lifecycle: { preStop: { exec: shell('rabbitmqctl reset') } } })],
  ['this command', ({ broker }) => assign(broker, { livenessProbe: { exec: shell('/heal') } })],
  ['can write', ({ all }) => all.push(jobOn('data-mq-2'))],
  ['it passes', ({ all }) => all.push(jobOn('data-db-2'))],
  ['outside the data folder', ({ data }) => assign(data, { 'rabbitmq.conf': 'raft.data_dir = /raft' })],
  ['not defined before', ({ env }) => env.reverse()],
  ['no name of a node', ({ name }) => assign(name, { value: 'rabbit@$HOSTNAME' })],
  ['USE_LONGNAME', ({ env }) => env.pop()],
  ['not made from its pod', ({ name }) => assign(name, { value: 'rabbit@localhost' })],
  ['may not resolve', ({ name }) => assign(name, { value: 'rabbit@$(POD)' })],
  ['may not resolve', ({ spec }) => assign(spec, { serviceName: 'other' })],
  ['may not resolve', ({ set }) => assign(set.metadata, { namespace: 'prod' })],
  ['not headless', ({ service }) => assign(service, { clusterIP: undefined })],
  ['does not select', ({ service }) => assign(service, { selector: { app: 'web' } })],
  ['not among the files', ({ all }) => all.pop()],
  ['DNS', ({ pod }) => assign(pod, { dnsPolicy: 'Default' })],
  ['this key', ({ spec }) => assign(spec, { ordinals: { start: 1 } })],
  ['this key', ({ broker }) => assign(broker, { volumeDevices: [{ name: 'data' }] })],
  ['named after the machine', ({ env }) => env.push(...folderFrom('spec.nodeName'))],
  ['from a label', ({ env }) => env.push(...folderFrom("metadata.labels['controller-revision-hash']"))],
  ['this command', ({ all }) => all.push(running('kubectl exec mq-0 -- rabbitmqctl force_reset'))],
  ['this command', ({ all }) => all.push(running('kubectl delete pvc -l app=rabbitmq'))],
  [
    'this command',
    ({ pod }) => pod.containers.push({ image: 'tools', lifecycle: { preStop: { exec: shell('rabbitmqctl reset') } } }),
  ],
  ['another domain', ({ name }) => assign(name, { value: 'rabbit@$(POD).mq.default.svc.cluster' })],
  ['publishNotReadyAddresses', ({ spec, broker }) => [assign(spec, PARALLEL), assign(broker, PROBED)]],
  [
    'it passes',
    ({ spec, broker, service }) => [
      assign(spec, PARALLEL),
      assign(broker, PROBED),
      assign(service, { publishNotReadyAddresses: true }),
    ],
  ],
  ['it passes', ({ data }) => assign(data, backend('kubernetes'))],
  ['nothing enables', ({ data, env }) => [assign(data, backend('kubernetes')), env.splice(2, 1)]],
  ['which peers', ({ data }) => assign(data, backend('dns'))],
  ['which peers', ({ data }) => assign(data, backend('k8'))],
  ['keep the nodes apart', ({ data }) => assign(data, backend('k8s\ncluster_formation.k8s.seed_node = rabbit@a'))],
  ['remove one', ({ data }) => assign(data, backend('k8s\ncluster_formation.node_cleanup.only_log_warning = false'))],
  ['class of storage', ({ spec }) => assign(spec.volumeClaimTemplates[0], { spec: { storageClassName: 'tmpfs' } })],
  ['block device', ({ spec }) => assign(spec.volumeClaimTemplates[0], { spec: { volumeMode: 'Block' } })],
  ['this key', ({ spec }) => assign(spec.volumeClaimTemplates[0], { spec: { dataSource: { name: 'a' } } })],
  ['whether this container is a broker', ({ pod }) => pod.containers.push({ image: 'rabbitmq:3.13.7' })],
  ['NetworkPolicy', ({ all }) => all.push(network({}))],
  ...[
    ['4369 and 35672', 'RABBITMQ_DIST_PORT', '35672', 25672],
    ['it passes', 'RABBITMQ_DIST_PORT', '35672', 35672],
    ['4369 and 25673', 'RABBITMQ_NODE_PORT', '5673', 25672],
  ].map(([outcome, name, value, port]) => [
    outcome,
    ({ all, env }) => [
      env.push({ name, value }),
      all.push(network({ ingress: [{ ports: [{ port: 4369 }, { port }] }] })),
    ],
  ]),
  ['NetworkPolicy', ({ all }) => all.push(network({ ingress: [{ ports: [{ port: 5672 }, { port: 4369 }] }] }))],
  ['NetworkPolicy', ({ all }) => all.push(network({ ingress: [{ from: [ofApp('web')] }] }))],
  [
    'NetworkPolicy',
    ({ all }) => all.push(network({ ingress: [{}], egress: [{ ports: [{ port: 1024, endPort: 30000 }] }] })),
  ],
  ['it passes', ({ all }) => all.push(network({}), network({ ingress: [{ from: [ofApp('mq')] }] }, 'peers'))],
  ['it passes', ({ all }) => all.push(network(ofApp('web')))],
  ['NetworkPolicy', ({ all }) => all.push(network({ ingress: [{ ports: [{ port: 'epmd' }, { port: 'dist' }] }] }))],
  [
    'NetworkPolicy',
    ({ all }) => all.push(network({ podSelector: { matchLabels: { 'apps.kubernetes.io/pod-index': '1' } } })),
  ],
  [
    'NetworkPolicy',
    ({ all }) => all.push({ ...network({ ingress: [{ action: 'Deny' }] }), apiVersion: 'projectcalico.org/v3' }),
  ],
  ['it passes', ({ all }) => all.push(leaving({ ports: DNS }))],
  ['it passes', ({ all }) => all.push(leaving({ ports: DNS, to: [inNamespace('kube-system')] }))],
  ['use DNS', ({ all }) => all.push(leaving({ ports: DNS, to: [inNamespace('dns')] }))],
  ['use DNS', ({ all }) => all.push(leaving({ ports: DNS, to: [{ podSelector: {} }] }))],
  ...DNS.map((port) => ['use DNS', ({ all }) => all.push(leaving({ ports: [port] }))]),
  ['which peers', ({ data }) => assign(data, backend('rabbitmq_peer_discovery_k8s'))],
  ['nothing enables', ({ env }) => assign(env[2], { value: 'rabbitmq_management rabbitmq_peer_discovery_k8s' })],
  [
    'nothing enables',
    ({ env, data }) => [
      assign(env[2], { value: '' }),
      assign(data, { enabled_plugins: '[rabbitmq_peer_discovery_k8s].' }),
    ],
  ],
  ['"selector"', ({ spec }) => assign(spec.selector.matchLabels, { app: 'other' })],
  ['"selector"', ({ spec }) => assign(spec, { selector: undefined })],
  ['apps/v1', ({ set }) => assign(set, { apiVersion: 'apps/v1beta1' })],
  [
    'another namespace',
    ({ all, set, env }) => {
      set.metadata.namespace = 'default';
      env[1] = { name: 'RABBITMQ_ERLANG_COOKIE', valueFrom: { secretKeyRef: { name: 'mq', key: 'cookie' } } };
      all.push(resource('Secret', { metadata: { name: 'mq', namespace: 'other' }, stringData: { cookie: 'x' } }));
    },
  ],
  ['not the nodes of these pods', ({ data }) => assign(data, listing('other'))],
])('Kubernetes: %s (%#)', (outcome, change) => {
  expect(outcomeOf(manifests(change))).toContain(outcome);
});

test.each([
  ['inconclusive', 'example.com/own/rabbitmq:4.2.5', ({ mount }) => assign(mount, { mountPath: '/data' })],
  ['fail', 'rabbitmq:4.2.5', ({ mount }) => assign(mount, { mountPath: '/data' })],
  ['fail', 'example.com/own/rabbitmq:4.2.5', ({ useVolume }) => useVolume({ emptyDir: {} })],
  ['fail', 'example.com/own/rabbitmq:4.2.5', ({ broker }) => broker.volumeMounts.shift()],
])('only a known image is said to keep its data outside a volume: %s for %s (%#)', (verdict, image, change) => {
  const files = manifests((all) => [assign(all.broker, { image, ports: [{ containerPort: 5672 }] }), change(all)]);
  expect(auditsOf(files)).toMatchObject([{ verdict }]);
});

test.each([
  ['hostPath', resource('PersistentVolume', { spec: { hostPath: { path: '/mq' } } })],
  ['in memory', resource('PersistentVolume', { spec: { local: { path: '/dev/shm/mq' } } })],
  ['NetworkPolicy', network({})],
])('a resource in a file with no word of the broker counts: %s', (outcome, other) => {
  const files = manifests(() => {});
  expect(outcomeOf({ ...files, 'other.yaml': stringify(other) })).toContain(outcome);
  expect(outcomeOf({ ...files, 'other.json': other })).toContain(outcome);
});

test.each([
  ['it passes', { type: 'Recreate' }],
  ['one data folder at once', undefined],
])('a Deployment of one broker: %s', (outcome, strategy) => {
  const files = manifests(({ set, spec, name, useVolume }) => {
    useVolume(CLAIM);
    assign(set, { kind: 'Deployment', spec: { selector: spec.selector, template: spec.template, strategy } });
    assign(name, { value: 'rabbit@localhost' });
  });
  expect(outcomeOf(files)).toContain(outcome);
});

test('--nodes does not scale a pod that no other could join', () => {
  const verdictsOf = (change) => {
    const files = manifests((all) => [assign(all.spec, { replicas: 1 }), change(all)]);
    return [undefined, 3].map((nodes) => auditsOf(files, { nodes })[0].verdict);
  };
  expect(verdictsOf(() => {})).toEqual(['pass', 'pass']);
  expect(verdictsOf(({ env }) => env.splice(1, 1))).toEqual(['pass', 'inconclusive']);
});

const COOKIE = '/var/lib/rabbitmq/.erlang.cookie';
const fromSecret = (name, key, secret = 'mq') => ({ name, valueFrom: { secretKeyRef: { name: secret, key } } });
const atSecret = { name: 'secret', mountPath: '/secret' };
const writing = (script, more) => ({ init: beside({ ...shell(script), volumeMounts: [DATA, atSecret], ...more }) });

test.each([
  [true, { variable: fromSecret('RABBITMQ_ERLANG_COOKIE', 'cookie') }],
  [true, { variable: fromSecret('RABBITMQ_ERLANG_COOKIE', 'cookie', 'sealed') }],
  [true, writing(`cp /secret/cookie ${COOKIE} && chmod 600 ${COOKIE}`)],
  [true, writing(`echo -n "$C" > ${COOKIE}`, { env: [fromSecret('C', 'cookie')] })],
  [false, { variable: fromSecret('RABBITMQ_ERLANG_COOKIE', 'other') }],
  [false, { variable: fromSecret('RABBITMQ_ERL_COOKIE', 'cookie') }],
  [false, { variable: fromSecret('RABBITMQ_COOKIE', 'cookie') }],
  [false, { variable: { name: 'RABBITMQ_ERLANG_COOKIE', value: '' } }],
  [false, { variable: { name: 'RABBITMQ_ERLANG_COOKIE', value: '$(POD)' } }],
  [false, { mount: { name: 'secret', mountPath: COOKIE, subPath: '.erlang.cookie' } }],
  [false, { mount: { name: 'secret', mountPath: COOKIE, subPath: 'cookie' } }],
  [false, { mount: { name: 'secret', mountPath: '/etc/cookie' } }],
  [false, writing(`chmod 600 ${COOKIE}`)],
  [false, writing(`cp /secret/other ${COOKIE}`)],
  [false, writing('cp /secret/cookie /root/.erlang.cookie')],
  [false, writing(`cp /secret/cookie ${COOKIE}`, { volumeMounts: [atSecret] })],
  [false, writing(`echo -n "$C" > ${COOKIE}`)],
])('that the pods share a cookie is %s (%#)', (isShared, { variable, mount, init }) => {
  const files = manifests(({ all, pod, broker, env }) => {
    all.push(resource('Secret', { stringData: { cookie: 'x' } }));
    pod.volumes.push({ name: 'secret', secret: { secretName: 'mq' } });
    env.splice(1, 1, ...(variable ? [variable] : []));
    if (mount) broker.volumeMounts.push(mount);
    if (init) pod.initContainers = [init];
  });
  expect(outcomeOf(files)).toContain(isShared ? 'it passes' : 'share an Erlang cookie');
});

const ENV = './env:/etc/rabbitmq/rabbitmq-env.conf';
const withEnv = (env, volumes, more) => ({
  each: () => ({ volumes: [CONF, ENV, ...volumes], ...more }),
  files: { env },
});
const TLS = 'SERVER_ADDITIONAL_ERL_ARGS="-proto_dist inet_tls"';
const OF_ENV = { finding: 'not-audited', name: 'env:1', reason: 'We read it.' };

test.each([
  ['fail', 'storage-not-kept', withEnv(TLS, ['logs:/var/log/rabbitmq'])],
  ['inconclusive', 'moves it into this volume', withEnv('. /etc/more', ['logs:/var/log/rabbitmq'])],
  ['inconclusive', 'one data folder', withEnv('. /etc/more', ['one:/var/lib/rabbitmq'], { hostname: 'mq' })],
  ['inconclusive', 'renames the node', withEnv('. /etc/more', ['one:/var/lib/rabbitmq'], { hostname: undefined })],
  ['pass', 'that the containers start', withEnv(TLS, ['one:/var/lib/rabbitmq'])],
])('the waiver of one doubt leaves the rest judged: %s, %s', (verdict, words, how) => {
  const [audit] = auditsOf(project(how), { waivers: [OF_ENV] });
  expect([audit.verdict, audit.unusedWaivers]).toEqual([verdict, []]);
  expect(JSON.stringify([audit.findings, audit.notes])).toContain(words);
});

test('lost storage does not hide a lost host name', () => {
  const files = { 'compose.yaml': 'services: {mq: {image: "rabbitmq:4.2.5"}}' };
  const [{ facts, findings }] = auditsOf(files, { waivers: [{ finding: 'storage-not-kept', reason: 'We know.' }] });
  expect(facts).toContainEqual(expect.objectContaining({ fact: 'hostname', value: 'not kept' }));
  expect(findings).toMatchObject([{ id: 'hostname-not-kept' }]);
});

const setting = (line) => ({ conf: `${peers((n) => `rabbit@mq${n}`)}${line}` });
const mounting = (name, text) => ({
  each: (n) => ({ volumes: [...dataIn(`data${n}`).volumes, `./${name}:/etc/rabbitmq/${name}`] }),
  files: { [name]: text },
});
const importing = (lists) => ({
  ...setting('load_definitions = /etc/rabbitmq/d.json'),
  ...mounting('d.json', { vhosts: [{ name: '/' }], users: [{ name: 'app', tags: [] }], ...lists }),
});

test.each([
  ['given twice', { conf: NODES.replace(/\.\d =/g, '.1 =').replaceAll('@node', '@mq') }],
  ['setting-stops-boot', setting('disk_free_limit.absolute = 2 GB')],
  ['it passes', setting('disk_free_limit.absolute = 2GB')],
  ['nothing is mounted', setting('ssl_options.keyfile = /certs/key.pem')],
  ['it passes', { ...setting('ssl_options.keyfile = /etc/rabbitmq/key.pem'), ...mounting('key.pem', 'x') }],
  ['only one of them starts', { each: () => ({ ports: ['5672:5672'] }) }],
  ['only one of them starts', { each: () => ({ ports: [{ target: 5672, published: '5672' }] }) }],
  ['it passes', { each: (n) => ({ ports: [`127.0.0.${n}:5672:5672`, `1567${n}:15672`, 4369] }) }],
  ['the name of no node', { each: (n) => ({ environment: { RABBITMQ_NODENAME: `mq${n}` } }) }],
  ['quotes', { conf: peers((n) => `"rabbit@mq${n}"`) }],
  [
    'no such peer discovery',
    setting('cluster_formation.peer_discovery_backend = rabbitmq_peer_discovery_classic_config'),
  ],
  ['it passes', setting('cluster_formation.peer_discovery_backend = rabbit_peer_discovery_classic_config')],
  ['keep the nodes apart', setting('cluster_formation.discovery_retry_limits = 5')],
  ['Erlang format', mounting('rabbitmq.config', 'heartbeat = 5')],
  ['Erlang format', mounting('rabbitmq.config', '[].')],
  ['Erlang format', mounting('advanced.config', 'heartbeat = 5')],
  ['it passes', mounting('advanced.config', '% Nothing yet.\n[].')],
  ['takes it for', mounting('enabled_plugins', 'heartbeat = 5')],
  ['takes it for', { conf: '[rabbitmq_management].' }],
  ['uses this file', mounting('rabbitmq.cnf', 'heartbeat = 5')],
  ['uses this file', mounting('conf.d/more', 'anything')],
  ['uses this file', mounting('d.json', { queues: [] })],
  ['nothing is mounted at', { ...importing({}), ...setting('load_definitions = "/etc/rabbitmq/d.json"') }],
  ['management plugin', { ...importing({}), ...setting('management.load_definitions = /etc/rabbitmq/d.json') }],
  [
    'it passes',
    {
      ...importing({}),
      ...setting('management.load_definitions = /etc/rabbitmq/d.json'),
      each: (n) => ({ ...importing({}).each(n), image: 'rabbitmq:4.2.5-management' }),
    },
  ],
  ['import_backend', { ...importing({}), ...setting('definitions.local.path = /etc/rabbitmq/d.json') }],
  ...['[a,b,].', '[a b].', '[,a].', '[A].', "['a]."].map((text) => ['final dot', mounting('enabled_plugins', text)]),
  ['it passes', mounting('enabled_plugins', "[ rabbitmq_management, % The UI.\n 'rabbitmq_top' ].\n")],
  ['final dot', mounting('enabled_plugins', '[rabbitmq_management]')],
  ['it passes', importing({ permissions: [{ user: 'app', vhost: '/', configure: '', write: '', read: '' }] })],
  [
    'vhost-undeclared',
    importing({ permissions: [{ user: 'app', vhost: 'prod', configure: '', write: '', read: '' }] }),
  ],
  ['vhost-undeclared', importing({ parameters: [{ component: 'vhost-limits', vhost: 'prod' }] })],
  ['vhost-undeclared', importing({ vhosts: [], exchanges: [{ name: 'x', vhost: '/', type: 'topic' }] })],
  ['malformed-entry', importing({ topic_permissions: [{ user: 'guest', vhost: '/' }] })],
  [
    'may join this broker',
    { conf: 'heartbeat = 5', each: (n) => (n > 1 ? { entrypoint: '/join-entrypoint.sh' } : {}) },
  ],
])('nodes that would not start or join: %s (%#)', (outcome, how) => {
  expect(outcomeOf(project(how))).toContain(outcome);
});

test.each([
  ['reach the API', '3.13.7', { ports: DNS }],
  ['it passes', '3.13.7', {}],
  ['it passes', '4.2.5', { ports: DNS }],
])('discovery under a policy for egress: %s on %s', (outcome, version, rule) => {
  const spec = { replicas: 3, image: `rabbitmq:${version}` };
  const cluster = resource('RabbitmqCluster', { apiVersion: 'rabbitmq.com/v1beta1', spec });
  const policy = network({ policyTypes: ['Egress'], egress: [{ to: [{ podSelector: {} }] }, rule] });
  expect(outcomeOf(yamlOf([cluster, policy]))).toContain(outcome);
});

test.each([{ image: 'haproxy-rabbitmq-cluster' }, { image: 'lb-rabbitmq' }, { build: './lb' }])(
  'a service that has only the port of a broker is a doubt: %j',
  (service) => {
    const files = project({ services: { front: { ...service, ports: ['5672:5672'] } } });
    expect(auditsOf(files)).toMatchObject([{ verdict: 'inconclusive', nodes: 3 }]);
  },
);

test.each([
  ['pass', CONF, {}],
  ['inconclusive', './rabbitmq.conf:/etc/rabbitmq/rabbitmq.config', {}],
  [
    'inconclusive',
    'logs:/var/log',
    { job: { image: 'rabbitmq:4.2.5', command: 'rabbitmqctl status', volumes: [CONF] } },
  ],
])(
  'settings that are named and mounted are judged only where a broker reads them: %s (%#)',
  (verdict, mount, others) => {
    const mq = { image: 'rabbitmq:4.2.5', hostname: 'mq', volumes: ['data:/var/lib/rabbitmq', mount] };
    const files = {
      'compose.yaml': stringify({ services: { mq, ...others }, volumes: { data: {}, logs: {} } }),
      'rabbitmq.conf': 'heartbeat = 5',
    };
    expect(auditsOf(files, { named: Object.keys(files) })).toMatchObject([{ verdict }]);
  },
);

test.each(['haproxy-rabbitmq-cluster', 'lb-rabbitmq'])('pods of %s with the port of a broker are a doubt', (image) => {
  const spec = { template: { spec: { containers: [{ image, ports: [{ containerPort: 5672 }] }] } } };
  const front = resource('Deployment', { apiVersion: 'apps/v1', metadata: { name: 'front' }, spec });
  expect(auditsOf(manifests(({ all }) => all.push(front)))).toMatchObject([{ verdict: 'inconclusive', nodes: 3 }]);
});

test('a broker is not said to be alone while something that may join it is unread', () => {
  const [{ facts }] = auditsOf(project({ conf: 'heartbeat = 5', ...mounting('advanced.config', '[{rabbit, []}].') }));
  expect(facts.find(({ fact }) => fact === 'clustering').value).toMatch(/^not shown/);
});

test.each([
  ['it passes', { minReplicas: 3, maxReplicas: 3 }],
  ['autoscaler', { maxReplicas: 3 }],
  ['autoscaler', { minReplicas: 1, maxReplicas: 1 }],
])('an autoscaler of three pods: %s with %j', (outcome, limits) => {
  const spec = { scaleTargetRef: { name: 'mq' }, ...limits };
  const scaler = resource('HorizontalPodAutoscaler', { apiVersion: 'autoscaling/v2', spec });
  expect(outcomeOf(manifests(({ all }) => all.push(scaler)))).toContain(outcome);
});

test("Bitnami's node joins no seed without a type", () => {
  const environment = { RABBITMQ_CLUSTER_NODE_NAME: 'rabbit@seed' };
  const mq = { image: 'bitnami/rabbitmq:3.13.7', environment, volumes: ['data:/bitnami/rabbitmq/mnesia'] };
  expect(outcomeOf({ 'compose.yaml': stringify({ services: { mq }, volumes: { data: {} } }) })).toContain(
    'RABBITMQ_NODE_TYPE',
  );
});

test('what pods need and the files lack is named', () => {
  const onOne = manifests(({ spec }) => assign(spec.volumeClaimTemplates[0], { spec: { volumeName: 'one' } }));
  expect(outcomeOf(onOne)).toContain('remove "volumeName"');
  const [{ notes }] = auditsOf(manifests(({ pod }) => assign(pod, { serviceAccountName: 'mq' })));
  expect(notes.join()).toContain('assumed to exist');
  const own = (kind, spec) => resource(kind, { apiVersion: 'rabbitmq.com/v1beta1', spec });
  const queue = own('Queue', { name: 'q', type: 'quorum', durable: true, rabbitmqClusterReference: { name: 'other' } });
  const audits = auditsOf(yamlOf([own('RabbitmqCluster', { image: 'rabbitmq:4.2.5' }), queue]));
  expect(audits.map(({ verdict }) => verdict)).toEqual(['pass', 'inconclusive']);
});

const RULE = { apiGroups: [''], resources: ['endpoints'], verbs: ['get'] };

function access() {
  const apiVersion = 'rbac.authorization.k8s.io/v1';
  const [rule, subject] = [{ ...RULE }, { kind: 'ServiceAccount', name: 'default', namespace: 'default' }];
  const role = resource('Role', { apiVersion, rules: [rule] });
  const binding = resource('RoleBinding', { apiVersion, roleRef: { kind: 'Role', name: 'mq' }, subjects: [subject] });
  const account = resource('ServiceAccount', { metadata: { name: 'default' } });
  return { rule, subject, role, binding, account };
}

const LOOKUP = { address_type: 'hostname', service_name: 'mq', hostname_suffix: '.mq.default.svc.cluster.local' };

test.each([
  ['it passes', {}, {}],
  ['it passes', { hostname_suffix: '.mq.$(SPACE).svc.cluster.local' }, { SPACE: 'default' }],
  ['it passes', { service_name: 'other' }, { K8S_SERVICE_NAME: 'mq' }],
  ['address_type', { address_type: undefined }, {}],
  ['K8S_ADDRESS_TYPE', {}, { K8S_ADDRESS_TYPE: 'ip' }],
  ['hostname_suffix', { hostname_suffix: undefined }, {}],
  ['hostname_suffix', { hostname_suffix: '.mq.$(SPACE).svc.cluster.local' }, { SPACE: 'prod' }],
  ['K8S_HOSTNAME_SUFFIX', {}, { K8S_HOSTNAME_SUFFIX: '.mq.prod.svc.cluster.local' }],
  ['service_name', { service_name: undefined }, {}],
])('discovery before 4.1: %s (%#)', (outcome, settings, variables) => {
  const files = manifests(({ all, broker, env, data }) => {
    const { role, binding } = access();
    all.push(role, binding);
    broker.image = 'rabbitmq:4.0.9';
    env.push(...Object.entries(variables).map(([name, value]) => ({ name, value })));
    for (const [key, value] of Object.entries({ ...LOOKUP, ...settings }))
      if (value) data['rabbitmq.conf'] += `cluster_formation.k8s.${key} = ${value}\n`;
  });
  expect(outcomeOf(files)).toContain(outcome);
});

test.each([
  ['it passes', '4.1.0'],
  ['by address', '4.0.9'],
])("the operator's discovery by address: %s on %s", (outcome, version) => {
  const rabbitmq = { additionalConfig: 'cluster_formation.k8s.address_type = ip' };
  const spec = { image: `rabbitmq:${version}`, replicas: 3, rabbitmq };
  const files = yamlOf([resource('RabbitmqCluster', { apiVersion: 'rabbitmq.com/v1beta1', spec })]);
  expect(outcomeOf(files)).toContain(outcome);
});

const NO_TOKEN = { automountServiceAccountToken: false };
const EVERYWHERE = { kind: 'ClusterRoleBinding', roleRef: { kind: 'ClusterRole', name: 'view' } };

test.each([
  ['it passes', () => {}],
  ['it passes', ({ rule }) => assign(rule, { resources: ['*'], resourceNames: ['mq'] })],
  ['it passes', ({ binding }) => assign(binding, { roleRef: { kind: 'ClusterRole', name: 'view' } })],
  ['it passes', ({ subject }) => assign(subject, { kind: 'Group', name: 'system:serviceaccounts:default' })],
  ['it passes', ({ account, pod }) => [assign(account, NO_TOKEN), assign(pod, { automountServiceAccountToken: true })]],
  ['it passes', ({ broker, pod }) => [assign(pod, NO_TOKEN), assign(broker, { image: 'rabbitmq:4.1.0' })]],
  ['needs a token', ({ pod }) => assign(pod, NO_TOKEN)],
  ['needs a token', ({ account }) => assign(account, NO_TOKEN)],
  ['it passes', ({ binding }) => assign(binding, EVERYWHERE)],
  ['no role', ({ binding, subject }) => [assign(binding, EVERYWHERE), assign(subject, { namespace: undefined })]],
  ['no role', ({ binding }) => assign(binding, { kind: 'ClusterRoleBinding' })],
  ['no role', ({ pod }) => assign(pod, { serviceAccountName: 'mq' })],
  ['no role', ({ subject }) => assign(subject, { namespace: 'test' })],
  ['no role', ({ binding }) => assign(binding.metadata, { namespace: 'test' })],
  ['no role', ({ role }) => assign(role.metadata, { name: 'other' })],
  ['no role', ({ rule }) => assign(rule, { resources: ['pods'] })],
  ['no role', ({ rule }) => assign(rule, { verbs: ['list'] })],
  ['no role', ({ rule }) => assign(rule, { resourceNames: ['web'] })],
])('access to the API before 4.1: %s (%#)', (outcome, change) => {
  const own = access();
  const files = manifests(({ broker, pod, data }) => {
    broker.image = 'rabbitmq:3.13.7';
    for (const [key, value] of Object.entries(LOOKUP))
      data['rabbitmq.conf'] += `cluster_formation.k8s.${key} = ${value}\n`;
    change({ ...own, broker, pod });
  });
  const roles = yamlOf([own.account, own.role, own.binding])['mq.yaml'];
  expect(outcomeOf({ ...files, 'roles.yaml': roles })).toContain(outcome);
});

const operated = (kind, metadata, spec) => ({ apiVersion: 'rabbitmq.com/v1beta1', kind, metadata, spec });

test.each([
  ['it passes', { serviceAccountName: 'mq-server' }],
  ['needs a token', NO_TOKEN],
  ['no role', { serviceAccountName: 'vault' }],
])("access of the operator's pods to the API: %s", (outcome, pod) => {
  const override = { statefulSet: { spec: { template: { spec: pod } } } };
  const cluster = operated('RabbitmqCluster', { name: 'mq' }, { image: 'rabbitmq:4.0.9', replicas: 3, override });
  expect(outcomeOf(yamlOf([cluster]))).toContain(outcome);
});

const SHOP = { name: 'mq', namespace: 'shop' };
const clusterWith = (annotations) =>
  operated('RabbitmqCluster', { ...SHOP, annotations }, { image: 'rabbitmq:4.2.5', replicas: 3 });
const declaring = (kind, name, spec, namespace = 'shop') =>
  operated(kind, { name, namespace }, { ...spec, rabbitmqClusterReference: SHOP });
const ORDERS = { name: 'orders', type: 'quorum', durable: true };

test.each([
  ['it passes', 'shop', undefined],
  ['it passes', 'billing', 'web,billing'],
  ['it passes', 'billing', '*'],
  ['declares nothing', 'billing', undefined],
  ['declares nothing', 'billing', 'web'],
  ['declares nothing', 'billing', 'web, billing'],
])('%s for a queue in %s, where the cluster allows %s', (outcome, namespace, allowed) => {
  const cluster = clusterWith({ 'rabbitmq.com/topology-allowed-namespaces': allowed });
  expect(outcomeOf(yamlOf([cluster, declaring('Queue', 'orders', ORDERS, namespace)]))).toContain(outcome);
});

const bound = (name, routingKey) =>
  declaring('Binding', name, { source: 'amq.direct', destination: 'orders', destinationType: 'queue', routingKey });
const limited = (name, length) =>
  declaring('Policy', name, { name: 'limit', pattern: '.', definition: { 'max-length': length } });

test.each([
  ['it passes', bound('a', 'new'), bound('b', 'paid')],
  ['it passes', bound('a', 'new'), bound('a', 'new')],
  ['it passes', limited('a', 10), limited('b', 10)],
  ['only one takes effect', bound('a', 'new'), bound('a', 'paid')],
  ['only one takes effect', limited('a', 10), limited('b', 20)],
])('two resources, in one file or in two: %s (%#)', (outcome, first, second) => {
  const rest = [clusterWith(), declaring('Queue', 'orders', ORDERS), first];
  expect(outcomeOf(yamlOf([...rest, second]))).toContain(outcome);
  expect(outcomeOf({ ...yamlOf(rest), 'more.yaml': stringify(second) })).toContain(outcome);
});

const wiping = { ...shell('rm -rf /data/*'), volumeMounts: [{ name: 'persistence', mountPath: '/data' }] };

test.each([
  [
    'it passes',
    { containers: [], priorityClassName: 'high', initContainers: [{ name: 'setup-container', securityContext: {} }] },
  ],
  ['can write', { initContainers: [beside(wiping)] }],
  ['this override', { initContainers: [{ name: 'setup-container', ...shell('true') }] }],
  [
    'this command',
    { containers: [{ name: 'rabbitmq', lifecycle: { preStop: { exec: shell('rabbitmqctl reset') } } }] },
  ],
  ['this key', { hostNetwork: true }],
])("the operator's override: %s (%#)", (outcome, pod) => {
  const spec = {
    image: 'rabbitmq:4.2.5',
    replicas: 3,
    override: { statefulSet: { spec: { template: { spec: pod } } } },
  };
  expect(outcomeOf(yamlOf([resource('RabbitmqCluster', { apiVersion: 'rabbitmq.com/v1beta1', spec })]))).toContain(
    outcome,
  );
});

test.each([
  ['this key', { persistence: { enabled: false } }],
  ['this key', { replicaCount: 1 }],
  ['this key', { rabbitmq: { erlangInetConfig: '{lookup, [file]}.' } }],
  ['class of storage', { persistence: { storageClassName: 'ramdisk' } }],
  ['nothing sets', { rabbitmq: { additionalConfig: 'cluster_name = $(NAME)' } }],
  ['it passes', { rabbitmq: { additionalConfig: 'cluster_name = $(MY_POD_NAMESPACE)' } }],
  ['replace the operator', { rabbitmq: { additionalConfig: 'cluster_formation.peer_discovery_backend = classic' } }],
  ['outside the data folder', { rabbitmq: { additionalConfig: 'raft.data_dir = /raft' } }],
  ['nothing is mounted at', { rabbitmq: { additionalConfig: 'load_definitions = /d.json' } }],
])('a RabbitmqCluster: %s (%#)', (outcome, spec) => {
  const cluster = operated('RabbitmqCluster', { name: 'mq' }, { image: 'rabbitmq:4.2.5', replicas: 3, ...spec });
  expect(outcomeOf(yamlOf([cluster]))).toContain(outcome);
});

test('a project of jobs is not judged with the cluster of another folder', () => {
  const broker = stringify({
    services: { mq: { image: 'rabbitmq:4.2.5', hostname: 'mq', volumes: ['data:/var/lib/rabbitmq'] } },
    volumes: { data: {} },
  });
  const job = stringify({
    services: { job: { image: 'rabbitmq:4.2.5', command: 'rabbitmqctl join_cluster rabbit@mq' } },
  });
  const audits = auditsOf({ 'a/compose.yaml': broker, 'a/jobs/compose.yaml': job, 'b/compose.yaml': broker });
  expect(audits.map(({ verdict }) => verdict)).toEqual(['inconclusive', 'pass']);
});

const factOf = (files, name, options?) => auditsOf(files, options)[0].facts.find(({ fact }) => fact === name).value;

test.each([
  ['/var/lib', 'not kept'],
  ['/var', 'not kept'],
  ['/var/lib/rabbitmq', 'kept'],
  ['/var/lib/rabbitmq/mnesia', 'kept'],
])('with a claim at %s, storage is %s', (mountPath, value) => {
  const files = manifests(({ mount }) => assign(mount, { mountPath }));
  expect(factOf(files, 'storage')).toBe(value);
  expect(outcomeOf(files)).toContain(value === 'kept' ? 'it passes' : 'storage-not-kept');
});

const operatedWith = (more) =>
  yamlOf([
    resource('RabbitmqCluster', { apiVersion: 'rabbitmq.com/v1beta1', spec: { image: 'rabbitmq:4.2.5', ...more } }),
  ]);
const withPod = (spec) => operatedWith({ override: { statefulSet: { spec: { template: { spec } } } } });

test.each([
  ['storage', withPod({ volumes: [{ name: 'persistence', emptyDir: {} }] })],
  ['storage', operatedWith({ persistence: { storageClassName: 'tmpfs' } })],
  ['storage', operatedWith({ rabbitmq: { additionalConfig: 'raft.data_dir = /tmp' } })],
  ['storage', manifests(({ useVolume }) => useVolume({ hostPath: { path: '/data' } }))],
  ['storage', project({ volumes: { data3: { driver: 'ramdisk' } } })],
  ['hostname', operatedWith({ rabbitmq: { envConfig: 'NODENAME=rabbit@a' } })],
  ['hostname', withPod({ containers: [{ name: 'rabbitmq', env: [{ name: 'RABBITMQ_NODENAME', value: 'a' }] }] })],
])('%s is not shown while a doubt is about it (%#)', (fact, files) => {
  expect(factOf(files, fact)).toBe('not shown');
});

test.each(['dns', 'dns\ncluster_formation.dns.hostname = mq', 'consul', 'etcd', 'aws'])(
  '--nodes does not show that discovery by %s finds the peers',
  (way) => {
    const environment = {
      RABBITMQ_ENABLED_PLUGINS: `rabbitmq_peer_discovery_${way.startsWith('dns') ? 'common' : way}`,
    };
    const files = project({ each: () => ({ environment }), conf: `cluster_formation.peer_discovery_backend = ${way}` });
    expect(auditsOf(files, { nodes: 3 })[0].verdict).toBe('inconclusive');
    expect(factOf(files, 'clustering', { nodes: 3 })).toMatch(/^not shown/);
  },
);

test('replicas of an image that was not read are not said to be separate', () => {
  const mq = { image: 'example.com/rabbitmq-node:4.2.5', deploy: { replicas: 2 } };
  const files = { 'compose.yaml': stringify({ services: { rabbitmq: mq } }) };
  expect(factOf(files, 'nodes')).toBe('2');
  expect(outcomeOf(files)).not.toContain('no setting joins');
  expect(outcomeOf(files)).toContain('nothing that the lab could read joins');
});

test('a setting that can keep the nodes apart is named', () => {
  expect(outcomeOf(project({ conf: 'cluster_formation.k8s.host = other' }))).toContain('"cluster_formation.k8s.host"');
});
