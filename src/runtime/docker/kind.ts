import type { RuntimeKind } from '../set-up.js';

export const COMPOSE: RuntimeKind = {
  name: 'compose',
  title: 'Docker Compose',
  recordedAs: undefined,
  options: [],
  access: async () => ({
    open: async (setUp) => (await import('./runtime.js')).openDocker(setUp),
    find: async (setUp) => (await import('./runtime.js')).findDocker(setUp),
    clear: async (request, setUp) => (await import('./down.js')).clearDocker(request, setUp),
    diagnose: async (versions) => (await import('./diagnose.js')).diagnoseDocker(versions),
  }),
};
