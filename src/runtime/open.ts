// The only door from the rest of the lab to a runtime's own code.
export { diagnose } from './docker/diagnose.js';
export { down } from './docker/down.js';
export { findDocker as findRuntime, openDocker as openRuntime } from './docker/runtime.js';
