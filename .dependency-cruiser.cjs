/** Each folder of src imports only those before it. */
const ORDER = [
  'base',
  'rabbitmq',
  'scenario',
  'history',
  'definitions',
  'service',
  'check',
  'stats',
  'store',
  'load',
  'report',
  'runtime',
  'clients',
  'cluster',
  'faults',
  'workload',
  'steps',
  'run',
  'cli',
  'library',
  'features',
];
/** The folders before these are pure: they start nothing. */
const LIVE = ORDER.slice(ORDER.indexOf('runtime'), -1);
const PURE = ORDER.slice(0, ORDER.indexOf('runtime'));
/** The rest of a feature is pure. */
const LIVE_IN_FEATURE = '^src/features/[^/]+/(cli|run)/';
/** It only loads main.ts. Users' scripts name its path. */
const BIN = '^src/cli/bin\\.ts$';
const ENTRIES = '^src/(main|index)\\.ts$';

const forbid = (name, from, to) => ({ name, severity: 'error', from, to });
const folders = (names) => `^src/(${names.join('|')})/`;

module.exports = {
  forbidden: [
    forbid('no-cycles', {}, { circular: true }),
    forbid('resolvable', {}, { couldNotResolve: true }),
    forbid('every-folder-has-a-place', { pathNot: [folders(ORDER), ENTRIES], path: '^src/' }, {}),
    forbid('every-import-has-a-place', {}, { path: '^src/', pathNot: [folders(ORDER), ENTRIES] }),
    ...ORDER.slice(0, -1).map((folder, index) =>
      forbid(
        `${folder}-imports-only-earlier-folders`,
        { path: folders([folder]) },
        { path: folders(ORDER.slice(index + 1)) },
      ),
    ),
    forbid(
      'no-feature-imports-another',
      { path: '^src/features/([^/]+)/' },
      { path: '^src/features/', pathNot: '^src/features/$1/' },
    ),
    forbid('only-an-entry-imports-a-feature', { pathNot: ['^src/features/', ENTRIES] }, { path: '^src/features/' }),
    forbid('nothing-imports-an-entry', { pathNot: BIN }, { path: ENTRIES }),
    forbid(
      'pure-stays-pure',
      { path: folders(['features']), pathNot: LIVE_IN_FEATURE },
      { path: [folders(LIVE), LIVE_IN_FEATURE] },
    ),
    forbid(
      'pure-starts-nothing',
      { path: folders([...PURE, 'features']), pathNot: LIVE_IN_FEATURE },
      { path: '^(child_process|net|https?)$|node_modules/execa/' },
    ),
    forbid(
      'clients-know-no-cluster',
      { path: folders(['clients', 'workload']) },
      { path: folders(['runtime', 'cluster', 'faults']) },
    ),
    forbid('one-door-to-docker', { pathNot: '^src/runtime/(docker/|open)' }, { path: '^src/runtime/docker/' }),
    forbid(
      'dockerode-in-its-runtime',
      { pathNot: '^src/runtime/docker/' },
      { path: 'node_modules/(@types/)?dockerode/' },
    ),
    forbid(
      'one-door-to-kubernetes',
      { pathNot: '^src/runtime/(kubernetes/|open)' },
      { path: '^src/runtime/kubernetes/' },
    ),
    forbid('kubernetes-in-its-runtime', { pathNot: '^src/runtime/kubernetes/' }, { path: 'node_modules/@kubernetes/' }),
    forbid('amqp-in-its-driver', { pathNot: '^src/clients/amqp091/' }, { path: 'node_modules/rabbitmq-client/' }),
    ...Object.entries({ amqp10: 'rhea', mqtt: 'mqtt', stream: 'rabbitmq-stream-js-client' }).map(([folder, library]) =>
      forbid(`${folder}-in-its-driver`, { pathNot: `^src/clients/${folder}/` }, { path: `node_modules/${library}/` }),
    ),
    forbid('workload-knows-no-protocol', { path: folders(['workload']) }, { path: '^src/clients/[^/]+/' }),
    forbid(
      'faults-go-through-the-injector',
      { pathNot: folders(['faults']) },
      { path: folders(['faults']), pathNot: '^src/faults/(injector|handler|status|reach)\\.' },
    ),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'default'] },
  },
};
