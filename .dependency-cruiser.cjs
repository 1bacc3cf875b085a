/** They start nothing, and import no live part. */
const PURE = 'scenario|history|check|plan|audit|evidence|report|secrets|store';
/** The one pure file among the faults. */
const TABLE = '^src/faults/table';

/** Each live part, and the live parts that it may import. Any of them may import a pure one. */
const LIVE = {
  cli: ['run', 'runtime'],
  library: ['run', 'faults', 'cluster'],
  run: ['steps', 'workload', 'faults', 'cluster', 'runtime'],
  steps: ['workload', 'faults', 'cluster', 'clients', 'runtime'],
  workload: ['clients'],
  faults: ['cluster', 'runtime'],
  cluster: ['clients', 'runtime'],
  clients: [],
  runtime: [],
};

const forbid = (name, from, to) => ({ name, severity: 'error', from, to });
const folders = (names) => `^src/(${names.join('|')})/`;

module.exports = {
  forbidden: [
    forbid('no-cycles', {}, { circular: true }),
    forbid('resolvable', {}, { couldNotResolve: true }),
    forbid(
      'pure-stays-pure',
      { path: [`^src/((${PURE})/|[^/]+$)`, TABLE], pathNot: '^src/index' },
      { path: folders(Object.keys(LIVE)), pathNot: TABLE },
    ),
    forbid(
      'pure-starts-nothing',
      { path: [`^src/(${PURE})/`, TABLE] },
      { path: '^(child_process|net|https?)$|node_modules/execa/' },
    ),
    forbid('judging-is-not-reporting', { path: folders(['check']) }, { path: folders(['report', 'store']) }),
    ...Object.entries(LIVE).map(([part, allowed]) =>
      forbid(
        `${part}-imports-downwards`,
        { path: folders([part]) },
        { path: folders(Object.keys(LIVE)), pathNot: [folders([part, ...allowed]), TABLE] },
      ),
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
      { path: folders(['faults']), pathNot: '^src/faults/(table|injector|handler|status|reach)\\.' },
    ),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'default'] },
  },
};
