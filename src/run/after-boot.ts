// What a run needs only once its cluster is up. It is much of the lab's code, so it loads while the brokers boot.
export { Judge } from '../check/judge.js';
export { stepContextFor } from '../steps/set-up.js';
export { loadDrivers } from '../steps/traffic.js';
export { judgeRun } from '../store/saved.js';
export { Workload } from '../workload/workload.js';
export { interpret } from './interpret.js';
