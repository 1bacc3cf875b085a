export type { Result } from './check/result.js';
export { startCluster } from './library/cluster.js';
export { runScenario } from './library/run.js';
export type { ClusterOptions, LabCluster, NodeUrls, RunOptions } from './library/types.js';
