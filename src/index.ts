export type { Result } from './check/result.js';
export { type TryOptions, tryService } from './features/try/run/library.js';
export { attachCluster, startCluster } from './library/cluster.js';
export type { LabFault } from './library/fault-step.js';
export { runScenario } from './library/run.js';
export type { ClusterOptions, InjectedFault, LabCluster, LabStatus, NodeUrls, RunOptions } from './library/types.js';
