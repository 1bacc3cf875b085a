import { settleAll } from '../../base/wait.js';
import { requireRunnable } from '../../rabbitmq/versions.js';
import type { Capability } from '../../scenario/faults.js';
import type { Runtime } from '../runtime.js';
import type { SetUp } from '../set-up.js';
import { hasTrial, lackOf } from './capabilities.js';
import { ComposeDeployment } from './deployment.js';
import { type Engine, findEngine, openEngine } from './engine.js';
import { Images } from './images.js';
import { requireOfficialLayout } from './layout.js';
import { clearLeftovers, standingClusters } from './leftovers.js';

function runtimeOn(engine: Engine, setUp: SetUp): Runtime {
  const images = new Images(engine, setUp);
  const { version, os, kernel, architecture, memoryBytes, cpus } = engine.facts;
  return {
    noun: 'engine',
    facts: {
      engine: {
        version,
        compose: engine.compose.version,
        private: engine.isPrivate,
        os,
        kernel,
        architecture,
        memoryBytes,
      },
    },
    cpus,
    address: engine.endpoint.host,
    locate: () => ({ dockerHost: engine.endpoint.host }),

    async lacks(capabilities) {
      const ref = capabilities.some(hasTrial) ? (await images.onDebian('host')).ref : '';
      const tried = [...new Set(capabilities)].map(async (capability): Promise<[Capability, string][]> => {
        const lack = await lackOf(engine, ref, capability);
        return lack === undefined ? [] : [[capability, lack]];
      });
      return new Map((await settleAll(tried)).flat());
    },

    hostImage: () => images.onDebian('host'),
    sidecarImage: (name) => images.onDebian(name),
    newestVersion: () => images.newestVersion(),
    versionIn: async (image) => (await images.named(image)).rabbitmq,

    async brokerImage(rabbitmq, image) {
      requireRunnable([rabbitmq]);
      if (image === undefined) return images.broker(rabbitmq);
      const { rabbitmq: held, ...named } = await images.named(image.replaceAll('{version}', rabbitmq));
      requireRunnable([held], named.ref);
      await requireOfficialLayout(engine, named);
      return named;
    },

    create(id, plan) {
      const deployment = new ComposeDeployment(engine, id);
      return Object.assign(deployment, { start: () => deployment.up(plan) });
    },

    standing: async () =>
      (await standingClusters(engine)).filter(({ isKept, owner }) => isKept && owner === 'dead').map(({ id }) => id),

    async attach(id) {
      const deployment = new ComposeDeployment(engine, id);
      await deployment.attach();
      return deployment;
    },
  };
}

/** Docker with Compose, cleared of what dead labs left on it. */
export async function openDocker(setUp: SetUp): Promise<Runtime> {
  const engine = await openEngine(setUp);
  const cleared = await clearLeftovers(engine);
  if (cleared.length > 0) setUp.note(`Removed what a lab that is no longer running left behind: ${cleared.join(', ')}`);
  return runtimeOn(engine, setUp);
}

/** The Docker that runs already, left just as it is. */
export async function findDocker(setUp: SetUp): Promise<Runtime> {
  return runtimeOn(await findEngine(), setUp);
}
