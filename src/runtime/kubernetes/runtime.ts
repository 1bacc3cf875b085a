import coerce from 'semver/functions/coerce.js';
import { EnvironmentError } from '../../base/errors.js';
import { versionOfImage } from '../../definitions/read/images.js';
import type { Image } from '../../history/events.js';
import { isFrom, NEWEST_SERIES, officialRef, requireRunnable } from '../../rabbitmq/versions.js';
import type { Runtime } from '../runtime.js';
import type { SetUp } from '../set-up.js';
import type { Api } from './api.js';
import { lacksOn } from './capabilities.js';
import type { KubernetesChoice } from './choice.js';
import { StatefulSetDeployment } from './deployment.js';
import { standingIn, Workspace } from './workspace.js';

/** It labels each pod of a StatefulSet with its number. */
const OLDEST = '1.28.0';

/** Only a kubelet learns an image's id, so its name stands for that. */
function imageNamed(ref: string, origin: Image['origin']): Image {
  return { ref, id: ref, origin };
}

export async function runtimeOn(api: Api, choice: KubernetesChoice, { signal }: SetUp): Promise<Runtime> {
  const { version, platform } = await api.version();
  if (coerce(version)?.compare(OLDEST) === -1)
    throw new EnvironmentError(`this is Kubernetes ${version}, and the lab needs ${OLDEST} or later`);
  const host = choice.hostImage === undefined ? undefined : imageNamed(choice.hostImage, 'named');
  const deployment = (id: string): StatefulSetDeployment => new StatefulSetDeployment(new Workspace(api, choice, id));
  return {
    noun: 'Kubernetes',
    facts: {
      engine: {
        version,
        compose: '',
        private: false,
        os: 'Kubernetes',
        kernel: '',
        architecture: platform,
        memoryBytes: 0,
      },
      runtime: 'kubernetes',
    },
    cpus: undefined,
    address: api.server,
    locate: (id) => ({ namespace: choice.namespace ?? id }),
    lacks: lacksOn(api, choice, signal),
    // Before 4.1 the plugin only fetches the list of all pods, and the broker then does as with any other list.
    hasSeed: (rabbitmq) => isFrom(rabbitmq, '4.1'),
    newestVersion: async () => NEWEST_SERIES,
    versionIn: async (image) => versionOfImage(image),
    hostImage: async () => host,

    async sidecarImage(name) {
      if (host) return host;
      throw new EnvironmentError(`the ${name} needs an image that holds it: name one with --host-image`);
    },

    async brokerImage(rabbitmq, image) {
      requireRunnable([rabbitmq]);
      if (image === undefined) return imageNamed(officialRef(rabbitmq), 'official');
      return imageNamed(image.replaceAll('{version}', rabbitmq), 'named');
    },

    create(id, plan) {
      const made = deployment(id);
      return Object.assign(made, { start: () => made.up(plan, signal) });
    },

    // A colleague's cluster, whose owner cannot be seen from here, is this lab's to take only by its name.
    standing: async (named) =>
      (await standingIn(api, choice))
        .filter(({ id, isKept, owner }) => isKept && (owner === 'dead' || (owner === 'unknown' && id === named)))
        .map(({ id }) => id),

    async attach(id) {
      const found = deployment(id);
      await found.attach();
      return found;
    },
  };
}
