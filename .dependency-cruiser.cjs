const PURE = 'scenario|history|check|plan|audit|evidence|report|secrets';

/** Each live part, and the live parts that it may import. Any of them may import a pure one. */
const LIVE = {
  cli: ['run', 'engine'],
  library: ['run', 'steps', 'cluster'],
  run: ['steps', 'workload', 'cluster', 'engine'],
  steps: ['workload', 'broker', 'cluster'],
  workload: ['broker'],
  broker: [],
  cluster: ['engine'],
  engine: [],
};

const forbid = (name, from, to) => ({ name, severity: 'error', from, to });
const folders = (names) => `^src/(${names.join('|')})/`;

module.exports = {
  forbidden: [
    forbid('no-cycles', {}, { circular: true }),
    forbid('resolvable', {}, { couldNotResolve: true }),
    forbid(
      'pure-stays-pure',
      { path: `^src/((${PURE})/|[^/]+$)`, pathNot: '^src/index' },
      { path: folders(Object.keys(LIVE)) },
    ),
    forbid(
      'pure-starts-nothing',
      { path: `^src/(${PURE})/` },
      { path: '^(child_process|net|https?)$|node_modules/execa/' },
    ),
    forbid('judging-is-not-reporting', { path: folders(['check']) }, { path: folders(['report']) }),
    ...Object.entries(LIVE).map(([part, allowed]) =>
      forbid(
        `${part}-imports-downwards`,
        { path: folders([part]) },
        { path: folders(Object.keys(LIVE)), pathNot: folders([part, ...allowed]) },
      ),
    ),
    forbid('amqp-in-broker-only', { pathNot: folders(['broker']) }, { path: 'node_modules/rabbitmq-client/' }),
    forbid(
      'docker-in-engine-and-cluster-only',
      { pathNot: folders(['engine', 'cluster']) },
      { path: 'node_modules/(@types/)?dockerode/' },
    ),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'default'] },
  },
};
